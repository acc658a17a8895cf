"""Writes what this Python knows of each character, as the tables of ir/characters.cpp."""

import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unicodedata import category

CHARACTERS = [c for c in map(chr, range(sys.maxunicode + 1)) if category(c) not in ("Cn", "Co")]
MOST_IN_RUN = 1023
SET_BITS = 5


def is_cased(c: str) -> bool:
    return c.islower() or c.istitle()


def is_skipped_by_sigma(c: str) -> bool:
    """Whether the rule for a word's last sigma looks past the character."""
    return (f"{c}Σ".lower()[-1], f"A{c}Σ".lower()[-1]) == ("\u03c3", "ς")


# In the order of the bits of `Trait`.
TRAITS: list[Callable[[str], bool]] = [
    str.isalpha,
    str.isdecimal,
    str.isdigit,
    str.isnumeric,
    str.islower,
    str.isupper,
    is_cased,
    is_skipped_by_sigma,
    str.isprintable,
    str.isspace,
]


def trait_tables() -> str:
    """The sets of traits that occur, and the runs of code points that have each."""
    traits = [0] * (sys.maxunicode + 1)
    for c in CHARACTERS:
        traits[ord(c)] = sum(test(c) << i for i, test in enumerate(TRAITS))
    sets = sorted(set(traits))
    assert len(sets) <= 1 << SET_BITS
    packed = []
    for own, run in itertools.groupby(traits):
        number = len(list(run)) << SET_BITS | sets.index(own)
        while number > 0x7F:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    tables = {"AsciiTraits": traits[:0x80], "TraitSets": sets}
    text = "".join(table("uint16_t", name, map(str, rows)) for name, rows in tables.items())
    return text + table("uint8_t", "PackedRuns", map(str, packed))


def case_runs(changes: dict[str, str]) -> Iterator[str]:
    """Each has a first code point, a count and a step, and what is added to those code points."""
    runs: list[list[int]] = []
    for c, changed in changes.items():
        if len(changed) > 1:
            continue
        first, count, step, shift = runs[-1] if runs else (-3, 1, 1, 0)
        gap = ord(c) - (first + (count - 1) * step)
        follows = gap == step or (count == 1 and gap == 2)
        if follows and ord(changed) - ord(c) == shift and count < MOST_IN_RUN:
            runs[-1][1:3] = count + 1, gap
        else:
            runs.append([ord(c), 1, 1, ord(changed) - ord(c)])
    return (f"{{{first}, {count}, {step - 1}, {shift}}}" for first, count, step, shift in runs)


def expansions(changes: dict[str, str]) -> Iterator[str]:
    """Each has a code point, and the two or three that it becomes."""
    for c, changed in changes.items():
        if len(changed) > 1:
            yield f"{{{', '.join(str(ord(part)) for part in c + changed)}}}"


def table(kind: str, name: str, rows: Iterator[str]) -> str:
    return f"constexpr {kind} k{name}[] = {{\n" + "".join(f"{row},\n" for row in rows) + "};\n"


def main(output: Path) -> None:
    cases = {
        "Lower": {c: c.lower() for c in CHARACTERS if c.lower() != c},
        "Upper": {c: c.upper() for c in CHARACTERS if c.upper() != c},
        "Title": {c: c.title() for c in CHARACTERS if c.title() != c.upper()},
    }
    text = trait_tables()
    for name, changes in cases.items():
        text += table("CaseRun", f"{name}Runs", case_runs(changes))
        text += table("Expansion", f"{name}Expansions", expansions(changes))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
