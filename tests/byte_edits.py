"""Edits to cubins that need no assembler, for the tests of `diff` and `patch`."""

import random
import re
import struct
from itertools import combinations
from pathlib import Path

import warpglass
from warpglass.containers.cubin import Cubin

BUILDS = Path(__file__).parent / "data" / "diff"
_REGISTER_FIELDS = (16, 24, 32, 64)


def build(name):
    return (BUILDS / f"{name}.cubin").read_bytes()


def function(cubin, name):
    return next(f for f in Cubin(cubin).functions if name in f.name)


def words(cubin, name):
    code = function(cubin, name).code
    return [int.from_bytes(code[at : at + 16], "little") for at in range(0, len(code), 16)]


def code(words):
    return b"".join(word.to_bytes(16, "little") for word in words)


def overwritten(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def with_words(cubin, name, new):
    return overwritten(cubin, function(cubin, name).section.offset, code(new))


def flipped(cubin, name="", index=0, bits=1 << 40):
    """By default, another constant in the first instruction of the first kernel."""
    new = words(cubin, name)
    new[index] ^= bits
    return with_words(cubin, name, new)


def grown(cubin, extra_bytes, seed=0):
    """With noise, which does not compress, before a new copy of the section table."""
    header = Cubin(cubin).header
    table = cubin[header.sections_offset :][: 64 * header.section_count]
    body = flipped(cubin) + random.Random(seed).randbytes(extra_bytes - len(table))
    return overwritten(body, 40, struct.pack("<Q", len(body))) + table


def text(word, arch="sm_86"):
    return str(warpglass.decode(code([word]), arch)[0])


def renamed(word, mapping, arch="sm_86"):
    """The word with other general registers: the choice of fields that prints as it should."""
    wanted = re.sub(r"\bR(\d+)\b", lambda m: f"R{mapping.get(int(m[1]), m[1])}", text(word, arch))
    fields = [at for at in _REGISTER_FIELDS if word >> at & 255 in mapping]
    for count in range(len(fields) + 1):
        for chosen in combinations(fields, count):
            new = word
            for at in chosen:
                new = new & ~(255 << at) | mapping[word >> at & 255] << at
            if text(new, arch) == wanted:
                return new
    raise AssertionError(f"cannot rename {text(word, arch)}")
