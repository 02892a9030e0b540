"""The code addresses that have no label and no relocation: return addresses, and jump and function tables.

A number counts as an address because data flow shows that control goes there, never because of its value.
Whatever cannot be followed is a doubt. Pc-relative operands, relocations, symbols and attributes are not
reported; note that the `0x0` of `RET.REL R20 0x0` and `CALL.REL R6 0x0` must stay the start of the function.
"""

from warpglass.containers.cubin import Cubin, Function
from warpglass.isa.decoding import find
from warpglass.program.code_addresses import tables
from warpglass.program.code_addresses.code import Code
from warpglass.program.code_addresses.found import CodeAddresses, Findings, Operand, Slot
from warpglass.program.code_addresses.origins import TooLongError, Tracer
from warpglass.program.code_addresses.returns import PC_READS, find_returns

__all__ = ["CodeAddresses", "Operand", "Slot", "find_code_addresses"]

_TABLE_JUMPS = ("BRX", "BRXU")
_ABSOLUTE_JUMPS = ("JMP", "JMX", "JMXU")
_USERS = frozenset({"", "CALL", "RET", *PC_READS, *_TABLE_JUMPS, *_ABSOLUTE_JUMPS})


def find_code_addresses(cubin: Cubin, function: Function) -> CodeAddresses:
    users = find(function.code, cubin.arch, _USERS)
    if not users and tables.function_bank(cubin, function) is None:
        return CodeAddresses({}, [], [])
    code, findings = Code(cubin, function), Findings()
    for user in users:
        if not user.known:
            findings.doubt(user, "an unknown word may hold a code address")
        elif user.opcode in _ABSOLUTE_JUMPS and (
            user.opcode != "JMP" or user.address not in code.relocations
        ):
            findings.doubt(user, "jumps to an absolute address")
    pointer_calls = [
        user
        for user in users
        if user.opcode == "CALL" and "REL" in user.modifiers and " " in user.operands[-1]
    ]
    if pointer_calls:
        code.pointed_at = tables.pointed_at(code)
    tracer = Tracer(code)
    try:
        find_returns(code, tracer, users, findings)
        for user in users:
            if user.opcode in _TABLE_JUMPS:
                tables.find_jump_table(code, tracer, user, findings)
        tables.find_function_table(code, tracer, pointer_calls, findings)
    except TooLongError:
        findings.doubts["following its calls and jumps would take too long"] = None
    return findings.result()
