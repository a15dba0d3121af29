"""The files that a new block starts from."""

import keyword
import re
import sys
from pathlib import Path

from ..block.spec import snake_case
from ..errors import InputError, explain
from ..registry import Registry, default_registry

_BLOCK = '''\
import math
from typing import Annotated

from corrflow.runtime import Block, In, Out, Param, Real, kernel


class {cls}(Block{naming}):
    """Limit a signal smoothly: y = level * tanh(x / level)."""

    level: Annotated[float, Param("Saturation level", gt=0, live=True)] = 1.0

    @kernel
    def work(self, x: In[Real], y: Out[Real]) -> None:
        for n in range(len(x)):
            y[n] = self.level * math.tanh(x[n] / self.level)
'''

_TEST = """\
import numpy as np
from corrflow.runtime import check_block

from {module} import {cls}


def test_conforms():
    check_block({cls})


def test_values():
    x = np.linspace(-5, 5, 101)
    np.testing.assert_allclose({cls}(level=2)(x), 2 * np.tanh(x / 2))
"""

_PROJECT = """\
[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"

[project]
name = "{project}"
version = "0.1.0"
dependencies = ["corrflow"]

[project.entry-points."corrflow.blocks"]
{module} = "{module}"

[tool.setuptools]
packages = ["{module}"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""


def new_block(
    name: str, folder: Path, *, package: bool = False, registry: Registry | None = None
) -> list[Path]:
    """Write a working block and its test in `folder`, and return the files, the block's first.

    `name` may be `soft_clip`, `SoftClip` or `soft clip`. With `package`, they are in a project that
    pip can install. In `user_folder()`, the block is there after `Registry.reload`. Nothing is
    replaced: raises `InputError` if the name is unfit or taken.
    """
    module = re.sub(r"[- ]", "_", name.removesuffix(".py"))
    kind = snake_case(module)
    cls = "".join(word[:1].upper() + word[1:] for word in module.split("_"))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", kind):
        raise InputError(f"'{name}' cannot name a block: use a letter, then letters, digits and _.")
    reserved = {*sys.stdlib_module_names, *keyword.kwlist, "corrflow", "numpy", "numba", "scipy"}
    reserved |= {"setup", "conftest", "tests", "true", "false", "none"}
    if kind in reserved or re.fullmatch("test_.*|.*_test", kind) or f" {cls}," in _BLOCK:
        raise InputError(f"Python, pytest or corrflow uses the name '{kind}'. Choose another.")
    if kind in (registry or default_registry()).all():
        raise InputError(f"There is already a block '{kind}'. Choose another name.")

    fields = {"cls": cls, "module": module, "project": f"corrflow-{kind.replace('_', '-')}"}
    fields["naming"] = "" if snake_case(cls) == kind else f', name="{kind}"'
    files = {f"{module}.py": _BLOCK, f"test_{module}.py": _TEST}
    if package:
        folder /= module
        files = {f"{module}/__init__.py": _BLOCK, f"tests/test_{module}.py": _TEST}
        files["pyproject.toml"] = _PROJECT
    texts = {folder / file: text.format(**fields) for file, text in files.items()}
    if existing := [path for path in texts if path.exists()]:
        raise InputError(f"{existing[0]} is already there. Choose another name.")
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(explain(error)) from None
    return list(texts)
