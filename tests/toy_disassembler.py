"""A made-up instruction set with every quirk that the solver must learn, written without the table model."""

import struct

from warpglass.solver.oracle import Answer

MULTIPLY, LOAD, JUMP, CONVERT, RARE = 0x824, 0x381, 0x947, 0x905, 0x3AA


def _bits(word, start, stop):
    return word >> start & (1 << stop - start) - 1


def _signed(value, size):
    return value - (value >> size - 1 << size)


def _register(word, start):
    number = _bits(word, start, start + 8)
    return "RZ" if number == 255 else f"R{number}"


def _predicate(number):
    return "PT" if number == 7 else f"P{number}"


def _multiply(word, address):
    """Aliases that depend on values, and a modifier that changes an operand and adds another."""
    factor, carry = _bits(word, 32, 64), _bits(word, 74, 75)
    addend = _register(word, 64)
    alias = ".MOV" if factor == 0 else ".SHL" if factor.bit_count() == 1 and addend == "RZ" else ""
    operands = [_register(word, 16), _register(word, 24), hex(_signed(factor, 32))]
    operands.append("-~"[carry] * _bits(word, 75, 76) + addend)
    operands += [_predicate(_bits(word, 87, 90))] * carry
    return f"MUL{'.X' if carry else alias}", operands


def _load(word, address):
    """Omitted defaults, an inverted predicate, a scaled offset, and a modifier table over two fields."""
    size, order = _bits(word, 73, 75), _bits(word, 84, 86)
    if size == 3 and order == 1:
        return None
    suffix = (
        ".WIDE.FAST" if (size, order) == (2, 2) else ["", ".64", ".128", ".U8"][size] + ".A.B.C"[: 2 * order]
    )
    offset, base = 4 * _signed(_bits(word, 40, 62), 22), _register(word, 24)
    place = base if not offset else hex(offset) if base == "RZ" else f"{base}+{offset:#x}"
    check = 7 - _bits(word, 64, 67)
    return f"LOAD{suffix}", [_register(word, 16), f"[{place}]", *[_predicate(check)] * (check != 7)]


def _jump(word, address):
    """A split, scaled and signed field that is relative to the address."""
    return "JUMP", [hex(address + 16 + 4 * _signed(_bits(word, 34, 70) << 8 | _bits(word, 16, 24), 44))]


def _convert(word, address):
    """A bit that changes the number format and the width of a field."""
    half = _bits(word, 84, 85)
    layout, raw = ("<e", _bits(word, 32, 48)) if half else ("<f", _bits(word, 32, 64))
    (value,) = struct.unpack(layout, raw.to_bytes(2 if half else 4, "little"))
    if value - value != 0:
        quiet = raw >> (9 if half else 22) & 1
        text = "+-"[raw >> (15 if half else 31)] + (
            "INF " if value == value else "QNAN " if quiet else "SNAN "
        )
    else:
        text = "-0.0 " if str(value) == "-0.0" else format(value, ".20e" if abs(value) >= 1e9 else ".20g")
    return "CONVERT" + ".F16" * half, [_register(word, 16), text]


def _rare(word, address):
    """Legal only with a write scoreboard."""
    return None if _bits(word, 110, 113) == 7 else ("RARE", [_register(word, 16)])


_OPCODES = {MULTIPLY: _multiply, LOAD: _load, JUMP: _jump, CONVERT: _convert, RARE: _rare}


def text(word, address):
    describe = _OPCODES.get(word & 0xFFF)
    found = describe and not word >> 91 & 1 and describe(word, address)
    if not found:
        return None
    guard = f"@{'!' * _bits(word, 15, 16)}{_predicate(_bits(word, 12, 15))} ".replace("@PT ", "")
    return f"{guard}{found[0]} {', '.join(found[1])} ;"


def ask(words):
    return [Answer(text(word, 16 * place), 16 * place) for place, word in enumerate(words)]
