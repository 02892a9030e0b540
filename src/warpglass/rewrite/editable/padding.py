"""Keeps a function a multiple of 128 bytes long, with the NOPs that ptxas puts after its last instruction."""

from warpglass.isa.instruction import WORD_BYTES
from warpglass.rewrite.source import Code, Line

_BLOCK_LINES = 128 // WORD_BYTES
_PADDING_CONTROL = "......  0y"


def padded(code: Code, old_size: int) -> Code:
    """Where ptxas left a whole block of NOPs, as it does from sm_80 on, a whole block stays."""
    lines, old_count = code.lines, old_size // WORD_BYTES
    if len(lines) == old_count or old_count % _BLOCK_LINES:
        return code
    labelled = max((index for index in code.labels.values() if index < len(lines)), default=-1)
    body = len(lines)
    while body > labelled + 1 and (last := lines[body - 1]).text.upper() == "NOP":
        # Padding is the run of old lines that ended the function.
        if last.origin != old_size - (len(lines) - body + 1) * WORD_BYTES:
            break
        body -= 1
    wanted = max(body, 1) + (_BLOCK_LINES if len(lines) - body >= _BLOCK_LINES else 0)
    wanted += -wanted % _BLOCK_LINES
    filler = Line(lines[-1].number, 1, None, _PADDING_CONTROL, None, "NOP")
    labels = {name: wanted if index == len(lines) else index for name, index in code.labels.items()}
    return Code([*lines[:wanted], *[filler] * (wanted - len(lines))], labels)
