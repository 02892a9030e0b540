import pytest
from toy_tables import ARCH, JUMP, LOAD, MOV, code, word

from warpglass.errors import Error
from warpglass.isa import decoding

pytestmark = pytest.mark.usefixtures("toy")

ILLEGAL_LOAD = word(LOAD, 3 << 72)
BACK_TWO = word(JUMP, (-12 & (1 << 48) - 1) << 34)
WORDS = [word(MOV, 5 << 16 | 42 << 32), word(LOAD), ILLEGAL_LOAD, BACK_TWO, word(JUMP, guard=8), 0]
CODE = code(*WORDS)


@pytest.mark.parametrize("data", [CODE, bytearray(CODE), memoryview(b"x" + CODE)[1:]])
def test_decode(data):
    instructions = decoding.decode(data, "SM86", 0x100)
    assert [(i.address, i.word) for i in instructions] == list(
        zip(range(0x100, 0x160, 16), WORDS, strict=True)
    )
    assert list(map(str, instructions)) == [
        "MOV R5, 0x2a ;",
        "LOAD R0, c[0x0][0x0] ;",
        ".unknown 0x00000000000003000000000000007003 ;",
        "JUMP 0x110 ;",
        "@!P0 JUMP 0x150 ;",
        ".unknown 0x00000000000000000000000000000000 ;",
    ]


@pytest.mark.parametrize(
    ("opcodes", "addresses"),
    [(["JUMP"], [0x30, 0x40]), (["LOAD", "MOV"], [0, 0x10]), ([""], [0x20, 0x50]), (["NONE"], []), ([], [])],
)
def test_find(opcodes, addresses):
    assert [i.address for i in decoding.find(CODE, ARCH, opcodes)] == addresses


def test_targets():
    assert decoding.targets(CODE, ARCH, 0x100) == {0x130: 0x110, 0x140: 0x150}
    assert decoding.targets(code(BACK_TWO), ARCH) == {0: -0x20}


def test_no_code():
    assert decoding.decode(b"", ARCH) == []


@pytest.mark.parametrize(
    ("data", "arch", "address", "message"),
    [
        (CODE[:-1], ARCH, 0, "95 bytes of code are not a whole number"),
        (CODE, "sm_35", 0, "sm_35 is not supported.* sm_86"),
        (CODE, "sm_86a", 0, "sm_86a is not supported"),
        (CODE, "ampere", 0, "not an arch"),
        (CODE, ARCH, -16, "64-bit addresses"),
        (CODE, ARCH, (1 << 64) - 16, "64-bit addresses"),
    ],
)
def test_bad_input(data, arch, address, message):
    for function in (decoding.decode, decoding.targets):
        with pytest.raises(Error, match=message):
            function(data, arch, address)
