"""`warpglass-cuobjdump`: cuobjdump's flags, and its choice and order of cubins."""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, NoReturn

from warpglass.cli import flags
from warpglass.cli.flags import Flag
from warpglass.cli.job import Job, open_job
from warpglass.cli.output import whole_file
from warpglass.cli.parallel import Write
from warpglass.cli.status import run
from warpglass.containers.cubin import Cubin
from warpglass.containers.elf import STT_FUNC
from warpglass.containers.image import Image, Source, as_file
from warpglass.errors import Error
from warpglass.program import inputs, names
from warpglass.views import cuobjdump as view
from warpglass.views.safe import printable

PROGRAM = "warpglass-cuobjdump"

# Triton finds the version with the pattern "release (\d+\.\d+)".
_FOLLOWS = "in the layout of cuobjdump release 13.5"
_FLAGS = (
    Flag("sass", "dump-sass", "Disassemble the cubins."),
    Flag("ptx", "dump-ptx", "Print the PTX."),
    Flag("res-usage", "dump-resource-usage", "Print the registers and memory of each function."),
    Flag("lelf", "list-elf", "List the cubins."),
    Flag("lptx", "list-ptx", "List the PTX."),
    Flag("xelf", "extract-elf", "Save the cubins whose names contain NAME, or all.", "NAME,..."),
    Flag("xptx", "extract-ptx", "Save the PTX whose names contain NAME, or all.", "NAME,..."),
    Flag("fun", "function", "Only these functions, by mangled name.", "NAME,..."),
    Flag("arch", "gpu-architecture", "Only this SM number, such as sm_90.", "ARCH"),
    Flag("all", "all-fatbin", "Also the relocatable code that stands beside linked code."),
    Flag("h", "help", "Print this help."),
    Flag("V", "version", "Print the version."),
)
_LISTS = {"cubin": "lelf", "ptx": "lptx"}
_EXTRACTS = {"cubin": "xelf", "ptx": "xptx"}

Given = dict[str, list[str]]


class _Plan(NamedTuple):
    """The images in cuobjdump's order, each with the lines that come before it, and the lines that end it."""

    before: dict[Image, str]
    after: str


def _visible(job: Job, given: Given) -> list[Image]:
    images = [image for image in job.search.images if image.entry or image.kind == "cubin"]
    if not images:
        raise Error(f"{job.name}: is text ({inputs.contents(job.search.images)}), not a binary")
    linked = {id(image.source) for image in images if image.place == "linked"}
    return [i for i in images if i.place == "linked" or "all" in given or id(i.source) not in linked]


def _plan(job: Job, images: list[Image], dumping: bool) -> _Plan:
    """Members of a static library and --concat entries are announced even if nothing in them is chosen."""
    positions = {id(member): position for position, member in enumerate(job.search.objects)}
    before, text, announced, parent = {}, "", 0, None
    for image in images:
        reached = max(announced, positions.get(id(image.source), -1) + 1)
        text += "".join(map(_member_line, job.search.objects[announced:reached]))
        announced = reached
        if dumping and image.entry and image.entry.parent and image.entry.parent is not parent:
            text += view.entry_header(parent := image.entry.parent)
        # When it dumps a cubin that is a file of its own, cuobjdump does not heed -arch.
        if inputs.for_arch([image], job.arch) or (
            dumping and image.source == Source(job.name) and not image.entry
        ):
            before[image], text = text, ""
    return _Plan(before, text + "".join(map(_member_line, job.search.objects[announced:])))


def _member_line(member: Source) -> str:
    from pathlib import Path

    return f"\nmember {printable(str(member._replace(path=str(Path(member.path).absolute()))))}:\n"


def _numbered(job: Job, plan: _Plan) -> Iterator[tuple[Image, int, str]]:
    numbers: Counter[str] = Counter()
    for image, text in plan.before.items():
        job.write(text.encode())
        numbers[image.kind] += 1
        yield image, numbers[image.kind], view.listed_name(image, numbers[image.kind])


def _list(job: Job, plan: _Plan, given: Given) -> set[str]:
    kinds: set[str] = set()
    for image, number, name in _numbered(job, plan):
        if _LISTS.get(image.kind) in given:
            job.write(view.listed(image, number, name).encode())
            kinds.add(image.kind)
    return kinds


def _extract(job: Job, plan: _Plan, given: Given) -> set[str]:
    kinds: set[str] = set()
    written = set()
    for image, number, name in _numbered(job, plan):
        if not any(part == "all" or part in name for part in given.get(_EXTRACTS.get(image.kind, ""), ())):
            continue
        job.show_progress(f"extracting {name}")
        try:
            data = as_file(image)
        except Error as error:
            job.fail(str(error))
            continue
        if name in written:
            job.warn(f"{name} is replaced by a later one of that name; `warpglass extract` keeps both")
        with whole_file(name, job.search.files) as file:
            file.write(data)
        written.add(name)
        kinds.add(image.kind)
        job.write(view.extracted(image, number, name).encode())
    return kinds


class _Dumped(NamedTuple):
    found: set[str]
    held: list[str]
    unknown_words: int


def _dump_one(plan: _Plan, given: Given, decodable: set[Image], image: Image, write: Write) -> _Dumped:
    write((plan.before[image] + (view.entry_header(image.entry) if image.entry else "")).encode())
    if image.kind == "ptx" and "ptx" in given:
        write(view.ptx_text(image))
    if image not in decodable and not (image.kind == "cubin" and "res-usage" in given):
        return _Dumped(set(), [], 0)
    cubin, wanted = Cubin(image.read()), set(given.get("fun", ()))
    # A callee that was placed inside a kernel stands for that kernel.
    found = (
        [s for s in cubin.symbols if s.name in wanted and s.type == STT_FUNC and s.section] if wanted else []
    )
    sections = {symbol.section for symbol in found}
    chosen = [function for function in cubin.functions if not wanted or function.section.number in sections]
    if "res-usage" in given:
        write(view.resource_usage(cubin, chosen).encode())
    unknown_words = view.write_sass(cubin, chosen if wanted else None, write) if image in decodable else 0
    return _Dumped(
        {symbol.name for symbol in found}, [f.name for f in cubin.functions if wanted], unknown_words
    )


def _dump(job: Job, plan: _Plan, given: Given, visible: list[Image]) -> None:
    images = list(plan.before)
    cubins = [image for image in images if image.kind == "cubin"]
    reads_cubins = "sass" in given or "res-usage" in given
    if reads_cubins and not cubins and "ptx" not in given:
        inputs.code_images(visible, job.arch, job.name)  # Raises, and says what there is.
    decodable = set(job.decodable(cubins) if "sass" in given else ())
    missing, unknown_words = dict.fromkeys(given.get("fun", ()) if reads_cubins else ()), 0
    held: dict[str, None] = {}
    for dumped in job.each_image(partial(_dump_one, plan, given, decodable), images):
        missing = {name: None for name in missing if name not in dumped.found}
        held.update(dict.fromkeys(dumped.held if missing else ()))
        unknown_words += dumped.unknown_words
    for name in missing:
        job.fail(f"{job.name}: {names.no_match(name, held, mangled=True)}")
    if unknown_words:
        job.fail(f"{job.name}: {unknown_words:,} of its words could not be decoded; they are marked .unknown")


def invoke(arguments: list[str]) -> None:
    command = flags.command_line(PROGRAM, "Show the GPU code of a file", _FOLLOWS, _FLAGS, arguments)
    if command is None:
        return
    given, file = command
    extracts = {kind for kind, flag in _EXTRACTS.items() if flag in given}
    asked = extracts or {kind for kind, flag in _LISTS.items() if flag in given}
    with open_job(file, arch=flags.single(given, "arch"), program=PROGRAM, everywhere=False) as job:
        visible = _visible(job, given)
        plan = _plan(job, visible, dumping=not asked)
        if not asked:
            _dump(job, plan, given, visible)
            absent = not plan.before or ("ptx" in given and all(image.kind != "ptx" for image in plan.before))
        else:
            absent = not (_extract if extracts else _list)(job, plan, given)
        job.write(plan.after.encode())
        if absent and not job.failures:
            job.warn(f"{job.name}: has none of what was asked for; it holds {inputs.contents(visible)}")


def main() -> NoReturn:
    run(PROGRAM, lambda: invoke(sys.argv[1:]))
