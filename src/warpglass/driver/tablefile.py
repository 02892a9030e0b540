"""The text of the tables of classes and structures. What several classes share is stored once.

class a097 KEPLER_A
method SET_SCISSOR_ENABLE 0x0e00 16x16 in 9097 a097   an array has its length and stride, in bytes
  0:1 V FALSE=0x0 TRUE=0x1
structure QMDV00_06 in a0c0
  640:641 CONSTANT_BUFFER_VALID 8x1 FALSE=0x0 TRUE=0x1   here the stride is in bits
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from warpglass.driver.fields import Field

FOLDER = Path(__file__).parent / "tables"
CLASS_FILES, STRUCTURE_FILE = ("classes.txt", "tesla_3d.txt"), "structures.txt"

Shape = tuple[tuple[int, int], ...]
"""The length and the stride of each index; empty for what is no array."""


class Member(NamedTuple):
    field: Field
    shape: Shape = ()


class Definition(NamedTuple):
    """A method, or with no address a structure."""

    name: str
    address: int | None
    shape: Shape
    members: tuple[Member, ...]


class Tables(NamedTuple):
    """The names of classes, and each definition as text beside the classes that have it."""

    names: Mapping[int, str]
    blocks: list[tuple[str, str]]

    def of(self, number: int) -> Iterator[Definition]:
        wanted = f"{number:04x}"
        return (_definition(text) for text, classes in self.blocks if wanted in classes)


def elements(name: str, shape: Shape) -> Iterator[tuple[str, int]]:
    """The name and offset of each element, or of the thing itself."""
    for indices in product(*(range(length) for length, _ in shape)):
        offset = sum(index * stride for index, (_, stride) in zip(indices, shape, strict=True))
        yield (f"{name}({','.join(map(str, indices))})" if shape else name), offset


def _shape(words: Iterable[str]) -> Shape:
    pairs = (word.split("x") for word in words if "=" not in word)
    return tuple((int(length), int(stride)) for length, stride in pairs)


def _member(line: str) -> Member:
    bits, name, *rest = line.split()
    pairs = (word.split("=") for word in rest if "=" in word)
    start, stop = map(int, bits.split(":"))
    return Member(Field(name, start, stop, tuple((int(n, 16), text) for text, n in pairs)), _shape(rest))


def _definition(text: str) -> Definition:
    head, *lines = text.split("\n")
    _, name, *rest = head.split()
    return Definition(name, int(rest[0], 16) if rest else None, _shape(rest[1:]), tuple(map(_member, lines)))


def parse(text: str) -> Tables:
    names, blocks = {}, []
    for block in text.replace("\n ", "\0 ").splitlines():
        head, *lines = block.split("\0")
        if head.startswith("class "):
            _, number, names[int(number, 16)] = head.split()
        elif head and not head.startswith("#"):
            head, _, classes = head.partition(" in ")
            blocks.append(("\n".join([head, *lines]), classes))
    return Tables(names, blocks)


def _spell_shape(shape: Shape) -> str:
    return "".join(f" {length}x{stride}" for length, stride in shape)


def spell(names: Mapping[int, str], definitions: Mapping[int, Iterable[Definition]]) -> str:
    owners: dict[Definition, list[int]] = {}
    for number in sorted(definitions):
        for definition in definitions[number]:
            owners.setdefault(definition, []).append(number)
    lines = [f"class {number:04x} {name}" for number, name in sorted(names.items())]
    for definition in sorted(owners, key=lambda each: (each.address or 0, each.name, owners[each])):
        name, address, shape, members = definition
        head = f"structure {name}" if address is None else f"method {name} {address:#06x}"
        lines.append(f"{head}{_spell_shape(shape)} in {' '.join(f'{n:04x}' for n in owners[definition])}")
        for field, shape in members:
            values = "".join(f" {text}={number:#x}" for number, text in field.values)
            lines.append(f"  {field.start}:{field.stop} {field.name}{_spell_shape(shape)}{values}")
    return "\n".join(lines) + "\n"


@cache
def packaged(*files: str) -> Tables:
    return parse("".join((FOLDER / file).read_text(encoding="ascii") for file in files))


def rows(file: str) -> list[list[str]]:
    """The words of each line of a table that was written by hand."""
    lines = (FOLDER / file).read_text(encoding="ascii").splitlines()
    return [words for line in lines if (words := line.partition("#")[0].split())]
