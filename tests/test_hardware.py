"""What an H100 did with our modules, held against what we build and report today."""

import json
from math import prod

import hardware_cases
import pytest

import warpglass
from warpglass.program.constants import launch_constants

FOLDER = hardware_cases.ROOT / "tests" / "data" / "hardware"
RECORDING = json.loads((FOLDER / "h100.json").read_text())
MODULES = {key: record for key, record in RECORDING.items() if "/" in key}

# These failed as recorded. Their control fields have been corrected since, and have not run again.
CORRECTED = {
    "waits/bare": "6 cycles between two HFMA2.MMA",
    **dict.fromkeys(("G/bare", "G/half-bare", "linked.G/bare"), "a scoreboard on CGAERRBAR"),
}
# Its launch indexed past a jump table, so that the compiler's own cubin did not end either.
NO_EVIDENCE = "tables/"


def test_the_recording_is_of_the_instructions_that_we_build():
    built = {key: hardware_cases.fingerprint(data) for key, data in hardware_cases.modules().items()}
    assert built == {key: record["fingerprint"] for key, record in MODULES.items()}


def test_each_edit_changes_its_code_and_keeps_its_kernels():
    kernels = {
        key: {each.name: each.code for each in warpglass.load(data, arch="sm_90").kernels}
        for key, data in hardware_cases.modules().items()
        if not key.endswith("/fresh")
    }
    for key, edited in kernels.items():
        original = kernels[key.partition("/")[0] + "/original"]
        assert (edited.keys(), edited == original) == (original.keys(), key.endswith("/original")), key


def test_edits_computed_what_their_originals_did_unless_they_were_meant_not_to():
    edits = {k: r for k, r in MODULES.items() if not k.endswith(("/fresh", "/original"))}
    differing = {
        key
        for key, record in edits.items()
        if not key.startswith(NO_EVIDENCE)
        and (record["fault"] or record["output"] != MODULES[key.partition("/")[0] + "/original"]["output"])
    }
    assert differing == {f"waits/{hardware_cases.PLANTED}", f"waits/{hardware_cases.CHANGED}", *CORRECTED}
    assert all(r["output"] for k, r in edits.items() if k not in differing and not k.startswith(NO_EVIDENCE))


@pytest.mark.parametrize("name", ["saxpy", "block_sum", "vector_add"])
def test_kernels_from_nothing_gave_what_numpy_does(name):
    assert MODULES[f"{name}/fresh"]["output"] == [f"{name} right"]


def bare_lines(key, kernel):
    return warpglass.load(hardware_cases.modules()[key]).kernel(kernel).instructions


def test_a_half_precision_product_gets_the_cycles_that_ptxas_leaves():
    ours, theirs = bare_lines("waits/bare", "halves"), bare_lines("waits/original", "halves")
    pairs = [n for n in range(len(ours) - 1) if all("HFMA2.MMA" in str(each) for each in ours[n : n + 2])]
    assert [ours[n].control.stall_cycles for n in pairs] == [8, 8]
    assert [theirs[n].control.stall_cycles for n in pairs] == [8, 8]


def test_an_error_barrier_gets_no_scoreboard():
    barriers = [each.control for each in bare_lines("G/bare", "first") if each.opcode == "CGAERRBAR"]
    assert [(each.write_scoreboard, each.read_scoreboard) for each in barriers] == [(None, None)] * 2


def test_resources_are_those_that_the_driver_reported():
    for kernel in warpglass.load(FOLDER / "probes.sm_90.cubin").kernels:
        reserved = RECORDING["reserved_shared_bytes"] * bool(kernel.shared_bytes)
        assert RECORDING["kernels"][kernel.name] == {
            "registers": kernel.registers,
            "shared_bytes": kernel.shared_bytes - reserved,
            "local_bytes": kernel.local_bytes,
            "parameters": [[each.offset_bytes, each.size_bytes] for each in kernel.parameters],
        }


@pytest.mark.parametrize("launch", RECORDING["launches"], ids=lambda launch: str(launch["grid"]))
def test_launch_constants_held_the_launch(launch):
    bank, cluster = bytes.fromhex(launch["bank"]), launch["cluster"] or [1, 1, 1]
    held = {
        each.name: int.from_bytes(bank[each.offset_bytes :][: each.size_bytes], "little")
        for each in launch_constants(90, None)
    }
    clusters = [blocks // size for blocks, size in zip(launch["grid"], cluster, strict=True)]
    shapes = {
        "gridDim": launch["grid"],
        "blockDim": launch["block"],
        "clusterDim": cluster,
        "clusterGridDim": clusters,
    }
    expected = {
        **{f"{name}.{axis}": shape[n] for name, shape in shapes.items() for n, axis in enumerate("xyz")},
        "clusterBlocks": prod(cluster),
        "explicitCluster": int(bool(launch["cluster"])),
        "dynamicSharedBytes": launch["dynamic_shared_bytes"],
        "reservedSharedBytes": RECORDING["reserved_shared_bytes"],
        "smCount": RECORDING["sm_count"],
    }
    assert {name: held[name] for name in expected} == expected
