"""The members of static libraries (`ar`, in GNU, BSD and Windows dialects) and of wheels and other zips."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from warpglass.containers.elf import within
from warpglass.containers.files import read_stream
from warpglass.errors import Error

if TYPE_CHECKING:
    import zipfile

AR_MAGIC = b"!<arch>\n"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
AR_HEADER_BYTES = 60
_AR_INDEXES = (b"/", b"/SYM64/", b"__.SYMDEF", b"__.SYMDEF SORTED")
_NAME_BYTES = 4096
_ZIP_METHODS = (0, 8)  # Stored and deflated. For the others, `zipfile` sets no bound on what a read unpacks.


class Member(NamedTuple):
    name: str
    size_bytes: int
    read: Callable[[], memoryview]
    offset: int | None = None
    """Where its bytes stand in the archive; None in a zip."""


def ar_members(data: memoryview) -> Iterator[Member]:
    position, long_names = len(AR_MAGIC), data[:0]
    while position < len(data):
        header = bytes(within(data, position, AR_HEADER_BYTES, "a member's header"))
        name, size = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit():
            raise Error(f"damaged: no member of the archive starts at byte {position:,}")
        body = within(data, position + AR_HEADER_BYTES, int(size), "a member")
        end = position + AR_HEADER_BYTES + len(body)
        position = end + len(body) % 2
        if name == b"//":
            long_names = body
            continue
        if name.startswith(b"/") and name[1:].isdigit():
            name = bytes(long_names[int(name[1:]) :][:_NAME_BYTES]).partition(b"\n")[0]
        elif name.startswith(b"#1/") and name[3:].isdigit():
            name, body = bytes(body[: int(name[3:])][:_NAME_BYTES]), body[int(name[3:]) :]
        name = name.partition(b"\0")[0]
        if name not in _AR_INDEXES:
            text = name.removesuffix(b"/").decode(errors="backslashreplace")
            yield Member(text, len(body), body.toreadonly, end - len(body))


class _Seekable(io.RawIOBase):
    """A file over mapped bytes. `io.BytesIO` would copy them."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._data))[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        chunk = self._data[self._position :][: None if size is None or size < 0 else size]
        self._position += len(chunk)
        return bytes(chunk)


def _zip_errors() -> tuple[type[Exception], ...]:
    """What `zipfile` raises on bad input; RuntimeError is for passwords and features that it lacks."""
    import struct
    import zipfile
    import zlib

    general = (EOFError, OSError, OverflowError, RuntimeError, ValueError)
    return (zipfile.BadZipFile, zlib.error, struct.error, *general)


def zip_members(data: memoryview, on_chunk: Callable[[str], None]) -> list[Member]:
    """`on_chunk` hears a member's name again and again while it is being unzipped."""
    import zipfile

    try:
        archive = zipfile.ZipFile(_Seekable(data))
    except _zip_errors() as error:
        raise Error("cut short or damaged: the zip's directory cannot be read") from error
    files = [info for info in archive.infolist() if not info.filename.endswith("/")]
    return [Member(info.filename, info.file_size, partial(_unzip, archive, info, on_chunk)) for info in files]


def _unzip(
    archive: "zipfile.ZipFile", info: "zipfile.ZipInfo", on_chunk: Callable[[str], None]
) -> memoryview:
    if info.compress_type not in _ZIP_METHODS:
        raise Error("is zipped by a method other than deflate; unzip it first")
    try:
        with archive.open(info) as member:  # It stops at the declared size, and checks the CRC.
            return read_stream(member, partial(on_chunk, info.filename))
    except _zip_errors() as error:
        raise Error(f"cannot be unzipped: {error}") from error
