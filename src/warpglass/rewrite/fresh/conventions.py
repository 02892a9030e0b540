"""What ptxas 13.5 writes for every kernel of an arch, whatever its code. Observed, and compared in tests.

Attributes are `id=value` in hex, in ptxas's order; an id alone is a flag.
"""

from typing import NamedTuple

TOOLKIT_VERSION = 135
RENAMED = {101: 110}


class Conventions(NamedTuple):
    """`kernel_attributes` are those that only some archs have. `compat` is the `.nv.compat` section."""

    kernel_attributes: dict[int, int]
    compat: dict[int, int]
    shared_base: int = 0
    """Static shared memory starts after what the system reserves."""
    reserved_offset: int = 0
    reserved_variable: tuple[str, int] | None = None
    """A symbol in the reserved shared memory, with its size."""
    least_padding: int = 8
    """NOPs after the last instruction."""
    prologue: tuple[str, ...] = ()
    specific_compat: str = ""
    """Takes the place of `compat` under the `a` suffix."""

    @property
    def since_hopper(self) -> bool:
        """sm_90 changed the order of sections, symbols and attributes, and brought RELA and `.nv.compat`."""
        return bool(self.compat)


def pairs(text: str) -> dict[int, int]:
    return {int(key, 16): int(value or "0", 16) for key, _, value in (p.partition("=") for p in text.split())}


def _early(attributes: str) -> Conventions:
    return Conventions(pairs(attributes), {})


def _late(attributes: str, compat: str, reserved_offset: int = 0x40) -> Conventions:
    return Conventions(pairs(f"50=0 6b=1 6d=0 {attributes}"), pairs(compat), 0x400, reserved_offset)


# ptxas starts every sm_87 kernel so, and flags it in attribute 0x36. It sets up the convergence barriers.
_ORIN_PROLOGUE = (
    "[...... 13y] ISETP.NE.U32.AND P0, PT, RZ, UR2, PT",
    "[...... 5] @P0 BRA 0x140",
    "[...... 4] BMOV.32 B0, 0xffffffff",
    *(f"[...... 4] BMOV.32.CLEAR B{number + 1}, B{number}" for number in range(15)),
    "[...... 4] BMOV.32 B15, 0x0",
    "[...... 2] UMOV UR2, 0x1",
)

CONVENTIONS = {
    75: _early("36=1 5f=0")._replace(least_padding=0),
    80: _early("35 5f=0"),
    86: _early("35 5f=0"),
    87: _early("36=2 35 5f=0")._replace(prologue=_ORIN_PROLOGUE),
    88: _early("35 5f=0"),
    89: _early("5f=0"),
    90: _late("5f=101 36=8", "9 c 2=1 d=101 3 b e=440", reserved_offset=0),
    100: _late("5f=101 4a 36=8", "9 c 2=1 d=101 7=101 3 b=9 e=440")._replace(
        specific_compat="9 c 2=1 5=5 d=101 7=101 3 b=9 e=440"
    ),
    103: _late("5f=101 4a 36=8", "9 c 2=1 d=101 3 b e=440"),
    107: _late("5f=103 4a 36=0 67", "9 c 2=1 d=103 3 b e=440"),
    110: _late("41 5f=101 4a 36=8", "9 c 2=1 d=101 3 b e=440")._replace(
        reserved_variable=("__nv_reservedSMEM_gb10b_war_var", 128)
    ),
    120: _late("5f=101 4a 36=0", "9 c 2=1 d=101 7=101 3 b=50 e=440")._replace(
        specific_compat="9 c 2=1 d=101 7=101 3 b=10 e=440"
    ),
    121: _late("5f=101 4a 36=0", "9 c 2=1 d=101 3 b e=440"),
}
