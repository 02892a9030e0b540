"""The return address that the compiler gives even to a callee that never returns.

No RET leads to it, so it is known by naming a place just after the call while nothing can read it. Only a
debugger looks at it: taking one wrongly, or missing one, cannot change what the code does.
"""

from collections.abc import Iterator
from functools import cache

from warpglass.isa.instruction import WORD_BYTES
from warpglass.program.code_addresses.code import Code
from warpglass.program.code_addresses.found import Findings
from warpglass.program.code_addresses.origins import Origin, Tracer, terms, touched

_ARGUMENTS = frozenset(f"R{number}" for number in range(4, 20))  # Of a call to another section.


def _inputs(code: Code, tracer: Tracer, callee: int) -> frozenset[str] | None:
    """The registers whose values at the callee's start may be read, or None if that is not known."""
    read: set[str] = set()
    replaced: set[str] = set()  # By the callee's first straight run, before anything reads them.
    for last, first in code.runs_from([callee]).items():
        tracer.spend((last - first) // WORD_BYTES + 1)
        for address in range(first, last + WORD_BYTES, WORD_BYTES):
            found = touched(code[address], code.arch)
            if found is None:
                return None
            read |= found.reads - replaced
            if first == callee and code[address].guard is None:
                replaced |= found.writes
        if code.transfers[last].kind == "call" and not code.targets(last):
            read |= _ARGUMENTS - replaced
    return frozenset(read)


def _unread_numbers(code: Code, tracer: Tracer, call: int, read: frozenset[str]) -> Iterator[Origin]:
    """What the call's block puts in registers that are neither read nor written again."""
    address = call
    while address not in code.entering:
        address -= WORD_BYTES
        tracer.spend(1)
        instruction = code[address]
        found, added = touched(instruction, code.arch), terms(instruction)
        if found is None:
            return
        if added and len(added) == 1 and read.isdisjoint(found.writes) and address not in code.relocations:
            yield Origin(instruction, added[0])
        read |= found.reads | found.writes


def find_unused_returns(code: Code, tracer: Tracer, calls: list[int], findings: Findings) -> None:
    """`calls` are those that never come back."""
    inputs = cache(lambda callee: _inputs(code, tracer, callee))
    for call in calls:
        _, conditional, callee = code.transfers[call]
        if conditional or callee not in code.callees or (read := inputs(callee)) is None:
            continue
        after = call + WORD_BYTES
        places = range(after, (code.next_transfer(after) or after) + WORD_BYTES, WORD_BYTES)
        numbers = [
            origin for origin in _unread_numbers(code, tracer, call, read) if (origin.number or 0) in places
        ]
        if numbers:
            findings.add_origin(min(numbers, key=lambda origin: origin.number or 0), "place")
