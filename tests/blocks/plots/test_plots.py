import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from corrflow import blocks
from corrflow.blocks.plots.image_plot import _evenly_spaced
from corrflow.blocks.plots.trace import Trace
from corrflow.runtime import Axis

RATE = 1000


def panel(block, *inputs, chunk=30_011, **named):
    stream = block.stream(rate=RATE)
    for first in range(0, len(inputs[0]), chunk):
        part = slice(first, first + chunk)
        stream(*(x[part] for x in inputs), **{name: x[part] for name, x in named.items()})
        stream.state.panel()  # looking must change nothing
    return stream.state.panel()


def atoms(times, frequencies, amplitudes):
    starts = np.rint(np.multiply(times, RATE)).astype(int)
    names = "start,time,frequency,amplitude"
    return np.rec.fromarrays([starts, times, frequencies, amplitudes], names=names)


def test_trace_holds_each_buckets_extremes(rng):
    x, trace = rng.standard_normal((1024, 2)), Trace(16, 2, np.dtype(float))
    for chunk in np.split(x, [1, 7, 7, 100, 333]):
        trace.extend(chunk)
    _, values = trace.outline()
    assert_array_equal(values[::2], x.reshape(16, 64, 2).min(axis=1))
    assert_array_equal(values[1::2], x.reshape(16, 64, 2).max(axis=1))


def test_time_plot_shows_one_spike_in_a_million_with_its_event():
    x = np.zeros(10**6)
    x[654_321] = -5
    shown = panel(blocks.TimePlot(), x, atoms([654.321], [0], [0]))
    line, marks = shown.layers
    assert len(line.x) <= 2**14
    assert line.x[line.y.argmin()] == pytest.approx(654.321, abs=0.1)
    assert (marks.x, marks.y, shown.x_label) == ([654.321], [-5], "Time (s)")
    (line,) = panel(blocks.TimePlot(span="654.32..654.323"), x).layers
    assert_array_equal(line.y, [0, -5, 0])


def test_a_figure_stacks_channels_each_on_its_own_scale(monkeypatch, tmp_path):
    figures = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, _: figures.append(figure)
    )
    x = np.outer(np.linspace(0, 1, 50), [1, 100, 10_000])
    blocks.TimePlot(path=tmp_path / "lanes.png")(x, second=x / 2)
    lanes = figures[0].axes
    assert [(axes.get_ylabel(), len(axes.lines)) for axes in lanes] == [
        ("0", 2),
        ("1", 2),
        ("2", 2),
    ]
    assert [axes.get_ylim()[1] for axes in lanes] == pytest.approx([1, 100, 10_000], rel=0.1)


def test_spectrum_is_welchs_for_each_input(rng):
    x = rng.standard_normal(100_000)
    inputs = x, x + 1j * x[::-1]
    for line, y in zip(panel(blocks.SpectrumPlot(), *inputs).layers, inputs, strict=True):
        bins, density = signal.welch(y, RATE, nperseg=1024, detrend=False, return_onesided=y is x)
        assert_allclose(line.x, np.sort(bins))
        assert_allclose(line.y, 10 * np.log10(density[bins.argsort()]))


def test_a_gap_does_not_blank_the_spectrum():
    x = np.sin(np.pi / 2 * np.arange(9000))
    (clean,) = panel(blocks.SpectrumPlot(), x).layers
    x[5000] = np.nan
    (gapped,) = panel(blocks.SpectrumPlot(), x).layers
    assert gapped.y.max() == pytest.approx(clean.y.max())


def test_spectrum_of_less_than_a_frame():
    (line,) = panel(blocks.SpectrumPlot(), np.sin(np.pi / 2 * np.arange(100))).layers
    assert line.x[line.y.argmax()] == pytest.approx(250)


def test_spectrogram_puts_a_chirp_at_its_times_and_frequencies():
    time = np.arange(800_000) / RATE
    x = signal.chirp(time, 50, 800, 450)
    (image,) = panel(blocks.SpectrogramPlot(span="100.."), x, chunk=300_001).layers
    times, bins = (
        low + (np.arange(count) + 0.5) * (high - low) / count
        for (low, high), count in zip(
            (image.x_range, image.y_range), image.values.shape, strict=True
        )
    )
    assert_allclose(bins[image.values.argmax(axis=1)], 50 + times / 2, atol=1.2)


def test_images():
    x = np.arange(60.0).reshape(5, 4, 3)
    (latest,) = panel(blocks.ImagePlot(), x).layers
    assert_array_equal(latest.values, x[-1].T)
    (over_time,) = panel(blocks.ImagePlot(scale="amplitude_db"), 1 + x[:, 0]).layers
    assert_allclose(over_time.values, 20 * np.log10(1 + x[:, 0]))
    assert_allclose([*over_time.x_range, *over_time.y_range], [-0.0005, 0.0045, -0.5, 2.5])


@pytest.mark.parametrize(("shape", "square"), [((9, 12), True), ((2, 90), False), ((9,), False)])
def test_only_pictures_keep_their_proportions(shape, square):
    assert panel(blocks.ImagePlot(), np.ones((9, *shape))).square == square


def test_rows_of_an_uneven_axis_lie_at_their_values():
    places = np.array([800, 200, 100])
    rows, (low, high) = _evenly_spaced(places, Axis("frequency", places))
    assert_array_equal(rows[((places - low) / (high - low) * len(rows)).astype(int)], places)


def test_constellation_shows_the_latest():
    (points,) = panel(blocks.ConstellationPlot(points=2), np.arange(70_000) * (1 - 2j)).layers
    assert_array_equal([points.x, points.y], [[69_998, 69_999], [-139_996, -139_998]])


def test_scatter_thins_evenly_even_when_periodic():
    n = np.arange(200_000)
    layers = panel(blocks.ScatterPlot(points=4000), n, n % 4, labels=n % 4).layers
    assert [layer.label for layer in layers] == ["0", "1", "2", "3"]
    for group, layer in enumerate(layers):
        assert 500 <= len(layer.x) <= 1000
        assert set(layer.y) == {group}
        assert layer.x.mean() == pytest.approx(100_000, rel=0.02)


def test_histogram_is_the_density_despite_outliers(rng):
    shown = panel(blocks.HistogramPlot(), rng.standard_cauchy(700_000), chunk=300_000)
    edges, density = shown.layers[0].x.reshape(-1, 2), shown.layers[0].y[::2]
    assert_allclose(density, (np.diff(stats.cauchy.cdf(edges)) / np.diff(edges))[:, 0], atol=0.004)
    assert "lie outside" in shown.title


@pytest.mark.parametrize("levels", [1, 2, 16, 256])
def test_histogram_of_evenly_used_levels_is_flat(levels):
    (line,) = panel(blocks.HistogramPlot(), np.arange(25_600) % levels).layers
    assert line.y[::2] @ np.diff(line.x)[::2] == pytest.approx(1)
    assert_allclose(line.y[line.y > 0][:-2], line.y[0])


def test_learning_curve():
    error = np.repeat([1, 0.01j], 50_000)
    first, second = panel(blocks.LearningCurvePlot(labels=["a", "b"]), error, 10 * error).layers
    assert_allclose(first.y[first.x < 49], 0, atol=1e-9)
    assert_allclose(first.y[first.x > 53], -40)
    assert_allclose(second.y, first.y + 20)
    assert (second.label, second.x[-1]) == ("b", pytest.approx(99.999))


def test_roc_corners():
    plot = blocks.ROCPlot(log_false_alarm=False)
    (line,) = panel(plot, np.array([0.1, 0.4, 0.35, 0.8]), np.array([0, 0, 1, 1])).layers
    assert set(zip(line.x, line.y, strict=True)) == {(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 1), (1, 1)}


def test_a_gabor_atom_is_drawn_at_its_centre():
    n = np.arange(1000) - 500
    x = np.exp(-((n / 10) ** 2) / 2) * np.cos(n)
    found = blocks.MatchingPursuit(dictionary="gabor", max_atoms=1)(x, rate=1000).atoms
    (points,) = panel(blocks.AtomPlot(), found).layers
    assert points.x == pytest.approx([0.5], abs=0.002)


def test_atoms_and_tables():
    found = atoms([1.0, 2.0, 3.0], [10.0, 20.0, 30.0], [1.0, -16.0, 4.0])
    (points,) = panel(blocks.AtomPlot(points=2), found).layers
    assert_array_equal([points.x, points.y, points.sizes], [[2, 3], [20, 30], [1, 0.5]])
    shown = panel(blocks.EventTable(rows=1, keep="last"), found, chunk=2)
    assert shown.layers[0].rows == [(3000, 3, 30, 4)]
    assert shown.title.endswith("the last 1 of 3 events")
    (table,) = panel(blocks.NumberDisplay(), np.tile([7, -1], 50_000)).layers
    assert table.rows == [("x", -1, 3, 5, -1, 7)]


@pytest.mark.parametrize(
    "name",
    ["TimePlot", "SpectrumPlot", "SpectrogramPlot", "ImagePlot", "ConstellationPlot", "ScatterPlot",
     "HistogramPlot", "LearningCurvePlot", "NumberDisplay"],
)  # fmt: skip
def test_memory_is_bounded(name, rng):
    stream, chunk = getattr(blocks, name)().stream(), rng.standard_normal((2**17, 2))
    stream(chunk)
    tracemalloc.start()
    for _ in range(20):
        stream(chunk)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5 * chunk.nbytes


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_figures_are_written_with_text_as_it_is(tmp_path, suffix):
    path = tmp_path / f"figure.{suffix}"
    blocks.NumberDisplay(path=path, title="$a_$ <b>")([1.0, np.nan])
    assert path.read_bytes().startswith(
        {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}[suffix]
    )


@pytest.mark.parametrize(("span", "count"), [("..", 4), ("..0", 2), ("0..", 2)])
def test_an_open_span_shows_what_came_before_the_trigger(load, tmp_path, span, count):
    (tmp_path / "scope.csv").write_text("time,volts\n-2,5\n-1,6\n0,7\n1,8\n")
    graph = load(f"""
        blocks:
          scope: {{type: file_source, path: scope.csv}}
          plot: {{type: time_plot, span: '{span}'}}
        connections: [scope -> plot]
    """)
    run = graph.prepare(out=tmp_path)
    run.execute(figures=False)
    (line,) = run.network.nodes["plot"].worker.snapshot().panel().layers
    assert len(line.x) == count
    assert_array_equal(line.y, line.x + 7)


def test_a_span_that_misses_the_signal_shows_all_of_it():
    with pytest.warns(UserWarning, match="outside the signal"):
        (line,) = panel(blocks.TimePlot(span="-2..-1"), np.arange(5.0)).layers
    assert_array_equal(line.y, np.arange(5))


def test_odd_names_survive_a_csv_and_a_legend_and_control_characters_do_not(load, tmp_path):
    (tmp_path / "in.csv").write_text("time (s),_x,-5V,a\x1b[31m\n0,1,2,3\n1,2,3,4\n2,1,1,1\n")
    graph = load("""
        title: "b\\e[31m"
        variables: {table: in.csv, copy: copy.csv}
        blocks:
          read: {type: file_source, path: $table}
          save: {type: file_sink, path: $copy}
          spectra: {type: spectrum_plot, path: all.svg}
          numbers: {type: number_display, path: all.svg}
        connections: [read -> save, read -> spectra, read -> numbers]
    """)
    graph.run(out=tmp_path)
    run = graph.prepare({"table": tmp_path / "copy.csv", "copy": "again.csv"}, out=tmp_path)
    run.execute()
    assert run.plan.bindings["read"].signals["y"].channel_names[:2] == ["_x", "-5V"]
    svg = (tmp_path / "all.svg").read_text("utf-8")
    assert "\x1b" not in svg and svg.count("<!-- _x -->") == svg.count("<!-- -5V -->") == 2
