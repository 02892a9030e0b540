"""Families of GPUs: which classes a channel starts with, and what its shaders are compiled for."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from warpglass.driver import tablefile
from warpglass.errors import Error
from warpglass.gpus.archs import Arch

_3D = 0x97
_FIRST_FERMI_CLASS = 0x9000


class Family(NamedTuple):
    name: str
    classes: tuple[int, ...]
    """3D, compute, memory, 2D and copy, or 0 for none."""
    host: int
    arch: Arch | None
    chips: tuple[str, ...] = ()

    @property
    def is_tesla(self) -> bool:
        """Its packets have another format, and SET_OBJECT takes a handle in place of a class."""
        return self.host < _FIRST_FERMI_CLASS

    @property
    def subchannels(self) -> list[int]:
        """Before any SET_OBJECT. From Fermi on the hardware fixes these; on Tesla they are Mesa's habit."""
        graphics, compute, memory, flat, _ = self.classes
        return [0, 0, 0, graphics, flat, memory, compute, 0] if self.is_tesla else [*self.classes, 0, 0, 0]


@cache
def families() -> list[Family]:
    found = []
    for name, *numbers in (row[1:] for row in tablefile.rows("families.txt") if row[0] == "family"):
        *classes, host = (0 if each == "-" else int(each, 16) for each in numbers[:6])
        chips = (name for each in numbers[7:] for name in each.replace("/", " NV").split())
        found.append(Family(name, tuple(classes), host, Arch(int(numbers[6])), tuple(chips)))
    return found


def _newest(name: str, number: int, known: Iterable[int]) -> Family:
    """For a 3D class that is newer than families.txt: of each engine, the last class that is no newer."""
    latest = max(families(), key=lambda family: family.classes)
    candidates = [each for each in known if each >> 8 <= number >> 8]
    *classes, host = (
        max([old, *(each for each in candidates if each & 0xFF == old & 0xFF)])
        for old in (*latest.classes, latest.host)
    )
    return Family(name, tuple(classes), host, None)


def find_family(name: str, class_names: dict[int, str]) -> Family:
    """By its name, a chip's, or that of a 3D class."""
    wanted = re.sub(r"[\s-]+", "_", name.strip().upper())
    for family in families():
        if wanted in (family.name, *family.chips):
            return family
    for family in families():
        if wanted == family.name.partition("_")[0]:
            return family
    listed = {family.classes[0] for family in families()}
    newer = {text: n for n, text in class_names.items() if n & 0xFF == _3D and n not in listed}
    if wanted in newer:
        return _newest(wanted, newer[wanted], class_names)
    known = ", ".join([*(family.name for family in sorted(families(), key=lambda f: f.classes)), *newer])
    raise Error(f"{name[:40]!r} is no family; give one of {known}, or a chip such as GA102 or NV172")
