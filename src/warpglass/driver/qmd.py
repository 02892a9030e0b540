"""Launch descriptors, which NVIDIA calls QMDs (queue meta data)."""

from collections.abc import Callable, Iterator
from functools import cache

from warpglass.driver import structures
from warpglass.driver.fields import Field
from warpglass.driver.structures import SIZE, Assignment, Structure
from warpglass.driver.tablefile import Definition, Tables
from warpglass.errors import Error

LEAST_BYTES, MOST_BYTES = 256, 512
_LAYOUT = "LAYOUT"
_structure = cache(Structure)


def _version(layout: Structure) -> dict[Field, int]:
    """The major and the minor field that state it, and their values."""
    fields, name = layout.by_name, layout.name
    minor = fields.get("QMD_MINOR_VERSION") or fields["QMD_VERSION"]
    return {fields["QMD_MAJOR_VERSION"]: int(name[4:6]), minor: int(name[7:])}


def _used_bytes(layout: Structure) -> int:
    return -(-max(field.stop for field in layout.fields) // 1024) * 128


def _check_size(size_bytes: int) -> None:
    if not LEAST_BYTES <= size_bytes <= MOST_BYTES:
        raise Error(f"a launch descriptor has {LEAST_BYTES} to {MOST_BYTES} bytes")


class Layouts:
    """The published versions, those of one compute class first. Classes differ in a version's details."""

    def __init__(self, tables: Tables, compute_class: int) -> None:
        def of(number: int) -> dict[str, Definition]:
            return {each.name: each for each in tables.of(number) if each.name.startswith("QMD")}

        numbers = sorted({int(n, 16) for _, classes in tables.blocks for n in classes.split()})
        self._own = dict(sorted(of(compute_class).items()))
        others = {name: each for number in numbers for name, each in of(number).items()}
        self.all = self._own | {n: each for n, each in sorted(others.items()) if n not in self._own}

    def choose(self, bits: int) -> tuple[Structure, bool]:
        """And whether it states that version. Mesa's descriptors for Kepler and Maxwell state none."""
        for layout in map(_structure, self.all.values()):
            if all(field.read(bits) == value for field, value in _version(layout).items()):
                return layout, True
        if not self._own:
            raise Error("it states no published version, and its family has no launch descriptors")
        return _structure(next(iter(self._own.values()))), False


class Descriptor:
    def __init__(self, data: bytes, layouts: Layouts) -> None:
        _check_size(len(data))
        self.bits, self.size_bytes = int.from_bytes(data, "little"), len(data)
        self.layout, self.states_version = layouts.choose(self.bits)

    def cut_to_size(self) -> "Descriptor":
        """For one that was read from memory, where other things may follow it."""
        self.size_bytes = min(self.size_bytes, _used_bytes(self.layout))
        self.bits &= (1 << 8 * self.size_bytes) - 1
        return self

    @property
    def fields(self) -> list[Field]:
        named = [field for field in self.layout.fields if field.stop <= 8 * self.size_bytes]
        return [*named, *self.layout.unnamed(self.bits)]

    def _joined(self, name: str) -> int | None:
        for shift, ending in ((0, ""), (4, "_SHIFTED4")):
            upper, lower = (
                self.layout.get(self.bits, f"{name}_{half}{ending}") for half in ("UPPER", "LOWER")
            )
            if upper is not None and lower is not None:
                return (upper << 32 | lower) << shift
        return None

    def summary(self) -> str:
        get, version = self.layout.get, ".".join(map(str, _version(self.layout).values()))
        parts = [f"launch descriptor, version {version}"]
        if not self.states_version:
            parts[0] = f"launch descriptor of no known version, read as {version}"
        grid = [get(self.bits, f"CTA_RASTER_{side}", f"GRID_{side}") for side in ("WIDTH", "HEIGHT", "DEPTH")]
        block = [get(self.bits, f"CTA_THREAD_DIMENSION{axis}") for axis in range(3)]
        for title, sizes in (("grid", grid), ("block", block)):
            if None not in sizes:
                parts.append(f"{title} {'x'.join(map(str, sizes))}")
        if (program := self._joined("PROGRAM_ADDRESS")) is not None:
            parts.append(f"program at {program:#x}")
        return ", ".join(parts)

    def lines(self, *, zeros: bool) -> Iterator[str]:
        for field in self.fields:
            if zeros or self.bits & field.mask:
                yield structures.spell(field, self.bits, "no known meaning" * field.name.startswith("bits"))

    def text(self) -> str:
        head = [
            f"// {self.summary()}",
            f"{_LAYOUT} = {self.layout.name}",
            f"{SIZE.name} = {self.size_bytes}",
        ]
        return "\n".join([*head, *self.lines(zeros=True), ""])

    def record(self) -> dict[str, object]:
        return {
            "layout": self.layout.name,
            "states_version": self.states_version,
            "size_bytes": self.size_bytes,
            "fields": {field.name: field.read(self.bits) for field in self.fields},
        }


def encode(given: list[Assignment], layouts: Layouts, warn: Callable[[str], None]) -> bytes:
    """Version fields that are not given follow the layout."""
    name, *others = {each.value for each in given if each.name == _LAYOUT} or {""}
    if others or name not in layouts.all:
        raise Error(f"needs one line {_LAYOUT} = NAME, with one of {', '.join(sorted(layouts.all))}")
    layout = _structure(layouts.all[name])
    if (size_bytes := structures.given_value(given, SIZE)) is None:
        size_bytes = _used_bytes(layout)
    _check_size(size_bytes)
    fields = [each for each in given if each.name not in (_LAYOUT, SIZE.name)]
    named = {each.name for each in fields}
    version = [Assignment(0, f.name, str(n)) for f, n in _version(layout).items() if f.name not in named]
    data = structures.fill(name, layout.by_name, size_bytes, version + fields)
    if (read_as := layouts.choose(int.from_bytes(data, "little"))[0].name) != name:
        warn(f"its version fields are not those of {name}, so it will be read as {read_as}")
    return data
