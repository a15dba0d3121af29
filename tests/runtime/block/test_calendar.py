"""Dates on wires, against dates that are written out or counted by Python's datetime."""

import datetime
from typing import Annotated

import numpy as np
import pytest

from corrflow import blocks
from corrflow.runtime import (
    END,
    Block,
    Calendar,
    Event,
    Events,
    Flowgraph,
    Out,
    Outlet,
    Param,
    Real,
)
from corrflow.runtime.block.calendar import DAY, MONTH, YEAR
from corrflow.runtime.plotting.dates import date_ticks


def calendar(epoch, **options):
    return Calendar(np.datetime64(epoch), **options)


@pytest.mark.parametrize(
    ("epoch", "options", "period", "expected"),
    [
        ("1949-11", {"day_of_month": 1}, MONTH, ["1949-11", "1949-12", "1950-01"]),
        ("1700", {"day_of_month": 1}, YEAR, ["1700", "1701", "1702"]),
        ("2020-04", {"day_of_month": 1}, YEAR, ["2020-04", "2021-04", "2022-04"]),
        ("2023-12-31", {"day_of_month": 31}, 2 * MONTH, ["2023-12-31", "2024-02-29", "2024-04-30"]),
        ("2023-01-15", {"day_of_month": 15}, MONTH, ["2023-01-15", "2023-02-15", "2023-03-15"]),
        ("2024-02-22", {}, 7 * DAY, ["2024-02-22", "2024-02-29", "2024-03-07"]),
        (
            "2014-07-01T23:30",
            {},
            1800,
            ["2014-07-01 23:30", "2014-07-02 00:00", "2014-07-02 00:30"],
        ),
        ("2014-07-01T06:00", {"utc": True}, DAY, [f"2014-07-0{d} 06:00Z" for d in (1, 2, 3)]),
        ("2014-07-01", {}, 0.25, [f"2014-07-01 00:00:00.{ms:03}" for ms in (0, 250, 500)]),
    ],
)
def test_dates_have_the_detail_of_their_step(epoch, options, period, expected):
    assert calendar(epoch, **options).text(np.arange(3) / (1 / period), period).tolist() == expected


def test_months_do_not_drift_over_centuries():
    monthly, steps = calendar("1749-01", day_of_month=1), np.arange(-500, 4000)
    expected = [datetime.datetime(1749 + n // 12, n % 12 + 1, 1) for n in steps.tolist()]
    assert monthly.dates(steps / (1 / MONTH)).tolist() == expected
    np.testing.assert_array_equal(monthly.seconds(expected), steps * MONTH)


@pytest.mark.parametrize("day", [None, 1, 15, 31])
def test_seconds_undo_dates(rng, day):
    dated, times = calendar(f"2001-03-{day or 7:02}", day_of_month=day), rng.uniform(-1e9, 1e9, 500)
    np.testing.assert_allclose(dated.seconds(dated.dates(times)), times, rtol=0, atol=1e-2)


@pytest.mark.parametrize("seconds", [0.01, 3, 500, DAY, 40 * DAY, 12 * YEAR, 900 * YEAR])
def test_each_tick_lies_at_the_date_that_it_shows(seconds):
    ticks = date_ticks(calendar("1949-01-01T07:00"), 1000, 1000 + seconds, most=8)
    assert 2 <= len(ticks) <= 8
    for time, label in ticks.items():
        since = np.datetime64(label) - np.datetime64("1949-01-01T07:00")
        assert since / np.timedelta64(1, "s") == pytest.approx(time, abs=1e-6)


@pytest.mark.parametrize("view", [(0, 0), (-1e15, 1e15), (1e14, 1e15), (5, 5 + 1e-9)])
def test_a_view_that_no_date_fits_still_draws(view):
    assert len(date_ticks(calendar("2020"), *view, most=8)) <= 8


class Daily(Block):
    """Ten days from a date, with an event on the fourth."""

    first: Annotated[str, Param("The first day")] = "2024-01-01"

    def setup(self, y: Outlet) -> None:
        y.rate, y.length, y.calendar = 1 / DAY, 10, calendar(self.first)

    def work(self, y: Out[Real]) -> None:
        y[:] = 1


class Holiday(Block):
    """The 4th of January, on a clock that starts at that day."""

    def setup(self, events: Outlet) -> None:
        events.rate, events.calendar = 1 / DAY, calendar("2024-01-04")

    def work(self, events: Events[Event]) -> int:
        events.add(np.zeros(1, [("start", int), ("time", float)]))
        return END


def test_inputs_that_begin_on_different_days_line_up(tmp_path):
    graph = Flowgraph()
    plot, table = graph.add(blocks.TimePlot()), graph.add(blocks.EventTable())
    graph.connect(graph.add(Daily()), graph.add(blocks.Gain()), plot)
    graph.connect(graph.add(Daily(first="2024-02-01")), f"{plot}.second")
    graph.connect(holiday := graph.add(Holiday()), f"{plot}.events")
    graph.connect(holiday, table)
    run = graph.prepare(out=tmp_path)
    panels = {}
    run.execute(lambda run: panels.update(run.panels()))
    first, second, marks = panels[plot].layers
    assert (first.x[0], second.x[0], marks.x[0]) == (0, 31 * DAY, 3 * DAY)
    assert (panels[plot].x_label, panels[plot].calendar) == ("Date", calendar("2024-01-01"))
    assert panels[table].layers[0].rows == [(0, "2024-01-04")]


def test_durations_can_be_days_and_months():
    x = np.arange(30.0)
    assert blocks.Delay(samples="2 weeks")(x, rate=1 / DAY)[15] == 1
    assert blocks.Delay(samples="1 year")(x, rate=1 / MONTH)[13] == 1
