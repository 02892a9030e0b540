import struct

import pytest
from recorded_listings import recorded, with_section

from warpglass.containers.cubin import Cubin
from warpglass.program.labels import Labels
from warpglass.program.relocations import relocated

UMOV = 0x000FE200000000000000000000047882
LDS = 0x000E2400000008000000000002027984
LDC = 0x000E2400000008000000000000027B82
RZ = 255 << 24


def text_of(word, kind, symbol, addend):
    """The word first in a function, with one relocation: in a RELA table, or for no addend in a REL one."""
    data = recorded(*(("tour.rdc.sm_75.old",) if addend is None else ("tour.rdc.sm_100",)))[0]
    cubin = Cubin(data)
    number = next(each.number for each in cubin.symbols if each.name == symbol)
    data = with_section(data, ".text.gather", word.to_bytes(16, "little"))
    if addend is None:
        data = with_section(data, ".rel.text.gather", struct.pack("<QII", 0, kind, number))
    else:
        data = with_section(data, ".rela.text.gather", struct.pack("<QIIq", 0, kind, number, addend))
    cubin = Cubin(data)
    gather = next(function for function in cubin.functions if function.name == "gather")
    return relocated(cubin, gather, Labels(cubin).past)[0]


@pytest.mark.parametrize(
    ("word", "kind", "symbol", "addend", "printed_by_nvdisasm"),
    [
        (UMOV, 0x37, "counter", 0, "UMOV UR4, `(counter) ;"),
        (UMOV, 0x37, "counter", -8, "UMOV UR4, `((counter + 0xfffffffffffffff8)) ;"),
        (UMOV, 0x38, "counter", 8, "UMOV UR4, 32@lo((counter + 0x8)) ;"),
        (UMOV, 0x3E, "_Z3fibi", 0, "UMOV UR4, 32@lo(fun@fdesc(_Z3fibi)) ;"),
        (UMOV, 0x71, "_Z3fibi", 0, "UMOV UR4, 32@hi(fun@unified(_Z3fibi)) ;"),
        (UMOV, 0x38, "_Z3fibi", 16, "UMOV UR4, 32@lo((_Z3fibi + .L_x_0@srel)) ;"),
        (UMOV | 0x20 << 32, 0x37, "counter", 4, "UMOV UR4, `((counter + 0x4)) ;"),
        (UMOV | 0x20 << 32, 0x38, "counter", None, "UMOV UR4, 32@lo((counter + 0x20)) ;"),
        (UMOV | 0x20 << 32, 0x39, "counter", None, "UMOV UR4, 32@hi((counter + 0x2000000000)) ;"),
        (LDS, 0x4A, "counter", -8, "LDS R2, [R2+`((counter + -0x8))] ;"),
        (LDS | RZ, 0x4A, "counter", None, "LDS R2, [`(counter)] ;"),
        (LDC | RZ, 0x42, "weights", 8, "LDC R2, c[`((weights + 0x8))] ;"),
        (LDC, 0x42, "weights", 0, "LDC R2, c[R0+`(weights)] ;"),
    ],
)
def test_spelling(word, kind, symbol, addend, printed_by_nvdisasm):
    assert text_of(word, kind, symbol, addend) == printed_by_nvdisasm


def test_an_unknown_type_is_shown_and_not_dropped():
    assert text_of(UMOV, 0xEE, "counter", 4) == "UMOV UR4, 0x0 ; /* relocation 0xee: (counter + 0x4) */"
