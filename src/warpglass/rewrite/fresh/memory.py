"""Places a kernel's parameters in constant bank 0, and its arrays in shared memory."""

from typing import NamedTuple

from warpglass.containers.cubin import Parameter
from warpglass.gpus.archs import Arch
from warpglass.gpus.launch import launch_layout
from warpglass.rewrite.fresh.conventions import CONVENTIONS
from warpglass.rewrite.fresh.parsing import PARAM, SHARED, Declaration, KernelText
from warpglass.rewrite.source import Source

# Past these ptxas lays parameters out in another way, or refuses the kernel.
_MOST_BYTES = {PARAM: 4352, SHARED: 48 * 1024}
_MOST_ALIGNMENT = {PARAM: 16, SHARED: 1024}
_DYNAMIC_ALIGNMENT = 16


class Shared(NamedTuple):
    """With what the system reserves."""

    size_bytes: int
    alignment: int


class Memory(NamedTuple):
    """`addresses` are by name in lower case. `shared` is None where nothing is declared there."""

    addresses: dict[str, int]
    parameter_base: int
    parameters: list[Parameter]
    parameter_bytes: int
    shared: Shared | None

    @property
    def bank_bytes(self) -> int:
        return self.parameter_base + self.parameter_bytes


def _alignment(declared: Declaration) -> int:
    least = _DYNAMIC_ALIGNMENT if declared.length is None else declared.element_bytes
    return max(declared.alignment or 1, least)


def _pack(source: Source, declarations: list[Declaration]) -> tuple[list[int], int]:
    """Each one's offset, and the end of the last."""
    offsets, end = [], 0
    for declared in declarations:
        space, alignment = declared.space, _alignment(declared)
        if alignment > _MOST_ALIGNMENT[space]:
            cause = f"{declared.name} cannot be aligned so far; nearest: align {_MOST_ALIGNMENT[space]}"
            raise source.error(declared.number, declared.column, cause)
        offsets.append(end + -end % alignment)
        end = offsets[-1] + declared.size_bytes
        if end > _MOST_BYTES[space]:
            cause = f"{declared.name} takes {space} to {end:,} bytes, and the limit is {_MOST_BYTES[space]:,}"
            hint = f"; {declared.name}[] takes its size from the launch" if space == SHARED else ""
            raise source.error(declared.number, declared.column, cause + hint)
    return offsets, end


def lay_out(source: Source, kernel: KernelText, arch: Arch) -> Memory:
    launch, shared_base = launch_layout(arch.sm), CONVENTIONS[arch.sm].shared_base
    assert launch
    declared = [d for d in kernel.declarations.values() if d.space == PARAM]
    offsets, parameter_bytes = _pack(source, declared)
    parameters = [Parameter(n, offsets[n], d.size_bytes) for n, d in enumerate(declared)]
    addresses = {d.name.lower(): launch.parameter_base + offsets[n] for n, d in enumerate(declared)}

    arrays = [d for d in kernel.declarations.values() if d.space == SHARED]
    arrays.sort(key=lambda array: array.length is None)
    if len(dynamic := [array for array in arrays if array.length is None]) > 1:
        cause = f"only one array can take its size from the launch, and {dynamic[0].name} does"
        raise source.error(dynamic[1].number, dynamic[1].column, cause)
    offsets, shared_bytes = _pack(source, arrays)
    addresses |= {array.name.lower(): shared_base + offsets[n] for n, array in enumerate(arrays)}
    shared = Shared(shared_base + shared_bytes, max(map(_alignment, arrays))) if arrays else None
    return Memory(addresses, launch.parameter_base, parameters, parameter_bytes, shared)
