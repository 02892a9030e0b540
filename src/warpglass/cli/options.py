"""The argument and options that commands share. Their values go straight to `job.open_job`."""

import click

file = click.argument("file", type=click.Path(allow_dash=True, readable=False))
arch = click.option(
    "--arch", metavar="ARCH", help="Only code for this SM number, such as sm_90 (with sm_90a)."
)
kernel = click.option("--kernel", metavar="NAME", help="Only kernels with this name or glob, mangled or not.")
raw = click.option("--raw", is_flag=True, help="FILE is bare instruction words. Needs --arch.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
output = click.option(
    "-o",
    "--output",
    metavar="PATH",
    type=click.Path(allow_dash=True, readable=False),
    help="Write to this file, whole or not at all.",
)
