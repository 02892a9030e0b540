"""A push buffer in the layout of Mesa's nv_push_dump. What we add is on lines that start with //."""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

from warpglass.driver import packets
from warpglass.driver.channel import Step
from warpglass.driver.classes import WHOLE_WORD, Method
from warpglass.driver.fields import Field
from warpglass.driver.packets import Header, Packet
from warpglass.driver.push_text import spell_float

_PIECES_A_CHUNK = 4096
_TABLED_BITS, _MOST_HEADINGS = 8, 1 << 14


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


def _gap_printer(gap: Field) -> Callable[[int], str]:
    start = f"\t\t.{gap.name} = "
    return lambda value: f"{start}{value:#x}\n" if value else ""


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
    parts = [(_field_printer(field), field.mask, field.start) for field in fields]
    parts += [(_gap_printer(gap), gap.mask, gap.start) for gap in method.gaps]

    @lru_cache(8)
    def lines(value: int) -> str:
        text = title
        for line, mask, start in parts:
            text += line((value & mask) >> start)
        return text

    return lines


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
    add, headings, immediates = pieces.append, dict[int, str](), dict[int, str]()
    for packet, class_number, methods, notes in steps:
        if len(pieces) > _PIECES_A_CHUNK:
            yield "".join(pieces)
            pieces.clear()
        offset, word, header, values, missing, count_word, _, continues = packet
        if header.kind == packets.IMMEDIATE and not notes:  # One word decides all of its text.
            if (key := class_number << 32 | word) not in immediates:
                if len(immediates) > _MOST_HEADINGS:
                    immediates.clear()
                immediates[key] = f"{_heading(word, header)}{_printer(methods[0])(values[0])}\n"
            add("[0x%08x] %s" % (offset, immediates[key]))  # noqa: UP031 - twice as fast
            continue
        if count_word is None and (word or header.kind not in (packets.BYTES, packets.LOGGED)):
            if word not in headings:
                if len(headings) > _MOST_HEADINGS:
                    headings.clear()
                headings[word] = _heading(word, header)
            add("[0x%08x] %s" % (offset, headings[word]))  # noqa: UP031 - twice as fast
        else:
            add(_unusual_heading(packet, class_number))
        if len(methods) > 2 and methods[1] is methods[-1]:
            texts = [_printer(methods[0])(values[0]), *map(_printer(methods[1]), values[1:])]
        elif notes:
            texts = [_printer(method)(value) for method, value in zip(methods, values, strict=True)]
        else:
            texts = []
            for index, method in enumerate(methods):
                add(_printer(method)(values[index]))
        if notes:
            for index, found in notes.items():
                texts[index] += "".join([f"\t\t// {line}\n" for note in found for line in note.lines])
        pieces += texts
        if not continues:
            add(f"\tcut short: {missing} of its words are missing\n\n" if missing else "\n")
    yield "".join(pieces)
