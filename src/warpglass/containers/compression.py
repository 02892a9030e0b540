"""The two codecs of fatbin entries. Neither may unpack to more than the entry declares."""

from warpglass.containers import limits
from warpglass.errors import Error

_LZ4_BEST_RATIO = 255  # In an LZ4 block, a byte of length stands for at most 255 bytes.

EFFORTS = range(3)
"""How hard to pack, from quick to the codec's utmost."""
_LZ4_LEVELS, _ZSTD_LEVELS = (4, 9, 12), (12, 19, 22)


def _checked(plain: bytes, plain_bytes: int) -> bytes:
    if len(plain) != plain_bytes:
        raise Error(f"damaged: it unpacks to {len(plain):,} bytes, not the {plain_bytes:,} declared")
    return plain


def unpack_lz4(packed: memoryview, plain_bytes: int) -> bytes:
    import lz4.block  # type: ignore[import-untyped]

    limits.check_size("unpacking it", plain_bytes, limits.ENTRY_BYTES)
    if plain_bytes > _LZ4_BEST_RATIO * len(packed):
        raise Error(f"damaged: {len(packed):,} bytes of LZ4 cannot hold the {plain_bytes:,} declared")
    try:
        return _checked(lz4.block.decompress(packed, uncompressed_size=plain_bytes), plain_bytes)
    except (lz4.block.LZ4BlockError, ValueError) as error:
        raise Error("damaged: its LZ4 data does not unpack") from error


def unpack_zstd(packed: memoryview, plain_bytes: int) -> bytes:
    import zstandard

    limits.check_size("unpacking it", plain_bytes, limits.ENTRY_BYTES)
    try:
        # `decompress` allocates what the frame declares, and heeds our size only if it declares none.
        if zstandard.frame_content_size(packed) not in (-1, plain_bytes):
            raise Error("damaged: its zstd frame and its header declare different sizes")
        return _checked(zstandard.ZstdDecompressor().decompress(packed, plain_bytes), plain_bytes)
    except zstandard.ZstdError as error:
        raise Error("damaged: its zstd data does not unpack") from error


def pack_lz4(plain: bytes | memoryview, effort: int) -> bytes:
    import lz4.block

    level = _LZ4_LEVELS[effort]
    return bytes(lz4.block.compress(plain, mode="high_compression", compression=level, store_size=False))


def pack_zstd(plain: bytes | memoryview, effort: int) -> bytes:
    """One frame with its size and no checksum, as NVIDIA's are."""
    import zstandard

    return zstandard.ZstdCompressor(level=_ZSTD_LEVELS[effort]).compress(plain)
