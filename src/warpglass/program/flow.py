"""Basic blocks and the edges between them, read from NVIDIA's text.

The graph is that of one thread. BSSY, BSYNC, BREAK and WARPSYNC decide when threads run together,
never where one of them goes, so they end no block; the address that BSSY names starts one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from warpglass.isa.instruction import WORD_BYTES, Instruction

Kind = Literal["branch", "indirect", "call", "return", "exit"]

_KINDS: dict[str, Kind] = {
    "BRA": "branch",
    "JMP": "branch",
    "BRX": "indirect",
    "BRXU": "indirect",
    "JMX": "indirect",
    "JMXU": "indirect",
    "CALL": "call",
    "RET": "return",
    "RTT": "return",
    "EXIT": "exit",
    "KILL": "exit",
}
TRANSFER_OPCODES = frozenset(_KINDS)
_ALWAYS = (None, "PT", "UPT")
_PREDICATE = re.compile(r"!?U?P[0-9T]")
_ADDRESS = re.compile(r"-?0x[0-9a-f]+")


class Transfer(NamedTuple):
    """How an instruction leaves its block. `target` is None unless the text gives an address in this code."""

    kind: Kind
    conditional: bool
    target: int | None


class Block(NamedTuple):
    """Instructions that run in order, from the first to the last.

    `targets` are the blocks that the last one may jump to or call, in the order of its jump table if it has
    one. `falls` says that the next block may run next, as it does after a call returns. `complete` is False
    where control may also go somewhere unknown: through a register, out of this code, or by an unknown word.
    """

    instructions: Sequence[Instruction]
    transfer: Transfer | None
    targets: tuple[int, ...]
    falls: bool
    complete: bool

    @property
    def start(self) -> int:
        return self.instructions[0].address

    @property
    def stop(self) -> int:
        return self.instructions[-1].address + WORD_BYTES

    @property
    def successors(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.targets + (self.stop,) * self.falls))


def _named_address(instruction: Instruction) -> int | None:
    """The last operand, if it is an address relative to this code. JMP and .ABS hold absolute ones."""
    if instruction.opcode == "JMP" or "ABS" in instruction.modifiers or not instruction.operands:
        return None
    last = instruction.operands[-1]
    return int(last, 16) if _ADDRESS.fullmatch(last) else None


def transfer(instruction: Instruction) -> Transfer | None:
    """None for an instruction after which the next one always runs."""
    kind = _KINDS.get(instruction.opcode)
    if kind is None:
        return None
    conditions = [instruction.guard, *filter(_PREDICATE.fullmatch, instruction.operands)]
    conditional = any(condition not in _ALWAYS for condition in conditions)
    # BRA.DIV and BRA.CONV are taken only by a warp that has, or has not, diverged.
    conditional |= not {"DIV", "CONV"}.isdisjoint(instruction.modifiers)
    return Transfer(kind, conditional, _named_address(instruction) if kind in ("branch", "call") else None)


def build_blocks(
    instructions: Sequence[Instruction],
    jumps: Mapping[int, Sequence[int]] | None = None,
    starts: Iterable[int] = (),
) -> list[Block]:
    """Split instructions, in address order, into blocks. Unreachable code gets blocks too.

    `jumps` gives the targets that the text does not, by the address of the branch or call: jump tables,
    and relocated operands (empty for a target outside this code). `starts` are further starts of blocks.
    """
    jumps = jumps or {}
    index_of = {instruction.address: index for index, instruction in enumerate(instructions)}
    leaders = {0, len(instructions), *(index_of[start] for start in starts if start in index_of)}
    endings: dict[int, tuple[Transfer, Sequence[int]]] = {}
    for index, instruction in enumerate(instructions):
        named: Sequence[int | None] = ()
        if leaving := transfer(instruction):
            named = targets = jumps.get(
                instruction.address, () if leaving.target is None else (leaving.target,)
            )
            endings[index] = leaving, targets
        elif instruction.opcode in ("BSSY", "WARPSYNC") and len(instruction.operands) > 1:
            named = (_named_address(instruction),)
        leaders.update(index_of[address] for address in named if address in index_of)
        if leaving or not instruction.known or instruction.address + WORD_BYTES not in index_of:
            leaders.add(index + 1)

    blocks = []
    for first, stop in pairwise(sorted(leaders)):
        last = instructions[stop - 1]
        leaving, targets = endings.get(stop - 1, (None, ()))
        inside = tuple(target for target in targets if target in index_of)
        goes_on = leaving is None or leaving.conditional or leaving.kind == "call"
        falls = goes_on and last.address + WORD_BYTES in index_of
        jumps_away = leaving is not None and leaving.kind not in ("return", "exit")
        lost = jumps_away and (not targets or len(inside) < len(targets))
        blocks.append(Block(instructions[first:stop], leaving, inside, falls, last.known and not lost))
    return blocks


def reachable(blocks: Sequence[Block], entries: Iterable[int], *, into_calls: bool = True) -> list[Block]:
    """The blocks that can run after one of the `entries`, in address order."""
    by_start = {block.start: block for block in blocks}
    seen: set[int] = set()
    pending = [entry for entry in entries if entry in by_start]
    while pending:
        block = by_start[pending.pop()]
        if block.start not in seen:
            seen.add(block.start)
            skips = not into_calls and block.transfer is not None and block.transfer.kind == "call"
            pending += (block.stop,) * block.falls if skips else block.successors
    return [block for block in blocks if block.start in seen]
