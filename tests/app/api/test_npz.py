import io
import zipfile

import numpy as np
import pytest

from capsnet.app.api.npz import to_npz
from tests.processes import run, tool

VALUES = {
    "couplings": np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    "transposed": np.arange(6.0).reshape(2, 3).T,
    "attributes.größe": 1.5,
    "labels": ("猫", "", "seven"),
    "text": "",
    "present": np.array([], str),
    "index": 3,
    "flag": True,
}


def test_numpy_loads_what_it_would_have_saved():
    np.savez(theirs := io.BytesIO(), **VALUES)
    ours, expected = np.load(io.BytesIO(to_npz(VALUES.items()))), np.load(io.BytesIO(theirs.getvalue()))
    assert ours.files == expected.files
    for name in VALUES:
        np.testing.assert_array_equal(ours[name], expected[name], strict=True)


def test_it_may_hold_more_files_than_a_plain_zip(tmp_path):
    (path := tmp_path / "many.npz").write_bytes(to_npz((str(k), k) for k in range(66_000)))
    with zipfile.ZipFile(path) as archive:
        assert len(archive.namelist()) == 66_000 and np.load(archive.open("65999.npy")) == 65_999
    assert "No errors" in run(tool("unzip"), "-tq", path)


def test_nothing_is_pickled():
    with pytest.raises(TypeError, match="pickle"):
        to_npz([("box", (1, None))])
