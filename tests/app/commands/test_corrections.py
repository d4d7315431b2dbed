"""Find a model's mistakes, correct them, and set its thresholds."""

import base64
import csv
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from capsnet.model import CapsnetError, Predictor
from capsnet.model.data.samples import Sample
from capsnet.model.evaluation.answers import Answer
from capsnet.model.evaluation.mistakes import check_mistakes, mistakes_page, mistakes_table
from capsnet.model.system.outputs import write_output
from tests.needles import MEASURER, needle
from tests.pictures import DIGIT_FILES, FIXTURES, SEVEN, TINY, digit
from tests.processes import capsnet

MARKUP = '"><script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_evaluate_shows_the_mislabelled_image(tmp_path):
    shutil.copytree(FIXTURES / "digits", tmp_path / "digits")
    shutil.copy(SEVEN, tmp_path / "digits/3/<b>.png")
    printed = capsnet("evaluate", "digits", "--mistakes", "m.html", "--device", "cpu", cwd=tmp_path).stdout
    page = Page(tmp_path / "m.html")
    assert "(1 wrong)" in printed and "too few images" in printed
    assert "Label: 3Answer: 7" in page.text and "digits/3/<b>.png" in page.text
    assert all(found["src"].startswith("data:image/jpeg") for tag, found in page.tags if tag == "img")


def test_mistakes_come_worst_first_and_stay_text(tmp_path):
    answers = [
        Answer(Sample(SEVEN, "right", "test"), "right", 0.9, "ok", None),
        Answer(Sample(SEVEN, "doubtful", "test"), "doubtful", 0.4, "uncertain", "no_class"),
        Answer(Sample(SEVEN, "=1+2", "test"), None, None, "blank", None),
        Answer(Sample(SEVEN, "unsure", "test"), "x", 0.6, "ok", None),
        Answer(Sample(SEVEN, MARKUP, "test"), MARKUP * 2, 0.99, "ok", None),
    ]
    write_output(tmp_path / "m.csv", mistakes_table(answers))
    write_output(tmp_path / "m.html", mistakes_page(answers, MARKUP))
    rows = csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines())
    assert [row["label"] for row in rows] == [MARKUP, "unsure", "'=1+2", "doubtful"]
    page = Page(tmp_path / "m.html")
    assert "script" not in dict(page.tags) and page.text.count(MARKUP) == 5
    for name, message in (("m.png", "must end in"), ("m.csv", "would overwrite")):
        with pytest.raises(CapsnetError, match=message):
            check_mistakes(tmp_path / name, [tmp_path / "m.csv"], list)


def test_a_page_names_the_index_the_rival_and_the_doubt(tmp_path):
    seven = Sample(np.asarray(digit(7)), "7", "test", index=12)
    answer = Answer(seven, "7", 0.5, "uncertain", "several_classes", rival=("1", 0.61))
    write_output(tmp_path / "m.html", mistakes_page([answer], ""))
    text = Page(tmp_path / "m.html").text
    assert all(words in text for words in ("index 12 (test)", "likeliest: 1, of length 0.61", "more than one class"))


def test_a_dials_wrong_reading_is_wrong_and_has_its_arrow(tmp_path):
    Image.fromarray(needle(2.5)).save(tmp_path / "0.png")
    (tmp_path / "t.csv").write_text("path,reading\n0.png,5")
    printed = capsnet("evaluate", "t.csv", "--checkpoint", MEASURER, "--mistakes", "m.html", cwd=tmp_path).stdout
    assert printed.split("\n")[2].startswith("reading") and "wrong" not in printed
    page = Page(tmp_path / "m.html")
    assert "The error of reading has a median of 2." in page.text and "1 are wrong" in page.text
    assert dict(page.tags)["figure"] == {"class": "wrong"} and "Right" not in page.text
    picture = Image.open(io.BytesIO(base64.b64decode(dict(page.tags)["img"]["src"].partition(",")[2])))
    red, green, blue = np.asarray(picture, int).transpose(2, 0, 1)
    down, right = np.argwhere(blue - green > 50).mean(0)
    assert abs(down - 90) < 20 and right > 120 and np.argwhere((green - red > 50) & (green > blue))[:, 0].mean() > 115


def test_a_table_of_mistakes_is_replaced_until_it_is_corrected(tmp_path):
    samples, file = [Sample(SEVEN, "3", "test")], tmp_path / "m.csv"
    of_release_3 = f"\ufeffpath,label,answer,confidence,status,reason\r\n{SEVEN},3,7,0.990,ok,\r\n".encode()
    file.write_bytes(of_release_3)
    for _ in range(2):
        check_mistakes(file, [], lambda: samples)
        write_output(file, mistakes_table([Answer(samples[0], "7", 0.99, "ok", None)]))
    for name, content in (("m.csv", file.read_bytes()), ("old.csv", of_release_3)):
        (tmp_path / name).write_bytes(content.replace(b",3,7,", b",7,7,"))
        with pytest.raises(CapsnetError, match="would overwrite"):
            check_mistakes(tmp_path / name, [], lambda: samples)


def test_the_files_of_the_checkpoints_run_are_inputs(tmp_path):
    write_output(shutil.copytree(TINY, tmp_path / "run") / "splits.csv", b"path,label,split")
    arguments = "evaluate", FIXTURES / "digits", "--checkpoint", "run", "--mistakes", "run/splits.csv"
    assert "overwrite the input" in capsnet(*arguments, cwd=tmp_path, status=1).stderr


def test_a_calibrated_copy_keeps_its_promise(tmp_path):
    """The least clear `ok` answer is given a wrong label, so a threshold must rise to shut it out."""
    tiny = Predictor(TINY)
    results = {file: tiny.classify(file) for file in DIGIT_FILES}
    passed = {file: result for file, result in results.items() if result.status == "ok"}
    weakest = min(passed, key=lambda file: passed[file].probabilities.max())
    rows = [f"{file},{(int(result.label) + (file == weakest)) % 10}" for file, result in passed.items()]
    (tmp_path / "t.csv").write_text("\n".join(["path,label", *rows]))
    arguments = ["calibrate", tmp_path / "t.csv", "--checkpoint", TINY, "--max-error", "0.01", "--out", tmp_path / "c"]
    printed = capsnet(*arguments).stdout
    strict = Predictor(tmp_path / "c")
    still = [file for file in passed if strict.classify(file).status == "ok"]
    assert weakest not in still and len(still) >= len(passed) // 2
    assert f"after   {len(still)} of {len(passed)} images are ok" in printed and "too few images" in printed
    assert json.loads((tmp_path / "c/card.json").read_text())["format"] == 4
    assert "holds a checkpoint" in capsnet(*arguments, status=1).stderr


def test_corrections_of_a_few_classes_keep_the_others(data, tmp_path):
    """The corrections are two dozen real digits of six classes, those that the model is least sure of."""
    predictor = Predictor()
    files = sorted((data / "wild/photos-thresholded").glob("[0-5]/*"))
    files.sort(key=lambda file: predictor.classify(file).probabilities[int(file.parent.name)])
    (tmp_path / "t.csv").write_text("\n".join(["path,label", *(f"{file},{file.parent.name}" for file in files[:24])]))
    said = capsnet("train", tmp_path / "t.csv", "--init", "digits", "--keep-classes", "--out", tmp_path / "m").stderr
    assert "% before" in said and "too few to trust" in said
    report = json.loads(capsnet("evaluate", data / "wild/scans-boxed", "--checkpoint", tmp_path / "m", "--json").stdout)
    assert report["labels"] == list("0123456789") and report["error"] <= 0.01
