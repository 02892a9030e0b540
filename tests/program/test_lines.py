import random
import re
from pathlib import Path

import pytest
from recorded_listings import code_section, recorded, with_section

from warpglass.containers.cubin import Cubin
from warpglass.errors import Error
from warpglass.program.lines import Lines

DATA, LISTING = recorded("tour.lineinfo.sm_90a", "-gi")
TABLE = bytes(Cubin(DATA).section(".debug_line").data)


def test_lines_and_inlining_are_nvdisasms():
    cubin = Cubin(DATA)
    lines = Lines(cubin)
    for function in cubin.functions:
        marked = re.findall(r"((?:\t//##.*\n)+) +/\*(\w+)\*/", code_section(LISTING, function.name))
        assert marked
        for comments, address in marked:
            chain = lines.of(function)[int(address, 16)].chain()
            expected = re.findall(r'File "(.*?)", line (\d+)', comments)
            assert [(place.file, str(place.line)) for place in chain] == expected


def test_a_chain_runs_from_the_inlined_line_out_to_the_kernel():
    source = (Path(__file__).parents[1] / "data" / "nvdisasm" / "tour.cu").read_text().splitlines()
    cubin = Cubin(DATA)
    rows = Lines(cubin).of(next(function for function in cubin.functions if function.name == "divide"))
    square, norm, divide = max((list(row.chain()) for row in rows.values()), key=len)
    assert "return x * x" in source[square.line - 1]
    assert "square(x) +" in source[norm.line - 1]
    assert "= norm(" in source[divide.line - 1]


def test_a_cubin_without_a_table_has_no_lines():
    cubin = Cubin(recorded("tour.plain.sm_86")[0])
    assert Lines(cubin).of(cubin.functions[0]) == {}


@pytest.mark.parametrize(
    ("table", "cause"),
    [(TABLE[:-9], "damaged: the line table"), (TABLE[:4] + b"\5" + TABLE[5:], "version 5")],
)
def test_an_unreadable_table_names_the_cause(table, cause):
    with pytest.raises(Error, match=cause):
        Lines(Cubin(with_section(DATA, ".debug_line", table)))


def test_damage_gives_lines_or_an_error():
    rng, refused = random.Random(1), 0
    for _ in range(300):
        table = bytearray(TABLE)
        for _ in range(rng.randint(1, 6)):
            table[rng.randrange(rng.choice((30, len(table))))] = rng.choice((0, 0xFF, rng.randrange(256)))
        try:
            Lines(Cubin(with_section(DATA, ".debug_line", table)))
        except Error:
            refused += 1
    assert 0 < refused < 300
