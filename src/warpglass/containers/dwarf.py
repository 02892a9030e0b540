"""DWARF's numbers and strings. Each reader returns a value and where it ends.

Damage raises one of `DAMAGE`, which the caller turns into an `Error` that names its table.
"""

import struct

DAMAGE = (IndexError, ValueError, struct.error)
_LONGEST_NUMBER_BYTES = 10


def unsigned(data: bytes, at: int) -> tuple[int, int]:
    """A LEB128 number."""
    value = 0
    for index in range(_LONGEST_NUMBER_BYTES):
        byte = data[at + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError


def signed(data: bytes, at: int) -> tuple[int, int]:
    value, end = unsigned(data, at)
    return value - (data[end - 1] >> 6 << 7 * (end - at)), end


def fixed(data: bytes, at: int, size_bytes: int) -> tuple[int, int]:
    end = at + size_bytes
    if end > len(data):
        raise IndexError
    return int.from_bytes(data[at:end], "little"), end


def string(data: bytes, at: int) -> tuple[str, int]:
    end = data.index(0, at)
    return data[at:end].decode(errors="backslashreplace"), end + 1


def leb128(value: int, *, sign: bool = False) -> bytes:
    bits = (~value if value < 0 else value).bit_length() + sign
    *low, last = (value >> shift & 0x7F for shift in range(0, bits or 1, 7))
    return bytes([*(byte | 0x80 for byte in low), last])
