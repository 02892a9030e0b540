"""Cuts nvdisasm's text into guard, mnemonic, operands and ending, and finds the numbers in an operand."""

import re
from functools import lru_cache
from typing import NamedTuple

_NUMBER = re.compile(r"(?<![\w.?])(U?R(?:\d+|Z)|U?P(?:\d+|T)|-?0x[0-9a-f]+|\?\?\?\d+)\b")
UNNAMED = "???"
"""What nvdisasm prints before a value that it has no name for, such as a register where only RZ will do."""
_FLOAT = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)? ?|[-+](?:INF|QNAN|SNAN) )((?:\.[A-Z?].*)?)")
_FLOATS_WITH_A_SPACE = ("INF ", "NAN ", "-0.0 ")
_MODIFIER = re.compile(r"\.?[^.]+|\.")


class Line(NamedTuple):
    guard: str
    mnemonic: tuple[str, ...]
    operands: tuple[str, ...]
    ending: str


class Operand(NamedTuple):
    """An operand's numbers, and the literal text before, between and after them."""

    literals: tuple[str, ...]
    numbers: tuple[str, ...]


@lru_cache(maxsize=1 << 16)
def _split_mnemonic(mnemonic: str) -> tuple[str, ...]:
    return tuple(_MODIFIER.findall(mnemonic))


def split_line(text: str) -> Line:
    body, ending = text[:-1], ";"
    if body.endswith(" ") and not (body.endswith(_FLOATS_WITH_A_SPACE) and ", " in body):
        body, ending = body[:-1], " ;"
    guard = body[: body.index(" ") + 1] if body[0] == "@" else ""
    mnemonic, space, operands = body[len(guard) :].partition(" ")
    return Line(guard, _split_mnemonic(mnemonic), tuple(operands.split(", ")) if space else (), ending)


@lru_cache(maxsize=1 << 16)
def split_operand(text: str) -> Operand:
    match = _FLOAT.fullmatch(text)
    pieces = ["", *match.groups()] if match else _NUMBER.split(text)
    return Operand(tuple(pieces[::2]), tuple(pieces[1::2]))


def number_kind(number: str) -> str:
    """A register kind, "hex", "float", or "decimal" for an unnamed value."""
    if number[0] == "?":
        return "decimal"
    if number[0] in "URP":
        return number[: 2 if number[0] == "U" else 1]
    return "hex" if "0x" in number else "float"


def richness(line: Line) -> int:
    """How much a line shows. Defaults are omitted, so the richest word of a form shows every field."""
    pieces = (line.guard, *line.operands)
    return len(pieces) + sum(number[0] != "?" for piece in pieces for number in split_operand(piece).numbers)
