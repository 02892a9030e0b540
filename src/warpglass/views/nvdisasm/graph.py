"""nvdisasm's control-flow graphs, in DOT: a cluster for each function symbol, holding the code it can reach.

A label starts a node. With `-bbcfg` a branch, exit or direct call ends one; with `-cfg` the node goes on
after any that may fall through, and each gets a port.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import count, pairwise
from typing import NamedTuple

from warpglass.containers.cubin import Function
from warpglass.isa.decoding import find
from warpglass.isa.instruction import WORD_BYTES
from warpglass.program import flow
from warpglass.views.nvdisasm import directives
from warpglass.views.nvdisasm.disassembly import Disassembly, texts

_LEAVING = ("BRA", "BRX", "BRXU", "CALL", "EXIT", "JMP", "JMX", "JMXU", "KILL", "RET", "RTT")
_STYLE = 'node [fontname="Courier",fontsize=10,shape=Mrecord];\n'


class _Exit(NamedTuple):
    targets: list[int]
    falls: bool


class _Node(NamedTuple):
    start: int
    stop: int
    exits: dict[int, _Exit]

    @property
    def falls(self) -> bool:
        last = self.exits.get(self.stop - WORD_BYTES)
        return last is None or last.falls


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace("\\", "\\\\").replace('"', '\\"'))


def _escaped(text: str) -> str:
    """As text in a record's label. A replace for each character is many times quicker than a translate."""
    for character in '\\ "<>[]{|}':
        text = text.replace(character, f"\\{character}")
    return text.replace("\n", "\\l")


def _declarations(declared: list[directives.Directive]) -> str:
    blank = [(n, f"{a.rpartition(',')[0]},<no object>" if n == ".other" else a) for n, a in declared]
    return directives.tabbed(blank)


def _exits(disassembly: Disassembly, function: Function) -> dict[int, _Exit]:
    tables = disassembly.labels.jump_tables(function)
    exits = {}
    for instruction in find(function.code, disassembly.cubin.arch, _LEAVING):
        if leaving := flow.transfer(instruction):
            calls = leaving.kind == "call"
            targets = tables.get(instruction.address, [] if leaving.target is None else [leaving.target])
            if targets or not calls:
                exits[instruction.address] = _Exit(targets, calls or leaving.conditional)
    return exits


def _nodes(starts: set[int], exits: dict[int, _Exit], size: int, basic: bool) -> dict[int, _Node]:
    ends = {address + WORD_BYTES for address, way in exits.items() if basic or not way.falls}
    leaving = list(exits)
    nodes = {}
    for start, stop in pairwise(
        sorted(at for at in {0, size, *starts, *ends} if at <= size and not at % WORD_BYTES)
    ):
        inside = leaving[bisect_left(leaving, start) : bisect_left(leaving, stop)]
        nodes[start] = _Node(start, stop, {address: exits[address] for address in inside})
    return nodes


def _reached(nodes: dict[int, _Node], entry: int, stop: int) -> dict[int, _Node]:
    seen, pending = {}, [entry]
    while pending:
        start = pending.pop()
        if start not in seen and entry <= start < stop and start in nodes:
            node = seen[start] = nodes[start]
            pending += [target for way in node.exits.values() for target in way.targets]
            pending += [node.stop] * node.falls
    return dict(sorted(seen.items()))


def _draw(node: _Node, head: str, lines: list[str], names: dict[int, str]) -> str:
    fields, edges = [("entry", head)], []
    at = node.start
    for number, (address, way) in enumerate([*node.exits.items(), (node.stop, None)]):
        run = "".join(lines[at // WORD_BYTES : address // WORD_BYTES])
        if not number:
            fields = [("entry", head + run)]
        elif run:
            fields.append((f"exitpost{number - 1}", run))
        if way:
            fields.append((f"exit{number}", lines[address // WORD_BYTES]))
            edges += [(f"exit{number}:e", target) for target in dict.fromkeys(way.targets)]
        at = address + WORD_BYTES
    if node.falls:
        edges.append((f"{fields[-1][0]}:s", node.stop))
    name = names[node.start]
    label = "|".join(f"<{port}>{_escaped(text)}" for port, text in fields)
    arrows = (f"{name}:{port} -> {names[to]}:entry:n [style=solid];\n" for port, to in edges if to in names)
    return f'{_STYLE}{name}\n[label="{{{label}}}"]\n{"".join(arrows)}'


def _clusters(
    disassembly: Disassembly, function: Function, unnamed: Iterator[int], basic: bool, offsets: bool
) -> Iterator[str]:
    lines = texts(disassembly.code(function), disassembly.cubin.arch)
    for address, note in disassembly.notes(function).items():
        lines[address // WORD_BYTES] = f'{lines[address // WORD_BYTES][:-1]} (*"{note}"*);'
    if offsets:
        lines = [f"{index * WORD_BYTES:04x}:   {line}\n" for index, line in enumerate(lines)]
    else:
        lines = [f"  {line}\n" for line in lines]

    heads = disassembly.heads(function, _declarations)
    labels = disassembly.labels.names(function) | {
        symbol.value: disassembly.name(symbol) for symbol in disassembly.cubin.symbols_in(function.section)
    }
    nodes = _nodes(set(heads), _exits(disassembly, function), len(function.code), basic)
    entries = {symbol.value: symbol for symbol in disassembly.labels.symbols(function)}
    for entry, stop in pairwise([*sorted(entries), len(function.code)]):
        reached = _reached(nodes, entry, stop)
        names = {start: _quoted(labels.get(start) or f"BB{next(unnamed)}") for start in reached}
        yield f"subgraph {_quoted(f'cluster_{disassembly.name(entries[entry])}')} {{\n"
        yield from (_draw(node, heads.get(start, ""), lines, names) for start, node in reached.items())
        yield "}\n"


def graph(disassembly: Disassembly, *, basic: bool, offsets: bool) -> Iterator[str]:
    """The graph, a function at a time. `basic` is `-bbcfg`, and `offsets` is `-poff`."""
    unnamed = count()
    yield "digraph f {\n"
    for function in disassembly.functions:
        yield "".join(_clusters(disassembly, function, unnamed, basic, offsets))
    yield "}\n"
