import csv
import io
import json
import shutil
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image

from capsnet.model.system.outputs import RECORD
from tests.forms import number
from tests.pictures import FIXTURES, SEVEN, SHAPE_LABELS, digit, sheet, written
from tests.processes import COMMAND, capsnet


@pytest.fixture
def mixed(tmp_path):
    """A digit, a blank and a damaged file, with a stray file beside them."""
    shutil.copy(SEVEN, tmp_path / "=SUM(1, 2).PNG")
    sheet().save(tmp_path / "blank.png")
    (tmp_path / "cut.png").write_bytes(SEVEN.read_bytes()[:90])
    (tmp_path / "notes.txt").write_text("not an image")
    return tmp_path


def test_predict_prints_a_line_a_file():
    assert capsnet("predict", SEVEN).stdout.startswith(f"{SEVEN}: 7 (confidence ")


def test_json_rows_are_the_services_replies(mixed, http):
    done = capsnet("predict", ".", "--json", cwd=mixed, status=1)
    seven, blank, cut = map(json.loads, done.stdout.splitlines())
    served = http.post("/v1/classify", content=SEVEN.read_bytes()).json()
    assert seven.pop("probabilities") == pytest.approx(served.pop("probabilities"), abs=1e-5)
    assert seven == served | {"path": "=SUM(1, 2).PNG", "confidence": pytest.approx(served["confidence"], abs=1e-4)}
    assert (blank["status"], cut["status"], cut["code"]) == ("blank", "error", "damaged_image")
    passed_over, not_read = done.stderr.splitlines()
    assert "notes.txt" in passed_over and "1 of 3 images not read, first cut.png" in not_read


def test_predict_gives_each_page_a_row(tmp_path):
    digit(3).save(tmp_path / "scan.tif", save_all=True, append_images=[digit(8)])
    rows = csv.DictReader(io.StringIO(capsnet("predict", "scan.tif", "--csv", "--device", "cpu", cwd=tmp_path).stdout))
    assert [(row["path"], row["label"]) for row in rows] == [("scan.tif", "3"), ("scan.tif#page=2", "8")]


def test_a_box_picks_one_digit_out_of_two(tmp_path):
    written(3, written(7, sheet((600, 300)), 100, (0.2, 0.5)), 100, (0.7, 0.5)).save(tmp_path / "two.png")
    box = "--box", "330,60,510,240"
    assert capsnet("predict", "two.png", *box, cwd=tmp_path).stdout.startswith("two.png: 3 (confidence ")
    (tmp_path / "two.csv").write_text(table := capsnet("predict", "two.png", *box, "--csv", cwd=tmp_path).stdout)
    assert table.endswith(",330 60 510 240\n")
    assert "only a box of each image" in capsnet("evaluate", "two.csv", cwd=tmp_path, status=1).stderr
    done = capsnet("explain", "two.png", "--box", "0,0,700,9", "--out", "figure.png", cwd=tmp_path, status=1)
    assert "reaches outside the image of 600x300" in done.stderr


def test_a_closed_output_is_one_line():
    [line] = capsnet("predict", SEVEN, command=["sh", "-c", '"$@" >&-', "sh", *COMMAND], status=1).stderr.splitlines()
    assert "standard output is closed" in line


def test_the_version():
    assert capsnet("--version").stdout == f"capsnet {version('capsnet')}\n"


def test_csv_cells_stay_text(mixed):
    seven, blank, cut = csv.DictReader(io.StringIO(capsnet("predict", ".", "--csv", cwd=mixed, status=1).stdout))
    assert list(seven) == ["path", "status", "label", "confidence", "error", *"0123456789"]
    assert (seven["path"], seven["label"], blank["label"]) == ("'=SUM(1, 2).PNG", "7", "")
    assert float(seven["7"]) > 0.5 and "truncated" in cut["error"]


def test_predict_points_a_whole_number_at_read(tmp_path):
    number("3268").save(tmp_path / "number.png")
    assert "capsnet read" in capsnet("predict", tmp_path / "number.png").stderr
    assert capsnet("predict", SEVEN).stderr == ""


def test_csv_labels_stay_text_and_distinct(own_model):
    [header, _] = csv.reader(
        io.StringIO(capsnet("predict", SEVEN, "--checkpoint", own_model, "--csv", PYTHONIOENCODING="cp1252").stdout)
    )
    assert len(set(header)) == 5 + len(SHAPE_LABELS) and {"'=1+2", "class path", "青"} <= set(header)


def test_npz_has_a_row_for_every_file(mixed, predictor):
    capsnet("predict", ".", "--npz", "poses.npz", cwd=mixed, status=1)
    with np.load(mixed / "poses.npz") as archive:
        assert archive["status"].tolist() == ["ok", "blank", "error"] and np.isnan(archive["poses"][2]).all()
        np.testing.assert_allclose(archive["poses"][0], predictor.capsules(SEVEN).poses, atol=1e-5)


def test_evaluate_counts_a_known_mistake(tmp_path):
    data = shutil.copytree(FIXTURES / "digits", tmp_path / "data")
    shutil.copy(SEVEN, data / "2/mislabelled.png")
    report = json.loads(capsnet("evaluate", data, "--json").stdout)
    assert (report["images"], report["error"], report["class_errors"][2]) == (31, pytest.approx(1 / 31), 0.25)
    assert report["confusion"][2] == [0, 0, 3, 0, 0, 0, 0, 1, 0, 0]
    assert report["coverage"][0] == {"confidence": 0, "answered": 1, "error": pytest.approx(1 / 31)}
    text = capsnet("evaluate", data, "--iterations", "2").stdout
    assert "2 iterations" in text and "spread" in text and "calibration error  -" in text


def panels(image, *options, folder):
    """The six panels of the figure, in reading order."""
    capsnet("explain", image, *options, "--out", folder / "figure.png")
    with Image.open(folder / "figure.png") as figure:
        corners = [(60 + 620 * column, 170 + 690 * row) for row in range(2) for column in range(3)]
        return [np.asarray(figure.crop((x, y, x + 560, y + 560))).astype(int) for x, y in corners]


def test_each_panel_of_the_figure_shows_its_part_of_the_answer(tmp_path, predictor):
    upload, seen, redrawn, lengths, contributions, couplings = panels(SEVEN, folder=tmp_path)
    result = predictor.explain(SEVEN)
    assert np.corrcoef(upload[10::20, 10::20, 2].ravel(), np.ravel(digit(7)))[0, 1] > 0.9
    assert np.array_equal(seen[10::20, 10::20, 0], result.input_image)
    assert np.array_equal(redrawn[10::20, 10::20, 0], result.reconstruction)

    def blue(panel):
        return panel[..., 2] - panel[..., 0] > 100

    assert blue(lengths).reshape(10, -1).sum(axis=1).argmax() == 7  # the longest bar
    assert blue(couplings)[:, 110:550].reshape(560, 10, -1).sum(axis=(0, 2)).argmax() == 7  # the darkest column
    orange = (contributions[..., 0] - contributions[..., 2])[170:380:40, 170:380:40]  # the middle of each cell
    assert orange.argmax() == result.contributions[7].argmax() and orange.max() > 150


def test_the_figure_of_a_blank_and_of_an_own_model(mixed, own_model):
    *_, lengths, _, couplings = panels(mixed / "blank.png", folder=mixed)
    for panel in (lengths, couplings, *panels(SEVEN, "--checkpoint", own_model, folder=mixed)):
        assert panel.std(axis=(0, 1)).max() > 5


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict", SEVEN, "--npz", "a.npz"],
        ["explain", SEVEN, "--out", "a.png"],
        ["evaluate", "t.csv", "--mistakes", "a.html"],
    ],
)
def test_an_output_of_release_3_is_replaced_and_the_users_file_is_not(tmp_path, arguments):
    (tmp_path / "t.csv").write_text(f"path,label\n{SEVEN},3")
    output = shutil.copy(SEVEN, tmp_path / arguments[-1])
    assert "would overwrite" in capsnet(*arguments, cwd=tmp_path, status=1).stderr
    assert output.read_bytes() == SEVEN.read_bytes()
    output.unlink()
    capsnet(*arguments, cwd=tmp_path)
    (tmp_path / RECORD).unlink()
    capsnet(*arguments, cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["predict"], 2, "PATH"),
        (["predict", SEVEN, "--ink", "red"], 2, "'dark'"),
        (["predict", SEVEN, "--json", "--csv"], 1, "choose one"),
        (["predict", SEVEN, "--checkpoint", "cats"], 1, "digits-attention"),
        (["predict", SEVEN, "--npz", SEVEN / "out.npz"], 1, "0.png"),
        (["explain", SEVEN, "--out", SEVEN], 1, "overwrite"),
        (["explain", "absent.png", "--out", "figure.png"], 1, "absent.png"),
        (["evaluate", FIXTURES / "digits", "--encoding", "utf-16"], 1, "none is read"),
        (["read", SEVEN, "--encoding", "utf-16"], 1, "leave it out"),
        (["evaluate", "absent"], 1, "no data at"),
        (["train", FIXTURES / "digits", "--out", "run", "--size", "5"], 1, "size 5 is too small"),
        (["train", FIXTURES / "digits/7", "--out", "run"], 1, "no class folders"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, status, words):
    [line] = capsnet(*arguments, status=status, cwd=tmp_path).stderr.splitlines()
    assert words in line
