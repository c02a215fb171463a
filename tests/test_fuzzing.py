"""A damaged file is read, or refused with a DoetuneError."""

import pytest
from fuzzing import READERS, fuzz


@pytest.mark.parametrize("name", READERS)
def test_damaged_files_raise_nothing_else(name, tmp_path):
    accepted, _ = fuzz(name, range(200), tmp_path)
    assert 0 < accepted < 200
