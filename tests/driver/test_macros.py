"""Our statements, when run as docs/push.md explains them, must send what Mesa's simulators sent."""

import re
import struct
from pathlib import Path

import pytest

from warpglass.driver import macros

RECORDED = (Path(__file__).parents[1] / "data" / "driver" / "macros.txt").read_text().splitlines()
CLASSES = {"FERMI": 0x9097, "TURING": 0xC597}
WORD = 0xFFFFFFFF


def signed(value):
    return (value & WORD ^ 1 << 31) - (1 << 31)


FUNCTIONS = {
    "signed": signed,
    "state": lambda method: (4 * method & 0xFFFF) * 0x10001 + 7,
    "bits": lambda value, start, size: (value & WORD) >> start & (1 << size) - 1,
    "insert": lambda value, start, size, part: value & ~((1 << size) - 1 << start) | part << start,
    "multiply": lambda a, b: a * b,
    "multiply_unsigned": lambda a, b: a * b,
    "leading_zeros": lambda value: 32 - (value & WORD).bit_length(),
    "shift_left": lambda value, count: value << (count & 31),
    "shift_right": lambda value, count: (value & WORD) >> (count & 31),
    "shift_right_signed": lambda value, count: signed(value) >> (count & 31),
    "shifted": lambda value, count: value << min(count, 32),
    "nop": lambda: None,
}


class Machine(dict):
    def __init__(self):
        calls = ("param", "method", "emit", "goto", "goto_after_next", "repeat", "exit_after_next")
        super().__init__(FUNCTIONS | {name: getattr(self, name) for name in calls})
        self.sent, self.params, self.plan, self.loop = [], 0, [], None

    def __setitem__(self, name, value):
        super().__setitem__(name, value & WORD)

    def param(self):
        self.params += 1
        return (self.params * 0x9E3779B1 & WORD) >> self.params % 4 * 8

    def method(self, value):
        self.address, self.step = (value & 0xFFF) << 2, 4 * (value >> 12 & 15)

    def emit(self, value):
        self.sent.append(f"{self.address & 0xFFFF:x}={value & WORD:x}")
        self.address += self.step

    def goto(self, address):
        self.plan = [address]

    def goto_after_next(self, address):
        self.plan = [self.at + 1, address]

    def exit_after_next(self):
        self.plan = [self.at + 1, None]

    def repeat(self, count, last):
        self.loop = [count - 1, self.at + 1, last]

    def run(self, lines):
        self.at = 0
        while self.at is not None:
            for statement in lines[self.at]:
                exec(re.sub(r"(bits\([^()]*\)) << (\w+)", r"shifted(\1, \2)", statement), {}, self)
            if self.loop and self.loop[0] and self.at == self.loop[2]:
                self.loop[0] -= 1
                self.plan = [self.loop[1]]
            self.at = self.plan.pop(0) if self.plan else self.at + 1
        return self.sent


def statements(family, words):
    size, read = macros.engine(CLASSES[family])
    return [read(words[at : at + size], at // size).statements for at in range(0, len(words), size)]


@pytest.mark.parametrize("family", CLASSES)
def test_random_macros_send_what_mesa_sent(family):
    rows = [row.partition(" -> ") for row in RECORDED if row.startswith(family)]
    assert len(rows) > 30
    for code, _, sent in rows:
        machine = Machine()
        if family == "FERMI":
            machine["r1"] = machine.param()
        assert machine.run(statements(family, [int(word, 16) for word in code.split()[1:]])) == sent.split()


@pytest.mark.parametrize(
    ("word", "expected"),
    [  # What the simulator does not cover, as envytools' envydis/macro.c has it.
        (0x00004A50, ["method(r1 + r1)", "r2 = param()"]),
        (0x00028B10, ["r3 = r1 + r2 + carry"]),
        (0x00068B10, ["r3 = r1 - r2 - carry"]),
        (0xFFFF8897, ["if r1 != 0: goto_after_next(-0x2) else: exit_after_next()"]),
        (0x00088B10, ["r3 = unknown_alu_4(r1, r2)"]),
    ],
)
def test_fermi_words(word, expected):
    assert statements("FERMI", [word]) == [expected]


def test_a_bare_macro_names_its_methods_and_owns_up_to_a_cut(program, tmp_path):
    (tmp_path / "m").write_bytes(struct.pack("<3I", 0x05880021, 0x000000C1, 0x11) + b"\1")
    status, out, err = program("warpglass", "push", "--macro", tmp_path / "m", "KEPLER")
    assert out.splitlines() == [
        "0000  05880021  method(0x1620)  // SET_VERTEX_STREAM_INSTANCE_A(0)",
        "0001  000000c1  emit(0); exit_after_next()",
        "0002  00000011  nop()",
    ]
    assert (status, "no whole instruction: 01" in err) == (2, True)
