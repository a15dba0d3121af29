import os
import sys

import pytest

from corrflow.runtime import BlockError, Flowgraph, InputError
from corrflow.runtime.editing.scaffold import new_block
from corrflow.runtime.native.jit import on_compile
from corrflow.runtime.plugins.discovery import source_of
from corrflow.runtime.registry import Registry

BLOCK = """\
{imports}
from corrflow.runtime import Block, In, Out, Real, kernel

class {name}(Block):
    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = {value}
"""
HELPER = "from corrflow.runtime import kernel\n@kernel\ndef shape(x):\n    return x + {}\n"


def write(path, text):
    """Save as if within one second, which is when Python trusts an old .pyc file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def block(path, name="Mine", value="x[n]", imports=""):
    write(path, BLOCK.format(name=name, value=value, imports=imports))


def graph_with(registry, kind="mine"):
    graph = Flowgraph(registry=registry)
    graph.connect(graph.add("constant_source", value=1, length=1), graph.add(kind, "it"))
    return graph


@pytest.fixture(autouse=True)
def as_users_run_python(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


@pytest.mark.parametrize(
    ("file", "imports"),
    [
        ("plugins/helpers.py", "from helpers import shape"),
        ("plugins/_parts/maths.py", "import _parts.maths; shape = _parts.maths.shape"),
        ("plugins/helpers.py", "from . import helpers; shape = helpers.shape"),
        ("elsewhere/far_helpers.py", "from far_helpers import shape"),
    ],
)
def test_edits_count_in_a_running_process(tmp_path, monkeypatch, file, imports):
    write(tmp_path / file, HELPER.format(1))
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    block(tmp_path / "plugins/mine.py", value="2 * shape(x[n])", imports=imports)
    graph = graph_with(Registry([tmp_path / "plugins"]))
    assert graph.run()["it"] == 4
    write(tmp_path / file, HELPER.format(2))
    assert graph.run()["it"] == 6
    block(tmp_path / "plugins/mine.py", value="3 * shape(x[n])", imports=imports)
    assert graph.run()["it"] == 9


def test_edits_count_in_an_installed_package(tmp_path, monkeypatch):
    write(tmp_path / "kit-1.dist-info/METADATA", "Name: kit\nVersion: 1\n")
    write(tmp_path / "kit-1.dist-info/entry_points.txt", "[corrflow.blocks]\nkit = my_kit\n")
    write(tmp_path / "my_kit/__init__.py", "from .mine import Mine")
    block(tmp_path / "my_kit/mine.py", value="5")
    monkeypatch.syspath_prepend(tmp_path)
    graph = graph_with(Registry([tmp_path]))  # found twice, which is no clash
    assert graph.run()["it"] == 5
    block(tmp_path / "my_kit/mine.py", value="6")
    assert graph_with(Registry()).run()["it"] == 6


def test_files_come_break_and_go(tmp_path):
    registry = Registry([tmp_path])
    version = registry.reload()
    assert registry.reload() == version
    block(tmp_path / "mine.py", value="(")
    assert registry.reload() > version
    assert "mine.py:8: SyntaxError" in registry.problems[0]
    block(tmp_path / "mine.py")
    registry.reload()
    assert not registry.problems
    assert source_of(registry.get("mine")) == (tmp_path / "mine.py", 4)
    assert registry.get("mine").spec.family == tmp_path.name
    (tmp_path / "mine.py").unlink()
    registry.reload()
    assert "mine" not in registry.all()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("\nimport absent_module", "bad.py:2: ModuleNotFoundError"),
        ("import sys\n\nsys.exit(3)", "bad.py:3: SystemExit"),
        ("import json\njson.loads('')", "bad.py:2: JSONDecodeError"),
        (BLOCK.replace(": In[Real]", "").format(imports="", name="B", value=0), "bad.py:4: Type"),
    ],
)
def test_a_broken_plugin_is_placed_and_the_others_work(tmp_path, text, fault):
    write(tmp_path / "bad.py", text)
    write(tmp_path / "test_mine.py", "raise ValueError")
    block(tmp_path / "mine.py")
    registry = Registry([tmp_path])
    assert {"mine", "gain"} <= registry.all().keys()
    (problem,) = registry.problems
    assert fault in problem


def test_two_blocks_with_one_name(tmp_path):
    block(tmp_path / "a.py")
    block(tmp_path / "b.py", "Gain")
    write(
        tmp_path / "c.py",
        BLOCK.replace("(Block)", "(Block, name='mine')").format(imports="", name="Other", value=0),
    )
    registry = Registry([tmp_path])
    with pytest.raises(BlockError, match=r"named 'mine': .*a.py:4 and .*c.py:4"):
        registry.get("mine")
    with pytest.raises(BlockError, match=r"named 'gain': .*arithmetic.py.* and .*b.py:4"):
        registry.get("gain")
    assert not {"mine", "gain"} & registry.all().keys()
    assert len(registry.problems) == 2


def test_folders_keep_their_helpers_apart_and_shadow_nothing(tmp_path):
    for number, name in enumerate(["First", "Second"]):
        write(tmp_path / name / "helpers.py", f"LEVEL = {number}")
        block(
            tmp_path / name / "math.py",
            name,
            "math.floor(LEVEL)",
            "import math\nfrom helpers import LEVEL",
        )
    registry = Registry([tmp_path / "First", tmp_path / "Second"])
    assert [registry.get(name)()([0.0])[0] for name in ("first", "second")] == [0, 1]
    assert "helpers" not in sys.modules


def test_only_named_folders_are_searched(tmp_path, monkeypatch, load):
    block(tmp_path / "mine.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CORRFLOW_PLUGINS", os.pathsep)
    assert "no block of type 'mine'" in load("blocks: {it: {type: mine}}").check()[0].message
    monkeypatch.setenv("CORRFLOW_PLUGINS", os.pathsep.join([str(tmp_path), "absent"]))
    assert "mine" in (registry := Registry()).all()
    assert "absent cannot be read" in registry.problems[0]


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_DATA_HOME moves the folder on Linux")
def test_listing_the_users_folder_and_checking_compile_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    block(tmp_path / "corrflow/plugins/mine.py", value="'cannot compile'")
    with on_compile(pytest.fail):
        assert "mine" in (registry := Registry()).all()
        assert graph_with(registry).check() == []


@pytest.mark.parametrize(
    ("name", "kind"), [("SoftKnee", "soft_knee"), ("soft knee", "soft_knee"), ("a_b_2", "a_b_2")]
)
def test_a_new_block_is_found_by_its_name(tmp_path, name, kind):
    assert new_block(name, tmp_path)[0] == tmp_path / f"{name.replace(' ', '_')}.py"
    assert kind in Registry([tmp_path]).all()
    with pytest.raises(InputError, match="already there"):
        new_block(name, tmp_path)


@pytest.mark.parametrize("name", ["", "2nd", "../up", "signal", "class", "gain", "test_it", "Real"])
def test_unfit_names_are_refused(tmp_path, name):
    with pytest.raises(InputError):
        new_block(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_installed_package_is_imported_only_for_its_own_blocks(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    write(site / "big-1.dist-info/METADATA", "Name: big\nVersion: 1\n")
    write(site / "big-1.dist-info/entry_points.txt", "[corrflow.blocks]\nbig = big_kit\n")
    blocks = (BLOCK.format(imports="", name=name, value=0) for name in ("Mine", "Offset"))
    write(site / "big_kit.py", "".join(blocks))
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("CORRFLOW_CACHE", str(tmp_path / "cache"))

    def imports_it(kind):
        sys.modules.pop("big_kit", None)
        assert Registry().get(kind).spec.name == kind
        return sys.modules.pop("big_kit", None) is not None

    assert [imports_it(kind) for kind in ("gain", "gain", "mine")] == [True, False, True]
    with pytest.raises(BlockError, match="two blocks are named 'offset'"):
        Registry().get("offset")
    assert "mine" in Registry().all()
    os.utime(site / "big_kit.py")  # installed anew
    assert [imports_it("gain"), imports_it("gain")] == [True, False]
    for index in (tmp_path / "cache/plugins").iterdir():
        index.write_text("[damaged")
    assert [imports_it("gain"), imports_it("gain")] == [True, False]
