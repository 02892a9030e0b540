"""A push buffer as plain values, which `push --json` prints and `warpglass.push` gives."""

import json
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import lru_cache
from typing import Any

from warpglass.driver import packets
from warpglass.driver.channel import Step
from warpglass.driver.classes import Method
from warpglass.driver.note import Note
from warpglass.views.driver.text import short_float

VERSION = 1
_PIECES_A_CHUNK = 4096


def document(record: dict[str, object]) -> str:
    """Of a header, a launch descriptor or a macro."""
    return json.dumps({"version": VERSION, **record}) + "\n"


def _method(method: Method, value: int) -> dict[str, Any]:
    gaps = (gap for gap in method.gaps if value & gap.mask)
    fields = {field.name: field.read(value) for field in (*method.fields, *gaps)}
    record: dict[str, Any] = {
        "address": method.address,
        "name": method.name or None,
        "value": value,
        "fields": fields,
    }
    if names := {f.name: name for f in method.fields if f.values and (name := f.value_name(fields[f.name]))}:
        record["value_names"] = names
    if method.is_float and value >> 23 & 0xFF != 0xFF:  # JSON has no infinity and no NaN.
        record["float"] = float(short_float(value))
    return record


def _notes(notes: list[Note]) -> list[dict[str, object]]:
    return [{"kind": note.kind, "text": note.lines, **note.facts} for note in notes]


def _packet(step: Step) -> dict[str, Any]:
    packet, header = step.packet, step.packet.header
    is_word = header.kind not in (packets.LOGGED, packets.BYTES)
    record: dict[str, Any] = {
        "line" if header.kind == packets.LOGGED else "offset_words": packet.offset,
        "header": packet.word if is_word else None,
        "kind": packets.SUB_DEVICE_NAMES[header.address]
        if header.kind == packets.SUB_DEVICE
        else header.kind,
        "subchannel": header.subchannel,
        "class": step.class_number or None,
    }
    if header.kind == packets.BYTES:
        record["bytes"] = list(packet.values)
    elif header.subchannel is None and header.value is not None:
        record["value"] = header.value
    if packet.missing:
        record["missing_words"] = packet.missing
    if packet.continued:
        record["continued"] = True
    return record


def packet_record(step: Step) -> dict[str, Any]:
    methods = [
        _method(method, value) for method, value in zip(step.methods, step.packet.values, strict=False)
    ]
    for index, notes in (step.notes or {}).items():
        methods[index]["notes"] = deepcopy(_notes(notes))  # Notes share what is cached.
    return {**_packet(step), "methods": methods}


@lru_cache(1 << 14)
def _method_json(method: Method, value: int) -> str:
    return json.dumps(_method(method, value))[:-1]


@lru_cache(1 << 13)
def _data_format(method: Method) -> str | None:
    """For a method that takes plain data, which is most of a large buffer."""
    if method.is_float or [(f.start, f.stop, f.values) for f in method.fields] not in ([], [(0, 32, ())]):
        return None
    return (
        _method_json(method, 0xFFFFFFFF).replace("{", "{{").replace("}", "}}").replace(str(0xFFFFFFFF), "{0}")
    )


def _packet_json(step: Step) -> str:
    offset, word, header, _, missing, count_word, *_ = step.packet
    if header.subchannel is None or not word or missing or count_word is not None:
        return json.dumps(_packet(step))[:-1]
    return (
        f'{{"offset_words": {offset}, "header": {word}, "kind": "{header.kind}", '
        f'"subchannel": {header.subchannel}, "class": {step.class_number or "null"}'
    )


def push_json(steps: Iterable[Step], family: str) -> Iterator[str]:
    """The same records, one packet a line."""
    pieces, lead = [f'{{"version": {VERSION}, "family": {json.dumps(family)}, "packets": ['], "\n"
    for step in steps:
        texts = [
            plain.format(value) if (plain := _data_format(method)) else _method_json(method, value)
            for method, value in zip(step.methods, step.packet.values, strict=False)
        ]
        for index, notes in (step.notes or {}).items():
            texts[index] += f', "notes": {json.dumps(_notes(notes))}'
        pieces.append(f'{lead}{_packet_json(step)}, "methods": [{"}, ".join(texts)}{"}" * bool(texts)}]}}')
        lead = ",\n"
        if len(pieces) > _PIECES_A_CHUNK or len(texts) > 64:
            yield "".join(pieces)
            pieces.clear()
    yield "".join([*pieces, "\n]}\n"])
