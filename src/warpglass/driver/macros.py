"""Disassembles the code of the two macro engines into statements, which run from left to right.

Fermi's encoding is from envytools. Turing's is from open-gpu-doc, and the meaning of its operations from
Mesa's simulator, which Mesa tests against hardware. docs/push.md explains the statements.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

FIRST_CLASS_WITH_GROUPS = 0xC500
_FERMI_OPERATIONS = {
    0: "{} + {}",
    1: "{} + {} + carry",
    2: "{} - {}",
    3: "{} - {} - carry",
    8: "{} ^ {}",
    9: "{} | {}",
    10: "{} & {}",
    11: "{} & ~{}",
    12: "~({} & {})",
}
_TURING_OPERATIONS = {
    **{number: _FERMI_OPERATIONS[number] for number in range(4)},
    4: "multiply({}, {})",
    5: "upper_product()",
    6: "multiply_unsigned({}, {})",
    7: "extended({}, {})",
    8: "leading_zeros({})",
    9: "shift_left({}, {})",
    10: "shift_right({}, {})",
    11: "shift_right_signed({}, {})",
    12: "{} & {}",
    13: "~({} & {})",
    14: "{} | {}",
    15: "{} ^ {}",
    30: "read_ram({})",
    31: "write_ram({}, {})",
}
_CONDITIONS = ("signed({}) < signed({})", "{} < {}", "signed({}) <= signed({})", "{} <= {}", "{} == {}")
_MERGE, _FIRST_SET, _STATE, _LOOP, _JUMP, _FIRST_BRANCH = 16, 17, 22, 23, 24, 25
_PREDICATES = "UUUU TTTT FFFF TTUU FFUU TFUU TUUU FUUU UUTT UUTF UUTU UUFT UUFF UUFU UUUT UUUF".split()  # noqa: SIM905
_GUARDS = {"U": "", "T": "if not p: ", "F": "if p: "}
_ZERO, _LOAD0, _LOAD1 = 24, 28, 29
_RETURN_OFFSET = -0x1000


class Line(NamedTuple):
    """`methods` are those that it names by a constant."""

    statements: list[str]
    methods: list[int]


def _bits(word: int, start: int, stop: int) -> int:
    return word >> start & (1 << stop - start) - 1


def _signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width)


def _number(value: int) -> str:
    return str(value) if abs(value) < 10 else hex(value)


def _unknown(what: str, number: int) -> str:
    return f"unknown_{what}_{number}"


def _sum(a: str, b: str) -> str:
    if "0" in (a, b):
        return b if a == "0" else a
    return f"{a} - {b[1:]}" if b.startswith("-") else f"{a} + {b}"


def _condition(number: int, *sides: str) -> str:
    return _CONDITIONS[number].format(*(hex(int(s, 0) + (1 << 32)) if s[0] == "-" else s for s in sides))


class _Builder:
    def __init__(self) -> None:
        self.statements: list[str] = []
        self.methods: list[int] = []

    def names_method(self, call: str, expression: str) -> str:
        if expression.startswith("0x") and " " not in expression:
            self.methods.append((int(expression, 16) & 0xFFF) << 2)
        return f"{call}({expression})"

    def line(self, exits: int) -> Line:
        statements = self.statements + ["exit_after_next()"] * exits
        return Line(statements or ["nop()"], self.methods)


def _fermi_result(word: int, out: _Builder, a: str, b: str) -> str:
    operation, immediate = _bits(word, 0, 4), _number(_signed(word >> 14, 18))
    source, size, place = _bits(word, 17, 22), _bits(word, 22, 27), word >> 27
    if operation == 0:
        template = _FERMI_OPERATIONS.get(source) or _unknown("alu", source) + "({}, {})"
        return template.format(a, b) if source or (a, b) != ("0", "0") else "0"
    if operation == 5:
        return out.names_method("state", _sum(a, immediate))
    return {
        1: _sum(a, immediate),
        2: f"insert({a}, {place}, {size}, bits({b}, {source}, {size}))",
        3: f"bits({b}, {a}, {size}) << {place}",
        4: f"bits({b}, {source}, {size}) << {a}",
    }.get(operation) or f"{_unknown('operation', operation)}({a}, {b})"


def _fermi(word: int, address: int) -> Line:
    out, use = _Builder(), _bits(word, 4, 7)
    target, a, b = (f"r{n}" if (n := _bits(word, at, at + 3)) else "0" for at in (8, 11, 14))
    if _bits(word, 0, 4) == 7:
        goto = "goto" if word & 0x20 else "goto_after_next"
        jump = f"{goto}({address + _signed(word >> 14, 18):#x})"
        otherwise = " else: exit_after_next()" * (word >> 7 & 1)
        always = a == "0" and not word & 0x10
        return Line([jump if always else f"if {a} {'=!'[use & 1]}= 0: {jump}{otherwise}"], [])
    result = constant = _fermi_result(word, out, a, b)
    if use in (0, 3, 5):  # The register takes a parameter, after the result has been worked out.
        later = ["param()" if target == "0" else f"{target} = param()"]
        if not use and not _bits(word, 0, 4) and result != "0":
            out.statements.append(f"t = {result}")  # It may set the carry.
    else:
        later = {6: ["emit(param())"]}.get(use, [])
        if target != "0" or use == 7 or (use == 1 and result != "0"):
            result = target if target != "0" else "t"
            out.statements.append(f"{result} = {constant}")
    if use in (3, 4):
        out.statements.append(f"emit({result})")
    elif use in (2, 5, 6, 7):
        out.names_method("method", constant)
        out.statements += [f"method({result})", *[f"emit(bits({result}, 12, 6))"] * (use == 7)]
    out.statements += later
    return out.line(word >> 7 & 1)


class _Group(_Builder):
    """Two operations and two outputs."""

    def __init__(self, word: int, address: int) -> None:
        super().__init__()
        self._address = address
        self._alus = [_bits(word, at, at + 36) for at in (10, 46)]
        self._immediates = [alu >> 20 for alu in self._alus]
        self._outputs = [(_bits(word, at, at + 3), _bits(word, at + 3, at + 7)) for at in (82, 89)]
        self._results = ["alu0", "alu1"]
        guards = [_GUARDS[letter] for letter in _PREDICATES[_bits(word, 1, 5)]]
        sources = {_bits(word, 5, 10), *(_bits(alu, at, at + 5) for alu in self._alus for at in (10, 15))}
        sent = {each for pair in self._outputs for each in pair}
        for number, source in enumerate((_LOAD0, _LOAD1)):
            if source in sources or 3 + number in sent:
                self.statements.append(f"load{number} = param()")
        if any(guards):
            self.statements.append(f"p = {self._source(_bits(word, 5, 10), 0)}")
        for slot in range(2):
            if statement := self._alu(slot, 1 + slot in sent):
                self.statements.append((guards[slot] + statement).replace(": if ", " and "))
        for guard, (method, value) in zip(guards[2:], self._outputs, strict=True):
            if method:
                self.statements.append(guard + self.names_method("method", self._output(method)))
            if value:
                self.statements.append(f"{guard}emit({self._output(value)})")

    def _source(self, number: int, slot: int) -> str:
        first, second = self._immediates
        if number < _ZERO:
            return f"r{number}"
        own, other = (_number(_signed(each, 16)) for each in ((first, second), (second, first))[slot])
        names = ("0", own, other, _number(first << 16 | second), "load0", "load1")
        return names[number - _ZERO] if number <= _LOAD1 else _unknown("source", number)

    def _output(self, number: int) -> str:
        first, second = self._immediates
        numbers = {5: first, 6: second, 8: first >> 12, 9: second >> 12, 10: first << 16 | second}
        if number in numbers:
            return _number(numbers[number])
        return (*self._results, "load0", "load1")[number - 1] if number < 5 else _unknown("output", number)

    def _control(self, operation: int, a: str, b: str, immediate: int) -> str:
        if operation == _LOOP:
            return f"repeat({a}, {self._address + immediate - 1:#x})"
        if operation == _JUMP:
            goto = "goto" if immediate >> 15 else _unknown("jump", 0)
            return f"{goto}({self._address + _signed(immediate & 0x7FFF, 15):#x})"
        condition = _condition(operation - _FIRST_BRANCH, a, b)
        offset = _signed(immediate & 0x1FFF, 13)
        jump = "exit()" if offset == _RETURN_OFFSET else f"goto({self._address + offset:#x})"
        return f"if {'' if immediate >> 15 else 'not '}{condition}: {jump}"

    def _alu(self, slot: int, is_sent: bool) -> str:
        alu, immediate = self._alus[slot], self._immediates[slot]
        operation, target = _bits(alu, 0, 5), _bits(alu, 5, 10)
        a, b = self._source(_bits(alu, 10, 15), slot), self._source(_bits(alu, 15, 20), slot)
        if _LOOP <= operation < _FIRST_BRANCH + len(_CONDITIONS):
            if target != _ZERO:
                return f"{_unknown('result', target)} = 0; {self._control(operation, a, b, immediate)}"
            return self._control(operation, a, b, immediate)
        if operation == _MERGE:
            place, size, source = immediate >> 10, _bits(immediate, 5, 10), immediate & 31
            result = f"insert({a}, {place}, {size}, bits({b}, {source}, {size}))"
        elif operation == _STATE:
            result = self.names_method("state", _sum(a, b))
        elif _FIRST_SET <= operation < _STATE:
            result = f"-({_condition(operation - _FIRST_SET, a, b)})"
        else:
            feeds_carry = not slot and _bits(self._alus[1], 0, 5) == 1
            result = _TURING_OPERATIONS[operation].format(a, b) if operation or feeds_carry else _sum(a, b)
        if target == _ZERO:
            if is_sent or (result != "0" and operation not in (7, 31)):
                return f"alu{slot} = {result}"
            return "" if result == "0" else result
        name = f"r{target}" if target < _ZERO else _unknown("result", target)
        if is_sent and not slot and _bits(self._alus[1], 5, 10) == target:
            return f"alu0 = {name} = {result}"
        self._results[slot] = name
        return f"{name} = {result}"


class Engine(NamedTuple):
    words: int
    """Of one instruction. The most significant comes first."""
    read: Callable[[Sequence[int], int], Line]


def _turing(words: Sequence[int], address: int) -> Line:
    return _Group(words[0] << 64 | words[1] << 32 | words[2], address).line(words[2] & 1)


def engine(class_number: int) -> Engine:
    if class_number < FIRST_CLASS_WITH_GROUPS:
        return Engine(1, lambda words, address: _fermi(words[0], address))
    return Engine(3, _turing)
