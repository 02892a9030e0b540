"""The columns that `dis --live` adds."""

from functools import lru_cache
from typing import NamedTuple

from warpglass.program.liveness import FILES, Liveness, count, liveness, runs
from warpglass.views.dis.context import Context

_SHOWN = 4


class LiveColumns(NamedTuple):
    counts: dict[int, str]
    names: dict[int, str]
    facts: list[tuple[str, str]]
    unknown_opcodes: list[str]


def analyse(context: Context) -> Liveness:
    kernel = context.kernel
    launched = kernel._cubin is not None and not kernel.is_device_function
    return liveness(context.blocks(), kernel._arch, launched=launched)


@lru_cache(maxsize=1024)
def _columns(registers: int) -> tuple[str, str]:
    counts = "".join(f"{count(registers, file) or '.':>{4 if file == 'R' else 3}}" for file in FILES)
    names = (f"{file}{first}" + f"-{last}" * (last > first) for file, first, last in runs(registers))
    return counts, " ".join(names)


def live_columns(context: Context) -> LiveColumns:
    live = analyse(context)
    columns = {address: _columns(registers) for address, registers in live.occupied.items()}
    facts = []
    if live.occupied:
        address, registers = max(live.occupied.items(), key=lambda item: count(item[1], "R"))
        facts.append(("most live", f"{count(registers, 'R')} general registers, at {address:04x}"))
    for instructions, caveat in (
        (live.unknown, "unreliable: operand roles are unknown at"),
        (live.leaving, "estimated from the calling convention at"),
    ):
        if instructions:
            places = [f"{i.address:04x} {i.opcode}".strip() for i in instructions[:_SHOWN]]
            more = f" and {len(instructions) - _SHOWN:,} more" * (len(instructions) > _SHOWN)
            facts.append(("live sets", f"{caveat} {', '.join(places)}{more}"))
    return LiveColumns(
        {address: counts for address, (counts, _) in columns.items()},
        {address: names for address, (_, names) in columns.items() if names},
        facts,
        [instruction.opcode for instruction in live.unknown if instruction.known],
    )
