"""What the solver assumes of the 128-bit family: where the key and the scheduling fields lie.

These are starting points that save probes. Their meaning for each form is still measured.
"""

from warpglass.isa.model import KEY_BITS, Bits, Selector, scatter

FIRST_SM = 70
WORD_BITS = 128
KEY_MASK = scatter(0, KEY_BITS, -1)
CONTROL_START = 105
OPERAND_MASK = (1 << CONTROL_START) - 1 & ~KEY_MASK

SCHEDULING_BITS = range(CONTROL_START, 126)
STALL: Bits = ((105, 109),)
WRITE_SCOREBOARD: Bits = ((110, 113),)
READ_SCOREBOARD: Bits = ((113, 116),)
WAITS: Bits = ((116, 122),)
CONTROL_FIELDS = (STALL, WRITE_SCOREBOARD, READ_SCOREBOARD, WAITS)

YIELD_BIT = 109
REUSE_BITS = (122, 123, 124)
"""Their `.reuse` shows only when the yield bit is set."""

PLAIN_CONTROL = 0x7F1 << CONTROL_START
"""Stall 1, no yield, no scoreboard, no wait, no reuse."""

IDLE_CONTROL = 0x7E0 << CONTROL_START
"""What the padding after a kernel has: stall 0 with yield, and nothing else."""

SWEEP_CONTROLS = (
    PLAIN_CONTROL,
    scatter(PLAIN_CONTROL, WRITE_SCOREBOARD, 0),
    scatter(PLAIN_CONTROL, READ_SCOREBOARD, 0),
    PLAIN_CONTROL ^ 1 << YIELD_BIT,
)
"""Some forms are legal only with a scoreboard or with yield."""


def _bit(bit: int) -> Selector:
    return Selector(((bit, bit + 1),))


_STALLS = Selector(STALL, ((0,), (12, 13, 14, 15)))
_NO_WRITE = Selector(WRITE_SCOREBOARD, ((7,),))
_NO_READ = Selector(READ_SCOREBOARD, ((7,),))

LEGALITY_HINTS = ((_STALLS, _bit(YIELD_BIT), *map(_bit, REUSE_BITS)), (_NO_WRITE,), (_NO_READ,))
ENDING_HINT = (Selector(STALL, ((0,),)), _bit(YIELD_BIT), _NO_WRITE, _NO_READ, Selector(WAITS, ((0,),)))
"""nvdisasm drops the space before the semicolon when no scheduling field asks for anything."""
