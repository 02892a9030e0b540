"""The constants that instructions name, and the copies of the compiler's bank that a function may read.

Each kernel has its own bank for the compiler's constants. The linker copies a device function's constants
into the bank of every kernel that may call it, at the same offset in each, and keeps no symbol for them.
"""

import re
import struct
from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

from warpglass.containers.cubin import Cubin, Function, constant_bank
from warpglass.containers.elf import Section
from warpglass.program.attribute_layouts import jump_tables
from warpglass.program.code_addresses.origins import Origin

COMPILER_BANK = 2
_CONSTANT = re.compile(r"c\[(0x[0-9a-f]+)\] ?\[(?:U?RZ|(U?R\d+))?\+?(-?0x[0-9a-f]+)?\]")

# .nv.callgraph is pairs of numbers in lists, each headed by (0, -n). Inferred from nvlink's output:
# (caller, callee), (function whose address is taken, prototype), (caller through a pointer, prototype).
_CALLS, _POINTED_AT, _POINTER_CALLS = -1, -2, -3
_PAIR = struct.Struct("<ii")


class Constant(NamedTuple):
    bank: int
    indexed: bool
    offset: int


def constants_in(text: str) -> list[Constant]:
    found = _CONSTANT.findall(text)
    return [Constant(int(bank, 16), bool(index), int(offset or "0", 16)) for bank, index, offset in found]


def loaded_constant(origin: Origin) -> Constant | None:
    """The constant that a value is a plain copy of."""
    instruction, index = origin
    operand = "" if instruction is None or index is None else instruction.operands[index]
    return constants_in(operand)[0] if _CONSTANT.fullmatch(operand) else None


def own_bank(cubin: Cubin, function: Function) -> Section | None:
    return next((s for s in cubin.attached(function.section) if constant_bank(s) == COMPILER_BANK), None)


class Banks:
    """Functions are known by the numbers of their symbols. It holds no reference to the cubin itself."""

    def __init__(self, cubin: Cubin) -> None:
        self.by_kernel: dict[int, Section] = {}
        self._kernels = {f.symbol.number for f in cubin.functions if f.is_kernel}
        self._owners: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for function in cubin.functions:
            if function.is_kernel and (section := own_bank(cubin, function)):
                self.by_kernel[function.symbol.number] = section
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

    def _kernels_reaching(self, function: int) -> set[int]:
        if function not in self._reaching:
            seen, pending = {function}, [function]
            while pending:
                callers = set(self._callers.get(pending.pop(), ())) - seen
                seen |= callers
                pending += callers
            self._reaching[function] = seen & self._kernels
        return self._reaching[function]

    def reaching(self, function: Function) -> dict[int, Section | None]:
        """The bank of each kernel that may run the function."""
        return {
            kernel: self.by_kernel.get(kernel) for kernel in self._kernels_reaching(function.symbol.number)
        }

    def twins(self, targets: list[int], function: Function, kernel: int) -> int:
        """How many other functions that the kernel reaches have a jump table of these very numbers."""
        others = self._owners[tuple(targets)] - {function.symbol.number}
        return sum(kernel in self._kernels_reaching(other) for other in others)


_BANKS: WeakKeyDictionary[Cubin, Banks] = WeakKeyDictionary()


def banks_of(cubin: Cubin) -> Banks:
    if cubin not in _BANKS:
        _BANKS[cubin] = Banks(cubin)
    return _BANKS[cubin]
