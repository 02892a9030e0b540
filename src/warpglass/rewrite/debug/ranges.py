"""`.debug_loc`, `.debug_ranges` and `.debug_aranges`: lists of address ranges.

Entries are found by their relocations. Once the linker has dropped a function, its entries look like the end
of a list, so the lists cannot be walked.
"""

from warpglass.containers.dwarf import fixed
from warpglass.errors import Error
from warpglass.rewrite.debug.tables import ADDRESS_BYTES, Copy, Table

_EXPRESSION_LENGTH_BYTES = 2


def move_locations(table: Table) -> None:
    _move_pairs(table, _EXPRESSION_LENGTH_BYTES)


def move_ranges(table: Table) -> None:
    _move_pairs(table, 0)


def _move_pairs(table: Table, length_bytes: int) -> None:
    """An entry becomes one for each stretch of code that its instructions now form."""
    end = 0
    for at in table.moved_fields():
        if at < end:
            continue
        second = at + ADDRESS_BYTES
        low, high = table.place(at), table.place(second)
        if not (low and high and low.section == high.section):
            raise Error(f"the entry at byte {at:,} is not a range of one function")
        length, end = fixed(table.data, second + ADDRESS_BYTES, length_bytes)
        end += length
        runs = low.spans.runs(low.address, high.address)
        if low.address == high.address:
            runs = [(low.spans.point(low.address),) * 2]
        table.replace(at, end, [Copy(at, end, {at: start, second: stop}) for start, stop in runs])


def move_address_ranges(table: Table) -> None:
    """Each entry is a start and a length."""
    for at in table.moved_fields():
        if place := table.place(at):
            size, _ = fixed(table.data, at + ADDRESS_BYTES, ADDRESS_BYTES)
            if table.is_relocated(at + ADDRESS_BYTES):
                raise Error(f"the entry at byte {at:,} has an address where its length belongs")
            start, stop = place.spans.extent(place.address, place.address + size)
            table.set_address(at, start)
            table.set_number(at + ADDRESS_BYTES, ADDRESS_BYTES, stop - start)
