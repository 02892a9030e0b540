"""Reads a push buffer from text: the layout that `push` and Mesa print, hex dumps, and a kernel's log.

In the layout the lines below a header decide its count and its first method, so that they can be edited.
The header's own hex gives only what they cannot. Where the text is only decoded, a misfit is damage.
"""

import math
import re
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator

from warpglass.containers.dumps import pack
from warpglass.containers.hexlines import NO_WORDS, HexReader
from warpglass.driver import packets
from warpglass.driver.channel import Bindings
from warpglass.driver.classes import WHOLE_WORD, Method
from warpglass.driver.fields import Field, Filler
from warpglass.driver.packets import Header, Logged
from warpglass.errors import Error

_HEADER = re.compile(
    r"(?:\[[^\]]{0,30}\] ?)*(?:HDR(?: (?:0X)?(?P<word>[0-9A-F]{1,8}))?|(?=LOG ))"
    r"(?: SUBCH (?:(?P<subchannel>[0-7])|N/A))? ?(?P<kind>[0-9A-Z_]+)?"
    r"(?: COUNT (?P<count>[0-9A-F]{1,8}))?(?P<rest> .*)?"
)
_METHOD = re.compile(
    r"MTHD(?: (?:0X)?(?P<address>[0-9A-F]{1,5}))?(?: (?:UNKNOWN METHOD|(?P<name>\w+ ?(?:\([0-9, ]+\))?)))?"
)
_FIELD = re.compile(r"\.([\w\[\]:]+) ?= ?(.+)")
_CUT = re.compile(r"CUT SHORT: ([0-9]{1,8}) ")
_BYTES = re.compile(r"(?:\[[^\]]*\] ?)?BYTES((?: [0-9A-F]{2}){1,3})")
_LEAD = re.compile(r"^(?:> ?)*+")
_STAMPS = re.compile(r"^(?:\[(?=[^\]]{0,30}[.:])[^\]]{0,30}\] ?)++")
_LOOSE = re.compile(r"\.[. ]*+[^. ]|MTHD |[\w\[\]:]++ ?=")
_FLOAT = re.compile(
    r"([-+]?(?:INF|NAN|(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:E[-+]?[0-9]{1,3})?))F?"
    r"(?: ?\((0X[0-9A-F]{1,8})\))?"
)
_PREFIX = re.compile(r"NV([0-9A-F]{4})_")
_DATA_FIELDS = ("V", "VALUE", "DATA")
_FURNITURE = ("NOUVEAU:", "```")
_NOUVEAU_ERROR = re.compile(
    r"\bsubc (\d)(?: class (?:0x)?([0-9a-f]{4}))? mthd (?:0x)?([0-9a-f]{4}) "
    r"data (?:0x)?(?:[0-9a-f]{8})?([0-9a-f]{8})\b"  # Tesla's traps print a high word first.
)
_XID = re.compile(r"\b()class (?:0000)?([0-9a-f]{4}), offset (?:0000)?([0-9a-f]{4}), data ([0-9a-f]{8})\b")


def _logged_method(number: int, line: str) -> Logged | None:
    """From an error that nouveau or NVIDIA's driver put in the kernel's log."""
    line = " ".join(line.lower().split())
    found = _NOUVEAU_ERROR.search(line) or _XID.search(line)
    if not found:
        return None
    subchannel, class_number = (int(text, 16) if text else None for text in found.groups()[:2])
    return Logged(
        number, subchannel and subchannel & 7, class_number, int(found[3], 16) & ~3, int(found[4], 16)
    )


def spell_float(bits: int) -> str:
    """As C's %f does."""
    (value,) = struct.unpack("<f", bits.to_bytes(4, "little"))
    return "-nan" if value != value and bits >> 31 else f"{value:f}"


def _value(method: Method, field: Field, text: str) -> int:
    """A decimal number is a float in a float's field. A word of plain data takes one that has a point."""
    is_float = method.is_float and field is not WHOLE_WORD
    is_data = field.name in _DATA_FIELDS and not method.halves
    may_be_float = (is_float or is_data) and field.mask == WHOLE_WORD.mask and not field.values
    found = may_be_float and _FLOAT.fullmatch(text)
    if not found or not (is_float or "." in text or "N" in text):
        return field.parse(text)
    try:
        if math.isinf(number := float(found[1])) and "INF" not in text:
            raise OverflowError
        bits: int = struct.unpack("<I", struct.pack("<f", number))[0]
    except OverflowError as error:
        raise Error(f"{found[1][:40]} is too large for a float") from error
    if not found[2]:
        return bits
    if spell_float(given := int(found[2], 16)).upper() != found[1] and given != bits:
        raise Error(
            f"{found[2].lower()} is {spell_float(given)}, not {found[1][:40]}; delete the one that is old"
        )
    return given


class _Draft:
    """A packet whose lines are being read."""

    def __init__(self, line: int, found: re.Match[str], bindings: Bindings, is_edited: bool) -> None:
        self.line, self._bindings = line, bindings
        self._word = int(found["word"], 16) if found["word"] else None
        self._needs_values = self._word is not None and not is_edited
        self._count_word = int(found["count"], 16) if found["count"] else None
        is_tesla = bindings.family.is_tesla
        self._old = (
            Header("", is_old=is_tesla) if self._word is None else packets.read_header(self._word, is_tesla)
        )
        self._kind = found["kind"] or self._old.kind
        self._subchannel = int(found["subchannel"]) if found["subchannel"] else self._old.subchannel
        if self._kind == packets.LOGGED:
            raise Error("a method from a log has no header; write HDR subch N NINC in its place")
        if self._kind in packets.WITH_METHODS:
            if self._subchannel is None:
                raise Error("the header needs a subchannel, as in HDR subch 0 NINC")
            if found["rest"]:
                raise Error(f"{found['rest'].strip()[:40]!r} does not belong in a header")
        elif self._kind != self._old.kind or self._word is None:
            raise Error(
                f"{self._kind[:40] or 'this'} is not a kind of packet here; write NINC, 0INC, 1INC or IMMD"
            )
        self._first: int | None = None
        self._values = array("I")
        self._method: Method | None = None
        self._filler: Filler | None = None
        self.missing = 0

    def _find(self, address: int | None, name: str) -> Method:
        bindings = self._bindings
        number = bindings.numbers[self._subchannel or 0]
        if not name:
            if address is None or address % 4:
                raise Error("a method needs its name, or its address as a multiple of 4")
            return bindings.owner(number, address).methods[address]
        prefix = _PREFIX.match(name)
        bare = name[prefix.end() :] if prefix else name
        owners = (
            [bindings.owner(number, address)]
            if address is not None
            else [bindings.host, bindings.classes.get(number)]
        )
        if prefix:  # Mesa may have taken the subchannel for another class.
            owners.append(bindings.classes.get(int(prefix[1], 16)))
            owners.sort(key=lambda owner: owner.number & 0xFF != int(prefix[1], 16) & 0xFF)
        known = [owner.by_name[bare] for owner in owners if bare in owner.by_name]
        if fitting := [each for each in known if address in (None, each.address)]:
            there = bindings.owner(number, fitting[0].address)
            meant = there.methods[fitting[0].address]
            if address is None and there.name and meant.stem != fitting[0].stem:
                raise Error(
                    f"subchannel {self._subchannel} holds {there.name}, where the address of {name} "
                    f"is {meant.name or 'no method'}"
                )
            return fitting[0]
        if known:
            raise Error(
                f"{name} is at {known[0].address:04x}, not at {address:04x}; delete the one that is old"
            )
        import difflib

        near = difflib.get_close_matches(bare[:80], [each for owner in owners for each in owner.by_name], 1)
        owner = bindings.classes.get(number).name or f"the class on subchannel {self._subchannel}"
        raise Error(f"{owner} has no method {name[:80]}" + (f"; nearest: {near[0]}" if near else ""))

    def _end_method(self) -> None:
        if self._method and self._filler:
            if self._needs_values and not self._filler.given:
                raise Error(f"method {self._method.address:04x} before it has no value")
            self._values.append(self._filler.bits)
            if self._method.address == 0 and self._subchannel is not None:
                self._bindings.bind(self._subchannel, self._filler.bits)
        self._method = self._filler = None

    def add_method(self, address: int | None, name: str) -> None:
        self._end_method()
        if self._kind == packets.SUB_DEVICE and not self._values:
            own = packets.SUB_DEVICE_NAMES[self._old.address]
            if address not in (None, self._old.address) or name not in ("", own):
                raise Error(f"the header above is that of {own}; change its hex for another")
            self._method = Method(self._old.address)
        elif self._kind not in packets.WITH_METHODS or (self._kind == packets.IMMEDIATE and self._values):
            raise Error(f"this {self._kind} packet has no room for another method")
        else:
            method = self._find(address, name)
            first = self._first = method.address if self._first is None else self._first
            count = len(self._values)
            due = first + 4 * {packets.INCREMENTING: count, packets.ONCE: min(count, 1)}.get(self._kind, 0)
            if method.address != due:
                raise Error(
                    f"this {self._kind} packet goes on at {due:04x}, not {method.address:04x}; start another"
                )
            self._method = method
        self._filler = Filler(self._method.name or "this method", self._method.by_name, 32)

    def add_field(self, name: str, text: str) -> None:
        if not self._method or not self._filler:
            raise Error("a field must follow a mthd line")
        own = self._method.by_name.get(name)
        # Where Mesa knows no fields, it prints the word as VALUE, without parentheses.
        is_whole = name == WHOLE_WORD.name and not (own and (own.values or text.startswith("(")))
        field = WHOLE_WORD if is_whole else self._filler.field(name)
        self._filler.assign(field, _value(self._method, field, text))

    def finish(self, misfit: Callable[[str], None]) -> bytes:
        if self._needs_values and self._filler and not self._filler.given:  # The text was cut here.
            self._filler = None
        self._end_method()
        old, word, values = self._old, self._word, self._values
        if self._kind == packets.SUB_DEVICE and word is not None and values:
            if values[0] >> 12:
                raise Error("a mask of sub-devices has 12 bits")
            return pack([word & ~0xFFF0 | values[0] << 4])
        if self._kind not in packets.WITH_METHODS:
            return pack([word or 0])
        immediate, is_long = self._kind == packets.IMMEDIATE, old.is_long and self._kind == packets.REPEATING
        if is_long and self._count_word is None and not values and word is not None and self.missing:
            return pack([word])
        if immediate and not values and old.kind != packets.IMMEDIATE:
            raise Error("an IMMD packet needs a method")
        count = 0 if immediate else len(values) + self.missing
        is_old = self._bindings.family.is_tesla or (
            old.is_old and self._kind in (packets.INCREMENTING, packets.REPEATING)
        )
        value = (values[0] if values else old.value) if immediate else None
        first = old.address if self._first is None else self._first
        new = Header(self._kind, self._subchannel, first, count, value, is_long, is_old)
        made = packets.make_header(new)
        if word is not None and new._replace(length=0 if is_long else count) == old:
            made = word
        elif word is not None:
            misfit(f"line {self.line}: the header {word:x} became {made:x}, to fit the lines below it")
        head = [made, packets.make_count_word(self._count_word or 0, count)] if is_long else [made]
        return pack(head) + (b"" if immediate else pack(values))


class _Reader:
    def __init__(
        self, bindings: Bindings, complain: Callable[[str], None], warn: Callable[[str], None], strict: bool
    ) -> None:
        self._bindings, self._complain, self._strict = bindings, complain, strict
        self._misfit = warn if strict else complain
        self.hex = HexReader((lambda _: None) if strict else complain)
        self._draft: _Draft | None = None
        self._started = self._skipping = False

    def _fail(self, number: int, error: Error) -> None:
        if self._strict:
            raise Error(f"line {number}: {error}") from error
        self._complain(f"line {number}: {error}; the packet is left out")
        self._draft, self._skipping = None, True

    def finish(self) -> bytes:
        draft, self._draft = self._draft, None
        try:
            return draft.finish(self._misfit) if draft else b""
        except Error as error:
            self._fail(draft.line if draft else 0, error)
            return b""

    def _inner(self, bare: str) -> bool:
        """Whether it is a line of a packet."""
        if bare[0] == "[" and not (bare := _STAMPS.sub("", bare)):
            return True
        method, field = (None, _FIELD.fullmatch(bare)) if bare[0] == "." else (_METHOD.fullmatch(bare), None)
        cut = not method and not field and _CUT.match(bare)
        if not (method or field or cut):
            return False
        if self._draft is None:
            if not self._skipping:
                raise Error("no HDR line stands above this one")
        elif field:
            self._draft.add_field(field[1], field[2])
        elif method:
            address = int(method["address"], 16) if method["address"] else None
            self._draft.add_method(address, (method["name"] or "").replace(" ", ""))
        elif cut:
            self._draft.missing = int(cut[1])
        return True

    def read(self, number: int, line: str) -> Iterator[bytes | Logged]:
        bare = " ".join(line.partition("//")[0].upper().split())
        bare = _LEAD.sub("", bare) if bare[:1] == ">" else bare
        try:
            if not bare or self._inner(bare):
                return
            if (
                ("HDR " in bare or "] LOG " in bare)
                and (header := _HEADER.fullmatch(bare))
                and (header["kind"] or header["word"])
            ):
                if self._draft and self._draft.missing:
                    if self._strict:
                        raise Error("the packet before this one is cut short, and would take its words")
                    self._draft.missing = 0
                yield self.finish()
                self._started, self._skipping = True, False
                self._draft = _Draft(number, header, self._bindings, self._strict)
            elif last := _BYTES.fullmatch(bare):
                yield self.finish() + bytes.fromhex(last[1])
            elif (
                self._strict
                and (self._started or "HDR" in bare.split()[:2])
                and not bare.startswith(_FURNITURE)
            ):
                raise Error(f"expected HDR, mthd or .FIELD = VALUE, not {line.strip()[:40]!r}")
            elif self._strict:
                if self.hex.read(number, line):
                    raise Error("holds bare words, which --encode does not read; decode them first")
            elif self._draft and _LOOSE.match(_STAMPS.sub("", bare)) and not _logged_method(number, line):
                raise Error(f"{line.strip()[:40]!r} is neither a method nor a field")
            elif "DATA" in bare and (logged := _logged_method(number, line)):
                yield from (self.finish(), logged)
            elif words := self.hex.read(number, line):
                yield self.finish() + words
        except Error as error:
            self._fail(number, error)


def read_text(
    lines: Iterable[str],
    bindings: Bindings,
    complain: Callable[[str], None],
    warn: Callable[[str], None],
    *,
    strict: bool,
) -> Iterator[bytes | Logged]:
    """With `strict`, only the layout is read, and the first fault raises. Else `complain` hears of faults."""
    reader, found = _Reader(bindings, complain, warn, strict), False
    for number, line in enumerate(lines, 1):
        for item in filter(None, reader.read(number, line)):
            found = True
            yield item
    reader.hex.end()
    if last := reader.finish():
        yield last
    elif not found:
        raise Error("holds no HDR lines" if strict else NO_WORDS)
