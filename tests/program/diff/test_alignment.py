import random
from itertools import pairwise

import pytest

from warpglass.program.diff import alignment
from warpglass.program.diff.alignment import align


def checked(old, new):
    pairs = align(old, new)
    assert all(old[i] == new[j] for i, j in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))
    return len(pairs)


def longest_common_length(old, new):
    row = [0] * (len(new) + 1)
    for item in old:
        before, row = row, [0]
        for j, other in enumerate(new):
            row.append(before[j] + 1 if item == other else max(row[-1], before[j + 1]))
    return row[-1]


def test_short_sequences_get_a_longest_match():
    rng = random.Random(1)
    for _ in range(300):
        old, new = (rng.choices(range(rng.randint(1, 6)), k=rng.randrange(40)) for _ in range(2))
        assert checked(old, new) == longest_common_length(old, new)


@pytest.mark.parametrize("period", [None, 3, 50], ids=["varied", "period 3", "period 50"])
def test_long_sequences_lose_only_what_was_edited(period):
    rng = random.Random(2)
    old = [n % period for n in range(30_000)] if period else rng.choices(range(20), k=30_000)
    new = list(old)
    for _ in range(100):
        del new[rng.randrange(len(new))]
        new.insert(rng.randrange(len(new)), -1)
    assert checked(old, new) >= len(old) - (120 if period else 100)


def test_an_insertion_longer_than_a_window():
    rng = random.Random(3)
    old = rng.choices(range(20), k=12_000)
    new = [-1, *old[:6000], *rng.choices(range(20), k=10_000), *old[6000:], -1]
    assert checked(old, new) == len(old)


@pytest.mark.parametrize("shift", [0, 2, 4], ids=["alike", "half alike", "unlike"])
def test_work_grows_as_the_length_does(monkeypatch, shift):
    cells, solve = [], alignment._longest_common
    monkeypatch.setattr(alignment, "_WINDOW", 64)
    monkeypatch.setattr(
        alignment, "_longest_common", lambda a, b: cells.append(len(a) * len(b)) or solve(a, b)
    )
    rng = random.Random(4)
    checked(rng.choices(range(4), k=20_000), rng.choices(range(shift, shift + 4), k=20_000))
    assert sum(cells) < 10 * 64 * 20_000
