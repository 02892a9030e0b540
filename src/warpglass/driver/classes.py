"""Classes, by their numbers, and their methods, by their addresses."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from warpglass.driver import tablefile
from warpglass.driver.fields import Field, covered, unnamed
from warpglass.driver.tablefile import Definition

FIRST_ENGINE_METHOD = 0x100
"""Those below it go to the host, whatever the subchannel."""
WHOLE_WORD = Field("VALUE", 0, 32)

# The headers give no types. Mesa prints the first set as floats, and its drivers send floats to the second.
_MESA_FLOATS = re.compile(
    r"SET_(BLEND_CONST_\w+|(SLOPE_SCALE_)?DEPTH_BIAS|DEPTH_BIAS_CLAMP|DEPTH_BOUNDS_M..|Z_CLEAR_VALUE"
    r"|(ALIASED_)?LINE_WIDTH_FLOAT|VIEWPORT_(SCALE_.|OFFSET_.|CLIP_M.._Z))"
)
_OTHER_FLOATS = re.compile(
    r"SET_(ALPHA_REF|COLOR_CLEAR_VALUE|POINT_SIZE|TESSELLATION_LOD_\w+|VAB_\w+F"
    r"|POSITION_W_SCALED_OFFSET_SCALE_.)"
)
_UPPER = re.compile(r"(?<![A-Z])(UPPER|HIGH|HI)(?![A-Z])")
_LOWER = {"UPPER": "LOWER", "HIGH": "LOW", "HI": "LO"}
_PLACE = re.compile(r"ADDR|OFFSET|LOCATION|_START|_LIMIT|SEMAPHORE_A$")
_SHIFTED = re.compile(r"_SHIFTED(\d+)")


class Halves(NamedTuple):
    """Two methods that carry one number."""

    upper: int
    upper_mask: int
    lower: int
    lower_mask: int
    shift: int
    is_address: bool


@dataclass(eq=False)
class Method:
    """`stem` is the name without its class and indices; both are empty for a method that is not known."""

    address: int
    name: str = ""
    stem: str = ""
    fields: tuple[Field, ...] = ()
    index: int = 0
    halves: Halves | None = None

    @cached_property
    def gaps(self) -> tuple[Field, ...]:
        """The runs of bits between its fields."""
        return tuple(unnamed(~covered(self.fields) & WHOLE_WORD.mask)) if self.fields else ()

    @cached_property
    def by_name(self) -> dict[str, Field]:
        return {field.name.upper(): field for field in self.fields}

    @cached_property
    def prints_as_float(self) -> bool:
        """Tesla's table calls a word that is a float F."""
        return self.fields == (Field("F", 0, 32),) or bool(_MESA_FLOATS.fullmatch(self.stem))

    @cached_property
    def is_float(self) -> bool:
        return self.prints_as_float or bool(_OTHER_FLOATS.fullmatch(self.stem))


def _lowered(name: str) -> str:
    return _UPPER.sub(lambda found: _LOWER[found[1]], name)


def _halves(upper: Method, lower: Method) -> Halves | None:
    by_stem = upper.stem != lower.stem and lower.stem in (
        _lowered(upper.stem),
        upper.stem.replace("_UPPER", ""),
    )
    for field in upper.fields:
        other = lower.by_name.get(_lowered(field.name))
        if other and other.name != field.name and upper.stem[:-1] == lower.stem[:-1]:
            break
    else:
        if not (by_stem and upper.fields and lower.fields):
            return None
        field, other = upper.fields[0], lower.fields[0]
    if field.start or other.stop != 32:
        return None
    shifted = _SHIFTED.search(field.name)
    is_address = bool(_PLACE.search(upper.stem) or _PLACE.search(field.name))
    return Halves(
        upper.address, field.mask, lower.address, other.mask, int(shifted[1]) if shifted else 0, is_address
    )


class Methods(dict[int, Method]):
    """By address. It makes up a method without a name for any other."""

    def __missing__(self, address: int) -> Method:
        return _unknown_method(address)


_unknown_method = cache(Method)


class GpuClass:
    def __init__(self, number: int, name: str, methods: dict[int, Method]) -> None:
        self.number, self.name, self.methods = number, name, Methods(methods)
        for method in methods.values():
            for neighbour in (methods.get(method.address + 4), methods.get(method.address - 4)):
                if neighbour and not neighbour.halves and (halves := _halves(method, neighbour)):
                    method.halves = neighbour.halves = halves
                    break

    @cached_property
    def by_name(self) -> dict[str, Method]:
        """Without the prefix, as in SET_BLEND(3)."""
        return {each.name.partition("_")[2].upper(): each for each in self.methods.values()}


class Classes:
    """The packaged tables, and over them those of a `checkout` of open-gpu-doc."""

    def __init__(self, checkout: str | None = None) -> None:
        self._tables = [tablefile.packaged(*tablefile.CLASS_FILES)]
        self.structures = tablefile.packaged(tablefile.STRUCTURE_FILE)
        if checkout is not None:
            from warpglass.driver.importer import import_checkout

            imported = import_checkout(Path(checkout))
            self._tables.append(tablefile.parse(imported.classes))
            blocks = tablefile.parse(imported.structures).blocks
            self.structures = self.structures._replace(blocks=self.structures.blocks + blocks)
        self.names = {number: name for tables in self._tables for number, name in tables.names.items()}
        rows = (row[1:] for row in tablefile.rows("families.txt") if row[0] == "spelt")
        self._spelt = {int(later, 16): int(first, 16) for first, *rest in rows for later in rest}
        self._loaded: dict[int, GpuClass] = {}
        self._unknown = GpuClass(0, "", {})

    def _definitions(self, number: int) -> list[Definition]:
        return list(next(each for each in reversed(self._tables) if number in each.names).of(number))

    def get(self, number: int) -> GpuClass:
        """A class that is not known has no name and no methods."""
        if number not in self.names:
            return self._unknown
        if number not in self._loaded:
            older = self._spelt.get(number, number)
            shared = {(each.name, each.address) for each in self._definitions(older)}
            methods = {}
            # An array may run over a method that has a name of its own, so those go in last.
            for stem, address, shape, members in sorted(self._definitions(number), key=lambda d: not d.shape):
                prefix = f"NV{older if (stem, address) in shared else number:04X}_"
                fields = tuple(member.field for member in members)
                for index, (name, offset) in enumerate(tablefile.elements(stem, shape)):
                    at = (address or 0) + offset
                    methods[at] = Method(at, prefix + name, stem, fields, index)
            self._loaded[number] = GpuClass(number, self.names[number], methods)
        return self._loaded[number]
