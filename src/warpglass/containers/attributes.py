"""The records of `.nv.info` and `.nv.compat` sections, with the names that `cuobjdump -elf` gives them."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from warpglass.errors import Error

MAX_THREADS = 0x05
PARAM_CBANK = 0x0A
REQNTID = 0x10
FRAME_SIZE = 0x11
MIN_STACK_SIZE = 0x12
KPARAM_INFO = 0x17
MAXREG_COUNT = 0x1B
EXIT_INSTR_OFFSETS = 0x1C
COOP_GROUP_INSTR_OFFSETS = 0x28
COOP_GROUP_MASK_REGIDS = 0x29
REGCOUNT = 0x2F
INDIRECT_BRANCH_TARGETS = 0x34
KPARAM_INFO_V2 = 0x45
NUM_BARRIERS = 0x4C
ANNOTATIONS = 0x55
COMPAT_ACCELERATOR_TARGET = 0x09

_RECORD = struct.Struct("<BBH")
_SIZED = 4  # Formats 1 to 3 hold nothing, a byte or a half-word in the record itself.


class Attribute(NamedTuple):
    """A record holds either a small `value`, or `data` whose length is `value`."""

    format: int
    id: int
    value: int
    data: bytes

    def words(self, at_least: int = 0) -> tuple[int, ...]:
        """`data` as 32-bit numbers."""
        if len(self.data) < 4 * at_least:
            raise Error(f"damaged: attribute {self.id:#x} holds only {len(self.data)} bytes")
        return struct.unpack_from(f"<{len(self.data) // 4}I", self.data)


def read_attributes(section: memoryview) -> list[Attribute]:
    data, attributes, offset = bytes(section), [], 0
    while offset + _RECORD.size <= len(data):
        form, number, value = _RECORD.unpack_from(data, offset)
        start = offset + _RECORD.size
        offset = start + value if form == _SIZED else start
        attributes.append(Attribute(form, number, value, data[start:offset]))
    if offset != len(data):
        raise Error("damaged: an attribute runs past the end of its section")
    return attributes


def sized(number: int, data: bytes) -> Attribute:
    return Attribute(_SIZED, number, len(data), data)


def pack_attributes(attributes: Iterable[Attribute]) -> bytes:
    return b"".join(_RECORD.pack(*attribute[:3]) + attribute.data for attribute in attributes)
