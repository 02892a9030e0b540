"""Splits a line into its shape and its numbers, for the encoder. Compiled; _shapes.pxd has the types."""

import cython
from cython.cimports.cpython.unicode import PyUnicode_DecodeASCII


def _in_word(letter):
    return "a" <= letter <= "z" or "0" <= letter <= "9" or letter == "_"


def _digits_start(text, start, stop):
    """Where the digits of a register or a hex number start in this word; `stop` if it is neither."""
    at: cython.Py_ssize_t = start + (text[start] == "u")
    first: cython.Py_ssize_t
    is_hex: cython.bint = stop - start > 2 and text[start] == "0" and text[start + 1] == "x"
    if not is_hex and not (at < stop and text[at] in "rp"):
        return stop
    first = start + 2 if is_hex else at + 1
    for at in range(first, stop):
        if not ("0" <= text[at] <= "9" or (is_hex and "a" <= text[at] <= "f")):
            return stop
    return first if stop - first <= (40 if is_hex else 9) else stop


def split(text: str):
    """`text` is in lower case. Gives None for what is rare: a decimal number, or a long or foreign line."""
    shape: cython.char[LONGEST_LINE]
    length: cython.Py_ssize_t = 0
    start: cython.Py_ssize_t = 0
    stop: cython.Py_ssize_t
    digits: cython.Py_ssize_t
    at: cython.Py_ssize_t
    if len(text) > LONGEST_LINE or not text.isascii():
        return None
    numbers = []
    while start < len(text):
        stop = start + 1
        while stop < len(text) and _in_word(text[start]) and _in_word(text[stop]):
            stop += 1
        digits = _digits_start(text, start, stop)
        if digits == stop and "0" <= text[start] <= "9" and (start == 0 or text[start - 1] != "."):
            return None
        for at in range(start, digits):
            shape[length + at - start] = ord(text[at])
        length += digits - start
        if digits < stop:
            shape[length] = ord("\n")
            length += 1
            numbers.append(text[digits:stop])
        start = stop
    return PyUnicode_DecodeASCII(shape, length, cython.NULL), numbers
