"""`warpglass push`: a push buffer as packets and methods, and back."""

import struct
from collections.abc import Iterator

import click

from warpglass.cli import options
from warpglass.cli.streaming import Streaming, streaming
from warpglass.containers import dumps
from warpglass.driver import macros, push_text, qmd, sources, structures
from warpglass.driver.channel import Bindings
from warpglass.driver.classes import Classes
from warpglass.driver.families import Family, find_family
from warpglass.driver.inline_macros import MacroMemory
from warpglass.errors import Error
from warpglass.views.driver import records
from warpglass.views.driver.text import push_text as text_of

_MOST_MACRO_BYTES = 1 << 20


def _descriptor(run: Streaming, layouts: qmd.Layouts, encode: bool, as_json: bool) -> str | bytes:
    if encode:
        return qmd.encode(structures.assignments(run.text()), layouts, run.warn)
    descriptor = qmd.Descriptor(dumps.read_words(run.source, qmd.MOST_BYTES), layouts)
    if not descriptor.states_version:
        run.warn(f"states no published version, and was read as {descriptor.layout.name}")
    return records.document(descriptor.record()) if as_json else descriptor.text()


def _macro(run: Streaming, family: Family, classes: Classes, as_json: bool) -> str:
    if family.is_tesla:
        raise Error("Tesla has no macros")
    data, number = dumps.read_words(run.source, _MOST_MACRO_BYTES), family.classes[0]
    if len(data) > _MOST_MACRO_BYTES:
        raise Error(f"is longer than {_MOST_MACRO_BYTES:,} bytes, the limit for a macro")
    if rest := len(data) % (4 * macros.engine(number).words):
        run.complain(f"its last {rest} bytes are no whole instruction: {data[-rest:].hex(' ')}")
    memory = MacroMemory(classes.get(number))
    memory.words += struct.unpack_from(f"<{len(data) // 4}I", data)
    lines = list(memory.lines())
    return records.document({"text": lines}) if as_json else "".join(f"{line}\n" for line in lines)


def _encoded(run: Streaming, family: Family, classes: Classes) -> Iterator[bytes]:
    chunks = push_text.read_text(run.text(), Bindings(family, classes), run.complain, run.warn, strict=True)
    return (chunk for chunk in chunks if isinstance(chunk, bytes))


@click.command("push")
@options.file
@click.argument("family")
@click.option("--encode", is_flag=True, help="FILE is this command's text, and the result is its words.")
@click.option("--qmd", "is_descriptor", is_flag=True, help="FILE is one launch descriptor.")
@click.option("--macro", "is_macro", is_flag=True, help="FILE is the code of a macro.")
@options.single("--classes", "FOLDER", "Also read the classes in this checkout of NVIDIA's open-gpu-doc.")
@options.as_json
@options.output
def command(
    file: str,
    family: str,
    encode: bool,
    is_descriptor: bool,
    is_macro: bool,
    classes: str | None,
    as_json: bool,
    output: str | None,
) -> None:
    """Decode FILE, a push buffer in binary, hex or a log, for a FAMILY such as KEPLER, AMPERE or GA102."""
    clashes = {
        "--encode --json": encode and as_json,
        "--macro --encode": is_macro and encode,
        "--macro --qmd": is_macro and is_descriptor,
    }
    for flags in filter(clashes.get, clashes):
        raise click.UsageError(f"{flags.replace(' ', ' does not go with ')}.")
    tables = Classes(classes)
    chosen = find_family(family, tables.names)
    with streaming(file, output) as run:
        if is_descriptor:
            run.write([_descriptor(run, qmd.Layouts(tables.structures, chosen.classes[1]), encode, as_json)])
        elif is_macro:
            run.write([_macro(run, chosen, tables, as_json)])
        elif encode:
            run.write(_encoded(run, chosen, tables))
        else:
            steps = sources.push_steps(run.source, chosen, tables, run.complain, run.warn)
            run.write(records.push_json(steps, chosen.name) if as_json else text_of(steps))
