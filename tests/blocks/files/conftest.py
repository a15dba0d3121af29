import numpy as np
import pytest

from corrflow.blocks.files import formats
from corrflow.blocks.files.options import Options


@pytest.fixture
def read(tmp_path):
    """Saves a text as table.csv, and returns its description and its samples."""

    def read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        recording = formats.describe(path, Options(**options))
        return recording, np.concatenate(list(recording.read(0, recording.length)))

    return read
