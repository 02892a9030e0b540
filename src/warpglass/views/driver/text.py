"""A push buffer in the layout of Mesa's nv_push_dump. What we add is on lines that start with //."""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from warpglass.driver import packets
from warpglass.driver.channel import Step
from warpglass.driver.classes import WHOLE_WORD, Method
from warpglass.driver.fields import Field, unnamed
from warpglass.driver.packets import Header, Packet
from warpglass.driver.push_text import spell_float

_PIECES_A_CHUNK = 4096
_TABLED_BITS = 8


def short_float(bits: int) -> str:
    """The fewest digits that give the float back."""
    data = bits.to_bytes(4, "little")
    (value,) = struct.unpack("<f", data)
    for digits in range(6, 9):
        text = f"{value:.{digits}g}"
        if abs(float(text)) < 3.4e38 and struct.pack("<f", float(text)) == data:
            return text
    return f"{value:.9g}"


def _field_line(field: Field, value: int) -> str:
    if not field.values:
        return f"\t\t.{field.name} = ({value:#x})\n"
    return f"\t\t.{field.name} = {field.value_name(value) or hex(value)}\n"


@cache
def _field_printer(field: Field) -> Callable[[int], str]:
    if field.stop - field.start <= _TABLED_BITS:
        return [_field_line(field, value) for value in range(1 << field.stop - field.start)].__getitem__
    if not field.values:
        return f"\t\t.{field.name} = ({{:#x}})\n".format
    return lambda value: _field_line(field, value)


@lru_cache(1 << 13)
def _printer(method: Method) -> Callable[[int], str]:
    """Gives the lines of one value. Most words of a large buffer are plain data, which takes one format."""
    title, fields = f"\tmthd {method.address:04x} {method.name or 'unknown method'}\n", method.fields
    if not fields:
        return f"{title}\t\t.VALUE = {{:#x}}\n".format
    if len(fields) == 1 and fields[0].mask == WHOLE_WORD.mask and not fields[0].values:
        start = f"{title}\t\t.{fields[0].name} = "
        if method.prints_as_float:
            return lambda value: f"{start}{spell_float(value)}f ({value:#x})\n"
        if method.is_float:
            return lambda value: f"{start}({value:#x})\n\t\t// as a float, {short_float(value)}\n"
        return f"{start}({{:#x}})\n".format
    parts, rest = [(_field_printer(field), field.mask, field.start) for field in fields], method.unnamed_mask

    @lru_cache(16)
    def lines(value: int) -> str:
        text = title + "".join([line((value & mask) >> start) for line, mask, start in parts])
        if value & rest:
            text += "".join([f"\t\t.{f.name} = {f.read(value):#x}\n" for f in unnamed(value & rest)])
        return text

    return lines


@lru_cache(1 << 14)
def _heading(word: int, header: Header) -> str:
    subchannel = "N/A" if header.subchannel is None else header.subchannel
    text = f"HDR {word:x} subch {subchannel} {header.kind}"
    if header.kind == packets.SUB_DEVICE:
        name = packets.SUB_DEVICE_NAMES[header.address]
        return f"{text}\n\tmthd {header.address:04x} {name}\n\t\t.VALUE = {header.value or 0:#x}\n"
    if header.subchannel is None and header.value is not None:
        return f"{text}\n\t\t// to {header.value:#x}\n"
    return f"{text}\n"


def _unusual_heading(packet: Packet, class_number: int) -> str:
    header, place = packet.header, f"[0x{packet.offset:08x}]"
    if packet.continued:
        return ""
    if header.kind == packets.BYTES:
        return f"{place} BYTES {bytes(packet.values).hex(' ')}\n"
    if header.kind == packets.LOGGED:
        subchannel = "N/A" if header.subchannel is None else header.subchannel
        return f"[line {packet.offset}] LOG subch {subchannel} class {class_number:04x}\n"
    return f"{place} {_heading(packet.word, header)[:-1]} count {packet.count_word:x}\n"


def push_text(steps: Iterable[Step]) -> Iterator[str]:
    pieces: list[str] = []
    add = pieces.append
    for packet, class_number, methods, notes in steps:
        offset, word, header, values, missing, count_word, _, continues = packet
        if count_word is None and (word or header.kind not in (packets.BYTES, packets.LOGGED)):
            add(f"[0x{offset:08x}] {_heading(word, header)}")
        else:
            add(_unusual_heading(packet, class_number))
        for index, method in enumerate(methods):
            add(_printer(method)(values[index]))
            if notes and index in notes:
                pieces += [f"\t\t// {line}\n" for note in notes[index] for line in note.lines]
        if not continues:
            add(f"\tcut short: {missing} of its words are missing\n\n" if missing else "\n")
        if len(pieces) > _PIECES_A_CHUNK:
            yield "".join(pieces)
            pieces.clear()
    yield "".join(pieces)
