"""Numbers as text, without the C library's locale or its slowness. Compiled; _numbers.pxd has the types.

Each `put_` function writes at `out`, may scribble on up to NUMBER_ROOM bytes, and returns the text's end.
"""

import cython
from cython.cimports.libc.math import ldexp
from cython.cimports.libc.string import memcpy, memset

for _at, _digit in enumerate(bytes(range(256)).hex()):
    HEX_PAIRS[_at] = ord(_digit)


def put_digits(out, value, digits):
    """The lowest 1 to 16 hex digits."""
    pair: cython.int
    value <<= 64 - 4 * digits
    for pair in range(8):
        memcpy(out + 2 * pair, HEX_PAIRS + 2 * (value >> 56 - 8 * pair & 255), 2)
    return out + digits


def count_digits(value):
    """How many hex digits the value needs. No branches, because lengths are hard to predict."""
    bits: cython.int = 32 * (value >> 32 != 0)
    bits += 16 * (value >> bits >> 16 != 0)
    bits += 8 * (value >> bits >> 8 != 0)
    bits += 4 * (value >> bits >> 4 != 0)
    return bits // 4 + 1


def put_hex(out, value):
    memcpy(out, b"0x", 2)
    return put_digits(out + 2, value, count_digits(value))


def put_signed(out, value):
    negative: uint64_t = value >> 63
    out[0] = ord("-")
    return put_hex(out + negative, (value ^ -negative) + negative)


def put_decimal(out, value, digits):
    """Padded with zeros to `digits`."""
    at: cython.int
    count: cython.int = 1
    rest: uint64_t = value // 10
    while rest:
        rest //= 10
        count += 1
    count = max(count, digits)
    for at in range(count - 1, -1, -1):
        out[at] = ord("0") + value % 10
        value //= 10
    return out + count


def _expand(digits, significand, power):
    """Write every digit of significand * 2**power, with no point, and return how many there are.

    Dividing by two is multiplying by five and moving the point, so this is exact.
    """
    limbs: uint32_t[LIMBS]
    at: cython.int
    step: cython.int
    factor: uint64_t
    carry: uint64_t
    limbs[0] = significand % BILLION
    limbs[1] = significand // BILLION
    used: cython.int = 1 + (limbs[1] != 0)
    left: cython.int = -power if power < 0 else power
    while left:
        step = min(left, 12)  # 5**12 is below a billion, so a carry is one limb
        left -= step
        factor = 1
        while step:
            step -= 1
            factor *= 5 if power < 0 else 2
        carry = 0
        for at in range(used):
            carry += limbs[at] * factor
            limbs[at] = carry % BILLION
            carry //= BILLION
        if carry:
            limbs[used] = carry
            used += 1
    end: cython.p_char = put_decimal(digits, limbs[used - 1], 1)
    for at in range(used - 2, -1, -1):
        end = put_decimal(end, limbs[at], 9)
    return end - digits


def _round(digits, count, keep):
    """Round half to even, or pad, to `keep` digits. Return whether 99..9 became 10..0."""
    at: cython.int
    if count <= keep:
        memset(digits + count, ord("0"), keep - count)
        return False
    past_half: cython.bint = digits[keep - 1] & 1
    for at in range(keep + 1, count):
        past_half |= digits[at] != ord("0")
    if digits[keep] + past_half <= ord("5"):
        return False
    for at in range(keep - 1, -1, -1):
        if digits[at] != ord("9"):
            digits[at] += 1
            return False
        digits[at] = ord("0")
    digits[0] = ord("1")
    return True


def _put_finite(out, significand, power):
    """A positive number as C's "%.20e" prints it from a billion up, and as "%.20g" does below."""
    digits: cython.char[DIGITS]
    while not significand & 1:
        significand >>= 1
        power += 1
    large: cython.bint = ldexp(significand, power) >= BILLION
    keep: cython.int = 20 + large
    count: cython.int = _expand(digits, significand, power)
    exponent: cython.int = count - 1 + min(power, 0) + _round(digits, count, keep)
    scientific: cython.bint = large or exponent < -4
    whole: cython.int = 1 if scientific else max(exponent + 1, 0)
    while not large and keep > whole and digits[keep - 1] == ord("0"):
        keep -= 1
    if whole:
        memcpy(out, digits, whole)
        out[whole] = ord(".")
        out += whole + (keep > whole)
    else:
        memcpy(out, b"0.000", 5)
        out += 1 - exponent
    memcpy(out, digits + whole, keep - whole)
    out += keep - whole
    if not scientific:
        return out
    memcpy(out, b"e-" if exponent < 0 else b"e+", 2)
    return put_decimal(out + 2, -exponent if exponent < 0 else exponent, 2)


def put_float(out, raw, exponent_bits, fraction_bits):
    """What `model.format_float` gives, for a layout no wider than a double's."""
    one: uint64_t = 1
    negative: cython.int = raw >> exponent_bits + fraction_bits & 1
    highest: cython.int = (1 << exponent_bits) - 1
    exponent: cython.int = raw >> fraction_bits & highest
    fraction: uint64_t = raw & (one << fraction_bits) - 1
    if exponent == highest:
        out[0] = ord("-") if negative else ord("+")
        if not fraction:
            memcpy(out + 1, b"INF ", 4)
            return out + 5
        memcpy(out + 1, b"QNAN " if fraction >> fraction_bits - 1 else b"SNAN ", 5)
        return out + 6
    if not exponent and not fraction:
        memcpy(out, b"-0.0 " if negative else b"0    ", 5)
        return out + (5 if negative else 1)
    if exponent:
        fraction |= one << fraction_bits
    out[0] = ord("-")
    return _put_finite(out + negative, fraction, max(exponent, 1) - highest // 2 - fraction_bits)
