"""Works out which bits make a printed number, from what single flips do to it."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from warpglass.isa.model import FLOAT_LAYOUTS, ZERO_NAMES, Field, gather, positions, ranges, width
from warpglass.solver.lexer import UNNAMED, number_kind

_ZERO_VALUES = {"R": (255,), "UR": (63, 255), "P": (7,), "UP": (7,)}
_OTHER_KINDS = {"hex": ["signed"], "signed": ["hex"], "target": [], "decimal": ["R"]}


class Reading(NamedTuple):
    """A number as printed, and the address of the word that printed it."""

    number: str
    address: int


def spell(field: Field, word: int, address: int) -> str:
    """The field's number as the lexer would cut it out."""
    return UNNAMED * (field.kind == "decimal") + field.text(word, address)


def _float_bits(number: str, kind: str) -> int | None:
    """The bit pattern of a printed finite number, if this layout holds it exactly."""
    if "N" in number:
        return None
    exponent_bits, fraction_bits = FLOAT_LAYOUTS[kind]
    bias = (1 << exponent_bits - 1) - 1
    value = abs(float(number))
    exponent = max(math.frexp(value)[1] - 1 + bias, 1) if value else 1
    significand = math.ldexp(value, fraction_bits + bias - exponent)
    if not significand.is_integer() or exponent >= (1 << exponent_bits) - 1:
        return None
    sign = number.startswith("-") << exponent_bits + fraction_bits
    return sign | (exponent - 1 << fraction_bits) + int(significand)


def _value(reading: Reading, kind: str, zero: int) -> int | None:
    number = reading.number
    if kind in ZERO_NAMES:
        return zero if number == ZERO_NAMES[kind] else int(number[len(kind) :])
    if kind in FLOAT_LAYOUTS:
        return _float_bits(number, kind)
    if kind == "decimal":
        return int(number.removeprefix(UNNAMED))
    return int(number, 16) - reading.address * (kind == "target")


def _interpretations(base: Reading, flips: Mapping[int, Reading]) -> Iterator[tuple[str, int]]:
    """The kinds that a number might have, each with the value of its zero register."""
    kind = number_kind(base.number)
    if kind == "float":
        yield from ((layout, 0) for layout in FLOAT_LAYOUTS)
    elif kind == "hex":
        negative = any(reading.number[0] == "-" for reading in (base, *flips.values()))
        yield "signed" if negative else "hex", 0
        yield "target", 0
    else:
        yield from ((kind, zero) for zero in _ZERO_VALUES.get(kind, (0,)))


def _longest_run(candidates: dict[int, list[int]], unclear: Collection[int], grow: bool) -> dict[int, int]:
    """One bit for each of as many consecutive powers of two as possible.

    A flip that is illegal, or that makes the operand vanish, says nothing. Such a bit is taken where it
    fills a gap beside its neighbour, and at the ends too if `grow` is set.
    """
    offsets = [bit - power for power, bits in candidates.items() for bit in bits]
    chosen = {
        power: max(bits, key=lambda bit: offsets.count(bit - power)) for power, bits in candidates.items()
    }
    low, high = (0, 7) if grow else (min(chosen), max(chosen))
    for step, powers in ((1, range(low, high + 1)), (-1, range(high, low - 1, -1))):
        for power in powers:
            neighbour = chosen.get(power - step)
            if power not in chosen and neighbour is not None and neighbour + step in unclear:
                chosen[power] = neighbour + step
    runs = ranges(sorted(chosen))
    start, stop = max(runs, key=lambda run: run[1] - run[0])
    return {power: chosen[power] for power in range(start, stop)}


def _fit(
    word: int, base: Reading, flips: Mapping[int, Reading], unclear: Collection[int], kind: str, zero: int
) -> Field | None:
    value = _value(base, kind, zero)
    if value is None:
        return None
    candidates: dict[int, list[int]] = {}
    falling = set()
    for bit, reading in flips.items():
        flipped = _value(reading, kind, zero)
        if flipped is None and "N" in reading.number:
            unclear = {*unclear, bit}
        if flipped is not None and abs(flipped - value).bit_count() == 1:
            candidates.setdefault(abs(flipped - value).bit_length() - 1, []).append(bit)
            if (flipped < value) != bool(word >> bit & 1):
                falling.add(bit)
    if not candidates:
        return None
    chosen = _longest_run(candidates, unclear, grow=kind in ZERO_NAMES)
    if kind in ZERO_NAMES:
        chosen = {power: bit for power, bit in chosen.items() if 1 << power <= zero or power in candidates}
    if not chosen:
        return None
    bits, shift = ranges(chosen.values()), min(chosen)
    seen = {bit for bits_of_power in candidates.values() for bit in bits_of_power}
    if kind in ZERO_NAMES and falling >= seen.intersection(chosen.values()):
        falling.update(chosen.values())  # The bits that said nothing are inverted like the rest.
    invert = sum(1 << place for place, bit in enumerate(chosen.values()) if bit in falling)
    sign = 1 << width(bits) - 1 if kind in ("signed", "target") else 0
    invert ^= sign
    add = value - (((gather(word, bits) ^ invert ^ sign) - sign) << shift)
    return None if add and kind in FLOAT_LAYOUTS else Field(kind, bits, shift, invert, add)


def infer_field(
    word: int, base: Reading, flips: Mapping[int, Reading], unclear: Collection[int]
) -> Field | None:
    """The field that explains the most flips, or None where the number is constant or from a table."""
    best, best_count = None, 0
    for kind, zero in _interpretations(base, flips):
        field = _fit(word, base, flips, unclear, kind, zero)
        if field is None or spell(field, word, base.address) != base.number:
            continue
        count = sum(spell(field, word ^ 1 << bit, at) == number for bit, (number, at) in flips.items())
        if count > best_count:
            best, best_count = field, count
    constant = sum(reading.number == base.number for reading in flips.values())
    return best if best_count > constant else None


def spellings(field: Field) -> list[Field]:
    """The field, and the other ways in which a modifier may print the same bits."""
    size = width(field.bits) + field.shift
    if field.kind in FLOAT_LAYOUTS:
        kinds = [kind for kind, layout in FLOAT_LAYOUTS.items() if sum(layout) + 1 == size]
    else:
        kinds = _OTHER_KINDS.get(field.kind, ["decimal"])
    others = [field._replace(kind=kind) for kind in kinds if kind != field.kind]
    if field.kind == "signed" and width(field.bits) > 1 and not field.invert:
        others.append(field._replace(kind="hex", bits=ranges(positions(field.bits)[:-1])))
    return [field, *others]
