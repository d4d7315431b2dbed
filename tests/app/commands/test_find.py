import csv
import io
import json

import numpy as np
import pytest
from PIL import Image

from capsnet.model.kinds.finder.labels import read_labels
from tests.arrows import FINDER, THREE, picture
from tests.processes import capsnet


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos/more").mkdir(parents=True)
    picture().save(tmp_path / "photos/a.png")
    picture([]).save(tmp_path / "photos/a.bmp")
    picture(THREE[:1]).save(tmp_path / "photos/more/=b.png")
    return tmp_path


def find(folder, *arguments, status=0):
    return capsnet("find", *arguments, "--checkpoint", FINDER, cwd=folder, status=status)


def test_its_table_and_its_coco_train_as_they_are_but_measure_nothing(folder, caplog):
    (folder / "photos/bad.png").write_text("text")
    done = find(folder, "photos", "--csv", "--coco", "out/coco.json", "--draw", "drawn", status=1)
    assert "1 of 4 images not read, first photos/bad.png" in done.stderr
    assert done.stdout.startswith(
        "path,label,status,probability,x,y,left,top,right,bottom,tail_x,tail_y,head_x,head_y,angle,length\n"
    )
    (folder / "table.csv").write_text(done.stdout)
    table, coco = (read_labels(folder / name) for name in ("table.csv", "out/coco.json"))
    assert table.classes == coco.classes == ("blue", "red") and "not read" not in caplog.text
    assert [(one.path.name, len(one.classes)) for one in table.pictures] == [("a.bmp", 0), ("a.png", 3), ("=b.png", 1)]
    for one, other in zip(table.pictures, coco.pictures, strict=True):
        assert not one.checked and not other.checked and one.path.samefile(other.path)
        np.testing.assert_allclose(np.hstack([one.boxes, one.arrows]), np.hstack([other.boxes, other.arrows]), atol=0.2)
    np.testing.assert_allclose(table.pictures[2].arrows, [[0, -32]], atol=10)
    assert "own answers" in capsnet("evaluate", folder / "table.csv", "--checkpoint", FINDER, status=1).stderr

    drawn = {file.relative_to(folder / "drawn").as_posix(): file for file in (folder / "drawn").rglob("*.jpg")}
    assert drawn.keys() == {"a.png.jpg", "a.bmp.jpg", "more/=b.jpg"}
    with Image.open(drawn["more/=b.jpg"]) as image:
        marked = np.abs(np.asarray(image.resize((200, 130)), int) - picture(THREE[:1])).max(axis=2) > 50
    assert marked[10:70, 10:70].sum() == marked.sum() > 50


def test_counts_lines_and_json(folder):
    rows = list(csv.DictReader(io.StringIO(find(folder, "photos", "--counts").stdout)))
    assert [(row["count"], row["blue"], row["red"]) for row in rows] == [
        ("0", "0", "0"),
        ("3", "1", "2"),
        ("1", "0", "1"),
    ]
    line = find(folder, "photos/a.png", "--box", "80,0,200,130", "--thing-size", "32").stdout
    assert line.startswith("photos/a.png: 2 found") and line.endswith(": 1 x blue, 1 x red\n")
    picture().save(folder / "scan.pdf", save_all=True, append_images=[picture([])], resolution=200)
    replies = map(json.loads, find(folder, "scan.pdf", "--json", "--threshold", "0.4").stdout.splitlines())
    assert [(reply["page"], len(reply["objects"])) for reply in replies] == [(1, 3), (2, 0)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["own.jpg", "--draw", "."], "would overwrite the input own.jpg"),
        (["photos", "--draw", "photos/drawn"], "would be taken for pictures of photos"),
        (["photos", "--coco", "own.jpg"], "capsnet has no record of writing"),
    ],
)
def test_no_output_harms_the_users_files(folder, arguments, message):
    picture().save(folder / "own.jpg")
    before = (folder / "own.jpg").read_bytes()
    done = find(folder, *arguments, status=1)
    assert message in done.stderr and not done.stdout and (folder / "own.jpg").read_bytes() == before
