"""What a file holds, for `list` and `extract`: as a table for people, or as JSON."""

import json
import os
from collections.abc import Iterable

from warpglass.containers.image import Image
from warpglass.program import inputs
from warpglass.program.kernel import Kernel
from warpglass.views.safe import printable

_JSON_VERSION = 1
_ROW = "{:<8} {:>4} {:>7} {:>6} {:>8} {:>7} {:>8}  {}"
_BOLD, _DIM = "1", "2"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class TextContents:
    """Fixed columns, so that rows can be printed as they are found; rich would take seconds on a library."""

    separator = empty = ""

    def __init__(self, color: bool) -> None:
        self._color = color and not os.environ.get("NO_COLOR")
        titles = _ROW.format("arch", "regs", "shared", "local", "constant", "params", "size", "kernel")
        self.opening = self._line(titles, _BOLD)

    def _line(self, text: str, style: str = "") -> str:
        return f"\x1b[{style}m{printable(text)}\x1b[0m\n" if style and self._color else f"{printable(text)}\n"

    def cubin(self, kernels: list[Kernel]) -> str:
        remark = ", relocatable" * (kernels[0]._image.place == "relocatable")
        return self._line(f"# {kernels[0].source}{remark}", _DIM) + "".join(map(self._row, kernels))

    def _row(self, kernel: Kernel) -> str:
        parameters = kernel.parameters
        figures = (kernel.registers, kernel.shared_bytes, kernel.local_bytes, kernel.constant_bytes)
        cells = ("?" if figure is None else figure for figure in figures)
        count = "?" if parameters is None else "-" if kernel.is_device_function else len(parameters)
        name = kernel.demangled_name + (" [device function]" if kernel.is_device_function else "")
        return self._line(_ROW.format(kernel.arch, *cells, count, len(kernel._words), name))

    def closing(self, counts: list[int], others: list[Image]) -> str:
        total = f"{_counted(sum(counts), 'function')}, sizes in bytes" if counts else "No kernels"
        return self._line(f"# {total}" + (f"; it holds {inputs.contents(others)}" if others else ""), _DIM)


class JsonContents:
    """One kernel a line."""

    opening = empty = f'{{"version": {_JSON_VERSION}, "kernels": [\n'
    separator = ",\n"

    def cubin(self, kernels: list[Kernel]) -> str:
        return self.separator.join(json.dumps(_record(kernel)) for kernel in kernels)

    def closing(self, counts: list[int], others: list[Image]) -> str:
        records = (json.dumps({"kind": i.kind, "arch": str(i.arch), "source": str(i)}) for i in others)
        return f'\n], "other_code": [\n{self.separator.join(records)}\n]}}\n'


def _record(kernel: Kernel) -> dict[str, object]:
    parameters = kernel.parameters
    return {
        "name": kernel.name,
        "demangled_name": kernel.demangled_name,
        "arch": kernel.arch,
        "source": kernel.source,
        "is_device_function": kernel.is_device_function,
        "registers": kernel.registers,
        "shared_bytes": kernel.shared_bytes,
        "local_bytes": kernel.local_bytes,
        "constant_bytes": kernel.constant_bytes,
        "parameters": None if parameters is None else [parameter._asdict() for parameter in parameters],
        "code_bytes": len(kernel._words),
    }


def extracted_json(saved: Iterable[tuple[Image, os.PathLike[str], int]]) -> str:
    files = [
        {
            "path": str(path),
            "kind": image.kind,
            "arch": str(image.arch),
            "source": str(image),
            "size_bytes": size,
        }
        for image, path, size in saved
    ]
    return json.dumps({"version": _JSON_VERSION, "files": files}, indent=1) + "\n"
