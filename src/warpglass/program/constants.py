"""Names for what a function reads from constant banks: launch constants, parameters and symbols.

Only a read at a fixed offset gets a name. Names from the file are returned as the file has them.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin, Parameter, constant_bank
from warpglass.gpus.launch import launch_layout

_LINKED = 2  # ET_EXEC. Before linking, the offsets of variables are not final, and relocations name them.
_R_CUDA_64 = 2
_CLASSIC_PARAMETER_BYTES = 4096
_POINTER_BYTES = 8


class Constant(NamedTuple):
    bank: int
    offset_bytes: int
    size_bytes: int
    name: str


@cache
def launch_constants(sm: int, parameter_base: int | None) -> tuple[Constant, ...]:
    """Empty where the parameters do not start at the measured place, for then the layout is another one."""
    layout = launch_layout(sm)
    if layout is None or parameter_base not in (None, layout.parameter_base):
        return ()
    return tuple(Constant(0, offset, size, name) for name, offset, size in layout.constants)


def parameter_names(parameters: Sequence[Parameter], declared: Sequence[str | None] | None) -> list[str]:
    """param.x where the source gives a name, and otherwise param0, param1 and so on."""
    names = declared if declared and len(declared) == len(parameters) else [None] * len(parameters)
    return [
        f"param.{name}" if name else f"param{p.ordinal}" for p, name in zip(parameters, names, strict=True)
    ]


def unsized_parameters(sm: int) -> list[Constant]:
    """For a listing, which does not say where one parameter ends and the next begins."""
    layout = launch_layout(sm)
    return [Constant(0, layout.parameter_base, _CLASSIC_PARAMETER_BYTES, "params")] if layout else []


def symbol_constants(cubin: Cubin) -> Iterator[Constant]:
    """What all functions share: `__constant__` variables, and `&name` where the loader puts an address."""
    for section in cubin.sections if cubin.header.type == _LINKED else ():
        bank = constant_bank(section)
        if bank is None or section.name != f".nv.constant{bank}":
            continue
        for symbol in cubin.symbols_in(section):
            if symbol.type == elf.STT_OBJECT and symbol.name:
                yield Constant(bank, symbol.value, symbol.size, symbol.name)
        for relocation in cubin.relocations(section):
            held = section.data[relocation.offset : relocation.offset + _POINTER_BYTES]
            if relocation.type == _R_CUDA_64 and not relocation.addend and not any(held):
                yield Constant(bank, relocation.offset, _POINTER_BYTES, f"&{relocation.symbol.name}")
