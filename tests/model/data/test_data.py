import gzip
import hashlib
import shutil
import struct
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from capsnet.model import CapsnetError
from capsnet.model.data import idx
from capsnet.model.data.listing import list_samples
from capsnet.model.data.loading import load
from capsnet.model.kinds.classifier.training.batches import epoch_order
from capsnet.model.kinds.classifier.training.hyperparameters import Hyperparameters
from tests.pictures import SEVEN, write_shapes

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 5, 5), np.uint8)
LABELS = np.array([0, 1, 1, 0, 1, 0], np.uint8)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SEVEN, folder / name)


def listed(path):
    root = path if path.is_dir() else path.parent
    return [(s.source.relative_to(root).as_posix(), s.label, s.split) for s in list_samples(str(path))]


def write_idx(folder, pack=True):
    """Returns the files' MD5s."""
    folder.mkdir(exist_ok=True)
    sums = []
    for part in ("train", "t10k"):
        for name, array in (("images-idx3", IMAGES), ("labels-idx1", LABELS)):
            data = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
            data = gzip.compress(data) if pack else data
            (folder / f"{part}-{name}-ubyte{'.gz' * pack}").write_bytes(data)
            sums.append(hashlib.md5(data).hexdigest())
    return tuple(sums)


def test_real_folders(tmp_path):
    accented = unicodedata.normalize("NFD", "café")
    touch(tmp_path, "a b, c/IMG 1.JPG", "a b, c/2024/x.png", f"{accented}/1.jpeg", "猫/1.PNG", "train/1.png")
    touch(tmp_path, "notes.txt", "猫/Thumbs.db", "猫/._1.PNG", ".git/a/1.png", "__MACOSX/猫/1.png", "docs/a.pdf")
    assert [label for _, label, _ in listed(tmp_path)] == ["a b, c", "a b, c", "café", "train", "猫"]


def test_split_folders(tmp_path):
    touch(tmp_path, "Train/a/1.png", "val/a/2.png", "test/a/3.png")
    assert sorted(split for *_, split in listed(tmp_path)) == ["test", "train", "validation"]
    touch(tmp_path, "extra/1.png")
    with pytest.raises(CapsnetError, match="'extra' beside the split"):
        listed(tmp_path)


def test_unreadable_images_are_listed_and_skipped(tmp_path, caplog):
    write_shapes(tmp_path, ["10", "9"], per_class=10)
    (tmp_path / "9/bad.jpg").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "9/empty.png").touch()
    data = load(list_samples(str(tmp_path)), "resize", 12, 3)
    assert "bad.jpg" in caplog.text and "empty.png" in caplog.text
    assert (data.labels, data.images.shape, data.images.dtype) == (("9", "10"), (20, 3, 12, 12), np.uint8)
    assert sorted([*data.train, *data.validation]) == list(range(20))
    assert sorted(data.targets[data.validation]) == [0, 1]


def test_a_rare_class_is_shown_more_often_and_held_out_images_never(tmp_path):
    write_shapes(tmp_path / "train", ["common"], per_class=100)
    write_shapes(tmp_path / "train", ["rare"], per_class=5)
    write_shapes(tmp_path / "test", ["common", "rare"], per_class=3)  # the first three are copies
    data = load(list_samples(str(tmp_path)), "resize", 8, 1)
    shown = epoch_order(data, Hyperparameters(), 0, 0)
    assert set(shown) == set(data.train) and len(data.test) == 3 and not set(shown) & {*data.test, *data.validation}
    assert np.bincount(data.targets[shown]).tolist() == [90, 20]


CLEAN = 'path,label\nimages/a.png,cat\n"images/b, c.png",chien é\n'
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": "path;label\nimages/a.png;cat\nimages/b, c.png;chien é",
    "tabs": "path\tlabel\nimages/a.png\tcat\nimages/b, c.png\tchien é\n",
    "sep line": "sep=;\npath;label\nimages/a.png;cat\nimages/b, c.png;chien é\n",
    "other headings": ' Class ,Notes,File Name\ncat,"two\nlines",images/a.png\nchien é,,"images/b, c.png"\n',
    "title and empty rows": "Our pets,,\n,,\n" + CLEAN.replace("\n", ",\n\n,,\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "another machine's paths": CLEAN.replace("images/", "C:\\Users\\x\\images\\"),
    "repeated": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_reads_however_it_was_saved(tmp_path, form):
    touch(tmp_path, "images/a.png", "images/b, c.png")
    (tmp_path / "pets.CSV").write_bytes(SAVED[form].encode())
    expected = [("images/a.png", "cat", "train"), ("images/b, c.png", "chien é", "train")]
    assert listed(tmp_path / "pets.CSV") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.png,cat\n", "no header"),
        (b"file,image,label\na,b,c\n", "'file' and 'image' could each be the path"),
        (b"path,label\na,b.png,cat\n", "line 2 has more cells"),
        (b"path,label\n\na.png,\n", "line 3 has no label"),
        (b"path,label\na.png,cat\na.png,dog\n", "line 3 lists 'a.png' again"),
        (b"path,label,split\na.png,cat,later\n", "'later'"),
        (b"path,label\na.png,1\nb.png,1.0\n", "'1' and '1.0'"),
        (b'path,label\na.png,"cat\nb.png,dog\n', "quotation"),
        (b"path,label\n", "no rows"),
        (b"path,label\na.png,cat\0\n", "control character"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_an_ambiguous_csv_names_the_cause(tmp_path, content, message):
    (tmp_path / "pets.csv").write_bytes(content)
    with pytest.raises(CapsnetError, match=message):
        listed(tmp_path / "pets.csv")


@pytest.mark.parametrize("pack", [True, False])
def test_idx_files(tmp_path, pack):
    write_idx(tmp_path, pack)
    samples = list_samples(str(tmp_path))
    assert [(s.split, s.label) for s in samples] == [(split, str(n)) for split in ("train", "test") for n in LABELS]
    assert np.array_equal(samples[2].source, IMAGES[2])
    file = next(tmp_path.glob("train-images*"))
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.raises(CapsnetError, match="train-images"):
        list_samples(str(tmp_path))


def test_a_download_is_checked_and_made_once(tmp_path, monkeypatch):
    sums = write_idx(tmp_path / "site")
    monkeypatch.setenv("CAPSNET_CACHE", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/"
        monkeypatch.setitem(idx.NAMED, "toy", idx.Download(url, ("0" * 32,) * 4, ("no", "yes")))
        with pytest.raises(CapsnetError, match="checksum is wrong"):
            list_samples("toy")
        assert not list((tmp_path / "cache/toy").iterdir())
        monkeypatch.setitem(idx.NAMED, "toy", idx.Download(url, sums, ("no", "yes")))
        assert [sample.label for sample in list_samples("toy")[:2]] == ["no", "yes"]
        site.shutdown()
    assert len(list_samples("toy")) == 12
