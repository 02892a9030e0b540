"""Follows packets as a channel does: which class each subchannel has, and what the methods mean."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from warpglass.driver import packets
from warpglass.driver.classes import FIRST_ENGINE_METHOD, Classes, GpuClass, Method, Methods
from warpglass.driver.families import Family, families
from warpglass.driver.note import Note
from warpglass.driver.packets import Header, Logged, Packet
from warpglass.driver.uploads import Uploads

_SET_OBJECT = 0
_FIRST_SOFTWARE_SUBCHANNEL = 5
_MOST_CACHED_METHODS = 64


class Bindings:
    """The class on each subchannel."""

    def __init__(self, family: Family, classes: Classes) -> None:
        self.family, self.classes = family, classes
        self.host, self.numbers = classes.get(family.host), family.subchannels

    def bind(self, subchannel: int, value: int) -> int:
        """Tesla takes a handle. Drivers end theirs in the number of a class, if not the chip's own."""
        number = value & 0xFFFF
        if self.family.is_tesla and number in self.classes.names:
            number = next((each for each in self.family.classes if each & 0xFF == number & 0xFF), number)
        self.numbers[subchannel] = number
        return number

    def owner(self, number: int, address: int) -> GpuClass:
        return self.host if address < FIRST_ENGINE_METHOD else self.classes.get(number)


class Step(NamedTuple):
    packet: Packet
    class_number: int
    methods: Sequence[Method]
    """One for each value."""
    notes: dict[int, list[Note]] | None = None
    """By the index of the value that completes them."""


class _Table(NamedTuple):
    """The methods that a subchannel reaches, and the addresses of those that lead to notes."""

    methods: Methods
    watched: frozenset[int]


class Channel:
    """`complain` hears of what is damaged, and `warn` of what is doubtful."""

    def __init__(
        self, family: Family, classes: Classes, complain: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._bindings, self._complain, self._warn = Bindings(family, classes), complain, warn
        self._uploads = Uploads(family, classes)
        self._written: list[dict[int, int]] = [{} for _ in range(8)]
        self._tables, self._short_run = cache(self._table), lru_cache(1 << 12)(self._run)
        self._unknown_methods = 0
        self._unknown_classes: Counter[int] = Counter()

    def _table(self, number: int) -> _Table:
        own = self._bindings.classes.get(number).methods
        methods = Methods({at: each for at, each in own.items() if at >= FIRST_ENGINE_METHOD})
        methods.update(self._bindings.host.methods)
        watched = (at for at, each in methods.items() if each.halves or self._uploads.watches(each))
        return _Table(methods, frozenset(watched))

    def _run(self, number: int, kind: str, address: int, count: int) -> tuple[list[Method], bool, int]:
        """The methods of a packet, whether any is watched, and how many are not known."""
        methods, watched = self._tables(number if number in self._bindings.classes.names else 0)
        places = packets.addresses(kind, address, count)
        known = sum(map(methods.__contains__, places))
        return list(map(methods.__getitem__, places)), not watched.isdisjoint(places), count - known

    def _set_object(self, subchannel: int, value: int) -> Note:
        bindings = self._bindings
        number = bindings.bind(subchannel, value)
        name = bindings.classes.names.get(number)
        self._written[subchannel].clear()
        if name is None:
            software = subchannel >= _FIRST_SOFTWARE_SUBCHANNEL and not bindings.family.is_tesla
            self._unknown_classes[number] += not software
            what = (
                f"handle {value:#x} does not name a"
                if bindings.family.is_tesla
                else f"{number:#x} is no known"
            )
            text = f"{number:#x} is a class of the driver's software" if software else f"{what} class"
            return Note("class", [text], {"class": number, "name": None})
        if number not in self._uploads.family.classes:
            others = (each for each in families() if number in each.classes[:2])
            self._uploads.family = next(others, self._uploads.family)
        return Note(
            "class",
            [name + ", to judge by the handle" * bindings.family.is_tesla],
            {"class": number, "name": name},
        )

    def _watch(
        self, subchannel: int, number: int, methods: list[Method], values: Sequence[int]
    ) -> dict[int, list[Note]]:
        notes: dict[int, list[Note]] = {}
        written, uploads = self._written[subchannel], self._uploads
        repeats, index = len(methods) > 2 and methods[1] is methods[-1], -1
        while (index := index + 1) < len(methods):
            if repeats and index == 1:
                index += uploads.absorb(number, methods[1], values[1:-1])
            method, value = methods[index], values[index]
            if halves := method.halves:
                written[method.address] = value
                upper, lower = written.get(halves.upper), written.get(halves.lower)
                if (
                    method.address == max(halves.upper, halves.lower)
                    and upper is not None
                    and lower is not None
                ):
                    joined = ((upper & halves.upper_mask) << 32 | lower & halves.lower_mask) << halves.shift
                    kind = "address" if halves.is_address else "joined"
                    notes[index] = [Note(kind, [f"{kind} {joined:#x}"], {"value": joined})]
            if found := uploads.write(number, method, value):
                notes.setdefault(index, []).extend(found)
        if found := uploads.end_packet(number):
            notes.setdefault(len(methods) - 1, []).extend(found)
        return notes

    def _logged(self, logged: Logged) -> Step:
        line, subchannel, number, address, value = logged
        number = self._bindings.numbers[subchannel or 0] if number is None else number
        method = self._bindings.owner(number, address).methods[address]
        self._unknown_methods += not method.name
        return Step(Packet(line, 0, Header(packets.LOGGED, subchannel, address), (value,)), number, [method])

    def _own_up(self, packet: Packet) -> None:
        place = f"at word {packet.offset:#x}"
        if packet.missing:
            self._complain(f"the packet {place} is cut short: {packet.missing:,} of its words are missing")
        elif packet.header.kind == packets.INVALID:
            self._complain(
                f"{packet.word:#010x} {place} is no packet header for {self._bindings.family.name}"
            )
        elif packet.header.kind == packets.BYTES:
            self._complain(f"the last {len(packet.values)} bytes, {place}, are no whole word")

    def steps(self, source: Iterable[Packet | Logged]) -> Iterator[Step]:
        numbers, short_run = self._bindings.numbers, self._short_run
        new = tuple.__new__  # A third of the time of calling the class.
        for packet in source:
            if isinstance(packet, Logged):
                yield self._logged(packet)
                continue
            header, values = packet.header, packet.values
            subchannel = header.subchannel
            if subchannel is None or packet.missing:
                self._own_up(packet)
                if subchannel is None:
                    yield Step(packet, 0, ())
                    continue
            notes, count = None, len(values)
            if header.address == _SET_OBJECT and count:
                repeats = count if header.kind == packets.REPEATING else 1
                notes = {index: [self._set_object(subchannel, values[index])] for index in range(repeats)}
            number = numbers[subchannel]
            run = short_run if count <= _MOST_CACHED_METHODS else self._run
            methods, watched, unknown = run(number, header.kind, header.address, count)
            if unknown:
                self._unknown_methods += unknown
            if watched:
                notes = self._watch(subchannel, number, methods, values) | (notes or {})
            yield new(Step, (packet, number, methods, notes))
        if classes := [f"{number:#x}" for number in +self._unknown_classes]:
            self._warn(f"no table has class {', '.join(classes[:8])}; --classes reads a newer open-gpu-doc")
        if count := self._unknown_methods:
            self._warn(f"no table names the method of {count:,} of its words; look for 'unknown method'")
