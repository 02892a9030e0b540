"""Rewrites a learnt form into a short, canonical one that prints the same."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from warpglass.isa.model import Form, Part, Selector, positions, ranges, split_template

Column = list[str | None]
_SMALL_TABLE = 8
_TOKEN = re.compile(r"<\w+>|\.?[\w?]+|.")


def _slices(part: Part, axis: int) -> list[Column]:
    """The table cut along one selector: one column for each of its choices."""
    stride = math.prod(selector.choices for selector in part.selectors[:axis])
    choices = part.selectors[axis].choices
    columns: list[Column] = [[] for _ in range(choices)]
    for block, start in enumerate(range(0, len(part.templates), stride)):
        columns[block % choices] += part.templates[start : start + stride]
    return columns


def _rebuilt(part: Part, axis: int, selector: Selector | None, columns: Sequence[Column]) -> Part:
    stride = math.prod(selector.choices for selector in part.selectors[:axis])
    templates = [
        template
        for start in range(0, len(columns[0]), stride)
        for column in columns
        for template in column[start : start + stride]
    ]
    replacement = (selector,) if selector else ()
    return Part(part.selectors[:axis] + replacement + part.selectors[axis + 1 :], tuple(templates))


def _union(first: Column, second: Column, free: bool) -> Column | None:
    """One column that serves for both. With `free`, an illegal entry may take any template."""
    if first == second:
        return first
    if not free or any(
        a != b and a is not None and b is not None for a, b in zip(first, second, strict=True)
    ):
        return None
    return [b if a is None else a for a, b in zip(first, second, strict=True)]


def _prune(part: Part, free: bool) -> Part:
    """Drop the selectors that change nothing, and join the classes that print alike."""
    for axis in reversed(range(len(part.selectors))):
        bits, classes = part.selectors[axis]
        columns: list[Column] = []
        members: list[list[int]] = []
        for choice, column in enumerate(_slices(part, axis)):
            values = list(classes[choice - 1]) if classes and choice else []
            for place, other in enumerate(columns):
                if (joined := _union(other, column, free)) is not None:
                    columns[place] = joined
                    members[place] += values
                    break
            else:
                columns.append(column)
                members.append(values)
        if len(columns) == 1:
            part = _rebuilt(part, axis, None, columns)
        elif classes:
            part = _rebuilt(part, axis, Selector(bits, tuple(tuple(sorted(m)) for m in members[1:])), columns)
    return part


def _joined_bits(part: Part) -> Part:
    """One selector for all the single bits, which come first and in order."""
    bits = [bit for selector in part.selectors if not selector.classes for bit in positions(selector.bits)]
    classed = tuple(selector for selector in part.selectors if selector.classes)
    return Part((Selector(ranges(bits)),) * bool(bits) + classed, part.templates)


def _cuts(rows: list[tuple[str, ...]]) -> Iterator[list[int]]:
    """Ways to cut every row of tokens in two: at a fixed count from either end, or beside a common token."""
    for count in range(1, max(map(len, rows))):
        yield [min(count, len(row)) for row in rows]
        yield [max(len(row) - count, 0) for row in rows]
    for token, count in Counter(token for row in rows for token in dict.fromkeys(row)).items():
        if count * 8 < len(rows):
            continue
        holders = [row for row in rows if token in row]
        ahead = {other for row in holders for other in row[: row.index(token)]}
        behind = {other for row in holders for other in row[row.index(token) + 1 :]}
        for left in (ahead, ahead | {token}):
            yield [sum(1 for _ in itertools.takewhile(left.__contains__, row)) for row in rows]
        yield [len(row) - sum(1 for _ in itertools.takewhile(behind.__contains__, row[::-1])) for row in rows]


@lru_cache(maxsize=4096)
def _factor(part: Part) -> list[Part]:
    """A large table as several small ones, where the pieces of its templates depend on different bits."""
    legal = [template for template in part.templates if template is not None]
    if len(part.templates) <= _SMALL_TABLE or not any(legal):
        return [part]
    distinct = list(dict.fromkeys(legal))
    rows = [tuple(_TOKEN.findall(template)) for template in distinct]
    best, best_size = [part], len(part.templates)
    for cut in dict.fromkeys(map(tuple, _cuts(rows))):
        if any(row[:1] == (",",) and count < 1 for row, count in zip(rows, cut, strict=True)):
            continue  # The comma stays in an operand's first part.
        halves = []
        for side in (0, 1):
            texts = {
                t: "".join(r[n:] if side else r[:n]) for t, r, n in zip(distinct, rows, cut, strict=True)
            }
            templates = tuple(None if t is None else texts[t] for t in part.templates)
            halves.append(_prune(Part(part.selectors, templates), free=True))
        if (size := sum(len(half.templates) for half in halves)) < best_size:
            best, best_size = halves, size
    return best if len(best) == 1 else [piece for half in best for piece in _factor(half)]


def _implies(strict: Part, loose: Part) -> bool:
    """Whether `strict` refuses every word that `loose` does, as far as their selectors show it."""
    if not set(loose.selectors) <= set(strict.selectors):
        return False
    axes = [strict.selectors.index(selector) for selector in loose.selectors]
    combinations = itertools.product(*(range(selector.choices) for selector in reversed(strict.selectors)))
    for template, choices in zip(strict.templates, combinations, strict=True):
        index = 0
        for axis in reversed(axes):
            index = index * strict.selectors[axis].choices + choices[-1 - axis]
        if template is not None and loose.templates[index] is None:
            return False
    return True


def _checks(parts: Sequence[Part]) -> list[Part]:
    """What the parts refuse, as parts that print nothing."""
    checks = {
        _prune(Part(part.selectors, tuple(t and "" for t in part.templates)), free=False)
        for part in parts
        if None in part.templates
    }
    kept: list[Part] = []
    for check in sorted(checks, key=lambda check: (-len(check.templates), repr(check))):
        if not any(_implies(other, check) for other in kept):
            kept.append(check)
    return sorted(kept, key=lambda check: (check.selectors, repr(check)))


def simplify(form: Form) -> Form:
    texts: list[Part] = []
    for part in (piece for whole in form.parts for piece in _factor(_prune(whole, free=True))):
        if not any(part.templates):
            continue
        if texts and not texts[-1].selectors and not part.selectors and str(part.templates[0])[0] == ".":
            part = Part((), (f"{texts.pop().templates[0]}{part.templates[0]}",))
        texts.append(part)
    parts = tuple(map(_joined_bits, (*texts, *_checks(form.parts))))
    used = {
        name for part in parts for text in filter(None, part.templates) for name in split_template(text)[1::2]
    }
    return form._replace(fields=tuple(pair for pair in form.fields if pair[0] in used), parts=parts)


def join_forms(forms: list[Form]) -> list[Form]:
    """Join forms that are alike but for one fixed bit."""
    forms = sorted(forms, key=lambda form: (form.value, form.mask))
    for first, second in itertools.combinations(forms, 2):
        bit = first.value ^ second.value
        if bit.bit_count() == 1 and first == second._replace(value=first.value):
            joined = first._replace(mask=first.mask & ~bit, value=first.value & ~bit)
            return join_forms([joined, *(form for form in forms if form is not first and form is not second)])
    return forms
