"""Makes the tables from the class headers in a checkout of NVIDIA's open-gpu-doc.

    python -m warpglass.driver.importer OPEN_GPU_DOC [ENVYTOOLS]

A header is a list of #defines in which a method is followed by its fields, and a field by its values.
It does not say how long an array is. One is taken to run up to the next thing that has an address of its
own, unless lengths.txt knows better.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from warpglass.driver import tablefile
from warpglass.driver.fields import Field
from warpglass.driver.tablefile import Definition, Member, Shape
from warpglass.errors import Error

_FOLDERS = ("3d", "compute", "dma-copy", "host", "inline-to-memory", "memory-to-memory-format", "twod")
_FILE = re.compile(r"cl([5-9a-f][0-9a-f]{3})(qmd|sph)?\.h")  # Lower numbers are from before G80.
_DEFINE = re.compile(r"^#define[ \t]+(\w+)(?:\([a-z, ]+\))?[ \t]+([^/\n]+)", re.MULTILINE | re.ASCII)
_SUM = r"(0x[0-9a-f]{1,8}|[0-9]{1,9})((?:\+[a-z]\*(?:0x[0-9a-f]{1,8}|[0-9]{1,9})){0,2})"
_VALUE = re.compile(rf"(?:mw)?{_SUM}(?::{_SUM})?")
_STRUCTURE = re.compile(r"(QMDV\d\d_\d\d|SPHV\dT\d)_(\w+)")
# Beside its methods, a host class describes its ring, its packets and its notifiers.
_NO_METHOD = re.compile(r"(GP_ENTRY|DMA_|NUMBER_OF_|NOTIFI(ERS|CATION)_)")
_METHOD_BYTES, _MOST_STRUCTURE_BITS = 0x4000, 4096


class Imported(NamedTuple):
    classes: str
    structures: str
    shortened: set[str]
    """The patterns of lengths.txt that made a difference."""


@dataclass
class _Thing:
    """A method, whose `start` is in bytes, or a field, whose `start` and `stop` are in bits."""

    name: str
    start: int
    strides: list[int]
    stop: int = 0
    values: dict[int, str] = field(default_factory=dict)
    fields: "list[_Thing]" = field(default_factory=list)

    def as_field(self) -> Field:
        return Field(self.name, self.start, self.stop, tuple(self.values.items()))


def _number(text: str) -> int:
    return int(text, 16 if text.startswith("0x") else 10)


def _defines(text: str) -> Iterator[_Thing]:
    """Those that are a number or a range of bits, perhaps with indices."""
    for name, value in _DEFINE.findall(text):
        if found := _VALUE.fullmatch(re.sub(r"[\s()]", "", value.lower())):
            strides = [_number(term[2:]) for term in found[2].split("+")[1:]]
            if 0 in strides:
                continue
            if found[3]:
                yield _Thing(name, _number(found[3]), strides, _number(found[1]) + 1)
            else:
                yield _Thing(name, _number(found[1]), strides)


def _take_value(owner: _Thing | None, name: str, thing: _Thing) -> bool:
    if owner is None or thing.strides or not name.startswith(f"{owner.name}_"):
        return False
    if not thing.start >> owner.stop - owner.start:
        owner.values.setdefault(thing.start, name.removeprefix(f"{owner.name}_"))
    return True


def _methods(things: list[_Thing], prefix: str) -> list[_Thing]:
    methods: list[_Thing] = []
    own = [t for t in things if t.name.startswith(prefix) and not _NO_METHOD.match(t.name, len(prefix))]
    for thing, following in zip(own, [*own[1:], None], strict=True):
        name, last = thing.name.removeprefix(prefix), methods[-1] if methods else None
        inner = name.removeprefix(last.name).removeprefix("_") if last else name
        if thing.stop:
            if last and inner != name and thing.start < thing.stop <= 32:
                last.fields.append(_Thing(inner, thing.start, [], thing.stop))
            continue
        ascends = not last or thing.start > last.start
        has_fields = following and following.stop and following.name.startswith(thing.name)
        owner = last.fields[-1] if last and last.fields else None
        if not (has_fields and ascends) and _take_value(owner, inner, thing):
            continue
        # Tesla's host classes have methods without fields. Elsewhere such a line is a misplaced value.
        is_method = has_fields or (ascends and prefix.endswith("6F_"))
        if is_method and not thing.start % 4 and thing.start < _METHOD_BYTES:
            methods.append(_Thing(name, thing.start, thing.strides))
    return methods


def _structures(things: list[_Thing], prefix: str) -> dict[str, list[_Thing]]:
    found: dict[str, list[_Thing]] = {}
    for thing in things:
        if named := _STRUCTURE.fullmatch(thing.name.removeprefix(prefix)):
            fields = found.setdefault(named[1], [])
            if not thing.stop:
                _take_value(fields[-1] if fields else None, named[2], thing)
            elif thing.start < thing.stop <= _MOST_STRUCTURE_BITS:
                fields.append(_Thing(named[2], thing.start, thing.strides, thing.stop))
    return found


class _Lengths:
    def __init__(self) -> None:
        self._known = {pattern: int(length) for pattern, length in tablefile.rows("lengths.txt")}
        self.shortened: set[str] = set()

    def shape(self, array: _Thing, neighbours: list[_Thing], end: int) -> Shape:
        if not array.strides:
            return ()
        stride, *inner = array.strides
        # Arrays that interleave are the members of one array of records.
        record = [t for t in neighbours if t.strides[:1] == [stride] and abs(t.start - array.start) < stride]
        first, last = min(t.start for t in record), max(t.start for t in record)
        beyond = [t.start for t in neighbours if t.start >= first + stride and t not in record]
        # Something else may live in the gaps of a record, so only a member's own place ends it.
        places = {(t.start - first) % stride for t in record}
        limit = min([start for start in beyond if (start - first) % stride in places] + [end])
        length = max((limit - 1 - last) // stride + 1, 1)
        for pattern, known in self._known.items():
            if fnmatchcase(array.name, pattern) and known < length:
                length = known
                self.shortened.add(pattern)
        return ((length, stride), *((stride // each, each) for each in inner))

    def methods(self, methods: list[_Thing]) -> Iterator[Definition]:
        for method in methods:
            members = tuple(Member(each.as_field()) for each in method.fields)
            yield Definition(method.name, method.start, self.shape(method, methods, _METHOD_BYTES), members)

    def structure(self, name: str, fields: list[_Thing]) -> Definition:
        # Where there are two indices, each element also has a name with one.
        kept = [each for each in fields if len(each.strides) < 2]
        members = [Member(each.as_field(), self.shape(each, kept, _MOST_STRUCTURE_BITS)) for each in kept]
        if name.startswith("SPH"):  # So that a reserved bit is shown as one that has no known meaning.
            members = [each for each in members if not each.field.name.startswith(("RESERVED", "PADDING"))]
        return Definition(name, None, (), tuple(members))


def import_checkout(folder: Path) -> Imported:
    lengths, names = _Lengths(), dict[int, str]()
    methods: dict[int, list[Definition]] = {}
    structures: dict[int, list[Definition]] = {}
    for path in sorted(path for name in _FOLDERS for path in (folder / "classes" / name).glob("cl*.h")):
        if not (file := _FILE.fullmatch(path.name)):
            continue
        number, prefix = int(file[1], 16), f"NV{file[1].upper()}_"
        things = list(_defines(path.read_text(encoding="latin-1")))
        if file[2]:
            structures[number] = [lengths.structure(*each) for each in _structures(things, prefix).items()]
        else:
            named = (t.name for t in things if t.start == number and not t.name.startswith(prefix))
            names[number] = next(named, prefix[:-1])
            methods[number] = list(lengths.methods(_methods(things, prefix)))
    if not names:
        raise Error(f"{folder}: is no checkout of open-gpu-doc, which has files such as classes/3d/cl9097.h")
    return Imported(tablefile.spell(names, methods), tablefile.spell({}, structures), lengths.shortened)


def _write(file: str, text: str, source: str, checkout: str) -> None:
    command = ["git", "-C", checkout, "rev-parse", "HEAD"]
    commit = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    heading = "# Written by `python -m warpglass.driver.importer`; tablefile.py explains the lines.\n"
    heading += f"# The facts come from {source}, MIT licence, at commit {commit}.\n"
    (tablefile.FOLDER / file).write_text(heading + text, encoding="ascii", newline="\n")


def main(open_gpu_doc: str, envytools: str | None = None) -> None:
    imported = import_checkout(Path(open_gpu_doc))
    if needless := {pattern for pattern, _ in tablefile.rows("lengths.txt")} - imported.shortened:
        raise SystemExit(f"lengths.txt no longer needs {', '.join(sorted(needless))}")
    source = "NVIDIA's open-gpu-doc (copyright NVIDIA Corporation)"
    _write(tablefile.CLASS_FILES[0], imported.classes, source, open_gpu_doc)
    _write(tablefile.STRUCTURE_FILE, imported.structures, source, open_gpu_doc)
    if envytools:
        from warpglass.driver.tesla_importer import import_tesla

        source = "envytools' rnndb (copyright the nouveau developers)"
        _write(tablefile.CLASS_FILES[1], import_tesla(Path(envytools)), source, envytools)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit("usage: python -m warpglass.driver.importer OPEN_GPU_DOC [ENVYTOOLS]")
    main(*sys.argv[1:])
