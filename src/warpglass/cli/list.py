"""`warpglass list`: the kernels of a file, with what each needs."""

import click

from warpglass.cli import options
from warpglass.cli.job import open_job
from warpglass.cli.parallel import Write
from warpglass.program import inputs
from warpglass.program.kernel import Kernel
from warpglass.views import contents


@click.command("list")
@options.file
@options.arch
@options.kernel
@options.raw
@options.as_json
@options.output
def command(
    file: str, arch: str | None, kernel: str | None, raw: bool, as_json: bool, output: str | None
) -> None:
    """List the kernels in FILE, with their registers, memory, parameters and size."""
    with open_job(file, arch=arch, kernel=kernel, raw=raw, output=output) as job:
        view = contents.JsonContents() if as_json else contents.TextContents(job.on_terminal)

        def show(kernels: list[Kernel], write: Write) -> int:
            write(view.cubin(kernels).encode())
            return len(kernels)

        images = inputs.for_arch(job.search.images, job.arch)
        others = [image for image in images if not image.is_machine_code]
        counts = []
        if kernel or len(others) < len(images) or not others:
            opening, separator = view.opening.encode(), view.separator.encode()
            counts = list(
                job.each_cubin(show, decode=False, opening=opening, separator=separator, needs_code=False)
            )
        if not counts:
            job.write(view.empty.encode())
        job.write(view.closing(counts, [] if kernel else others).encode())
