import threading

import numpy as np
import pytest
from sample_blocks import SoftClip

from corrflow.blocks import Autocorrentropy, CorrentropyMatchedFilter, RenyiEntropy
from corrflow.runtime import in_parallel


def test_tiles_are_shared_out_once_each_and_errors_come_back(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    done, together = [], threading.Barrier(3, timeout=30)
    in_parallel(lambda *span: done.append(span) or together.wait(), 10, 1e5)
    assert sorted(done) == [(0, 3), (3, 6), (6, 10)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda first, stop: 1 / (stop - 10), 10, 1e9)


def test_work_may_itself_be_parallel(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "2")
    counts = np.zeros((20, 30), int)

    def rows(first, stop):
        for row in counts[first:stop]:
            in_parallel(lambda a, b, row=row: row[a:b].__iadd__(1), len(row), 1e9)

    in_parallel(rows, len(counts), 1e9)
    assert (counts == 1).all()


@pytest.mark.parametrize(
    ("block", "shape"),
    [
        (CorrentropyMatchedFilter(template=np.hanning(30), false_alarm=1e-3), 70_001),
        (SoftClip(), (30_011, 7)),
        (RenyiEntropy(alpha=3), (1501, 2)),
        (Autocorrentropy(lags=300), 9001),
        (Autocorrentropy(lags=3000, kernel_size=3), 9001),
    ],
)
def test_output_does_not_depend_on_threads(monkeypatch, rng, block, shape):
    x, outputs = rng.standard_t(5, shape), []
    for threads in "1", "2", "5":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        outputs.append(block(x))
    np.testing.assert_equal(outputs[1:], [outputs[0]] * 2)
