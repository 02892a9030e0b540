"""Return addresses: the numbers that reach a RET, or a callee in another section.

A CALL only jumps. Its callee comes back because a register holds the place, in one of these ways:

- `MOV R20, 0x170` for `RET.REL R20 0x0`. Any register may serve, and the MOV may stand in the callee.
- `LEPC R20, 0x170`, or two relocated MOVs, for `RET.ABS`. Those are labels already.
- Before sm_90: a bare LEPC, which gives its own address, plus the place, minus the LEPC's offset.
- In hand-written kernels: a bare LEPC, for `RET.ABS R64 0x20`, which adds the distance from it to the place.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from warpglass.isa.instruction import Instruction
from warpglass.program.code_addresses.code import Code
from warpglass.program.code_addresses.found import Findings, described
from warpglass.program.code_addresses.origins import Holder, Origin, Tracer, terms
from warpglass.program.code_addresses.unused_returns import find_unused_returns

PC_READS = ("LEPC", "ULEPC")
_LINK_REGISTER = "R20"  # Of the calling convention, which every call between sections follows.

# Each round learns where more calls come back. Compiled code takes one, or two if some never do.
_ROUNDS = 8


def _is_bare_pc(instruction: Instruction | None) -> bool:
    return instruction is not None and instruction.opcode in PC_READS and len(instruction.operands) == 1


class _Round:
    """One search for every return address, with the paths as they are known so far."""

    def __init__(self, code: Code, tracer: Tracer, users: list[Instruction]) -> None:
        self.code, self.tracer, self.users = code, tracer, users
        self.findings = Findings()
        self.returns: dict[int, set[int]] = defaultdict(set)
        self.calls = [user.address for user in users if user.opcode == "CALL"]
        self.explained_pcs: set[int] = set()

    def run(self) -> None:
        calls = [user for user in self.users if user.opcode == "CALL"]
        calls_here = any(self.code.targets(call.address) for call in calls)
        for call in calls:
            if "ABS" in call.modifiers or call.address in self.code.relocations:
                self._absolute_call(call)
            elif (target := self.code.transfers[call.address].target) and not self.code.holds(target):
                self.findings.doubt(call, "leaves the function without a relocation")
        for user in self.users:
            if user.opcode == "RET":
                self._return(user, calls_here)
        for user in self.users:
            if _is_bare_pc(user) and user.address not in self.explained_pcs:
                self.findings.doubt(user, "reads its own address for an unknown purpose")

    def _absolute_call(self, call: Instruction) -> None:
        if call.address not in self.code.relocations and call.operands[-1].startswith("0x"):
            self.findings.doubt(call, "names an absolute address")
        for origin in self.tracer.origins(call.address, _LINK_REGISTER):
            if (place := self._absolute_place(call, origin)) is not None:
                self.returns[call.address].add(place)

    def _absolute_place(self, user: Instruction, origin: Origin) -> int | None:
        maker = origin.instruction
        if maker is None and not self.code.function.is_kernel:
            return None  # The return address of whoever called this function.
        if maker is not None:
            if maker.address in self.code.relocations:
                return self.code.relocated_place(maker.address)
            if maker.opcode in PC_READS and not _is_bare_pc(maker):
                return int(maker.operands[-1], 16)
            if (place := self._pc_sum(maker)) is not None:
                return place
        self.findings.doubt(user, f"its return address comes from {described(origin.instruction)}")
        return None

    def _pc_sum(self, adder: Instruction) -> int | None:
        """The place, if the instruction adds it to a bare LEPC's value and subtracts that LEPC's offset."""
        added: list[Origin] = []
        subtracted: list[Origin] = []
        for index in terms(adder) or ():
            origins = self.tracer.operand_origins(adder, index)
            if len(origins) != 1:
                return None
            negated = adder.operands[index].startswith("-")
            (subtracted if negated else added).append(origins[0])
        if len(added) != 2 or len(subtracted) != 1:
            return None
        (pc, _), place = sorted(added, key=lambda origin: not _is_bare_pc(origin.instruction))
        if pc is None or not _is_bare_pc(pc) or subtracted[0].number != pc.address:
            return None
        if not self._is_address(place) or not self._is_address(subtracted[0]):
            return None
        self.findings.add_origin(subtracted[0], "instruction")
        self.findings.add_origin(place, "place")
        self.explained_pcs.add(pc.address)
        return place.number

    def _is_address(self, origin: Origin) -> bool:
        """Whether it is a number in an instruction, with no relocation, that could be a code address."""
        maker, number = origin.instruction, origin.number
        if maker is None or number is None or maker.address in self.code.relocations:
            return False
        return self.code.holds(number)

    def _return(self, ret: Instruction, calls_here: bool) -> None:
        register, _, offset = ret.operands[-1].partition(" ")
        absolute = "ABS" in ret.modifiers
        distance = int(offset or "0", 16)
        if distance and not absolute:
            self.findings.doubt(ret, "does not count from the start of the function")
            return
        if absolute and not distance and not calls_here:
            return
        for origin, calls in self._origins_by_call(ret, register):
            maker = origin.instruction
            if absolute and not distance:
                place = self._absolute_place(ret, origin)
            elif absolute and maker and _is_bare_pc(maker) and self.code.holds(maker.address + distance):
                place = maker.address + distance
                self.explained_pcs.add(maker.address)
                self.findings.spans[range(maker.address, place)] = ret
            elif not absolute and self._is_address(origin):
                place = origin.number
                self.findings.add_origin(origin, "place")
            else:
                place = None
                self.findings.doubt(ret, f"its return address comes from {described(maker)}")
            if place is None:
                continue
            # A number made in the callee passed through no call. Its call is the one before the place.
            calls = calls or self.calls
            if position := bisect_left(calls, place):
                self.returns[calls[position - 1]].add(place)
            else:
                self.findings.doubt(ret, f"returns to {place:#x}, which follows no call to it")

    def _origins_by_call(self, ret: Instruction, register: str) -> Iterator[tuple[Origin, list[int]]]:
        """Each origin of the return address, with the calls that it passed through, in address order."""
        start = (ret.address, Holder(register))
        pending, seen = [(start, list[int]())], {start}
        while pending:
            (address, holder), calls = pending.pop()
            traced = self.tracer.trace(address, holder)
            yield from ((origin, calls) for origin in traced.origins)
            for passed in traced.passed:
                if passed not in seen:
                    seen.add(passed)
                    self.tracer.spend(len(calls) // 16)
                    pending.append((passed, sorted([*calls, passed[0]])))


def find_returns(code: Code, tracer: Tracer, users: list[Instruction], findings: Findings) -> None:
    """Also tells `code` where each call comes back. `users` are its CALLs, RETs and LEPCs, at least."""
    for _ in range(_ROUNDS):
        latest = _Round(code, tracer, users)
        latest.run()
        if not code.set_returns(latest.returns):
            break
    else:
        findings.doubt(code[latest.calls[0]], "where the calls come back could not be settled")
    findings.include(latest.findings, code.__getitem__)
    find_unused_returns(code, tracer, [call for call in latest.calls if call not in latest.returns], findings)
