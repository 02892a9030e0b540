"""Why a function's code must not move: whatever might hold an address in it that we cannot follow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from warpglass.containers import elf
from warpglass.containers.attributes import Attribute
from warpglass.containers.cubin import SHT_CUDA_INFO, Cubin, Function
from warpglass.program import attribute_layouts, relocations
from warpglass.rewrite.second_copy import in_second_copy

_KNOWN_TYPES = (elf.SHT_REL, elf.SHT_RELA, SHT_CUDA_INFO)
_KNOWN_NAMES = (".nv.constant", ".nv.shared.", ".nv.local.")
_MOVED_WITH_DEBUG = (".debug_", ".nv_debug")


def unknown_attributes(attributes: Iterable[Attribute]) -> Iterator[str]:
    for attribute in attributes:
        if not attribute_layouts.is_understood(attribute):
            name = attribute_layouts.NAMES.get(attribute.id, "EIATTR_UNKNOWN")
            yield f"attribute {attribute.id:#x} ({name}) is not known, and may hold code addresses"


def obstacles(cubin: Cubin, functions: Iterable[Function]) -> dict[int, list[str]]:
    """By code section. The function's own code and relocations are judged where they are written."""
    found: dict[int, list[str]] = defaultdict(list)
    everywhere = list(unknown_attributes(cubin.attributes()))
    everywhere += (
        f"attribute {attribute.id:#x} holds code addresses, and names no function"
        for attribute in cubin.attributes()
        if attribute.id in attribute_layouts.WITH_CODE_OFFSETS
    )
    for function in functions:
        reasons = found[function.section.number]
        reasons += (*everywhere, *unknown_attributes(cubin.attributes(function)))
        for section in cubin.attached(function.section):
            if not (
                section.type in _KNOWN_TYPES
                or section.name.startswith(_KNOWN_NAMES)
                or in_second_copy(section)
            ):
                reasons.append(f"section {section.name} is not known, and may hold code addresses")
        if function.section.address:
            reasons.append("the code has a load address")
    for section in cubin.sections:
        for relocation in () if section.name.startswith(_MOVED_WITH_DEBUG) else cubin.relocations(section):
            target = relocation.symbol.section
            if target in found and target != section.number:
                kind = relocations.kind_of(relocation, bool(section.flags & elf.SHF_EXECINSTR))
                if kind is None or relocations.addend(section, relocation, kind):
                    found[target].append(f"a relocation of {section.name} points into the code")
    return found
