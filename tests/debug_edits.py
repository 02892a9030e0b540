"""Cubins with debug sections, and seeded edits that rearrange their words without repairing any branch."""

import random
import tarfile
from functools import cache
from itertools import pairwise
from pathlib import Path

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin
from warpglass.containers.drafts import put_together, take_apart
from warpglass.rewrite.debug import move_debug
from warpglass.rewrite.moves import Move

NOP = (0x000FC00000000000_0000000000007918).to_bytes(16, "little")


@cache
def cubins():
    """By name. `tests/data/rewrite/debug/record.py` builds them."""
    with tarfile.open(Path(__file__).parent / "data" / "rewrite" / "debug" / "cubins.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def insert(addresses, rng):
    return [None] + [new for old in addresses for new in [old, *[None] * rng.choice((0, 0, 1, 3))]]


def delete(addresses, rng):
    return [old for old in addresses if rng.random() < 0.6] or [None]


def shuffle(addresses, rng):
    """Inserts, deletes, copies and reorders."""
    origins = [old for old in insert(addresses, rng) if rng.random() < 0.9] + rng.choices(addresses, k=4)
    for _ in range(len(origins) // 8):
        at, length = rng.randrange(len(origins)), rng.randint(1, 5)
        block, origins[at : at + length] = origins[at : at + length], []
        at = rng.randint(0, len(origins))
        origins[at:at] = block
    return origins


def moves_of(cubin, edit, seed=1, only=None):
    """`edit` gives the origins of one function's new instructions from its old addresses."""
    rng, moves = random.Random(seed), {}
    for function in cubin.functions:
        if only in (None, function.name):
            section, origins, starts = function.section, [], {}
            bounds = {s.value for s in cubin.symbols_in(section) if s.type == elf.STT_FUNC} | {section.size}
            for start, end in pairwise(sorted(bounds)):
                starts[start] = 16 * len(origins)
                origins += edit(list(range(start, end, 16)), rng)
            moves[section.number] = Move(origins, section.size, starts)
    return moves


def owners(move):
    """By new address, the old instruction whose line it must have."""
    found, bounds = {}, {**move.starts, move.old_size: move.new_size}
    for (old_start, start), (_, end) in pairwise(sorted(bounds.items())):
        origins = move.origins[start // 16 : end // 16]
        owner = next((origin for origin in origins if origin is not None), old_start)
        for address, origin in zip(range(start, end, 16), origins, strict=True):
            found[address] = owner = owner if origin is None else origin
    return found


def with_sections(cubin, bodies):
    """`bodies` is by section number or name. The second copy of the code, which shares bytes, is emptied."""
    draft = take_apart(cubin)
    for section in cubin.sections:
        if section.name.startswith(".nv.merc.") and "debug" in section.name:
            draft.sections[section.number].data = b""
            draft.sections[section.number].size = 0
    for key, body in bodies.items():
        draft.sections[key if isinstance(key, int) else cubin.section(key).number].data = bytes(body)
    return Cubin(put_together(draft))


def with_code_moved(cubin, moves):
    """The cubin that `move_debug` is given, and the old values of its symbols."""
    table = next(section for section in cubin.sections if section.type == elf.SHT_SYMTAB)
    bodies, old_values = {table.number: bytearray(table.data)}, {}
    for number, move in moves.items():
        code = cubin.sections[number].data
        bodies[number] = b"".join(NOP if old is None else code[old : old + 16] for old in move.origins)
        for attached in cubin.attached(cubin.sections[number]):
            if layout := {elf.SHT_REL: elf.REL_ROW, elf.SHT_RELA: elf.RELA_ROW}.get(attached.type):
                rows = layout.iter_unpack(attached.data)
                rows = [(new, *rest) for old, *rest in rows for new in move.copies.get(old, ())]
                bodies[attached.number] = b"".join(layout.pack(*row) for row in rows)
        for symbol in cubin.symbols_in(cubin.sections[number]):
            if symbol.type == elf.STT_FUNC:
                start, end = move.boundary(symbol.value), move.boundary(symbol.value + symbol.size)
                at = elf.SYMBOL_ROW.size * symbol.number
                head = elf.SYMBOL_ROW.unpack_from(table.data, at)[:4]
                elf.SYMBOL_ROW.pack_into(bodies[table.number], at, *head, start, end - start)
                old_values |= {symbol.number: symbol.value} if start != symbol.value else {}
    return with_sections(cubin, bodies), old_values


def edited(cubin, moves):
    moved, old_values = with_code_moved(cubin, moves)
    return with_sections(moved, move_debug(moved, moves, old_values))
