"""A few made-up forms that use every feature of the table model, for tests of the compiled core."""

from warpglass.gpus.archs import Arch
from warpglass.isa.model import FLOAT_LAYOUTS, KEY_BITS, Field, Form, Part, Selector, scatter

ARCH = Arch(86)
KEY_MASK = scatter(0, KEY_BITS, 0x1FFF)

_GUARD_FIELD = ("g", Field("P", ((12, 15),)))
_GUARD = Part((Selector(((12, 15),), ((7,),)), Selector(((15, 16),))), ("@<g> ", "", "@!<g> ", "@!PT "))


def _text(text: str) -> Part:
    return Part((), (text,))


def _form(opcode: str, key: int, fields: dict[str, Field], *parts: Part, mask: int = 0) -> Form:
    all_parts = (_GUARD, _text(opcode), *parts, _text(" ;"))
    return Form(
        opcode, KEY_MASK | mask, scatter(0, KEY_BITS, key), (_GUARD_FIELD, *fields.items()), all_parts
    )


_D = Field("R", ((16, 24),))
MOV, JUMP, LOAD, WIDE, ODD, FLOAT = 1, 2, 3, 4, 0x1005, 0x10

FORMS = [
    _form("MOV", MOV, {"d": _D, "i": Field("hex", ((32, 64),))}, _text(",<d>"), _text(",<i>")),
    _form("JUMP", JUMP, {"t": Field("target", ((34, 82),), shift=2, add=16)}, _text(",<t>")),
    _form(
        "LOAD",
        LOAD,
        {"d": _D, "b": Field("hex", ((54, 59),)), "o": Field("signed", ((38, 54),))},
        Part((Selector(((72, 74),)),), ("", ".64", ".128", None)),
        _text(",<d>"),
        _text(",c[<b>][<o>]"),
    ),
    _form(
        "WIDE",
        WIDE,
        {
            "z": Field("decimal", ((30, 94),)),
            "x": Field("hex", ((24, 88),), add=-5),
            "y": Field("signed", ((100, 128), (24, 60)), invert=0xF0),
        },
        Part((Selector(((24, 88),), ((0, 1 << 63), (1, 2, 4, 1 << 63))),), (".ANY", ".ZERO", ".SMALL")),
        _text(",<x>"),
        _text(",<y>"),
        _text(" ???<z>"),
    ),
    _form(
        "ODD",
        ODD,
        {
            "u": Field("UR", ((62, 66), (20, 22)), shift=1, add=2),
            "p": Field("UP", ((77, 80),), invert=7),
            "s": Field("signed", ((40, 45),), shift=3),
        },
        Part(
            (Selector(((63, 65), (70, 71))), Selector(((16, 19),), ((1, 5), (2,))), Selector(((125, 128),))),
            tuple(
                None if n % 17 == 3 else f".M{n}" + ".A_VERY_LONG_MODIFIER_NAME" * (n % 3) for n in range(192)
            ),
        ),
        Part((Selector(((30, 31),)),), ("", ",<p>")),
        _text(",desc[<u>][<u>+<s>]"),
        mask=1 << 104,
    ),
    *(
        _form(
            kind.upper(),
            FLOAT + number,
            {"f": Field(kind, ((16, 17 + sum(FLOAT_LAYOUTS[kind])),))},
            _text(",<f>"),
        )
        for number, kind in enumerate(FLOAT_LAYOUTS)
    ),
]


def word(key: int, rest: int = 0, guard: int = 7) -> int:
    return scatter(rest | guard << 12, KEY_BITS, key)


def code(*words: int) -> bytes:
    return b"".join(value.to_bytes(16, "little") for value in words)
