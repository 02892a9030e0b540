"""Makes the table of Tesla's 3D classes, which NVIDIA has not published, from a checkout of envytools."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse

from warpglass.driver import tablefile
from warpglass.driver.fields import Field
from warpglass.driver.tablefile import Definition, Member, Shape

_CLASSES = {"G80_3D": 0x5097, "G84_3D": 0x8297, "G200_3D": 0x8397, "GT215_3D": 0x8597, "MCP89_3D": 0x8697}
_TYPE_FILES = ("nv_defs.xml", "g80_defs.xml", "graph/nv_3ddefs.xml", "fifo/nv_object.xml", "graph/g80_3d.xml")
# From fifo/nv_object.xml, which keeps them for all classes of the graphics engine.
_COMMON = {"NOP": 0x100, "NOTIFY": 0x104, "SERIALIZE": 0x110}


def _kind(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _applies(element: Element, number: int) -> bool:
    """A range is A-B or A-, both ends included. One of other things than these classes excludes none."""
    found = re.fullmatch(r"(\w+)(-(\w*))?", element.get("variants", ""))
    first = found and _CLASSES.get(found[1].removesuffix("_3D") + "_3D")
    if not found or not first:
        return True
    return first <= number <= (_CLASSES.get(found[3], number) if found[2] else first)


class _Class:
    def __init__(self, types: dict[str, Element], number: int) -> None:
        self._types, self._number = types, number

    def _children(self, element: Element, *kinds: str) -> list[Element]:
        every = [*element, *self._types.get(element.get("type", ""), ())]
        return [each for each in every if _kind(each) in kinds and _applies(each, self._number)]

    def _member(self, name: str, start: int, stop: int, element: Element) -> Member:
        values = {int(v.attrib["value"], 0): v.attrib["name"] for v in self._children(element, "value")}
        return Member(Field(name, start, stop, tuple(values.items())))

    def _members(self, element: Element, prefix: str = "", base: int = 0) -> Iterator[Member]:
        for each in self._children(element, "bitfield"):
            low, high = (base + int(each.get(end, each.get("pos", "")), 0) for end in ("low", "high"))
            name = prefix + each.attrib["name"]
            yield from list(self._members(each, f"{name}_", low)) or [self._member(name, low, high + 1, each)]

    def methods(
        self, parent: Element, prefix: str = "", base: int = 0, outer: Shape = ()
    ) -> list[Definition]:
        found = []
        for each in self._children(parent, "reg32", "stripe", "array"):
            name, address = prefix + each.get("name", ""), base + int(each.get("offset", "0"), 0)
            length, stride = int(each.get("length", "1"), 0), int(each.get("stride", "4"), 0)
            shape = (*outer, (length, stride)) if length > 1 else outer
            if _kind(each) != "reg32":
                found += self.methods(each, name and f"{name}_", address, shape)
            elif not name.startswith("UNK"):
                whole = self._member("F" if each.get("type") == "float" else "V", 0, 32, each)
                found.append(Definition(name, address, shape, tuple(self._members(each)) or (whole,)))
        return found


def import_tesla(folder: Path) -> str:
    roots = [parse(folder / "rnndb" / file).getroot() for file in _TYPE_FILES]
    types = {
        each.attrib["name"]: each for root in roots for each in root if _kind(each) in ("enum", "bitset")
    }
    (domain,) = (each for each in roots[-1] if _kind(each) == "domain")
    common = [Definition(name, at, (), (Member(Field("V", 0, 32)),)) for name, at in _COMMON.items()]
    methods = {number: common + _Class(types, number).methods(domain) for number in _CLASSES.values()}
    return tablefile.spell({number: name for name, number in _CLASSES.items()}, methods)
