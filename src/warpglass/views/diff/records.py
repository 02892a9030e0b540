"""Differences as JSON, one kernel a line."""

import json
from typing import TYPE_CHECKING

from warpglass.program.diff.builds import DataChange, Details, KernelChange

if TYPE_CHECKING:
    from warpglass.program.diff.code import Line

_VERSION = 1


def _instruction(line: "Line | None") -> dict[str, object] | None:
    if line is None:
        return None
    return {"address": line.instruction.address, "word": f"{line.instruction.word:032x}", "text": line.text}


class JsonDiff:
    opening = f'{{"version": {_VERSION}, "kernels": ['

    def __init__(self) -> None:
        self._lead = "\n"
        self._data: list[str] = []

    def kernel(self, change: KernelChange, details: Details) -> str:
        record = {
            "status": change.status,
            **{key: getattr(change.kernel, key) for key in ("name", "demangled_name", "arch")},
            "old_source": change.old and change.old.source,
            "new_source": change.new and change.new.source,
            "resources": change.resources,
            "other": details.other,
            "same_code": change.same_code,
            "opcodes": details.opcodes,
            "renamed": details.renamed,
            "instructions": [
                {"changes": row.changes, "old": _instruction(row.old), "new": _instruction(row.new)}
                for row in details.rows
                if row.changes
            ],
        }
        lead, self._lead = self._lead, ",\n"
        return lead + json.dumps(record)

    def data(self, change: DataChange) -> str:
        old, new = (image and str(image) for image in (change.old, change.new))
        self._data.append("\n" + json.dumps({"old_source": old, "new_source": new, "other": change.items}))
        return ""

    def closing(self) -> str:
        return f'\n], "data": [{",".join(self._data)}\n]}}\n'
