"""Names of the attributes that shaders read and write, by their addresses in a[...].

A header's map has a bit for each four bytes of address, so NVIDIA's names of those bits name the addresses.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby

_FIRST_MAP_BIT = 160
_ELEMENT = re.compile(r"(GENERIC|TEX)_[IOV]MAP_(.)(_EXT)?\((\d+)\)")
_COMPONENT = re.compile(r"(?<!\d)_([xyzwstuv]|red|green|blue|alpha)$")
FRONT_FACING = 0x3FC
"""Mesa reads it in pixel shaders, and no header has a bit for it."""
_FIRST_PATCH_GENERIC = 0x20


@cache
def name_of(field_name: str) -> str:
    """position.x for IMAP_POSITION_X, and generic3.y for GENERIC_OMAP_Y(3)."""
    if found := _ELEMENT.fullmatch(field_name):
        return f"{found[1]}{found[4]}.{found[2]}".lower()
    if found := re.fullmatch(r"OMAP_(R)ED\((\d)\)|OMAP_([GBA])[A-Z]+\((\d)\)", field_name):
        return f"color{found[2] or found[4]}.{found[1] or found[3]}".lower()
    bare = field_name.partition("MAP_")[2].removesuffix("_EXT").lower()
    bare = re.sub(r"^color_(?=diffuse|specular)", "color_front_", bare)  # A pixel has only one side.
    return _COMPONENT.sub(lambda found: f".{found[1][0]}", bare)


@cache
def _names() -> dict[int, str]:
    from warpglass.driver.headers import layout

    fields = (f for version in (3, 4) for f in layout(version, 1).fields if "IMAP_" in f.name)
    return {4 * (f.start - _FIRST_MAP_BIT): name_of(f.name) for f in fields} | {FRONT_FACING: "front_facing"}


@cache
def addresses() -> dict[str, int]:
    return {name: address for address, name in _names().items()}


def name_at(address: int, *, of_patch: bool = False) -> str | None:
    """The attributes of a patch are laid out as Mesa does."""
    if not of_patch:
        return _names().get(address)
    if address >= _FIRST_PATCH_GENERIC:
        number, component = divmod((address - _FIRST_PATCH_GENERIC) // 4, 4)
        return None if address % 4 else f"patch{number}.{'xyzw'[component]}"
    levels = [f"tessellation_outer{n}" for n in range(4)] + [f"tessellation_inner{n}" for n in range(2)]
    return dict(zip(range(0, 24, 4), levels, strict=True)).get(address)


def joined(names: Iterable[str]) -> list[str]:
    """position.xy for position.x and position.y."""
    groups = groupby((name.partition(".") for name in names), lambda parts: parts[:2])
    return [stem + dot + "".join(part[2] for part in parts) for (stem, dot), parts in groups]
