"""Matches up two sequences, in time that grows about as their length does.

Short stretches get a longest common subsequence, by Hyyrö's bit-parallel method (2004). Long ones are first
cut where a run of items stands once in each, as patience diff does, and then taken a window at a time.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

Pair = tuple[int, int]
_WINDOW = 4096
_ANCHOR_RUN = 16


def gaps(pairs: Sequence[Pair], old_count: int, new_count: int) -> Iterator[tuple[range, range]]:
    """What lies unmatched before each pair, and after the last."""
    old = new = 0
    for next_old, next_new in (*pairs, (old_count, new_count)):
        yield range(old, next_old), range(new, next_new)
        old, new = next_old + 1, next_new + 1


def _longest_common(old: list[int], new: list[int]) -> list[Pair]:
    places: dict[int, int] = defaultdict(int)
    for index, item in enumerate(new):
        places[item] |= 1 << index
    rows = [ones := (1 << len(new)) - 1]
    for item in old:
        matched = rows[-1] & places[item]
        rows.append((rows[-1] + matched | rows[-1] - matched) & ones)
    pairs, i, j = [], len(old), len(new)
    while i and j:
        if old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
            pairs.append((i, j))
        elif rows[i] >> j - 1 & 1:
            j -= 1
        else:
            i -= 1
    return pairs[::-1]


def _common_ends(old: list[int], new: list[int]) -> tuple[int, int]:
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    return head, next((n for n in range(most - head) if old[~n] != new[~n]), most - head)


def _by_windows(old: list[int], new: list[int]) -> list[Pair]:
    pairs: list[Pair] = []
    i = j = 0
    while i < len(old) and j < len(new):
        # Reversed, so that where there is a choice the earliest items are matched.
        one, other = old[i : i + _WINDOW][::-1], new[j : j + _WINDOW][::-1]
        found = [(len(one) - 1 - a, len(other) - 1 - b) for a, b in reversed(_longest_common(one, other))]
        if max(len(old) - i, len(new) - j) <= _WINDOW:
            return pairs + [(i + a, j + b) for a, b in found]
        # Near its far end, a window's choices are made without knowing what follows.
        trusted = [pair for pair in found if max(pair) < _WINDOW // 2]
        pairs += ((i + a, j + b) for a, b in trusted)
        old_step, new_step = (trusted[-1][0] + 1, trusted[-1][1] + 1) if trusted else (0, 0)
        if max(old_step, new_step) < _WINDOW // 4:
            # Nothing more matches here. Skip on in the side that has more left, to keep the work linear.
            longer_old = len(old) - i >= len(new) - j
            old_step, new_step = (_WINDOW // 4, new_step) if longer_old else (old_step, _WINDOW // 4)
        i, j = i + old_step, j + new_step
    return pairs


def _single_runs(items: list[int]) -> dict[tuple[int, ...], int]:
    runs = list(zip(*(items[start:] for start in range(_ANCHOR_RUN)), strict=False))
    counts = Counter(runs)
    return {run: index for index, run in enumerate(runs) if counts[run] == 1}


def _anchors(old: list[int], new: list[int]) -> list[Pair]:
    """The longest ascending chain of the runs that stand once in each."""
    in_new = _single_runs(new)
    found = [(index, in_new[run]) for run, index in _single_runs(old).items() if run in in_new]
    tails: list[int] = []
    depths = []
    for _, index in found:
        depths.append(depth := bisect_left(tails, index))
        tails[depth : depth + 1] = [index]
    chain: list[Pair] = []
    for pair, depth in zip(reversed(found), reversed(depths), strict=True):
        if depth == len(tails) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _matched(old: list[int], new: list[int], anchor: bool) -> list[Pair]:
    head, tail = _common_ends(old, new)
    one, other = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(one) * len(other) <= _WINDOW**2:
        middle = _longest_common(one, other) if one and other else []
    elif anchor:
        middle = _filled(_anchors(one, other), one, other, False)
    else:
        middle = _by_windows(one, other)
    return [
        *((n, n) for n in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - n, len(new) - n) for n in range(tail, 0, -1)),
    ]


def _filled(pairs: Sequence[Pair], old: list[int], new: list[int], anchor: bool) -> list[Pair]:
    filled: list[Pair] = []
    for one, other in gaps(pairs, len(old), len(new)):
        if one and other:
            inner = _matched(old[one.start : one.stop], new[other.start : other.stop], anchor)
            filled += ((one.start + i, other.start + j) for i, j in inner)
        filled.append((one.stop, other.stop))
    return filled[:-1]


def align(old: Sequence[Hashable], new: Sequence[Hashable], settled: Sequence[Pair] = ()) -> list[Pair]:
    """Ascending pairs of indices of equal items. `settled` pairs are kept, and their gaps are filled."""
    numbers: dict[Hashable, int] = {}
    one, other = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    return _filled(settled, one, other, True)
