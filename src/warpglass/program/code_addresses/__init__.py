"""The code addresses that have no label and no relocation."""

from warpglass.containers.cubin import Cubin, Function
from warpglass.isa.decoding import find
from warpglass.program.code_addresses.found import CodeAddresses, Operand, Slot

__all__ = ["CodeAddresses", "Operand", "Slot", "find_code_addresses"]


def find_code_addresses(cubin: Cubin, function: Function) -> CodeAddresses:
    users = find(function.code, cubin.arch, ("CALL", "LEPC", "ULEPC", "BRX", "BRXU", "JMP", "JMX", "JMXU"))
    return CodeAddresses({}, [], [f"{user.address:#x} {user}: not followed" for user in users])
