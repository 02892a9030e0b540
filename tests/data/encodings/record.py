"""Writes probes.txt: nvdisasm's text for a random word of each form."""

import random
from pathlib import Path

from warpglass.gpus.archs import Arch
from warpglass.isa import tablefile
from warpglass.solver import oracle
from warpglass.solver.changes import covering_words

HERE = Path(__file__).parent


def main():
    words = {}
    for form, sms in tablefile.read_forms().items():
        rng = random.Random(tablefile.form_text(form))
        choices = sorted(set(covering_words(form, rng)))
        tidy = [
            word for word in choices if not any(mark in (form.text(word, 0) or "?") for mark in ("?", "INV"))
        ]
        words.setdefault(rng.choice(sorted(sms)), []).append(rng.choice(tidy or choices))
    lines = [f"# Arch, address, word, and the text of nvdisasm {oracle.version()}. Written by record.py."]
    for sm in sorted(words):
        for word, (text, address) in zip(words[sm], oracle.ask(Arch(sm), words[sm]), strict=True):
            lines.append(f"sm_{sm} {max(address, 0):04x} {word:032x} {text or 'refused'}")
    (HERE / "probes.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
