from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")

WORD_BYTES: int

class Tables:
    catalog: str
    def __init__(self, blob: bytes) -> None: ...

class Decoder:
    def __init__(self, tables: Tables, number: int) -> None: ...
    def instructions(
        self,
        code: bytes | bytearray | memoryview,
        address: int,
        make: Callable[[int, int, str | None], _T],
        wanted: bytes,
        unknown: bool,
    ) -> list[_T]: ...
    def texts(self, code: bytes | bytearray | memoryview, address: int) -> list[str]: ...
    def targets(self, code: bytes | bytearray | memoryview, address: int) -> dict[int, int]: ...
