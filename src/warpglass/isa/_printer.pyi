from collections.abc import Callable, Sequence

from warpglass.isa._core import Decoder

_Texts = dict[int, str]

class Program:
    def __init__(
        self,
        rows: list[tuple[int, int, int, Sequence[str]]],
        measured: int,
        minimum: int,
        maximum: int,
        escapes: list[bytes],
    ) -> None: ...

class Printer:
    def __init__(
        self,
        program: Program,
        decoder: Decoder,
        blocks: list[
            tuple[
                bytes | memoryview, int, _Texts, _Texts, _Texts, dict[int, int], _Texts, _Texts, list[_Texts]
            ]
        ],
    ) -> None: ...
    def run(self, write: Callable[[bytes], object]) -> int: ...
    def measure(self) -> int: ...
