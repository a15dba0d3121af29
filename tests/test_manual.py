"""The manual's Python runs as printed."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/flowgraphs.md", "docs/descriptors.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert examples
    for example in examples:
        exec(example, {})


def test_links_lead_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for target in re.findall(r"\]\((?!http)([\w./-]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
