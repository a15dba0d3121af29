import json
import re

import numpy as np
import pytest
from scipy import stats

from corrflow.blocks import GaussianNoise, LMSEqualizer, MEEEqualizer, NoiseDiagnosis
from corrflow.runtime import Flowgraph, InputError, compare
from corrflow.runtime.experiments.rivals import with_aids, with_baselines
from corrflow.runtime.graph.model import Entry
from corrflow.runtime.plan.advice import advice
from corrflow.runtime.plan.planner import plan

GRAPH = """
    title: <script>x</script>
    variables: {alpha: 1, size: 1.5, kernel: auto, scored: true,
                pulse: [1, 1, 1, -1, -1, -1, 1, -1, -1, 1, -1, 1, 1, -1, 1, 1]}
    blocks:
      pulses: {type: pulse_source, template: $pulse, amplitude: size, interval: 200, length: 60000}
      noise: {type: alpha_stable_noise, alpha: alpha, scale: 0.5}
      sum: {type: add}
      smooth: {type: fir_filter, taps: [0.5, 0.5], bypass: true}
      detect: {type: correntropy_matched_filter, template: $pulse, false_alarm: 1e-4,
               kernel_size: $kernel}
      score: {type: detection_score, enabled: scored}
      plot: {type: time_plot, span: ..1000}
    connections:
      - pulses -> sum -> smooth -> detect -> plot
      - noise -> sum.b
      - detect.detections -> score
      - pulses.pulses -> score.truth
"""


def test_the_robust_method_wins_in_impulses(load, tmp_path):
    graph = load(GRAPH)
    found = compare(graph, out=tmp_path, trials=5, workers=1)
    robust, linear, *_ = found.methods
    assert found.winner == robust.name and linear.score.mean < 0.1 < robust.score.mean
    assert robust.score.mean == pytest.approx(
        np.mean([graph.prepare(seed=s).execute(figures=False)["score.f1"] for s in range(5)])
    )
    page = found.report.read_text()
    assert (
        page.count('src="data:image/png') == 5
        and "<script>" not in page
        and "http" not in page[:2000]
    )


def test_a_loss_and_a_tie_are_called_so(load, tmp_path):
    graph = load(GRAPH.replace("plot: {", "plot: {enabled: false, "))
    lost = compare(
        graph, out=tmp_path, trials=5, workers=1, settings={"alpha": 2, "size": 0.7, "kernel": 0.4}
    )
    assert "loses" in lost.verdict and lost.winner.endswith("baseline")
    tied = compare(
        graph,
        out=tmp_path,
        trials=3,
        workers=1,
        settings={"alpha": 2, "size": 5, "detect.false_alarm": 1e-9},
    )
    assert tied.winner is None and "does not clearly help" in tied.verdict


def test_without_a_score_or_a_robust_block(load, corrflow, tmp_path):
    load(GRAPH.replace("plot: {", "plot: {enabled: false, "))
    found = json.loads(
        corrflow("compare", "graph.yaml", "--set", "scored=false", "--json", "--workers", 1).stdout
    )
    assert found["winner"] is None and "side by side" in found["verdict"]
    with pytest.raises(InputError, match="nothing to compare"):
        compare(load("blocks: {a: {type: constant_source, length: 1}}"), out=tmp_path)


def test_a_linear_filter_ahead_of_a_robust_block_is_pointed_out(load):
    graph = load(GRAPH)
    assert advice(plan(graph.graph)) == []
    graph = load(GRAPH.replace(", bypass: true", ""))
    assert [problem.block for problem in advice(plan(graph.graph))] == ["smooth"]


def test_diagnosis(rng):
    normal, cauchy = 3 * rng.standard_normal(200_000) + 50, rng.standard_cauchy(200_000)
    calm, wild = NoiseDiagnosis()(normal), NoiseDiagnosis()(cauchy)
    assert (calm["verdict"], wild["verdict"]) == ("not impulsive", "impulsive")
    assert [calm[k] for k in ("kurtosis", "scale_ratio", "robust_scale")] == pytest.approx(
        [3, 1, 3], rel=0.02
    )
    assert wild["tail_index"] == pytest.approx(1, abs=0.08) and 8 < calm["tail_index"] < 10.5
    assert wild["outliers"] == pytest.approx(2 * stats.cauchy.sf(5 / 0.6745), rel=0.05)
    assert NoiseDiagnosis()(np.ones(9))["verdict"] == "constant"


def test_info_diagnoses_real_noise(corrflow, data):
    facts = json.loads(corrflow("info", data / "noise/dishes.wav", "--noise", "--json").stdout)
    assert facts["noise"]["verdict"] == "impulsive"


def test_blocks_inside_a_subgraph_are_replaced_and_guarded(load, graph_file, tmp_path):
    graph_file(
        """
        variables: {shape: [1], risk: 1e-4}
        parameters: [shape]
        ports: {inputs: {x: find}, outputs: {detections: find.detections}}
        blocks: {find: {type: correntropy_matched_filter, template: $shape, false_alarm: risk}}
        """,
        "finder.yaml",
    )
    inside = re.sub(r"(?s)correntropy_matched.*?}", "finder.yaml, shape: $pulse}", GRAPH)
    inside = inside.replace("detect -> plot", "detect\n      - sum -> plot")
    found = compare(load(inside), out=tmp_path, trials=1, workers=1)
    assert found.replaced == {"detect/find": "matched_filter"}
    assert not any(method.failure for method in found.methods)
    robust, linear, *guarded = (method.score.mean for method in found.methods)
    assert robust == load(inside).prepare().execute(figures=False)["score.f1"]
    assert linear < 0.1 < max(guarded)


def test_a_guard_gets_the_level_that_is_best_on_other_trials(load, tmp_path):
    graph = load(GRAPH.replace("plot: {", "plot: {enabled: false, "))
    found = compare(graph, out=tmp_path, trials=2, workers=1)
    blanked = found.methods[3].graph

    def f1(level):
        graph.graph = blanked.with_parameter("detect-x-guard", "factor", level)
        return np.mean([graph.run(seed=seed)["score.f1"] for seed in (2, 3, 4)])

    best = max((1.3, 1.6, 2, 2.5, 3, 4, 6, 12), key=f1)
    assert found.methods[3].name == f"blanker at {best}σ + baseline"
    assert "other trials" in found.tuning


@pytest.mark.parametrize("reader", ["file_source, path: in.npy, channel: 0", "reader.yaml"])
def test_on_a_recording_the_levels_come_from_its_first_third(load, graph_file, tmp_path, reader):
    """Impulses are one sample long at first, and later three, which a median of 3 lets through."""
    x = np.zeros(9000)
    x[50:3000:100] = 50
    x[np.add.outer(np.arange(3050, 9000, 100), [0, 1, 2])] = 50
    clean = np.sin(np.arange(9000) / 3)
    np.save(tmp_path / "in.npy", np.c_[clean, clean + x])
    graph_file(
        """
        ports: {outputs: {y: file}}
        blocks: {file: {type: file_source, path: in.npy, channel: 0}}
        """,
        "reader.yaml",
    )
    graph = load(
        """
        blocks:
          clean: {type: READER}
          struck: {type: file_source, path: in.npy, channel: 1}
          model: {type: mcc_filter, length: 2}
          score: {type: error_score}
        connections: [clean -> model -> score, struck -> model.desired, clean -> score.truth]
    """.replace("READER", reader)
    )
    found = compare(graph, out=tmp_path, workers=1)
    assert found.methods[-1].name == "median of 3 + baseline" and "first third" in found.tuning


def test_the_baseline_also_gets_the_aids_of_the_robust_block():
    graph = Flowgraph()
    graph.connect(graph.add(GaussianNoise(length=9, dtype="complex64")), graph.add(MEEEqualizer()))
    planned, baselines = plan(graph.graph), {"mee_equalizer": LMSEqualizer}
    linear = with_baselines(graph.graph, planned, baselines)
    ((name, aided),) = with_aids(linear, planned, baselines).items()
    assert name == "baseline with repair"
    assert aided.blocks["mee_equalizer"] == Entry("lms_equalizer", {"repair": True})
