"""Numbers, strings and containers in a script do what Python's do, errors included."""

import itertools
import math
import random
import unicodedata

import pytest
from scripting import assert_same, define

import rushlight as torch

INTS = [0, 1, -1, 2, -3, 7, 10, -25, 2**53 + 1]
SMALL = [0, 1, -1, 2, -3, 5, -9]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -2.5,
    2.675,
    100.0,
    1e-7,
    1234567.891,
    1e16,
    2.0**53,
    math.inf,
    math.nan,
]
WORDS = ["", "a", "ab", " a b  c ", "a,b,,c", "it's", "Hello wOrld", "12", "-1_0", "1e3"]
TEXTS = [*WORDS, "ïa" * 20 + "b,ï", "naïve\u00a0日本 😀\n"]
CASED = ["Éa Straße", "ΟΔΟΣ Σ ΔΣ'Δ", "ǆa ǅ ﬁn İ", "²٣", "½", "\u200b\r\n\x85a\n\n", "A1 B"]
PARTS = ["", "a", ",", " ", "ï"]
LISTS = [[], [3], [3, 1, 2], [5, 1, 5, 0, 9, 2]]
BOUNDS = [None, 0, 2, -1, -4, 99]
STEPS = [None, 2, -1, -2, 0]
SPECIFICATIONS = ["", *"5 <6 *^9 +08 010, _ .2 .3 .3f ,.1f e .0E g #g 8.1% d #x 08b s é>4".split()]

# Expressions, and the values of their variables.
CASES = [
    ("a + b; a - b; a // b; a % b; a / b; divmod(a, b); a < b; a == b", INTS, INTS),
    ("min(a, b); max(a, b)", INTS, INTS),
    ("a & b; a | b; a ^ b; a * b; a >> b; a << b; round(a * 5, b); math.gcd(a, b)", SMALL, SMALL),
    ("a ** b", SMALL, [0, 1, 2, 9]),
    ("a + b; a * b; a // b; a % b; a / b; a <= b; a != b", FLOATS, FLOATS),
    ("min(a, b); math.fmod(a, b)", FLOATS, FLOATS),
    ("a == b; a < b; a % b; a / b; b // a", INTS, FLOATS),
    ("a ** b; round(a, b); math.pow(a, b)", FLOATS, SMALL),
    ("a + b; a & b; a | b; -a; not a; a / b", [False, True], [False, True]),
    ("int(a); round(a); abs(a); str(a); bool(a); math.floor(a); math.ceil(a)", FLOATS),
    ("math.sqrt(a); math.log(a); math.exp(a); math.acos(a); math.sin(a); math.isnan(a)", FLOATS),
    ("hex(a); bin(a); ~a; float(a); '%5d|%-4s|%x|%%' % (a, a, a); '%.2f' % a", INTS),
    ("hash(a)", [*INTS, 2**61 - 1, 2**61, -(2**61), 2**63 - 1, -(2**63)]),
    ("hash(a)", [*FLOATS[:-1], -1.0, -math.inf, 5e-324, 1.7e308, -0.1]),
    ("int(a); float(a)", ["٣_٤", " -\uff11\uff12 ", "\U0001d7d9\U0001d7ff", "²", "1__0", "_1"]),
    ("float(a)", ["1e999", "-1e999", "-1e-999", "5e-324", "1e999x", "nan(1)", "-Infinity", "٣e-٢"]),
    ("a.expandtabs(); a.expandtabs(tabsize=b)", ["", "\t", "é\tab\t\tc\nd\te\r\tf"], SMALL),
    ("format(a, b)", INTS, SPECIFICATIONS),
    ("format(a, b)", FLOATS, SPECIFICATIONS),
    ("format(a, b)", TEXTS, SPECIFICATIONS),
    ("'{1}{{{0!r:>9}}}'.format(a, b); f'{a!r}{b:03}'; str([a]); str({a: (b,)})", WORDS, SMALL),
    ("len(a); list(a); a.split(); a.strip(); a.rstrip(); a.isspace(); int(a); float(a)", TEXTS),
    ("a.upper(); a.lower(); a.title(); a.capitalize(); a.swapcase(); repr(a)", TEXTS + CASED),
    ("a.isdigit(); a.isalpha(); a.isalnum(); a.isdecimal(); a.isnumeric()", TEXTS + CASED),
    ("a.islower(); a.isupper(); a.istitle(); a.isprintable(); a.isascii()", TEXTS + CASED),
    ("a.splitlines(); a.splitlines(keepends=True); a.rsplit(None, 1); a.lstrip()", TEXTS + CASED),
    ("a.count(b, c, d); a.find(b, c, d); a.rfind(b, c, d)", TEXTS[-3:], PARTS, BOUNDS, BOUNDS),
    ("a.startswith(b, c, d); a.endswith(b, c, d)", TEXTS[-3:], PARTS, BOUNDS, BOUNDS),
    ("math.modf(a); math.frexp(a); math.ldexp(a, b * 200); math.isclose(a, b)", FLOATS, SMALL),
    ("max(a); min(a); sum(a); sum(a, 0.5); sorted(a); sorted(a, reverse=True)", LISTS),
    ("a.split(b); a.rsplit(b, 1); a.split(None, 1); a.replace(b, '-')", TEXTS, PARTS),
    ("a.count(b); a < b; a.endswith(b); b.join([a, a])", TEXTS, PARTS),
    ("b.join(a); b.join({a: 1, b: 2}); b.join(reversed(a))", TEXTS, PARTS),
    ("a.find(b); a.rfind(b, 1); a.index(b); b in a; a.strip(b)", TEXTS, PARTS),
    ("a[b]; a * b; a.center(b + 5); a.zfill(b); a.ljust(b, '.')", TEXTS, SMALL),
    ("a[b:c:d]", [TEXTS[-1]], BOUNDS, BOUNDS, STEPS),
    ("a[b:c:d]", LISTS, BOUNDS, BOUNDS, STEPS),
    ("sorted(a); sorted(a, reverse=True); sum(a); max(a); any(a); all(a)", LISTS),
    ("a.pop(); a.reverse()", LISTS),
    ("a[b]; a * b; a.pop(b); a.insert(b, 7); a.index(b); a.count(b)", LISTS, SMALL),
    ("a.remove(b); b in a", LISTS, SMALL),
    ("a < b; a == b; a + b; a.extend(b)", LISTS, LISTS),
    ("list(range(a, b, c))", SMALL, SMALL, SMALL),
]  # fmt: skip


def annotation(values):
    names = {"None" if value is None else type(value).__name__ for value in values}
    return " | ".join(sorted(names)).replace("list", "list[int]")


def outcome(function, args):
    args = [list(value) if isinstance(value, list) else value for value in args]
    try:
        result = function(*args)
    except (ArithmeticError, LookupError, ValueError) as error:
        return type(error)
    return repr((result, args))  # The text tells 0.0 from -0.0, and 1 from 1.0.


@pytest.mark.parametrize(
    ("expression", "domains"),
    [(one, domains) for listed, *domains in CASES for one in listed.split("; ")],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_as_python(expression, domains):
    parameters = ", ".join(f"{n}: {annotation(d)}" for n, d in zip("abcd", domains, strict=False))
    eager = define(f"def f({parameters}):\n    return {expression}\n")
    scripted = torch.jit.script(eager)
    for args in itertools.product(*domains):
        assert outcome(scripted, args) == outcome(eager, args), args


@pytest.mark.parametrize("expression", ["a * a", "a + a", "-a - a - a", "a << 1", "a ** 2"])
def test_an_int_never_wraps(expression):
    scripted = torch.jit.script(define(f"def f(a: int):\n    return {expression}\n"))
    with pytest.raises(OverflowError, match="64 bits"):
        scripted(2**62)


def test_slices_of_a_list_are_assigned_and_deleted():
    def edit(items: list[int], start: int, step: int):
        items[start:4] = [7, 8, 9]
        del items[start::step]
        items[::-1] = items
        return items

    for start, step in itertools.product([0, 2, -2], [1, 2, -1, -3]):
        assert_same(
            torch.jit.script(edit)([*range(6)], start, step), edit([*range(6)], start, step)
        )


def test_every_character_has_pythons_classes_and_cases():
    def describe(text: str):
        cases = [c.lower() + c.upper() + c.title() + c.swapcase() + repr(c) for c in text]
        tests = [
            c.isalpha() + 2 * c.isdigit() + 4 * c.isnumeric() + 8 * c.islower() + 16 * c.isspace()
            for c in text
        ]
        return cases, tests

    # What Unicode has added or changed lately depends on the Python that made the build.
    old = unicodedata.ucd_3_2_0.category
    text = "".join(c for c in map(chr, range(0x20000)) if old(c) not in ("Cn", "Cs", "Lm", "Lo"))
    assert torch.jit.script(describe)(text) == describe(text)


@pytest.mark.parametrize("spread", [8, 300])
def test_a_dict_keeps_its_order_through_any_changes(spread):
    def churn(steps: list[tuple[int, int]]):
        held: dict[int, int] = {}
        seen: list[int] = []
        for action, key in steps:
            if action < 5:
                held[key] = len(seen)
            elif action < 8:
                seen.append(held.pop(key, -1))
            elif action == 8 and held:
                seen.append(held.popitem()[0])
            seen.append(held.get(key + 1, len(held)))
        return seen, list(held.items())

    draw = random.Random(spread).randrange
    steps = [(draw(10), draw(spread)) for _ in range(5000)]
    assert torch.jit.script(churn)(steps) == churn(steps)


def test_equal_numbers_are_one_key():
    def find(table: dict[float, int], key: int):
        return key in table, -0.0 in table

    assert torch.jit.script(find)({2.0**60: 1, 0.0: 2}, 2**60) == (True, True)


def test_sorting_is_stable():
    def order(pairs: list[tuple[int, int]]):
        mixed = [key if place % 2 else float(key) for key, place in pairs]
        return sorted(mixed), sorted(mixed, reverse=True), sorted(pairs)

    pairs = [(random.Random(place).randrange(9), place) for place in range(77)]
    assert_same(torch.jit.script(order)(pairs), order(pairs))


def test_adding_to_a_str_leaves_its_other_holders_alone():
    def grow(start: str, count: int):
        text, kept, last = start, [start], start
        for i in range(count):
            if i % 3:
                text += "aé"[i % 5 == 4]
            if i % 7 == 0:
                kept.append(text)
            if i % 4 == 0:
                last = text
                text += text[-1:]
            stem = str(i)
            for j in range(2):
                kept.append(stem + str(j))
        return text, len(text), text[len(text) // 2], kept, last, start + start

    assert torch.jit.script(grow)("x", 60) == grow("x", 60)
