"""Shader program headers, which stand in front of the code of every graphics shader from Fermi on."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from warpglass.containers.shaders import HEADER_SIZES, STAGES
from warpglass.driver import attributes, structures, tablefile
from warpglass.driver.fields import Field, bits_field, covered
from warpglass.driver.structures import SIZE, Assignment, Structure
from warpglass.errors import Error

_CLASSES = {3: 0xA097, 4: 0xC797}
_TYPES = {1: "vertex, tessellation and geometry", 2: "pixel"}
_PIXEL_STAGE = 5
_PATCH_COUNT = "PER_PATCH_ATTRIBUTE_COUNT"
_PATCH_COPY = (bits_field(124, 128), bits_field(148, 152))
_MAPS = {"IMAP_": "input", "OMAP_": "output", "VMAP_": "vmap"}

# What Mesa sets where NVIDIA's header has no name.
_MESA = {
    bits_field(24, 25): "Mesa sets it for geometry pass-through",
    bits_field(25, 26): "Mesa sets it to let a vertex shader share ISBE space",
    bits_field(26, 27): "it is DOES_LOAD_OR_STORE in version 3",
    bits_field(27, 28): "it is DOES_FP64 in version 3",
    _PATCH_COPY[0]: f"the second copy of {_PATCH_COUNT}, its low four bits",
    _PATCH_COPY[1]: f"the second copy of {_PATCH_COUNT}, its high four bits",
    bits_field(610, 611): "in a pixel shader of version 4 it is READS_INTERLOCK_TICKET",
    bits_field(611, 612): "in a pixel shader of version 4 it is USES_INNER_COVERAGE",
}


@cache
def layout(version: int, kind: int) -> Structure:
    if version not in _CLASSES or kind not in _TYPES:
        raise Error(
            f"is no shader program header: SPH_TYPE is {kind} and VERSION {version}, not 1 or 2 and 3 or 4"
        )
    definitions = tablefile.packaged(tablefile.STRUCTURE_FILE).of(_CLASSES[version])
    return Structure(next(each for each in definitions if each.name == f"SPHV{version}T{kind}"))


@cache
def _map_of(field: Field) -> str | None:
    """The fields that end in _EXT tell which inputs a pixel shader reads for each vertex."""
    found = next((title for mark, title in _MAPS.items() if mark in field.name), None)
    return "per-vertex input" if found and "_EXT" in field.name else found


class ShaderHeader:
    def __init__(self, data: bytes) -> None:
        self.bits, self.size_bytes = int.from_bytes(data, "little"), len(data)
        self.version, self.kind = self.bits >> 5 & 31, self.bits & 31
        self.layout = layout(self.version, self.kind)
        self._set = self.layout.set_fields(self.bits)

    def __getitem__(self, name: str) -> int | None:
        return self.layout.get(self.bits, name)

    @property
    def stage(self) -> str:
        number = self["SHADER_TYPE"] or 0
        return STAGES.get(number, f"type {number}")

    def declared(self, title: str) -> dict[str, Field]:
        """The attributes of one map, by name."""
        return {attributes.name_of(field.name): field for field in self._set if _map_of(field) == title}

    def _map_summary(self, title: str) -> str:
        def interpolation(item: tuple[str, Field]) -> str:
            field = item[1]
            return f" ({field.value_name(field.read(self.bits))})".lower() * (field.stop - field.start > 1)

        runs = groupby(self.declared(title).items(), interpolation)
        return ", ".join(name + how for how, run in runs for name in attributes.joined(n for n, _ in run))

    def unnamed(self) -> Iterator[tuple[Field, str]]:
        """The set bits that NVIDIA's header does not name, and what is known of them."""
        rest = self.bits & ~self.layout.covered
        known = [field for field in _MESA if rest & field.mask]
        for field in sorted([*known, *self.layout.unnamed(rest & ~covered(known))], key=lambda f: f.start):
            word = field.start // 32
            place = f"bit {field.start}, " * (field.stop - field.start == 1)
            place += f"{(self.bits & field.mask) >> 32 * word:#x} in word {word}"
            place += " and those after it" * (field.stop > 32 * (word + 1))
            unlisted = "NVIDIA names no such bit; " * (field not in _PATCH_COPY)
            yield field, f"{place}: {unlisted + _MESA[field] if field in known else 'no known meaning'}"

    def problems(self) -> Iterator[str]:
        if (self.kind == 2) != (self["SHADER_TYPE"] == _PIXEL_STAGE):
            yield f"a {self.stage} shader has SPH_TYPE {self.kind}, the layout of {_TYPES[self.kind]} shaders"
        copy = _PATCH_COPY[0].read(self.bits) | _PATCH_COPY[1].read(self.bits) << 4
        if copy and copy != self[_PATCH_COUNT]:
            yield f"{_PATCH_COUNT} is {self[_PATCH_COUNT]}, and its second copy says {copy}"

    def title(self) -> str:
        return f"{self.stage} shader, header version {self.version}"

    def facts(self) -> Iterator[tuple[str, str]]:
        """All that is not zero, in short."""
        plain = [f for f in self._set if not _map_of(f) and f.start >= 14]
        spelt = (structures.spell(field, self.bits).removesuffix(" = TRUE") for field in plain)
        yield "header", ", ".join([f"version {self.version}", f"{self.size_bytes} bytes", *spelt])
        yield from self._maps()
        for field, remark in self.unnamed():
            yield "unnamed", f"{structures.spell(field, self.bits)}: {remark}"

    def _maps(self) -> Iterator[tuple[str, str]]:
        for title in ("input", "per-vertex input", "output", "vmap"):
            if summary := self._map_summary(title):
                yield title + "s" * (title != "vmap"), summary

    def text(self) -> str:
        """Of the maps, only the fields that are set."""
        lines = [f"// {self.title()}", *(f"// {title}: {summary}" for title, summary in self._maps())]
        rows = [(f, structures.spell(f, self.bits, remark)) for f, remark in self.unnamed()]
        for field in self.layout.fields:
            if not (title := _map_of(field)):
                rows.append((field, structures.spell(field, self.bits)))
            elif self.bits & field.mask:
                name = attributes.name_of(field.name)
                place = "" if (at := attributes.addresses().get(name)) is None else f", a[{at:#x}]"
                rows.append((field, structures.spell(field, self.bits, f"{title} {name}{place}")))
        lines += [
            f"{SIZE.name} = {self.size_bytes}",
            *(row for _, row in sorted(rows, key=lambda r: r[0].start)),
        ]
        return "\n".join([*lines, ""])

    def record(self) -> dict[str, object]:
        return {
            "stage": self.stage,
            "layout": self.layout.name,
            "size_bytes": self.size_bytes,
            "fields": {
                f.name: f.read(self.bits) for f in self.layout.fields if not _map_of(f) or self.bits & f.mask
            },
            "inputs": list(self.declared("input")),
            "outputs": list(self.declared("output")),
            "unnamed": [
                {"start": f.start, "stop": f.stop, "value": f.read(self.bits), "remark": remark}
                for f, remark in self.unnamed()
            ],
            "warnings": list(self.problems()),
        }


def encode(given: list[Assignment]) -> bytes:
    common = layout(3, 1).by_name
    kind, version = (structures.given_value(given, common[name]) for name in ("SPH_TYPE", "VERSION"))
    if kind is None or version is None:
        raise Error("needs the lines SPH_TYPE = ... and VERSION = ..., which choose the layout")
    chosen, sizes = layout(version, kind), HEADER_SIZES[version]
    if (size_bytes := structures.given_value(given, SIZE)) is None:
        size_bytes = sizes[0]
    if size_bytes not in sizes:
        raise Error(
            f"a header of version {version} has {' or '.join(map(str, sizes))} bytes, not {size_bytes}"
        )
    return structures.fill(chosen.name, chosen.by_name, size_bytes, [a for a in given if a.name != SIZE.name])
