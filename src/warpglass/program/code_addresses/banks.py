"""Which copies of a constant bank a function's code may read.

Each kernel has its own bank for the compiler's constants. The linker copies a device function's constants
into the bank of every kernel that may call it, at the same offset in each, and keeps no symbol for them.
"""

import struct
from collections import defaultdict
from weakref import WeakKeyDictionary

from warpglass.containers.cubin import Cubin, Function, constant_bank
from warpglass.containers.elf import Section
from warpglass.program.attribute_layouts import jump_tables

# .nv.callgraph is pairs of numbers in lists, each headed by (0, -n). Inferred from nvlink's output:
# (caller, callee), (function whose address is taken, prototype), (caller through a pointer, prototype).
_CALLS, _POINTED_AT, _POINTER_CALLS = -1, -2, -3
_PAIR = struct.Struct("<ii")


class Banks:
    """Functions are known by the numbers of their symbols. It holds no reference to the cubin itself."""

    def __init__(self, cubin: Cubin) -> None:
        self._own: dict[int, dict[int, Section]] = defaultdict(dict)
        self._kernels = {f.symbol.number for f in cubin.functions if f.is_kernel}
        self._owners: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for function in cubin.functions:
            for section in cubin.attached(function.section):
                if (bank := constant_bank(section)) is not None:
                    self._own[bank][function.symbol.number] = section
            for targets in jump_tables(cubin.attributes(function)).values():
                self._owners[tuple(targets)].add(function.symbol.number)

        graph = cubin.section(".nv.callgraph")
        lists: dict[int, list[tuple[int, int]]] = defaultdict(list)
        kind = 0
        for first, second in _PAIR.iter_unpack(graph.data[: len(graph.data) & -8] if graph else b""):
            if first:
                lists[kind].append((first, second))
            else:
                kind = second
        # A prototype stands in the graph between callers and callees, under the complement of its number.
        self._callers: dict[int, list[int]] = defaultdict(list)
        for caller, callee in (
            *lists[_CALLS],
            *((~prototype, callee) for callee, prototype in lists[_POINTED_AT]),
            *((caller, ~prototype) for caller, prototype in lists[_POINTER_CALLS]),
        ):
            self._callers[callee].append(caller)
        self._reaching: dict[int, set[int]] = {}

    def kernels_reaching(self, function: int) -> set[int]:
        if function not in self._reaching:
            seen, pending = {function}, [function]
            while pending:
                callers = set(self._callers.get(pending.pop(), ())) - seen
                seen |= callers
                pending += callers
            self._reaching[function] = seen & self._kernels
        return self._reaching[function]

    def copies(self, bank: int) -> dict[int, Section]:
        """By kernel."""
        return self._own[bank]

    def others_with(self, targets: list[int], function: Function, kernel: int) -> int:
        """How many other functions that the kernel reaches have a jump table of these very numbers."""
        others = self._owners[tuple(targets)] - {function.symbol.number}
        return sum(kernel in self.kernels_reaching(other) for other in others)


_BANKS: WeakKeyDictionary[Cubin, Banks] = WeakKeyDictionary()


def banks_of(cubin: Cubin) -> Banks:
    if cubin not in _BANKS:
        _BANKS[cubin] = Banks(cubin)
    return _BANKS[cubin]
