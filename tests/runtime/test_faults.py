"""What an author is told about a block that is wrong."""

import re
import traceback

import numpy as np
import pytest

from corrflow.runtime import (
    END,
    Block,
    In,
    Out,
    Real,
    RunError,
    check_block,
    kernel,
    state,
)
from corrflow.runtime.testing.conformance import ConformanceError


def plain(value):
    return value


@kernel
def second(values):
    return values.second


@kernel(inline=False)
def after(values, n):
    return values[n + 1]


def mistyped(self, x: In[Real], y: Out[Real]):
    y[0] = self.levl


def calls_python(self, x: In[Real], y: Out[Real]):
    y[0] = plain(1)


def undefined(self, x: In[Real], y: Out[Real]):
    y[0] = nothing  # noqa: F821


def writes_input(self, x: In[Real], y: Out[Real]):
    x[0] = 1


def bad_helper(self, x: In[Real], y: Out[Real]):
    y[0] = second(x)


def imports(self, x: In[Real], y: Out[Real]):
    import this  # noqa: F401


def block_of(work):
    return type("Mine", (Block,), {"work": kernel(work)})


@pytest.mark.parametrize(
    ("work", "cause", "line"),
    [
        (mistyped, "cannot use self.levl", "y[0] = self.levl"),
        (calls_python, "'plain' is plain Python", "y[0] = plain(1)"),
        (undefined, "'nothing' is not defined", "y[0] = nothing"),
        (writes_input, "cannot be written to", "x[0] = 1"),
        (bad_helper, "Unknown attribute 'second'", "return values.second"),
        (imports, "unsupported opcode", "import this"),
    ],
)
def test_compile_errors_are_short_and_at_the_authors_line(work, cause, line):
    with pytest.raises(RunError) as caught:
        block_of(work)()([1.0])
    first, place, _ = str(caught.value).splitlines()
    assert cause in first
    assert re.search(rf"test_faults.py:\d+: {re.escape(line)}", place)
    assert "nopython" not in "".join(traceback.format_exception(caught.value))


def test_a_python_error_has_its_line():
    class Mine(Block):
        def work(self, x: In[Real], y: Out[Real]):
            y[:] = np.ones(3).reshape(2)

    with pytest.raises(RunError, match=r"(?s)cannot reshape.*test_faults.py:\d+: y\[:\] = np.ones"):
        Mine()([1.0])


def reads_ahead(self, x: In[Real], y: Out[Real]):
    for n in range(len(x)):
        y[n] = x[n] if n + 1 < len(x) else x[n] + 0 * (after(x, n) > 0)


def reads_behind(self, x: In[Real], y: Out[Real]):
    for n in range(len(x)):
        y[n] = x[n - 1]


def stops_short(self, x: In[Real], y: Out[Real]):
    for n in range(len(x) // 4 * 4):
        y[n] = x[n]


def accumulates(self, x: In[Real], y: Out[Real]):
    for n in range(len(x)):
        y[n] += x[n]


def draws(self, x: In[Real], y: Out[Real]):
    for n in range(len(x)):
        y[n] = np.random.random()  # noqa: NPY002


@pytest.mark.parametrize(
    ("work", "fault"),
    [
        (reads_ahead, r"(?s)index out of range.*index 5003 .*: return values\[n \+ 1\]"),
        (reads_behind, "depends on chunking.*: item 0 is"),
        (stops_short, "loses its tail: the last 3 of"),
        (accumulates, "leaves output unwritten: 5,003 of"),
        (draws, "leaks state between runs"),
    ],
)
def test_the_jig_names_the_fault(work, fault):
    with pytest.raises(ConformanceError, match=fault):
        check_block(block_of(work))


def test_bounds_are_checked_in_a_kernel_that_has_already_run():
    class Mine(Block):
        memory: np.ndarray = state()

        def setup(self):
            self.memory = np.zeros(8)[:4]

        @kernel
        def work(self, x: In[Real], y: Out[Real]):
            for n in range(len(x)):
                y[n] = self.memory[4]

    check_block(Mine, bounds=False)
    with pytest.raises(ConformanceError, match="index out of range"):
        check_block(Mine)


def test_bounds_are_checked_behind_a_decorated_work():
    memory = np.zeros(8)[:4]

    @kernel
    def fill(memory, y):
        y[:] = memory[4]

    class Mine(Block):
        @np.errstate(all="ignore")
        def work(self, x: In[Real], y: Out[Real]):
            fill(memory, y)

    check_block(Mine, bounds=False)
    with pytest.raises(ConformanceError, match=r"out of (range|bounds)"):
        check_block(Mine)


def test_a_source_that_ends_early_loses_its_tail():
    class Mine(Block):
        def setup(self, y):
            y.length = 100

        def work(self, y: Out[Real]):
            y[:] = 0
            return min(len(y), 90 - self.position) or END

    with pytest.raises(ConformanceError, match="loses its tail"):
        check_block(Mine)


def test_an_endless_source_is_checked_too():
    class Mine(Block):
        def setup(self, y):
            y.endless = True

        def work(self, y: Out[Real]):
            y[:] = np.arange(len(y))

    with pytest.raises(ConformanceError, match="depends on chunking"):
        check_block(Mine)
