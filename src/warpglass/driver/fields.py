"""Named bit fields, both ways. Methods, launch descriptors and shader headers are all made of them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from warpglass.errors import Error

_BITS = re.compile(r"BITS\[([0-9]{1,4}):([0-9]{1,4})\]")
_NUMBER = re.compile(r"\(?(0X[0-9A-F]{1,800}|[0-9]{1,30})\)?")
_RUN = re.compile("1+")


class Field(NamedTuple):
    name: str
    start: int
    stop: int
    values: tuple[tuple[int, str], ...] = ()

    @property
    def mask(self) -> int:
        return (1 << self.stop) - (1 << self.start)

    def read(self, bits: int) -> int:
        return (bits & self.mask) >> self.start

    def value_name(self, value: int) -> str | None:
        return next((name for number, name in self.values if number == value), None)

    def parse(self, text: str) -> int:
        """`text` is in upper case. A name goes first, since a value may be named 32."""
        for number, name in self.values:
            if name.upper() == text:
                return number
        found = _NUMBER.fullmatch(text)
        if not found:
            names = " or one of " + ", ".join(name for _, name in self.values[:12]) if self.values else ""
            raise Error(f"{self.name} takes a number{names}, not {text[:40]!r}")
        value = int(found[1], 16 if "X" in found[1] else 10)
        if found[1][0] == "0" and value != int(found[1], 16):
            raise Error(f"{found[1]} may be hex or decimal; put 0x before it, or leave out its first zeros")
        if value >> self.stop - self.start:
            raise Error(f"{self.name} has {self.stop - self.start} bits, and {value:#x} does not fit")
        return value


def bits_field(start: int, stop: int) -> Field:
    """Stands for bits that have no name."""
    return Field(f"bits[{start}:{stop}]", start, stop)


def covered(fields: Iterable[Field]) -> int:
    mask = 0
    for field in fields:
        mask |= field.mask
    return mask


def unnamed(bits: int) -> Iterator[Field]:
    """A field for each run of set bits."""
    return (bits_field(*run.span()) for run in _RUN.finditer(f"{bits:b}"[::-1]))


class Filler:
    """Builds a value from assignments to its fields. Fields may overlap, and must then agree."""

    def __init__(self, owner: str, fields: Mapping[str, Field], width_bits: int) -> None:
        """`fields` are by their names in upper case."""
        self.bits = self.given = 0
        self._owner, self._fields, self._width_bits = owner, fields, width_bits
        self._assigned: list[Field] = []

    def field(self, name: str) -> Field:
        if field := self._fields.get(name):
            return field
        if (bits := _BITS.fullmatch(name)) and int(bits[1]) < int(bits[2]) <= self._width_bits:
            return bits_field(int(bits[1]), int(bits[2]))
        import difflib

        near = difflib.get_close_matches(name[:80], self._fields, 1, 0)
        raise Error(f"{self._owner} has no field {name[:80]}" + (f"; nearest: {near[0]}" if near else ""))

    def assign(self, field: Field, value: int) -> None:
        if clash := (self.bits ^ value << field.start) & self.given & field.mask:
            other = next(each for each in self._assigned if each.mask & clash)
            cause = "is given twice" if other == field else f"shares bits with {other.name}, and they differ"
            raise Error(f"{field.name} {cause}")
        self.bits |= value << field.start
        self.given |= field.mask
        self._assigned.append(field)
