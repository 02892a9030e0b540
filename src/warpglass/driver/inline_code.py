"""Follows the shaders that a push buffer uploads. A driver may cut one into uploads at any word."""

from collections.abc import Iterator
from functools import cache, lru_cache

from warpglass.containers.shaders import header_bytes, stage_of
from warpglass.driver.families import Family
from warpglass.driver.headers import ShaderHeader
from warpglass.driver.note import Note
from warpglass.driver.shaders import Reviewer
from warpglass.errors import Error
from warpglass.gpus.archs import Arch
from warpglass.isa.decoding import decode, find, supported_archs
from warpglass.isa.instruction import WORD_BYTES

_ENDINGS = ("EXIT", "RET")
_SURELY_CODE_BYTES = 64 * WORD_BYTES


@cache
def _decodable(arch: Arch | None) -> Arch | None:
    return arch if arch in supported_archs() else None


def _whole(data: bytes) -> bytes:
    return data[: len(data) & -WORD_BYTES]


def _is_legal(data: bytes, arch: Arch | None) -> bool:
    """Data of another kind is all but never legal instructions throughout."""
    code = _whole(data)
    return bool(arch and code and not find(code[:WORD_BYTES], arch, [""]) and not find(code, arch, [""]))


def _starts_code(data: bytes, arch: Arch | None) -> bool:
    if not (arch and _is_legal(data, arch)):
        return False
    return len(data) >= _SURELY_CODE_BYTES or bool(find(_whole(data), arch, _ENDINGS))


_header_of = lru_cache(256)(ShaderHeader)


@lru_cache(256)
def _described(header: ShaderHeader) -> tuple[list[str], dict[str, object], Reviewer]:
    lines = [f"  {title}: {text}" for title, text in header.facts()]
    return [*lines, *(f"  warning: {each}" for each in header.problems())], header.record(), Reviewer(header)


class InlineCode:
    def __init__(self) -> None:
        self._end: int | None = None  # Of the last upload, if that was part of a shader.
        self._reviewer: Reviewer | None = None
        self._offset, self._rest = 0, b""

    def _header(self, address: int, data: bytes, family: Family) -> ShaderHeader | None:
        if not stage_of(data) or (
            address == self._end and (self._rest or _is_legal(data, _decodable(family.arch)))
        ):
            return None
        try:
            return _header_of(data[: header_bytes(data, family.arch)])
        except Error:
            return None

    def _listing(self, data: bytes, arch: Arch) -> Iterator[str]:
        code = _whole(data := self._rest + data)
        remarks = self._reviewer.remarks(code, arch, self._offset) if self._reviewer else []
        by_address = {each.address: f"  // {each}" for each in remarks}
        for each in decode(code, arch, self._offset):
            yield f"/*{each.address:04x}*/ {each}{by_address.get(each.address, '')}"
        self._offset, self._rest = self._offset + len(code), data[len(code) :]

    def notes(self, address: int, data: bytes, family: Family) -> Iterator[Note]:
        arch, end = _decodable(family.arch), address + len(data)
        if header := self._header(address, data, family):
            lines, facts, self._reviewer = _described(header)
            yield Note(
                "header", [f"{header.stage} shader at {address:#x}", *lines], {"address": address, **facts}
            )
            self._offset, self._rest = 0, b""
            address, data = address + header.size_bytes, data[header.size_bytes :]
        elif address != self._end or (self._offset and not self._rest and not _is_legal(data, arch)):
            if not _starts_code(data, arch):
                self._end = None
                return
            self._reviewer, self._offset, self._rest = None, 0, b""
        self._end = end
        if data and arch:
            title = [f"code for {arch} at {address:#x}"] * (not self._offset and not self._rest)
            yield Note("code", [*title, *self._listing(data, arch)], {"address": address, "arch": str(arch)})
        elif data:
            self._end = None
            cause = f"its code, at {address:#x}, cannot be disassembled for {family.name}"
            yield Note("code", [cause], {"address": address, "arch": None})
