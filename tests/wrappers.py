"""The recorded container files, and small writers that wrap them in host formats by those formats' specs."""

import io
import struct
import zipfile
from pathlib import Path

DATA = Path(__file__).parent / "data" / "containers"


def recorded(name):
    return (DATA / name).read_bytes()


def entry(payload, sm, kind=2, flags=0x11, plain_bytes=0):
    padded = payload + bytes(-len(payload) % 8)
    packed_bytes = len(payload) if plain_bytes else 0
    fields = (kind, 0x101, 64, len(padded), packed_bytes, 0, 8, 1, sm, 0, 0, flags, 0, plain_bytes)
    return struct.pack("<HHIQIIHHIIIQQQ", *fields) + padded


def fatbin(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def elf(sections, machine=62, ident=b"\0\0", flags=0):
    """`sections` are (name, data) or (name, data, type, flags, link, info), numbered from 2."""
    rows = [(*section, 1, 0, 0, 0)[:6] for section in sections]
    names = b"\0.shstrtab\0" + b"".join(name.encode() + b"\0" for name, *_ in rows)
    count = len(rows) + 2
    body = bytearray(names)
    table = [struct.pack("<32xQ24x", count if count >= 0xFF00 else 0)]
    table.append(struct.pack("<II16xQQ24x", 1, 3, 64, len(names)))
    name_offset = 11
    for name, data, kind, section_flags, link, info in rows:
        place = (64 + len(body), len(data))
        table.append(struct.pack("<IIQ8xQQII16x", name_offset, kind, section_flags, *place, link, info))
        name_offset += len(name.encode()) + 1
        body += data
    fields = (2, machine, 1, 0, 0, 64 + len(body), flags, 64, 0, 0, 64, count if count < 0xFF00 else 0, 1)
    header = struct.pack("<7s2s7xHHIQQQIHHHHHH", b"\x7fELF\x02\x01\x01", ident, *fields)
    return header + body + b"".join(table)


def cubin(functions, sm=86, spare_sections=0):
    """Kernels with nothing but a name and code, after as many empty sections as are asked for."""
    first = 5 + spare_sections
    names, symbols, wide, code = b"\0", bytes(24), bytes(4), []
    for number, (name, words) in enumerate(functions.items()):
        section = first + number
        symbols += struct.pack(
            "<IBBHQQ", len(names), 0x12, 0x10, 0xFFFF if section >= 0xFF00 else section, 0, 0
        )
        wide += struct.pack("<I", section)
        names += name.encode() + b"\0"
        code.append((f".text.{name}", words, 1, 6, 3, number + 1))
    tables = [
        (".strtab", names, 3, 0, 0, 0),
        (".symtab", symbols, 2, 0, 2, 0),
        (".symtab_shndx", wide, 18, 0, 3, 0),
    ]
    return elf([*tables, *[("", b"")] * spare_sections, *code], 190, b"\x41\x08", sm << 8 | 4)


def coff(sections, image):
    """A Windows object, or with `image` a DLL."""
    front = struct.pack("<2s58xI4s", b"MZ", 64, b"PE\0\0") if image else b""
    front += struct.pack("<HH12xHH", 0x8664, len(sections), 240 * image, 0) + bytes(240 * image)
    offset, table, body = len(front) + 40 * len(sections), b"", b""
    for name, data in sections:
        padded = data + b"\xcc" * (-len(data) % 512 if image else 0)
        table += struct.pack("<8sI4xII16x", name.encode(), len(data) * image, len(padded), offset + len(body))
        body += padded
    return front + table + body


def ar(members, bsd=False):
    archive = b"!<arch>\n"
    for name, data in members.items():
        label, body = (f"#1/{len(name)}", name.encode() + data) if bsd else (f"{name}/", data)
        archive += f"{label:<48}{len(body):<10}`\n".encode() + body + b"\n" * (len(body) % 2)
    return archive


def wheel(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


# Words that nvdisasm 13.5 prints as NOP and EXIT on sm_86.
NOP = (0x000FC00000000000_0000000000007918).to_bytes(16, "little")
EXIT = (0x000FEA0003800000_000000000000794D).to_bytes(16, "little")
