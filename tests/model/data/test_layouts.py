"""Data sets as tools export them."""

import shutil

import pytest

from capsnet.model import CapsnetError
from capsnet.model.data.listing import list_samples, list_sources
from capsnet.model.data.loading import load
from capsnet.model.data.seen import trained_on
from capsnet.model.data.summary import announce, splits_table
from tests.model.data.test_data import listed, touch
from tests.pictures import write_shapes


def build(folder, files):
    """A text is a file's content, and None stands for an image."""
    touch(folder, *files)
    for name, text in files.items():
        if text is not None:
            (folder / name).write_text(text)


def images(*names):
    return dict.fromkeys(names)


SPLIT_IMAGES = images("train/0.png", "train/1.png", "test/0.png")
TWO_SPLITS = [("test/0.png", "box", "test"), ("train/0.png", "ring", "train"), ("train/1.png", "box", "train")]
IN_TRAIN = [("train/0.png", "ring", "train"), ("train/1.png", "box", "train")]
READ = {
    "hugging face": (
        SPLIT_IMAGES
        | {
            "train/metadata.csv": "file_name,label\n0.png,ring\n1.png,box",
            "test/metadata.csv": "file_name,label\n0.png,box",
        },
        TWO_SPLITS,
    ),
    "roboflow": (
        SPLIT_IMAGES
        | {
            "train/_classes.csv": "filename, box, ring\n0.png, 0, 1\n1.png, 1, 0",
            "test/_classes.csv": "filename, box, ring\n0.png, 1, 0",
        },
        TWO_SPLITS,
    ),
    "test table without answers": (
        SPLIT_IMAGES
        | {"train/metadata.csv": "file_name,label\n0.png,ring\n1.png,box", "test/metadata.csv": "file_name\n0.png"},
        IN_TRAIN,
    ),
    "named splits": (
        images("training_set/a/0.png", "Test Set/a/0.png"),
        [("Test Set/a/0.png", "a", "test"), ("training_set/a/0.png", "a", "train")],
    ),
    "doubled folders": (images("seg_train/seg_train/a/0.png"), [("seg_train/seg_train/a/0.png", "a", "train")]),
    "unlabelled test": (images("train/a/0.png", "test/0.png"), [("train/a/0.png", "a", "train")]),
    "set": (
        SPLIT_IMAGES | {"t.csv": "path,label,set\ntest/0.png,box,test\ntrain/0.png,ring,train\ntrain/1.png,box,train"},
        TWO_SPLITS,
    ),
    "is_valid": (
        SPLIT_IMAGES | {"t.csv": "path,label,is_valid\ntrain/0.png,ring,False\ntrain/1.png,box,TRUE"},
        [("train/0.png", "ring", "train"), ("train/1.png", "box", "validation")],
    ),
    "kaggle ids": (SPLIT_IMAGES | {"t.csv": "id,breed\n0,ring\n1,box"}, IN_TRAIN),
    "image_id": (SPLIT_IMAGES | {"t.csv": "image_id,label\n0.png,ring\n1.png,box"}, IN_TRAIN),
    "labels": (SPLIT_IMAGES | {"t.csv": "filename,labels\n0.png,ring\n1.png,box"}, IN_TRAIN),
    "label studio": (
        SPLIT_IMAGES | {"t.csv": "annotator,choice,id,image\n1,ring,5,/data/train/0.png\n1,box,6,/data/train/1.png"},
        IN_TRAIN,
    ),
}
REFUSED = {
    "splits without labels": (SPLIT_IMAGES, "no class folders"),
    "the folder of a table": (SPLIT_IMAGES | {"labels.csv": "id,breed\n0,ring"}, r"labels\.csv holds the labels"),
    "the same subfolders": (images("x/a/0.png", "x/b/0.png", "y/a/0.png", "y/b/0.png"), "'x', 'y' hold the same"),
    "other headings": ({"t.csv": "Our data\nphoto,kind\n0.png,a"}, "but 'photo', 'kind': rename"),
    "splits under another heading": (
        {"t.csv": "path,label,use\n0,a,train\n1,a,test"},
        "'use' seems to hold the splits",
    ),
    "a flag that is no truth": ({"t.csv": "path,label,is_valid\n0,a,maybe"}, "line 2: 'is_valid' is 'maybe'"),
    "a class's cell that is no truth": ({"t.csv": "path,a,b\n0,1,0\n1,0,1\n2,1,n/a"}, "line 4: 'b' is 'n/a'"),
    "a row for each label": ({"t.csv": "path,label\n0.png,a\n0.png,b"}, "give each class a column of 0 and 1"),
    "no images": ({"t.csv": "path,label\nx.png,a\ny.png,b"}, "none of the images .* such as 'x.png'"),
}


@pytest.mark.parametrize("name", READ)
def test_an_export_is_read(tmp_path, name):
    files, expected = READ[name]
    build(tmp_path, files)
    assert listed(tmp_path / "t.csv" if "t.csv" in files else tmp_path) == expected


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_layout_gets_a_question(tmp_path, name):
    files, message = REFUSED[name]
    build(tmp_path, files)
    with pytest.raises(CapsnetError, match=message):
        listed(tmp_path / "t.csv" if "t.csv" in files else tmp_path)


def test_what_is_passed_over_is_mentioned(tmp_path, caplog):
    build(tmp_path, images("train/a/0.png", "train/b/0.png", "test/0.png") | {"t.csv": "path,label,fold\ntest/0,a,3"})
    listed(tmp_path)
    listed(tmp_path / "t.csv")
    assert f"passed over 1 images in {tmp_path / 'test'}" in caplog.text and "t.csv is not read" in caplog.text
    assert "columns are not read: 'fold'" in caplog.text


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-8-sig"])
def test_an_encoding_is_named_not_guessed(tmp_path, encoding):
    touch(tmp_path, "é.png")
    (table := tmp_path / "t.csv").write_text("path,label\né.png,café", encoding)
    [sample] = list_samples(str(table), "utf-8" if encoding == "utf-8-sig" else encoding)
    assert (sample.source, sample.label) == (tmp_path / "é.png", "café")
    for wrong in ("ascii", "no such"):
        with pytest.raises(CapsnetError, match="--encoding"):
            list_samples(str(table), wrong)


def test_corrected_predictions_are_read_from_another_folder(tmp_path, monkeypatch):
    table = "path,status,label,confidence,error,=1,b\n'-x/0.png,ok,'=1,0.9,,0.9,0.1\n'-x/1.png,blank,,,,0,0\n"
    build(tmp_path, images("work/-x/0.png", "work/-x/1.png") | {"desktop/fixed.csv": table})
    monkeypatch.chdir(tmp_path / "work")
    assert [(sample.path, sample.label) for sample in list_samples("../desktop/fixed.csv")] == [("-x/0.png", "=1")]


def test_a_later_source_corrects_an_earlier_one(tmp_path, monkeypatch):
    build(tmp_path, images("all/a/0.png", "all/a/1.png", "test/a/0.png") | {"fixed.csv": "path,label\nall/a/1.png,b"})
    monkeypatch.chdir(tmp_path)
    samples = list_sources(["all", str(tmp_path / "fixed.csv"), "test"])
    assert [(sample.label, sample.split) for sample in samples] == [("a", "train"), ("b", "train"), ("a", "test")]


def test_the_splits_are_shown_and_listed_with_their_copies(tmp_path, caplog):
    write_shapes(tmp_path / "data/train", ["=a", "b"], per_class=10)
    touch(tmp_path / "data/test", "b/new.png")
    write_shapes(tmp_path / "data/val", ["b"], per_class=1)  # the same picture as the first of "=a"
    shutil.copy(tmp_path / "data/train/b/3.png", tmp_path / "data/test/b/copy.png")
    data = load(list_samples(str(tmp_path / "data")), "resize", 12, 3)
    caplog.set_level("INFO")
    announce(data)
    assert ["10", "1", "1", "b"] in [line.split() for line in caplog.text.splitlines()]
    assert "of the 2 test images, 1 are copies" in caplog.text and "copy.png" in caplog.text
    assert "1 images are copies of training images of another class" in caplog.text
    (tmp_path / "splits.csv").write_bytes(splits_table(data))
    assert f"copy.png,b,test,{tmp_path / 'data/train/b/3.png'}" in (tmp_path / "splits.csv").read_text()
    assert set(list_samples(str(tmp_path / "splits.csv"))) == set(data.samples)
    assert sum(trained_on(data.samples, tmp_path)) == 22  # with the two copies


def test_a_run_is_measured_on_checked_labels_if_it_has_any(tmp_path, caplog):
    write_shapes(tmp_path, ["a", "b"], per_class=3)
    for status, validation in (("checked", [1]), ("ok", [1, 2])):
        rows = ["a/0.png,a,train,ok", f"a/1.png,a,val,{status}", "a/2.png,a,val,ok", "b/0.png,b,train,ok"]
        (tmp_path / "t.csv").write_text("\n".join(["path,label,split,status", *rows, "b/1.png,b,test,ok"]))
        data = load(list_samples(str(tmp_path / "t.csv")), "resize", 12, 3)
        assert (data.train.tolist(), data.validation.tolist(), data.test.tolist()) == ([0, 3], validation, [])
        assert ("may be far too low" in caplog.text) == (status == "ok")


def test_a_run_among_the_class_folders_is_no_class(tmp_path):
    touch(tmp_path, "a/0.png", "b/training.png", "run/training.png", "run/card.json")
    assert [sample.label for sample in list_samples(str(tmp_path))] == ["a", "b"]
