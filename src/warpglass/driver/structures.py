"""Launch descriptors and shader headers as lines of `NAME = VALUE`, both ways."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpglass.driver import tablefile
from warpglass.driver.fields import Field, Filler, covered, unnamed
from warpglass.driver.tablefile import Definition
from warpglass.errors import Error

_ASSIGNMENT = re.compile(r"\.?([A-Z][\w()\[\]:, ]*?) ?= ?(\S+?) ?[;,]?")
_NAME = re.compile(r"\.?([A-Z0-9]++_[\w()]++)")
_DECIMAL_BELOW_BITS, _MOST_TITLES = 17, 100
SIZE = Field("SIZE_BYTES", 0, 16)


class Structure:
    def __init__(self, definition: Definition) -> None:
        self.name = definition.name
        fields = (
            field._replace(name=name, start=field.start + offset, stop=field.stop + offset)
            for field, shape in definition.members
            for name, offset in tablefile.elements(field.name, shape)
        )
        self.fields = sorted(fields, key=lambda field: field.start)
        self.by_name = {field.name: field for field in self.fields}
        self.covered, self._masks = covered(self.fields), [(field, field.mask) for field in self.fields]

    def set_fields(self, bits: int) -> list[Field]:
        return [field for field, mask in self._masks if bits & mask]

    def get(self, bits: int, *names: str) -> int | None:
        """The first of these fields that it has."""
        return next((self.by_name[name].read(bits) for name in names if name in self.by_name), None)

    def unnamed(self, bits: int) -> Iterator[Field]:
        return unnamed(bits & ~self.covered)


def spell_value(field: Field, value: int) -> str:
    is_small = field.stop - field.start < _DECIMAL_BELOW_BITS and not re.search(r"MASK|ADDR|bits", field.name)
    return field.value_name(value) or (str(value) if is_small or value < 2 else hex(value))


def spell(field: Field, bits: int, remark: str = "") -> str:
    line = f"{field.name} = {spell_value(field, field.read(bits))}"
    return f"{line}  // {remark}" if remark else line


class Assignment(NamedTuple):
    line: int
    name: str
    value: str


def assignments(lines: Iterator[str]) -> list[Assignment]:
    """In upper case. A title may stand above them; its first word is kept, with no value, if like a name."""
    found: list[Assignment] = []
    titles: list[Assignment] = []
    for number, line in enumerate(lines, 1):
        bare = " ".join(line.partition("//")[0].upper().split()).lstrip("> ")
        if match := _ASSIGNMENT.fullmatch(bare):
            found.append(Assignment(number, match[1].replace(" ", ""), match[2]))
        elif bare and not bare.startswith("```") and (found or "=" in bare):
            raise Error(f"line {number}: expected NAME = VALUE, not {line.strip()[:40]!r}")
        elif (first := _NAME.match(bare)) and len(titles) < _MOST_TITLES:
            titles.append(Assignment(number, first[1], ""))
    return titles + found


def given_value(given: list[Assignment], field: Field) -> int | None:
    own = [each for each in given if each.name == field.name]
    data = fill(field.name, {field.name: field}, -(-field.stop // 8), own)
    return field.read(int.from_bytes(data, "little")) if own else None


def fill(name: str, fields: Mapping[str, Field], size_bytes: int, given: list[Assignment]) -> bytes:
    """Fields that are not given are zero."""
    filler = Filler(name, fields, 8 * size_bytes)
    for line, field_name, text in given:
        if not text and field_name not in fields:
            continue
        try:
            if not text:
                raise Error(f"expected {field_name} = VALUE")
            field = filler.field(field_name)
            if field.stop > 8 * size_bytes:
                raise Error(f"{field.name} lies beyond the {size_bytes} bytes")
            filler.assign(field, field.parse(text))
        except Error as error:
            raise Error(f"line {line}: {error}") from error
    return filler.bits.to_bytes(size_bytes, "little")
