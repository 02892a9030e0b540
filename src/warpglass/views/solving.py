"""Text for `warpglass solve`."""

from collections.abc import Iterator, Sequence

from warpglass.gpus.archs import Arch
from warpglass.isa.model import Form
from warpglass.solver.anatomy import Effect
from warpglass.solver.changes import changes
from warpglass.solver.solve import Solution

_MOST_EXAMPLES = 20


def anatomy_lines(text: str, effects: Sequence[Effect]) -> Iterator[str]:
    role_width = max(len(effect.role) for effect in effects)
    yield text
    yield f"{'bits':<9}{'role':<{role_width}}  with the first of them flipped"
    for start, stop, role, flipped in effects:
        bits = str(start) if stop == start + 1 else f"{start}:{stop}"
        yield f"{bits:<9}{role:<{role_width}}  {flipped or ''}".rstrip()


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from (f"    {line}" for line in lines[:_MOST_EXAMPLES])
    if len(lines) > _MOST_EXAMPLES:
        yield f"    and {len(lines) - _MOST_EXAMPLES:,} more"


def solution_lines(sm: int, solution: Solution, committed: Sequence[Form]) -> Iterator[str]:
    yield f"{Arch(sm)}: {len(solution.forms):,} forms of {len({f.opcode for f in solution.forms})} opcodes"
    if solution.given_up:
        yield "  gave up around these words, which will not decode:"
        yield from _some([f"{word:032x}" for word in solution.given_up])
    for name, test in solution.agreement.items():
        yield (
            f"  fresh words as {name}: {test.printed_alike:,} of {test.accepted:,} printed alike, "
            f"{test.refused_alike:,} of {test.refused:,} refused alike"
        )
    yield from _some(
        list({str(item): 0 for test in solution.agreement.values() for item in test.disagreements})
    )
    if not committed:
        yield "  new: the committed tables lack this arch"
        return
    changed, rewritten = changes(committed, solution.forms)
    if changed or rewritten:
        yield (
            f"  against the committed tables: {len(changed)} keys print differently, "
            f"{rewritten} more are rewritten"
        )
    else:
        yield "  same as the committed tables"
    yield from _some(
        [f"{c.word:032x}  was: {c.before or 'refused'}  now: {c.after or 'refused'}" for c in changed]
    )
