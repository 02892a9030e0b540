import random
import re
import struct

import pytest
from padded_builds import compare, recorded
from recorded_listings import with_section

from warpglass.containers.cubin import Cubin
from warpglass.errors import Error
from warpglass.isa.decoding import decode, targets
from warpglass.isa.encoder import encoder
from warpglass.program.attribute_layouts import fields
from warpglass.program.code_addresses import Operand, Slot, find_code_addresses

LAST_NUMBER = re.compile(r"-?0x[0-9a-f]+(?!.*0x)")


def build(name):
    return recorded()[name][0]


def function_in(data, name):
    cubin = Cubin(data)
    return cubin, next(function for function in cubin.functions if function.name == name)


def search(data, name, **options):
    return find_code_addresses(*function_in(data, name), **options)


def encode(lines, arch):
    words = [encoder(arch).encode(f"{line.rstrip(' ;')} ;", 16 * n) for n, line in enumerate(lines)]
    assert None not in words, lines[words.index(None)]
    return b"".join(word.to_bytes(16, "little") for word in words)


def written(text, sm=86, **options):
    """Search a kernel written as `name: instruction; ...`, where `$name` is an address.

    Returns the names that operands were found to hold, by the names of their instructions, and all of it.
    """
    lines = [line.strip().rpartition(": ") for line in text.split(";")]
    at = {name: 16 * n for n, (name, _, _) in enumerate(lines) if name}
    code = encode([re.sub(r"\$(\w+)", lambda m: hex(at[m[1]]), line) for _, _, line in lines], f"sm_{sm}")
    found = search(with_section(build(f"addresses-plain-{sm}"), ".text.print", code), "print", **options)
    name_of = {address: name for name, address in at.items()}
    return {name_of.get(a, a): name_of.get(o.address) for a, o in found.operands.items()}, found


@pytest.mark.parametrize("name", recorded())
def test_exactly_the_numbers_that_move_with_padding_are_found(name):
    moved, unaligned, faults = compare(*recorded()[name])
    assert faults == []
    # In this build every address has a relocation, and the compiler schedules one function differently.
    assert (moved > 0, unaligned) == ((False, 1) if name == "addresses-linked-86" else (True, 0))


CALLEE = "f: MOV R21, RZ; RET.REL.NODEC R20 0x0"
FOLLOWED = {
    "an argument equals the place": (
        f"MOV R4, $p; m: MOV R20, $p; MOV R5, $p; CALL.REL.NOINC $f; p: EXIT; {CALLEE}"
    ),
    "an overwritten number": f"MOV R20, $p; m: MOV R20, $p; CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
    "made by IMAD": f"m: IMAD.MOV.U32 R20, RZ, RZ, $p; CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
    "made by IADD3": f"m: IADD3 R20, RZ, $p, RZ; CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
    "a uniform register": "m: UMOV UR4, $p; CALL.REL.NOINC $f; p: EXIT; f: RET.REL.NODEC UR4 0x0",
    "made in the callee": "CALL.REL.NOINC $f; p: EXIT; f: NOP; m: MOV R6, $p; RET.REL.NODEC R6 0x0",
    "hoisted out of a loop": (
        f"m: MOV R16, $p; l: MOV R20, R16; CALL.REL.NOINC $f; p: @P0 BRA $l; EXIT; {CALLEE}"
    ),
    "under the call's guard": f"MOV R20, R2; m: @P0 MOV R20, $p; @P0 CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
    "under a branch's guard": (
        f"MOV R20, R2; m: @P0 MOV R20, $p; @!P0 BRA $p; CALL.REL.NOINC $f; p: EXIT; {CALLEE}"
    ),
    "the other guard's number": (
        f"m: MOV R20, $p; @!P0 MOV R20, $f; @P0 CALL.REL.NOINC $f; p: EXIT; {CALLEE}"
    ),
    "a call that never runs": f"BRA $p; m: MOV R20, $p; CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
    "a call as a jump in the callee": (
        "m: MOV R20, $p; CALL.REL.NOINC $f; p: EXIT;"
        "f: CALL.REL.NOINC $r; MOV R20, $f; r: RET.REL.NODEC R20 0x0"
    ),
    "saved after the stack pointer was copied": (
        "m: MOV R20, $p; CALL.REL.NOINC $f; p: EXIT; f: IADD3 R2, R1, 0x4, RZ; STL [R1+0xc], R20;"
        "STL [R1+0x8], R21; LOP3.LUT R1, R1, 0xfffffff0, RZ, 0xc0, !PT; MOV R1, R2; LDL R4, [R1+0x8];"
        "RET.REL.NODEC R4 0x0"
    ),
    "saved with its neighbour": (
        "m: MOV R21, $p; MOV R20, $f; CALL.REL.NOINC $f; p: EXIT; f: IADD3 R1, R1, -0x10, RZ;"
        "STL.64 [R1+0x8], R20; STL [R1+0x4], R20; IADD3 R1, R1, 0x10, RZ; LDL R2, [R1+-0x4];"
        "RET.REL.NODEC R2 0x0"
    ),
}


@pytest.mark.parametrize("case", FOLLOWED)
def test_a_return_address_is_followed(case):
    operands, found = written(FOLLOWED[case])
    assert (operands, found.doubts) == ({"m": "p"}, [])


def test_either_of_two_guarded_numbers_may_be_the_return_address():
    operands, found = written(
        f"MOV R20, R2; a: @P1 MOV R20, $p; b: @!P1 MOV R20, $q; CALL.REL.NOINC $f; p: NOP; q: EXIT; {CALLEE}"
    )
    assert (operands, found.doubts) == ({"a": "p", "b": "q"}, [])


def test_code_between_a_call_and_its_return_defines_nothing():
    operands, found = written(
        "a: MOV R16, $q; b: MOV R20, $p; CALL.REL.NOINC $f; MOV R16, $f;"
        f"p: MOV R20, R16; CALL.REL.NOINC $f; q: EXIT; {CALLEE}"
    )
    assert (operands, found.doubts) == ({"a": "q", "b": "p"}, [])


def test_a_call_as_a_jump_has_no_return_address():
    operands, found = written("l: MOV R20, $p; @P0 CALL.REL.NOINC $e; p: BRA $l; e: EXIT")
    assert (operands, found.doubts) == ({}, [])


PC_SUM = (
    "i: LEPC R2; m: MOV R9, $p; n: MOV R20, {}; IADD3 R20, P0, P1, -R20, R9, R2; CALL.ABS.NOINC R8; p: EXIT"
)


def test_the_sum_with_a_lepc_names_a_place_and_an_instruction():
    _, found = written("NOP; " + PC_SUM.format("$i"))
    assert found == ({0x20: Operand("place", 1, 0x60), 0x30: Operand("instruction", 1, 0x10)}, [], [], [])


DOUBTED = {
    "computed": (f"MOV R2, 0x20; IADD3 R20, R2, 0x10, RZ; CALL.REL.NOINC $f; EXIT; {CALLEE}", "0x0010 IADD3"),
    "loaded": (f"LDG.E R20, [R2.64]; CALL.REL.NOINC $f; EXIT; {CALLEE}", "0x0000 LDG.E"),
    "never set": (f"CALL.REL.NOINC $f; EXIT; {CALLEE}", "comes from outside this code"),
    "guard changed": (
        f"@P0 MOV R20, $p; ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 CALL.REL.NOINC $f; p: EXIT; {CALLEE}",
        "comes from outside this code",
    ),
    "between instructions": (f"MOV R20, 0x28; CALL.REL.NOINC $f; EXIT; {CALLEE}", "0x0000 MOV R20, 0x28"),
    "before the call": (f"NOP; p: MOV R20, $p; CALL.REL.NOINC $f; EXIT; {CALLEE}", "follows no call"),
    "another base": ("MOV R20, 0x10; p: CALL.REL.NOINC $f; EXIT; f: RET.REL.NODEC R20 $p", "from the start"),
    "another LEPC offset": ("NOP; " + PC_SUM.format("$m"), "reads its own address"),
    "a stored LEPC": ("LEPC R2; STG.E.64 [R4.64], R2; EXIT", "0x0000 LEPC R2: reads its own address"),
    "an absolute return address": ("MOV R20, $p; CALL.ABS.NOINC R2; p: EXIT", "0x0000 MOV R20, 0x20"),
    "an absolute call": ("CALL.ABS.NOINC 0x100; EXIT", "names an absolute address"),
    "a call out of the code": ("CALL.REL.NOINC 0x1000; EXIT", "leaves the function"),
    "JMP": ("JMP 0x10; EXIT", "0x0000 JMP 0x10: jumps to an absolute address"),
    "JMX": ("JMX R2; EXIT", "0x0000 JMX R2: jumps to an absolute address"),
    "BRX without its attribute": ("LDC R2, c[0x2][R0]; BRX R2 -0x20; EXIT", "no attribute lists"),
    "a pointer from elsewhere": ("LDC.64 R2, c[0x3][R0]; CALL.REL.NOINC R2 0x0; EXIT", "function table"),
    "a stack that grows without end": (
        "l: IADD3 R1, R1, -0x8, RZ; @P0 BRA $l; LDL R2, [R1]; RET.REL.NODEC R2 0x0",
        "too long",
    ),
}


@pytest.mark.parametrize("case", DOUBTED)
def test_what_cannot_be_followed_is_a_doubt(case):
    text, reason = DOUBTED[case]
    assert reason in "\n".join(written(text)[1].doubts)


def test_an_unknown_word_is_a_doubt():
    data = with_section(build("addresses-plain-86"), ".text.print", b"\xff" * 16)
    (doubt,) = search(data, "print").doubts
    assert doubt.startswith("0x0000 .unknown")


def test_a_return_at_a_fixed_distance_needs_its_span_kept():
    text = "LEPC R64; CALL.REL $f; NOP; LEPC R64; CALL.REL $f; EXIT; f: RET.ABS R64 0x20"
    assert written(text)[1].doubts == ["0x0060 RET.ABS R64 0x20: returns to a fixed distance from a LEPC"]
    assert written(text, keeps_spans=True)[1] == ({}, [], [], [range(0x20), range(0x30, 0x50)])


def test_thousands_of_calls_stay_within_the_step_limit():
    sites = (f"m{n}: MOV R20, $p{n}; CALL.REL.NOINC $f; p{n}: @P0 EXIT;" for n in range(8000))
    operands, found = written(f"{''.join(sites)} EXIT; {CALLEE}")
    assert (operands, found.doubts) == ({f"m{n}": f"p{n}" for n in range(8000)}, [])


def bank_of(data, name):
    return Cubin(data).section(f".nv.constant2.{name}")


def test_a_constant_that_looks_like_a_jump_table_is_left():
    data = build("tables-plain-86")
    bank = bank_of(data, "uniform")
    assert search(with_section(data, bank.name, bytes(bank.data) * 2), "uniform") == search(data, "uniform")


def test_a_jump_table_that_differs_from_its_attribute_is_a_doubt():
    data = build("tables-plain-86")
    bank = bank_of(data, "uniform")
    found = search(with_section(data, bank.name, bytes(4) + bytes(bank.data[4:])), "uniform")
    assert found.slots == []
    assert "jump table was not found" in found.doubts[0]


def test_a_constant_after_the_function_table_is_left_though_it_equals_a_callee():
    data = build("calls-plain-86")
    bank = bank_of(data, "uniform_pointer")
    assert len(bank.data) == 0x20  # Null, two functions, and a double that a DFMA reads.
    changed = with_section(data, bank.name, bytes(bank.data[:0x18]) + bytes(bank.data[8:0x10]))
    found = search(changed, "uniform_pointer")
    assert ([slot.offset for slot in found.slots], found.doubts) == ([8, 0x10], [])


def test_an_entry_that_is_no_callee_is_a_doubt():
    data = build("calls-plain-86")
    bank = bank_of(data, "stored_pointer")
    found = search(
        with_section(data, bank.name, bytes(bank.data) + struct.pack("<Q", 0x20)), "stored_pointer"
    )
    assert found.doubts == ["0x20 at c[0x2][0x18] may be an entry of the function table"]


def test_a_linked_function_owns_the_copies_in_the_kernels_that_call_it():
    data = build("twins-linked-86")
    owners = {
        name: {
            Cubin(data).sections[slot.section].name.rpartition(".")[2] for slot in search(data, name).slots
        }
        for name in ("first", "second", "pointed")
    }
    assert owners == {
        "first": {"calls_first", "calls_first_too"},
        "second": {"calls_second"},
        "pointed": {"calls_pointer"},
    }
    assert search(with_section(data, ".nv.callgraph", b""), "first").doubts


def spread(data, name, seed):
    """Insert instructions everywhere, as an edit would. Returns the cubin, and what must be found in it."""
    cubin, function = function_in(data, name)
    found, named = find_code_addresses(cubin, function), targets(function.code, cubin.arch)
    instructions, lines, new, chance = decode(function.code, cubin.arch), [], {}, random.Random(seed)
    for instruction in instructions:
        new[instruction.address] = 16 * len(lines)
        lines.append(str(instruction))
        never_runs = instruction.opcode == "CALL" and instruction.guard is None
        fillers = ["MOV R20, 0x30", "MOV R16, 0x40", "NOP"] if never_runs else ["NOP", "MOV R200, 0x30"]
        lines += chance.choices(fillers, k=chance.randrange(3))
    operands = {new[at]: o._replace(address=new[o.address]) for at, o in found.operands.items()}
    numbers = {new[at]: new[target] for at, target in named.items()}
    numbers |= {at: o.address - (at + 16) * (o.kind == "base") for at, o in operands.items()}
    for at, number in numbers.items():
        lines[at // 16] = LAST_NUMBER.sub(hex(number), lines[at // 16])

    edited = bytearray(data)
    slots = [Slot(*slot[:3], new[slot.address]) for slot in found.slots]
    for slot in slots:
        struct.pack_into("<I", edited, cubin.sections[slot.section].offset + slot.offset, slot.address)
    for symbol in cubin.symbols_in(function.section):
        struct.pack_into(
            "<Q", edited, cubin.section(".symtab").offset + 24 * symbol.number + 8, new[symbol.value]
        )
    offset = cubin.section(f".nv.info.{name}").offset
    for attribute in cubin.attributes(function):
        for field in fields(attribute):
            if field.kind == "c":
                struct.pack_into("<I", edited, offset + 4 + field.offset, new[field.value])
        offset += 4 + len(attribute.data)
    return with_section(bytes(edited), function.section.name, encode(lines, cubin.arch)), (
        operands,
        slots,
        [],
        [],
    )


@pytest.mark.parametrize("name", [name for name in recorded() if "-plain-" in name])
def test_the_same_addresses_are_found_after_instructions_are_inserted(name):
    for function in Cubin(build(name)).functions:
        edited, expected = spread(build(name), function.name, 1)
        assert search(edited, function.name) == expected, function.name


@pytest.mark.parametrize("name", ["addresses-plain-86", "tables-rdc-120", "twins-linked-86"])
def test_damage_gives_an_answer_or_an_error(name):
    chance, answers = random.Random(0), 0
    for _ in range(60):
        data = bytearray(build(name))
        for _ in range(40):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        try:
            cubin = Cubin(data)
            for function in cubin.functions:
                operands = find_code_addresses(cubin, function).operands.values()
                assert all(0 <= operand.address < len(function.code) for operand in operands)
                answers += 1
        except Error:
            pass
    assert answers
