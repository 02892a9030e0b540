"""Colours instruction text by its spelling. Compiled; _colors.pxd has the types.

Text that is already between a colour escape and the next one, such as a label, is left as it is.
"""

import cython
from cython.cimports.libc.string import memchr, memcmp, memcpy


def _is_digit(letter):
    return ord("0") <= letter <= ord("9")


def _is_word(letter):
    return _is_digit(letter) or ord("a") <= letter | 32 <= ord("z") or letter == ord("_")


def _after(text, end, letter):
    """Just past the next `letter`, or the end."""
    found: cython.p_const_char = cython.cast(cython.p_char, memchr(text, letter, end - text))
    return found + 1 if found else end


def visible_width(text, length):
    """The characters of UTF-8 text, less its colour escapes."""
    end: cython.p_const_char = text + length
    width: cython.size_t = 0
    while text < end:
        if text[0] == ESCAPE:
            text = _after(text, end, ord("m"))
        else:
            width += text[0] & 0xC0 != 0x80
            text += 1
    return width


def paint(out, text, length, color):
    if not length or not color.length:
        memcpy(out, text, length)
        return out + length
    memcpy(out, color.text, color.length)
    out += color.length
    memcpy(out, text, length)
    memcpy(out + length, b"\x1b[0m", 4)
    return out + length + 4


def paint_mnemonic(out, text, length, colors):
    name: cython.size_t = 0
    while name < length and text[name] != ord("."):
        name += 1
    out = paint(out, text, name, colors + OPCODE)
    return paint(out, text + name, length - name, colors + MODIFIER)


def _word_token(word, length):
    at: cython.size_t
    if (length == 3 and not memcmp(word, b"INF", 3)) or (length == 4 and not memcmp(word + 1, b"NAN", 3)):
        return NUMBER
    uniform: cython.size_t = word[0] == ord("U")
    if length < uniform + 2 or (word[uniform] != ord("R") and word[uniform] != ord("P")):
        return PLAIN
    register: cython.bint = word[uniform] == ord("R")
    if length != uniform + 2 or word[uniform + 1] != (ord("Z") if register else ord("T")):
        for at in range(uniform + 1, length):
            if not _is_digit(word[at]):
                return PLAIN
    if not register:
        return PREDICATE
    return UNIFORM if uniform else REGISTER


def paint_operands(out, text, length, colors):
    token: cython.int
    stop: cython.p_const_char
    end: cython.p_const_char = text + length
    while text < end:
        stop, token = text + 1, PLAIN
        if text[0] == ESCAPE:
            stop = _after(_after(stop, end, ESCAPE), end, ord("m"))
        elif end - text > 4 and not memcmp(text, b"c[0x", 4):
            stop, token = _after(_after(stop, end, ord("]")), end, ord("]")), CONSTANT
        elif _is_digit(text[0]):
            token = NUMBER
            decimal: cython.bint = stop == end or stop[0] != ord("x")
            while stop < end and (_is_word(stop[0]) or (decimal and stop[0] in b".+-")):
                stop += 1
        elif _is_word(text[0]) or text[0] == ord("."):
            while stop < end and _is_word(stop[0]):
                stop += 1
            token = MODIFIER if text[0] == ord(".") else _word_token(text, stop - text)
        out = paint(out, text, stop - text, colors + token)
        text = stop
    return out
