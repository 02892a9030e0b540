"""Seeded damage to every kind of container. The outcome must be a result or a one-line `Error`."""

import json
import os
import random

import pytest
import wrappers
from wrappers import recorded

from warpglass import Error, load

ROUNDS = int(os.environ.get("WARPGLASS_DAMAGE_ROUNDS", "150"))
LZ4 = recorded("lz4.fatbin")
NAMES = "sm_86.cubin rdc.cubin old.fatbin lz4.fatbin concat.fatbin lib.a linked.o nvdisasm-hex.txt"
CONTAINERS = {name: recorded(name) for name in NAMES.split()} | {
    "dll": wrappers.coff([(".text", b"\x90"), (".nv_fatb", LZ4)], image=True),
    "wheel": wrappers.wheel(
        {"a.fatbin": LZ4, "b.zip": wrappers.wheel({"c.ptx": b".version 8.0\n.target sm_80"})}
    ),
    "embedded": wrappers.elf([(".data", LZ4 + wrappers.cubin({"bare": wrappers.EXIT}))]),
}
AWKWARD = (0, 1, 7, 64, 0x100, 0x7F, 0x80, 0xFF00, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1)


def damage(data, rng):
    """Half of it lands near the ends, where the headers and tables are."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        reach = min(rng.choice((300, 2500)), len(data))
        at = rng.choice(
            (rng.randrange(reach), len(data) - 1 - rng.randrange(reach), *rng.sample(range(len(data)), 2))
        )
        kind, width = rng.randrange(10), rng.choice((1, 2, 4, 8))
        if kind < 3:
            data[at] ^= 1 << rng.randrange(8)
        elif kind < 8:
            at -= at % width
            data[at : at + width] = rng.choice(AWKWARD).to_bytes(8, "little")[:width]
        elif kind == 8:
            data[at : at + rng.randrange(99)] = rng.randbytes(rng.randrange(99))
        else:
            del data[max(at, 2) :]
    return bytes(data)


def read_everything(data):
    for kernel in load(data, strict=False).kernels:
        facts = kernel.registers, kernel.local_bytes, kernel.constant_bytes, kernel.parameters
        assert len(facts) + len(kernel.code) + len(kernel.demangled_name) < 99 * len(data)
        if kernel._cubin:
            kernel._cubin.relocations(kernel._function.section)


@pytest.mark.parametrize("name", CONTAINERS)
def test_readers_raise_only_our_error(name):
    rng, refused = random.Random(name), 0
    for _ in range(ROUNDS):
        data = damage(CONTAINERS[name], rng)
        try:
            read_everything(data)
            _ = load(data).kernels
        except Error:
            refused += 1
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("name", [name for name in CONTAINERS if not name.endswith((".txt", ".cubin"))])
def test_a_cut_never_passes_unnoticed(name):
    data, rng = CONTAINERS[name], random.Random(name)
    for size in rng.sample(range(len(data)), 60):
        with pytest.raises(Error):
            _ = load(data[:size]).kernels


@pytest.mark.parametrize("name", CONTAINERS)
def test_programs_end_with_a_status_and_plain_lines(name, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(f"programs {name}")
    for _ in range(ROUNDS // 10):
        (tmp_path / "input").write_bytes(damage(CONTAINERS[name], rng))
        for command in (
            "warpglass list --json",
            "warpglass list",
            "warpglass dis",
            "warpglass extract -o out",
            "warpglass-cuobjdump -sass -res-usage -all",
        ):
            status, out, err = program(*command.split(), "input")
            assert status == 0 or (status == 2 and "input" in err)
            assert (out + err).replace("\n", "").replace("\t", "").isprintable()
            assert all(line.startswith("warpglass") for line in err.splitlines())
            if "--json" in command and out:
                assert json.loads(out)["version"] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) in (["input"], ["input", "out"])
