"""Builds push buffers by the formats in NVIDIA's dev_ram.ref.txt, without our encoder."""

import struct


def pack(*words):
    return struct.pack(f"<{len(words)}I", *words)


def words_of(data):
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def packet(opcode, subchannel, method, *values):
    return pack(opcode << 29 | len(values) << 16 | subchannel << 13 | method >> 2, *values)


def incrementing(subchannel, method, *values):
    return packet(1, subchannel, method, *values)


def upload(address, data):
    """Through the inline-to-memory class of Kepler and later."""
    start = incrementing(2, 0x180, len(data), 1, address >> 32, address & 0xFFFFFFFF)
    return start + packet(5, 2, 0x1B0, 0x1001, *words_of(data))


def bits(*places, size_bytes=128):
    return sum(1 << place for place in places).to_bytes(size_bytes, "little")


def shader_header(stage, *places, version=3):
    first = (2 if stage == 5 else 1) | version << 5 | stage << 10
    return (first | int.from_bytes(bits(*places), "little")).to_bytes(128, "little")
