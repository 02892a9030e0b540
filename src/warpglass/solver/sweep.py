"""Finds the keys that an arch uses, and a few legal words for each, by trying every key."""

import random
from collections.abc import Mapping, Sequence

from warpglass.isa.model import KEY_BITS, gather, scatter, width
from warpglass.solver import family
from warpglass.solver.probes import random_word
from warpglass.solver.tasks import Oracle

_FIRST_TRIES = 12
_LATER_TRIES = 160
_SAMPLES = 48
_OPCODE_MASK = 0x1FF
"""The other key bits say what kinds of operands an opcode has."""


def _tries(key: int, count: int, salt: int) -> list[int]:
    rng = random.Random(salt << 16 | key)
    value = scatter(0, KEY_BITS, key)
    controls = (family.PLAIN_CONTROL,) * 2 + family.SWEEP_CONTROLS
    return [random_word(rng, family.KEY_MASK, value, controls[n % len(controls)]) for n in range(count)]


def all_keys(shard: int = 0, shards: int = 1) -> list[int]:
    """One share of the keys. Those of one opcode stay together, as they help to find each other."""
    return [key for key in range(1 << width(KEY_BITS)) if (key & _OPCODE_MASK) % shards == shard]


def sweep(oracle: Oracle, keys: Sequence[int], seeds: Mapping[int, Sequence[int]]) -> dict[int, list[int]]:
    """Legal words by key, those with plain scheduling fields first."""
    found: dict[int, list[int]] = {}

    def try_all(words: list[int]) -> None:
        for word, answer in zip(words, oracle(words), strict=True):
            if answer.text:
                found.setdefault(gather(word, KEY_BITS), []).append(word)

    zeros = [scatter(family.PLAIN_CONTROL, KEY_BITS, key) for key in keys]
    real = [word for key in keys for word in seeds.get(key, ())[:_FIRST_TRIES]]
    try_all([*(word for key in keys for word in _tries(key, _FIRST_TRIES, 0)), *zeros, *real])
    # A key that few words satisfy is likeliest beside a known one: try harder there, with their words too.
    relatives: dict[int, list[int]] = {}
    for key in sorted(found):
        relatives.setdefault(key & _OPCODE_MASK, []).extend(found[key][:4])
    try_all(
        [
            word
            for key in keys
            if key & _OPCODE_MASK in relatives and len(found.get(key, ())) < _FIRST_TRIES // 2
            for word in (
                *_tries(key, _LATER_TRIES if key in found else _FIRST_TRIES, 1),
                *(scatter(other, KEY_BITS, key) for other in relatives[key & _OPCODE_MASK]),
            )
        ]
    )
    # An opcode may have one key only, and that may fix several more bits, as LDGMC on floats does.
    try_all([word for key in keys if key not in found for word in _tries(key, _LATER_TRIES, 2)])
    plain = family.PLAIN_CONTROL >> family.CONTROL_START
    return {
        key: sorted(found[key], key=lambda word: word >> family.CONTROL_START != plain)[:_SAMPLES]
        for key in sorted(found)
    }
