"""`warpglass header`: a shader program header as fields, and back."""

import click

from warpglass.cli import options
from warpglass.cli.streaming import streaming
from warpglass.driver import headers, sources, structures
from warpglass.gpus.archs import parse_arch
from warpglass.views.driver import records


@click.command("header")
@options.file
@options.single("--arch", "ARCH", "Tells the size of a header of version 3: 128 bytes from sm_75 on.")
@click.option("--encode", is_flag=True, help="FILE is this command's text, and the result is the header.")
@options.as_json
@options.output
def command(file: str, arch: str | None, encode: bool, as_json: bool, output: str | None) -> None:
    """Decode the shader program header at the start of FILE, which is binary or pasted words."""
    if encode and (as_json or arch):
        raise click.UsageError(f"--encode does not go with {'--json' if as_json else '--arch'}.")
    wanted = None if arch is None else parse_arch(arch)
    with streaming(file, output) as run:
        if encode:
            data = headers.encode(structures.assignments(run.text()))
            header = headers.ShaderHeader(data)
            run.write([data])
        else:
            header = sources.read_header(run.source, wanted)
            run.write([records.document(header.record()) if as_json else header.text()])
        for problem in header.problems():
            run.warn(problem)
