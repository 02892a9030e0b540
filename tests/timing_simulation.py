"""Runs SASS along one random path, cycle by cycle, with no values but those of predicates.

It shares nothing with `warpglass.hazards`. Its figures are the least that Mesa's tables and ptxas allow, and
it is as unkind as the hardware may be: nothing of variable latency ends before a wait forces it to.
"""

import re
from dataclasses import dataclass
from functools import cache

from warpglass.isa.roles import uses

KINDS = {
    "shared": "LDS LDSM STS SHFL ATOMS",
    "global": "LD LDG LDL ST STG STL ATOM ATOMG RED REDG LDGSTS LDGDEPBAR",
    "xu": "MUFU I2F F2I F2F FRND POPC FLO BREV FCHK",
    "constant": "LDC",
    "other": "S2R S2UR LDCU REDUX B2R",
    "double": "DADD DMUL DFMA DSETP DMMA",
    "half": "HADD2 HMUL2 HFMA2",
    "tensor": "HMMA IMMA BMMA QMMA",
    "fma": "FFMA FADD FMUL IMAD VIADD",
    "move": "UMOV ULDC VOTEU",
    "branch": "BRA EXIT CALL RET WARPSYNC BSYNC BREAK",
}
KIND = {opcode: kind for kind, opcodes in KINDS.items() for opcode in opcodes.split()}
MEMORY = ("shared", "global")
INCREMENT_CYCLES = 2


class Hazard(Exception):
    pass


@dataclass(frozen=True)
class Line:
    text: str
    kind: str
    variable: bool
    reads: frozenset
    writes: frozenset
    sources: tuple


@dataclass
class Flight:
    line: Line
    issued: int
    on_write: int | None
    on_read: int | None
    reads: frozenset
    writes: frozenset
    has_read: bool = False


@cache
def describe(instruction, arch):
    opcode, found = instruction.opcode, uses(instruction, arch)
    kind = KIND.get(opcode, "uniform" if opcode.startswith("U") else "alu")
    if kind == "xu" and any(modifier.endswith("64") for modifier in instruction.modifiers):
        kind = "convert"
    variable = kind in (*MEMORY, "xu", "convert", "constant", "other") or opcode == "DMMA"
    variable |= kind == "double" and arch.sm != 90
    variable |= arch.sm == 75 and kind == "tensor"
    variable |= (opcode == "R2UR" and arch.sm < 90) or (opcode == "IMMA" and arch.sm == 100)
    named = [(use, name) for use in found for name in use.names if use.file != "B"]
    written = {use.operand for use in found if use.writes}
    sources = [
        operand
        for number, operand in enumerate(instruction.operands)
        if number not in written and not re.fullmatch(r"!?U?P\w", operand) and (number, operand) != (0, "RZ")
    ]
    reads = frozenset(name for use, name in named if use.reads)
    writes = frozenset(name for use, name in named if use.writes)
    return Line(str(instruction), kind, variable, reads, writes, (None,) * (opcode == "MOV") + tuple(sources))


def latency(writer, reader, name, is_guard, sm):
    if writer.kind == "tensor":
        return 10 if sm == 75 else 13 if sm <= 90 else 19
    if writer.variable:
        return 1
    if writer.kind == "move":
        return 5 if is_guard else 1 if name.startswith("UP") else 2
    if writer.kind == "uniform":
        if is_guard:
            return 11
        return 4 if reader.kind in ("uniform", "move") else 9 if reader.kind in MEMORY else 6
    if name.startswith("UR"):
        return 13 if "R2UR" in writer.text else 2
    if name.startswith("P"):
        return 12 + (sm > 75) if is_guard or reader.kind == "branch" else 4
    if writer.kind == "double":
        return 6 if reader.variable else 8
    if re.search(r"\.WIDE|\.HI ", writer.text + reader.text):
        return 2
    if reader.kind in MEMORY:
        return 6 if sm == 75 else 4
    return 5 if {writer.kind, reader.kind} == {"alu", "fma"} and "R2UR" not in reader.text else 4


def queue(line, reading):
    """Lines of one queue finish in order."""
    if line.kind in MEMORY and reading:
        return "memory"
    if "LDGDEPBAR" in line.text:
        return "copies"
    if line.kind in ("global", "other"):
        return None
    return "double" if line.kind == "convert" else line.kind


class Warp:
    def __init__(self, arch, rng):
        self.arch, self.rng, self.now = arch, rng, 0
        self.flights, self.written, self.predicates, self.cache = [], {}, {}, {}

    def finish(self, flight, reading):
        earlier = self.flights[: self.flights.index(flight)]
        for other in [*earlier, flight]:
            if other is flight or (queue(flight.line, True) or 0) == queue(other.line, True):
                other.has_read = True
            if not reading and (
                other is flight or (queue(flight.line, False) or 0) == queue(other.line, False)
            ):
                self.flights.remove(other)

    def wait(self, scoreboard, left=0):
        """Ends the oldest until at most `left` remain, but only if order says that they are the oldest."""
        counted = [
            flight
            for flight in self.flights
            if self.now - flight.issued >= INCREMENT_CYCLES
            and scoreboard in (flight.on_write, None if flight.has_read else flight.on_read)
        ]
        for number, flight in enumerate(counted):
            reading = flight.on_write != scoreboard
            own = queue(flight.line, reading)
            younger = sum(own is not None and queue(f.line, reading) == own for f in counted[number + 1 :])
            if younger >= left and flight in self.flights:
                self.finish(flight, reading)

    def holds(self, predicate):
        name = predicate.lstrip("!")
        value = name.endswith("T") or self.predicates.setdefault(name, self.rng.random() < 0.5)
        return value != predicate.startswith("!")

    def check(self, line, reads, writes, guard):
        for flight in self.flights:
            chained = queue(line, False) == queue(flight.line, False) == "tensor" and self.arch.sm == 75
            follows = line.variable and (queue(line, False) or 0) == queue(flight.line, False)
            if not chained and (reads & flight.writes or (writes & flight.writes and not follows)):
                raise Hazard(f"{line.text} does not wait for {flight.line.text}")
            follows = line.variable and (queue(line, True) or 0) == queue(flight.line, True)
            if not flight.has_read and writes & flight.reads and not follows:
                raise Hazard(f"{line.text} overwrites a source of {flight.line.text}")
        for name in reads & self.written.keys():
            issued, writer = self.written[name]
            if self.now - issued < latency(writer, line, name, name == guard, self.arch.sm):
                raise Hazard(f"{line.text} reads {name} {self.now - issued} cycles after {writer.text}")

    def read_operands(self, line):
        for slot, operand in enumerate(line.sources):
            if match := re.match(r"[-~|]*(R(\d+))", operand or ""):
                name, entry = match[1], (slot, int(match[2]) % 2)
                kept, version = self.cache.pop(entry, (None, None))
                if kept == name and version != self.written.get(name):
                    raise Hazard(f"{line.text} takes an old {name} from the reuse cache")
                if ".reuse" in operand:
                    self.cache[entry] = name, self.written.get(name)

    def issue(self, instruction):
        """Returns whether its guard held."""
        line, control = describe(instruction, self.arch), instruction.control
        for scoreboard in control.waits:
            self.wait(scoreboard)
        if instruction.opcode == "DEPBAR":
            for scoreboard, left in re.findall(r"SB(\d), (\w+)", line.text):
                self.wait(int(scoreboard), int(left, 16))
            for scoreboard in re.findall(r"[{,](\d)", line.text):
                self.wait(int(scoreboard))
        guard = instruction.guard or "PT"
        runs, name = self.holds(guard), guard.lstrip("!")
        reads, writes = (line.reads, line.writes) if runs else (frozenset([name]), frozenset())
        self.check(line, reads, writes, name)
        if not line.variable or line.kind in ("double", "tensor"):
            self.read_operands(line)
        if line.variable:
            late = frozenset(name for name in reads if name.startswith("R"))
            scoreboards = control.write_scoreboard, control.read_scoreboard
            self.flights.append(Flight(line, self.now, *scoreboards, late, writes))
        for name in writes:
            self.written[name] = self.now, line
            self.predicates.pop(name, None)
        self.now += control.stall_cycles or 1
        return runs


def simulate(instructions, arch, rng, steps=400):
    """Raises `Hazard` at the first access that comes too early."""
    warp, returns, index = Warp(arch, rng), [], 0
    for _ in range(steps):
        if index >= len(instructions):
            return
        instruction = instructions[index]
        index += 1
        opcode, operands = instruction.opcode, instruction.operands
        if not warp.issue(instruction) or opcode not in ("BRA", "CALL", "RET", "EXIT"):
            continue
        if len(operands) > 1 and opcode == "BRA" and rng.random() < 0.5:
            continue
        if opcode == "EXIT" or (opcode == "RET" and not returns):
            return
        if opcode == "CALL":
            returns.append(index)
        index = returns.pop() if opcode == "RET" else int(operands[-1], 16) // 16
