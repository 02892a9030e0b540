"""Removes the second copy of the code that sm_100 and later carry, from which nvlink would undo an edit."""

from warpglass.containers.cubin import Cubin
from warpglass.containers.drafts import HEADER_ROW, Draft, SectionDraft
from warpglass.containers.elf import Section
from warpglass.errors import Error

_SECOND_COPY = 0x10000000
_ANNOUNCED, _NATIVE_ONLY = 0x2, 0x4


def in_second_copy(section: Section | SectionDraft) -> bool:
    return bool(section.flags & _SECOND_COPY)


def drop_second_copy(draft: Draft) -> None:
    """ptxas and nvlink put its sections last, so no other changes its number."""
    if not Cubin(HEADER_ROW.pack(*draft.header)).has_second_copy:
        return
    kept = [section for section in draft.sections if not in_second_copy(section)]
    if any(map(in_second_copy, draft.sections[: len(kept)])):
        raise Error("the second copy of the code lies among other sections, so an edit cannot remove it")
    draft.sections[:] = kept
    draft.header = draft.header._replace(flags=draft.header.flags & ~_ANNOUNCED | _NATIVE_ONLY)
