"""The manual's Python, YAML and commands work as printed, on stand-ins for the reader's data."""

import itertools
import json
import re
import shlex
import signal
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import scipy.io
import soundfile
import typer.main

from corrflow.cli import app, reference
from corrflow.runtime import Flowgraph
from corrflow.runtime.graph.file import parse_value
from corrflow.runtime.graph.schema import flowgraph_schema
from corrflow.runtime.registry import default_registry

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
COMMANDS = typer.main.get_command(app).commands
RATE = 16_000
FILE = re.compile(r"[\w/*-]+\.(?:wav|csv|cu8|npy|mat|hea|atr|fqrs|sigmf-meta|yaml)\b")


def examples(*languages):
    """Each fenced block in those languages, with its page."""
    texts = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}
    fences = {name: re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text) for name, text in texts.items()}
    return [(name, code) for name in fences for tag, code in fences[name] if tag in languages]


def command_lines():
    for page, code in examples("", "sh", "console"):
        joined = re.sub(r"\\?\n +(?=[-\[])", " ", code)
        for line in re.findall(r"(?m)(?:^|\$ |&& )corrflow (\w.*)", joined):
            yield page, tuple(shlex.split(line, comments=True))


def each(cases):
    ids = [f"{page}-{number}" for number, (page, _) in enumerate(cases)]
    return pytest.mark.parametrize(("page", "example"), cases, ids=ids)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def beats(rate, seconds):
    time = np.arange(rate * seconds) / rate
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    return np.exp(-(((time % 1 - 0.35) / 0.015) ** 2)) + noise


def link(length=4000):
    """16-QAM symbols, and what a channel makes of them."""
    sent = np.random.default_rng(0).choice([-3, -1, 1, 3], (length, 2)) @ [1, 1j] / 10**0.5
    return sent, np.convolve(sent, [1, 0.2j])[:length]


def voice():
    noise = np.random.default_rng(0).normal(0, 0.01, 3 * RATE)
    return 0.3 * np.sin(2 * np.pi * 200 * np.arange(3 * RATE) / RATE) + noise


def readers_arrays():
    """What the Python examples take as given."""
    random, (sent, received) = np.random.default_rng(0), link()
    labels, drive = np.arange(90) % 3, random.normal(size=400)
    images = random.normal(size=(90, 4, 4)) + labels[:, None, None]
    return {
        "x": voice()[:4000],
        "sent": sent,
        "received": received,
        "labels": labels,
        "images": images,
        "new_images": images[::-1],
        "drive": drive,
        "new_drive": -drive,
        "response": np.tanh(drive),
        "mixtures": random.laplace(size=(500, 2)) @ [[1, 0.5], [0.3, 1]],
    }


def provide(name, settings):
    """A file for a name in an example, of the kind that its ending and the settings suggest."""
    (path := Path(name.replace("*", "first"))).parent.mkdir(exist_ok=True)
    pair = np.stack([voice(), np.roll(voice(), 2)], 1)
    if path.suffix == ".wav":
        soundfile.write(path, pair if "two" in name else voice(), RATE, "DOUBLE")
    elif path.suffix == ".npy":
        np.save(path, link()[0][:200] if settings.get("training") == name else beats(60, 1))
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"X_DE_time": pair[:, :1], "X_FE_time": pair[:, 1:]})
    elif path.suffix == ".cu8":
        np.random.default_rng(0).integers(0, 256, 8000, np.uint8).tofile(path)
    elif path.suffix == ".sigmf-meta":
        link()[1].tofile(path.with_suffix(".sigmf-data"))
        about = {"core:datatype": "cf64_le", "core:sample_rate": 1e6, "core:version": "1.0.0"}
        path.write_text(json.dumps({"global": about, "captures": [], "annotations": []}))
    elif path.suffix in (".hea", ".atr", ".fqrs"):
        wfdb, where = pytest.importorskip("wfdb"), {"write_dir": str(path.parent)}
        leads = np.outer(beats(360, 30), [1, -0.5])
        wfdb.wrsamp(path.stem, 360, ["mV"] * 2, ["II", "V5"], leads, fmt=["16"] * 2, **where)
        for ending in "atr", "fqrs":
            wfdb.wrann(path.stem, ending, 126 + 360 * np.arange(30), symbol=["N"] * 30, **where)
    elif name == "records.csv":
        ((_, table),) = examples("csv")
        path.write_text(table, encoding="utf-8")
        for file in FILE.findall(table):
            provide(file, {})
    elif name == "sales.csv":
        months = np.arange("2020-01", "2024-01", dtype="datetime64[M]")
        rows = [f"{month},{100 + n + 20 * (n % 12 == 11)}" for n, month in enumerate(months)]
        path.write_text("\n".join(["month,sold", *rows]), encoding="utf-8")
    elif name in ("eeg.csv", "abdomen.csv"):
        time, noise = np.arange(5000) / 250, np.random.default_rng(0).laplace(0, 0.01, (5000, 2))
        pulses = np.exp(-(((time[:, None] % [0.8, 0.43] - 0.2) / 0.01) ** 2))
        columns = np.c_[time, pulses @ [[1, 0.6], [0.2, -0.2]] + noise]
        np.savetxt(path, columns, delimiter=",", header="time,Fp1,O1", comments="")
    elif settings.get("annotations") == name:
        np.savetxt(path, [(n / 100, 200) for n in range(300)], delimiter=",")
    elif "rate" in settings:
        np.savetxt(path, beats(int(settings["rate"]), 30))
    elif path.suffix == ".csv":
        heads = f"time,{settings.get('channel', 'a')},b"
        rows = 1200 if "channel" in settings else 12_000
        columns = np.c_[np.arange(rows) / 1000, pair[:rows]]
        np.savetxt(path, columns, delimiter=",", header=heads, comments="")


def write_named_flowgraphs():
    for _, text in examples("yaml"):
        if named := re.match(r"# (\S+\.yaml)\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")


# The blocks in the authors' guide have tests of their own, with their doctests and check_block.
@each([case for case in examples("python") if "(Block" not in case[1]])
def test_python(page, example):
    for name in re.findall(r'read_csv\("(.*?)"', example):
        provide(name, {})
    exec(example, readers_arrays())


@each(examples("yaml"))
def test_yaml(page, example):
    write_named_flowgraphs()
    for name in FILE.findall(example):
        provide(name, {})
    text = example if "corrflow: 1" in example else f"corrflow: 1\n{example}"
    Path("example.yaml").write_text(text, encoding="utf-8")
    jsonschema.Draft7Validator(flowgraph_schema(default_registry().all())).validate(
        parse_value(text)
    )
    graph = Flowgraph.load("example.yaml")
    if "stdin_source" in text:
        assert not graph.check()
    elif "ports" not in graph.graph.sections:  # a subgraph runs in the example that uses it
        graph.run()


def quick_or_slow(page, words):
    """Experiments take long. In the quick tests their options and their graphs are checked."""
    marks = [pytest.mark.slow] * (words[0] in ("sweep", "compare", "check-block"))
    name = f"{page}: {' '.join(words)}"
    whole = pytest.param(words, True, id=name, marks=marks)
    return [whole, pytest.param(words, False, id=f"{name} (checked)")][: 1 + len(marks)]


@pytest.mark.parametrize(
    ("words", "whole"),
    [
        case
        for words, page in {w: p for p, w in command_lines()}.items()
        for case in quick_or_slow(page, words)
    ],
)
def test_command(words, whole, monkeypatch, capsys):
    name, *arguments = words[: words.index(">")] if ">" in words else words
    options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    assert set(re.findall(r"(?<!\S)\[?(--[\w-]+)", " ".join(arguments))) <= options
    if re.search(r"GRAPH|FILE|(?<!=)\[[-A-Z]", " ".join(arguments)):  # a summary of its usage
        return
    settings = dict(word.split("=", 1) for word in arguments if "=" in word)
    write_named_flowgraphs()
    for file in FILE.findall(" ".join(arguments)):
        provide(file, settings)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("corrflow.runtime.plotting.drawing.draw", lambda *_: None)
    if name == "check-block":
        app(["new-block", Path(arguments[0]).stem], standalone_mode=False)
    is_plain_example = name == "run" and len(arguments) == 1  # test_examples.py runs these
    needs_a_desktop = name == "gui" or words == ("gnuradio",)
    if not whole or is_plain_example or needs_a_desktop or "microphone" in settings:
        COMMANDS[name].make_context(name, list(arguments))
        if needs_a_desktop or name == "check-block":
            return
        given = [f"--set={b}" for a, b in itertools.pairwise(arguments) if a == "--set"]
        name, arguments = "check", [arguments[0], *given]
    assert not app([name, *arguments], standalone_mode=False)
    assert capsys.readouterr().out


def test_the_block_reference_is_current():
    blocks = default_registry().all().values()
    own = [cls.spec for cls in blocks if cls.__module__.startswith("corrflow.blocks.")]
    made = "\n".join(reference.markdown(own)).splitlines()
    assert PAGES["blocks.md"].read_text(encoding="utf-8").splitlines() == made, "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES.values():
        for target in re.findall(r"\]\((?!http)([\w./-]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
