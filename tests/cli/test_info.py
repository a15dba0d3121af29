import json

import numpy as np


def test_info_shows_what_was_understood(tmp_path, corrflow):
    (tmp_path / "a.csv").write_text("Zeit (ms);\x1b[2JU (V)\n0;1,5\n2;\n4;-0,5\n")
    refused = corrflow("info", "a.csv")
    assert refused.returncode == 2 and "line 3" in refused.stderr and "`gaps`" in refused.stderr
    shown = corrflow("info", "a.csv", "--set", "gaps=nan").stdout
    assert "500 Hz" in shown and "3 samples" in shown and "\x1b" not in shown
    facts = json.loads(corrflow("info", "a.csv", "--set", "gaps=interpolate", "--json").stdout)
    assert (facts["rate"], facts["length"], facts["channels"][0]["mean"]) == (500, 3, 0.5)


def test_info_counts_annotations(tmp_path, corrflow):
    np.save(tmp_path / "e.npy", np.array([(1, "N"), (2, "N")], [("time", float), ("label", "U1")]))
    assert corrflow("info", "e.npy").stdout.split() == ["annotation", "count", "N", "2"]


def test_info_refuses_a_missing_file(corrflow):
    result = corrflow("info", "none.wav")
    assert result.returncode == 2 and "none.wav" in result.stderr
