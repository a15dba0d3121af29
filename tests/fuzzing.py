"""Seeded mutations of flowgraphs and expressions."""

import copy
import re

from corrflow.runtime.graph.yaml_edits import Document, update

ODD_TEXT = [
    *("", " ", "  two  ", "a: b", "a #b", "# c", "- d", "? e", ":f", "a, b", "[", "}", "'", '"'),
    *("it's", "\\", "\\n", "a\nb", "a\n", "\n a\n\n", "\ta", "a\r\nb", "\x00", "\x1b[2J", "\x7f"),
    *("\x85", "\xa0", "\u2028", "\ufeff", "é", "σ²", "日本語", "🎵", "עברית", "null", "~", "true"),
    *("No", "1", "007", "1e3", "0x1F", "1_000", "1:30", ".5", ".inf", "2024-01-01", "2024-13-45"),
    *("<<", "=", "!tag", "&a", "*a", "|", ">", "%", "@", "`", "---", "...", "$", "$$", "${", "$x"),
    *("a -> b", "a.b", "a/b", "../x.npy", "~nobody/x.csv", "/", ".", "x.yaml", "1..2", "2..1"),
    "word " * 60 + " end",
    "n" * 300 + ".npy",
]
ODD_NUMBERS = [0, -1, 1, 2, 7, 2**31, 2**63, 10**30, 0.1 + 0.2, -0.0, 1e-310, 1e308, 1.5e-7, -2.5]
ODD_VALUES = [
    *ODD_TEXT,
    *ODD_NUMBERS,
    *(True, False, None, float("inf"), float("nan"), [], {}, [[]], [None], [1, "a"], [[1], [2, 3]]),
    *({"a": 1}, [{"a": [1, 2]}], "10^400", "1/0", "1j", "(-8)^0.5", "[1, 2]", "b''", "sqrt"),
]
_YAML_MARKS = [
    *"[]{}:,-?#&*!|>'\"%@`\t\n\r\x00 .$",
    *("&a ", "*a", "<<: *a\n", "<<: 1\n", "? ", "- ", ": ", "---\n", "...\n", "!!set ", "|-\n"),
    *(
        "%YAML 1.1\n---\n",
        "%YAML 9.9\n---\n",
        "0x_",
        "0o9",
        "._",
        "-_",
        '"\\ud800"',
        '"\\UFFFFFFFF"',
    ),
    *("9" * 5000, "0x" + "f" * 5000, "!!python/object/apply:os.getcwd []"),
]
_ATOMS = [
    *("0", "1", "2", "-1", "0.5", "64", "1e308", "1e-320", "10^300", "2j", "inf", "pi", "true"),
    *("null", "x", "a", "n", "t", "list", "text", "$list", "${text}", "'a'", "b'a'", "...", "[]"),
    *("abs", "__import__", "x.real", "().__class__", "lambda: 1", "f'{x}'", "[*x]", "1if", "'\\d'"),
]
_OPERATORS = "+ - * / // % ^ ** < <= == != and or in is | & @ << :=".split()  # noqa: SIM905
_FUNCTIONS = "abs min max int round floor sqrt log exp from_db where clip eval open".split()  # noqa: SIM905


def expression(random, depth=4):
    if not depth or random.random() < 0.2:
        return random.choice(_ATOMS[:20] if random.random() < 0.9 else _ATOMS)
    a, b, c = (expression(random, depth - 1) for _ in range(3))
    function, operator = random.choice(_FUNCTIONS), random.choice(_OPERATORS)
    usual = [
        f"({a} {operator} {b})",
        f"{a} {random.choice(_OPERATORS[:7])} {b}",
        f"{function}({a})",
    ]
    others = [f"{function}({a}, {b})", f"{function}({a}, key={b})", f"{function}(**{a})", f"-{a}"]
    others += [f"(not {a})", f"[{a}, {b}]", f"({a} if {b} else {c})", f"{a}[{b}]", a + "+1" * 400]
    return random.choice(usual * 5 + others)


def mutated_text(text, random):
    """With marks of YAML put in, and stretches cut, repeated or moved."""
    for _ in range(random.randint(1, 3)):
        gaps = [match.start() for match in re.finditer(r"\b|^", text, re.M)]
        start = random.choice(gaps)
        stop = start + random.choice([0, 0, 1, 5, 40])
        other = random.choice(gaps)
        put = random.choice([random.choice(_YAML_MARKS)] * 3 + ["", text[other : other + 30]])
        text = text[:start] + put + text[stop:]
    return text


def mutated_data(data, random, names):
    """Still YAML, with odd values in some places. `names` are keys and values worth trying."""
    data = copy.deepcopy(data)
    for _ in range(random.randint(1, 3)):
        holder, key = random.choice(list(_places(data)))
        value = random.choice([random.choice(ODD_VALUES)] * 3 + [expression(random, 2)])
        match random.randrange(8):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[random.choice(names + ODD_TEXT)] = copy.deepcopy(value)
            case 2:
                holder[key] = random.choice(names)
            case 3:
                other, its_key = random.choice(list(_places(data)))
                holder[key] = copy.deepcopy(other[its_key])
            case _:
                holder[key] = copy.deepcopy(value)
    update((document := Document("")).root, data)
    return document.text()


def _places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])
