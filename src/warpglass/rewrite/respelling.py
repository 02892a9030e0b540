"""A second opinion on a line that prints otherwise than it was written. It does not use the encoder."""

import math
import re

_REGISTER = re.compile(r"(?<![\w.])(u?[rp])([0-9]+)\b")
_NUMBER = re.compile(r"(-\s*)?(?<![\w.])(0x[0-9a-f]+|[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?)(?!\w)")
_ROUGHEST_FLOAT = 2**-7  # A bfloat16. The encoder refuses a number whose written digits would be lost.


def _registers(text: str) -> list[tuple[str, int]]:
    return [(file, int(number)) for file, number in _REGISTER.findall(text)]


def _numbers(text: str) -> list[tuple[int, str]]:
    return [(-1 if minus else 1, digits) for minus, digits in _NUMBER.findall(text)]


def _same_number(written: tuple[int, str], printed: tuple[int, str]) -> bool:
    (sign, digits), (printed_sign, printed_digits) = written, printed
    if "x" not in printed_digits:
        value = int(digits, 16) if "x" in digits else float(digits)
        return math.isclose(sign * value, printed_sign * float(printed_digits), rel_tol=_ROUGHEST_FLOAT)
    if "x" not in digits and not digits.isdigit():
        return False
    difference = sign * int(digits, 16 if "x" in digits else 10) - printed_sign * int(printed_digits, 16)
    return abs(difference) in (0, 1 << 32)


def same_values(written: str, printed: str) -> bool:
    """Whether the print has the same registers, and only numbers that were written, each in their order."""
    written, printed = written.lower(), printed.lower()
    left = iter(_numbers(written))
    return _registers(written) == _registers(printed) and all(
        any(_same_number(candidate, number) for candidate in left) for number in _numbers(printed)
    )
