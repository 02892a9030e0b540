"""Command lines as NVIDIA's tools take them: `-fun 3`, `-fun=3`, `--cuda-function-index=3,4`.

Neither argparse nor click can be told never to read `-cg` as `-c -g` or `-cf` as `-cfg`, which would
turn a flag that we lack into one that we have.
"""

from collections.abc import Sequence
from typing import NamedTuple

from warpglass.errors import Error


class Flag(NamedTuple):
    """Names come without their dashes. `value` is what the help calls the flag's value, if it takes one."""

    short: str
    long: str
    help: str
    value: str = ""


def parse(
    program: str, flags: Sequence[Flag], arguments: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The values of each flag given, by its short name, and the other arguments. Commas separate values."""
    known = {spelling: flag for flag in flags for spelling in (f"-{flag.short}", f"--{flag.long}")}
    given: dict[str, list[str]] = {}
    files = []
    pending = iter(arguments)
    for argument in pending:
        if argument == "-" or not argument.startswith("-"):
            files.append(argument)
            continue
        name, equals, value = argument.partition("=")
        flag = known.get(name)
        if flag is None:
            raise Error(f"{name} is not supported; see '{program} --help'")
        values = given.setdefault(flag.short, [])
        if flag.value:
            value = value if equals else next(pending, "")
            if not value:
                raise Error(f"{name} needs a value: {name} {flag.value}")
            values += value.split(",")
        elif equals:
            raise Error(f"{name} takes no value")
    return given, files


def describe(flags: Sequence[Flag]) -> str:
    """The list of flags for a program's help."""
    return "".join(f"  {f'-{f.short}, --{f.long} {f.value}'.rstrip()}\n      {f.help}\n" for f in flags)


def command_line(
    program: str, summary: str, follows: str, flags: Sequence[Flag], arguments: Sequence[str]
) -> tuple[dict[str, list[str]], str] | None:
    """The flags given and the one file. For -h and -V, which must be among `flags`, print and return None."""
    given, files = parse(program, flags, arguments)
    if "h" in given:
        print(f"Usage: {program} [options] FILE\n\n{summary} {follows}. FILE may be -.\n")
        print(f"Options:\n{describe(flags)}", end="")
    elif "V" in given:
        from importlib.metadata import version

        print(f"{program} {version('warpglass')}, {follows}")
    elif len(files) != 1:
        raise Error(f"give one file, not {len(files)}; see '{program} --help'")
    else:
        return given, files[0]
    return None


def single(given: dict[str, list[str]], flag: str) -> str | None:
    """The value of a flag that takes only one."""
    if len(set(values := given.get(flag, []))) > 1:
        raise Error(f"-{flag} takes one value, and got {', '.join(values)}")
    return values[0] if values else None
