"""The differences between two builds. Whether there is one never depends on aligning instructions."""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from warpglass.containers.cubin import Cubin
from warpglass.containers.image import Image
from warpglass.containers.search import Search
from warpglass.errors import Error
from warpglass.gpus.archs import Arch
from warpglass.program import inputs, names
from warpglass.program.diff import facts
from warpglass.program.diff.facts import Contents, Figure, Records
from warpglass.program.diff.pairing import pair_builds, same_arch
from warpglass.program.kernel import Kernel

if TYPE_CHECKING:
    from warpglass.program.diff.instructions import Row


class KernelChange(NamedTuple):
    """`old` is None for a kernel that was added, and `new` for one that was removed."""

    old: Kernel | None
    new: Kernel | None
    resources: dict[str, tuple[Figure, Figure]]
    attributes: list[str]
    memory: dict[str, tuple[Contents | None, Contents | None]]
    same_code: bool

    @property
    def kernel(self) -> Kernel:
        kernel = self.new or self.old
        assert kernel
        return kernel

    @property
    def status(self) -> str:
        return "changed" if self.old and self.new else "removed" if self.old else "added"


class DataChange(NamedTuple):
    """What belongs to a whole cubin: each item names a section with its variables, or an attribute."""

    old: Image | None
    new: Image | None
    items: list[str]


class Details(NamedTuple):
    """What aligning shows. `other` names attributes and memory that differ by more than moved addresses."""

    other: list[str]
    opcodes: dict[str, tuple[int, int]]
    rows: "list[Row]"
    renamed: int = 0
    targets: tuple[set[int], set[int]] = (set(), set())
    remark: str | None = None


def machine_code(search: Search, name: str, arch: Arch | None) -> list[Image]:
    """Damage raises, because what could not be read would pass for removed."""
    inputs.check_found(search, name)
    if search.problems:
        raise Error(inputs.summary(search.problems))
    return inputs.code_images(search.images, arch, name)


def _differing(old: dict[str, Figure], new: dict[str, Figure]) -> dict[str, tuple[Figure, Figure]]:
    return {name: (old[name], new[name]) for name in old if name in new and old[name] != new[name]}


class _Comparer:
    def __init__(self) -> None:
        self._by_section = lru_cache(4)(facts.attributes_by_section)

    def _attributes(self, kernel: Kernel) -> Records:
        cubin, function = kernel._cubin, kernel._function
        assert cubin and function
        elsewhere = self._by_section(cubin).get(function.section.number, [])
        return Records(cubin, function.name, cubin.attributes(function) + elsewhere)

    def kernels(self, old: Kernel, new: Kernel) -> KernelChange | None:
        figures: dict[str, tuple[Figure, Figure]] = {}
        if not same_arch(old._image, new._image):
            figures["arch"] = old.arch, new.arch
        figures |= _differing(facts.resources(old), facts.resources(new))
        if len(old._words) != len(new._words):
            figures["code_bytes"] = len(old._words), len(new._words)
        same_code = old.code == new.code and old._arch.sm == new._arch.sm
        attributes, memory = [], {}
        a, b, f, g = old._cubin, new._cubin, old._function, new._function
        if a and b and f and g:
            if facts.stable_name(old.name) != facts.stable_name(new.name):
                figures["name"] = old.name, new.name
            same_code &= facts.relocations(a, f.section) == facts.relocations(b, g.section)
            sides = self._attributes(old), self._attributes(new)
            attributes = facts.differing_attributes(*sides, set(figures), same_code)
            # Before sm_90 the section's header repeats the register count.
            if not {"registers", "arch"} & figures.keys() and f.section.info >> 24 != g.section.info >> 24:
                attributes.append("the register count of its section")
            if same_code and facts.function_starts(a, f) != facts.function_starts(b, g):
                attributes.append("the symbols of its callees")
            one, other = facts.own_memory(a, f), facts.own_memory(b, g)
            memory = {n: (one.get(n), other.get(n)) for n in one | other if one.get(n) != other.get(n)}
        if same_code and not (figures or attributes or memory):
            return None
        return KernelChange(old, new, figures, attributes, memory, same_code)

    def data(self, old: Cubin | None, new: Cubin | None) -> Iterator[str]:
        one, other = (facts.common_memory(cubin) if cubin else {} for cubin in (old, new))
        for section in one | other:
            (before, held), (after, holds) = (side.get(section, (None, {})) for side in (one, other))
            if (before, held) != (after, holds):
                spelt = {facts.stable_name(s.name): s.name for c in (old, new) if c for s in c.symbols}
                changed = [names.demangle(spelt[n]) for n in held | holds if held.get(n) != holds.get(n)]
                yield f"{section} ({names.some_of(changed)})" if changed else section
        if old and new and old.sm == new.sm:
            sides = [Records(cubin, "", self._by_section(cubin).get(0, [])) for cubin in (old, new)]
            yield from facts.differing_attributes(sides[0], sides[1], set(), True)
            if old.has_second_copy != new.has_second_copy:
                yield f"the second copy of the code ({'added' if new.has_second_copy else 'removed'})"


def changes(
    old: list[Image],
    new: list[Image],
    pattern: str | None,
    on_work: Callable[[str, float | None], None] = lambda activity, fraction: None,
) -> Iterator[KernelChange | DataChange]:
    """In the old build's order, then what was added, then the data. Nothing comes for what is the same."""
    pairing, comparer = pair_builds(old, new, pattern, lambda activity: on_work(activity, None)), _Comparer()

    @lru_cache(1)
    def same_bytes(one: Image, other: Image) -> bool:
        both = one.kind == other.kind == "cubin" and same_arch(one, other)
        return both and bytes(pairing.open_cubin(one).data) == bytes(pairing.open_cubin(other).data)

    def blamed(error: Error, one: Image | None, other: Image | None) -> Error:
        return Error(f"comparing {one} with {other}: {error}")

    for done, (a, b) in enumerate(pairing.kernels):
        on_work(f"{done:,} of {len(pairing.kernels):,} kernels compared", done / len(pairing.kernels))
        if not (a and b):
            yield KernelChange(a, b, {}, [], {}, False)
        elif not same_bytes(a._image, b._image):
            try:
                change = comparer.kernels(a, b)
            except Error as error:
                raise blamed(error, a._image, b._image) from error
            if change:
                yield change
    for one, other in pairing.cubins:
        on_work(f"comparing the data of {one or other}", None)
        try:
            before, after = (pairing.open_cubin(image) if image else None for image in (one, other))
            items = list(comparer.data(before, after))
        except Error as error:
            raise blamed(error, one, other) from error
        if items:
            yield DataChange(one, other, items)


def _only_moved(
    old: Contents | None, new: Contents | None, addresses: set[int], same: Callable[[int, int], bool]
) -> bool:
    """Whether two constant banks differ only in jump and function tables that name the same places."""
    if not (old and new) or old._replace(data=b"") != new._replace(data=b"") or len(old.data) % 4:
        return False
    pairs = zip(struct.iter_unpack("<I", old.data), struct.iter_unpack("<I", new.data), strict=False)
    return all(a == b or (a in addresses and same(a, b)) for (a,), (b,) in pairs)


def _is_mere_size(old: Contents | None, new: Contents | None, change: KernelChange) -> bool:
    """Whether the resources already say all there is to say of a section."""
    told = {"shared_bytes", "local_bytes", "constant_bytes"} & change.resources.keys()
    blank = all(not side or not (any(side.data) or side.relocations) for side in (old, new))
    return bool(told) and blank and (old and old.size_bytes) != (new and new.size_bytes)


def details(change: KernelChange, *, instructions: bool = True) -> Details:
    from warpglass.isa.decoding import supported_archs

    memory = {name: sides for name, sides in change.memory.items() if not _is_mere_size(*sides, change)}
    plain = Details([*change.attributes, *memory], {}, [])
    if change.same_code or not (change.old and change.new):
        return plain
    if not instructions:
        return plain._replace(remark="differs")
    if missing := {change.old._arch, change.new._arch} - set(supported_archs()):
        return plain._replace(remark=f"differs; {inputs.arch_names(missing)} cannot be disassembled")
    from warpglass.program.diff.code import Code
    from warpglass.program.diff.instructions import compare_code, opcode_changes

    try:
        old, new = Code(change.old), Code(change.new)
    except Error as error:
        raise Error(f"comparing {change.old.source} with {change.new.source}: {error}") from error
    rows, renamed, places = compare_code(old, new)
    addresses = {*old.places, *old.entries}
    other = [name for name, sides in memory.items() if not _only_moved(*sides, addresses, places.same)]
    quiet = not renamed and not any(row.changes for row in rows) and "arch" not in change.resources
    remark = "differs only in its padding, addresses or relocations" if quiet else None
    opcodes = opcode_changes(old, new)
    return Details([*change.attributes, *other], opcodes, rows, renamed, (old.places, new.places), remark)
