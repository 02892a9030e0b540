"""Kernel names: demangling them, and matching them against what a user types."""

from collections.abc import Iterable
from functools import lru_cache

# The demangler recurses once for each level of a type, on the C stack. CUTLASS's names stay far below this.
_LONGEST_DEMANGLED = 10_000
_SHOWN = 8
_SHOWN_CHARACTERS = 60


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """The C++ declaration, or the name itself if it is not a mangled one."""
    if not name.startswith("_Z") or len(name) > _LONGEST_DEMANGLED:
        return name
    import pycxxfilt

    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


def _before_brackets(text: str, opening: str, closing: str) -> str:
    """Drop the bracketed group that ends the text."""
    if text.endswith(closing):
        position, depth = len(text) - 1, 1
        while depth and (start := text.rfind(opening, 0, position)) >= 0:
            depth += text.count(closing, start, position) - 1
            position = start
        if not depth:
            return text[:position]
    return text


def spellings(name: str) -> tuple[str, ...]:
    """From most to least exact: `_Z...`, `void a::f<int>(int*)`, `a::f<int>`, `a::f`, `f<int>` and `f`."""
    declaration = demangle(name)
    if declaration == name:
        return (name,)
    instance = _before_brackets(declaration, "(", ")").removeprefix("void ")
    qualified = _before_brackets(instance, "<", ">")
    plain = qualified.rpartition("::")[2].rpartition(" ")[2]
    arguments = instance[len(qualified) :]
    signature = declaration.removeprefix("void ")
    return name, declaration, signature, instance, qualified, plain + arguments, plain


def _squeezed(text: str) -> str:
    return "".join(text.split())


def is_named(name: str, wanted: str) -> bool:
    """Whether `wanted` is one of the name's spellings. Spaces do not count."""
    if wanted.isidentifier() and wanted not in name:  # Mangling keeps identifiers whole.
        return False
    return name == wanted or _squeezed(wanted) in map(_squeezed, spellings(name))


def matches(name: str, pattern: str) -> bool:
    """Like `is_named`, with globs. In a declaration, the stars of the parameter list are pointers."""
    if is_named(name, pattern):
        return True
    if not any(mark in pattern for mark in "*?[") or (
        pattern.endswith(")") and "*" not in pattern.partition("(")[0]
    ):
        return False
    from fnmatch import fnmatchcase

    return any(fnmatchcase(_squeezed(spelling), _squeezed(pattern)) for spelling in spellings(name))


def some_of(items: Iterable[str]) -> str:
    """A few distinct items, short enough for a one-line message."""
    distinct = list(dict.fromkeys(items))
    shown = [
        item if len(item) <= _SHOWN_CHARACTERS else item[:_SHOWN_CHARACTERS] + "..."
        for item in distinct[:_SHOWN]
    ]
    return ", ".join(shown) + (f" and {len(distinct) - _SHOWN:,} more" if len(distinct) > _SHOWN else "")


def no_match(pattern: str, names: Iterable[str], *, mangled: bool = False) -> str:
    """Says what there is instead, the likeliest first."""
    short = dict.fromkeys(name if mangled else spellings(name)[-1] for name in dict.fromkeys(names))
    if not short:
        return f"no kernel matches {pattern!r}; its cubins hold no code"
    from difflib import get_close_matches

    core = pattern.strip("*").lower()
    likely = [name for name in short if core in name.lower()] or get_close_matches(pattern[:200], short)
    return f"no kernel matches {pattern!r}; it holds {some_of([*likely, *short])}"
