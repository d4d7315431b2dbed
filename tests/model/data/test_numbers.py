import pytest

from capsnet.model import CapsnetError
from capsnet.model.data.listing import list_samples
from tests.pictures import DIGIT_FILES, write_shapes


def read(tmp_path, cells, heading="Weight", name="weight"):
    rows = (f"{file};{cell}" for file, cell in zip(DIGIT_FILES, cells, strict=False))
    (tmp_path / "data.csv").write_text("\n".join([f"path;{heading}", *rows]), "utf-8")
    return [sample.values[name] for sample in list_samples(str(tmp_path / "data.csv"), measures=[name])]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["2,5", "3.5", "", "-90", "450", "+.5", "7."], [2.5, 3.5, None, -90, 450, 0.5, 7]),
        (["\N{MINUS SIGN}4", "45°", "1E-3", "1,5E+2", "'-2"], [-4, 45, 0.001, 150, -2]),
        (["1.234,5", "1,234.5", "1\N{NO-BREAK SPACE}234,5", "1'234.5", "1,234,567"], [1234.5] * 4 + [1234567]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1.234", "12"], [1.234, 12]),
    ],
)
def test_numbers_as_people_type_them(tmp_path, cells, numbers):
    assert read(tmp_path, cells) == numbers


@pytest.mark.parametrize("cell", ["n/a", "nan", "inf", "12 kg", "1e999", "1.2.3", "1 2", "-", "1_0", "50%"])
def test_text_is_an_error_that_names_its_row(tmp_path, cell):
    with pytest.raises(CapsnetError, match=f"line 3: 'Weight' is '{cell}', which is not a number"):
        read(tmp_path, ["1", cell])


@pytest.mark.parametrize("cells", [["980", "1,234"], ["2.5", "1,234"], ["2,5", "1.234"], ["1.000.000", "1.234"]])
def test_a_mark_that_may_group_thousands_is_not_guessed_at(tmp_path, cells):
    with pytest.raises(CapsnetError, match=r"line 3.*decimals or thousands"):
        read(tmp_path, cells)


def test_a_measure_named_like_a_label_is_not_taken_for_one(tmp_path):
    assert read(tmp_path, ["1", "2"], "Target", "target") == [1, 2]
    assert {sample.label for sample in list_samples(str(tmp_path / "data.csv"), measures=["target"])} == {"object"}


def test_loose_images_are_one_class_only_for_measuring(tmp_path):
    write_shapes(tmp_path, ["parts"], per_class=3)
    assert [sample.label for sample in list_samples(str(tmp_path / "parts"), measures=["angle"])] == ["object"] * 3
    with pytest.raises(CapsnetError, match="no class folders"):
        list_samples(str(tmp_path / "parts"))


def test_predictions_of_several_labels_are_read_back(tmp_path):
    cells = ['ok,"cat, dog, big"', "uncertain,", 'ok,"dog, big,cat"', "error,"]
    rows = (f"{file},{cell},0.9,,0.8,0.7" for file, cell in zip(DIGIT_FILES, cells, strict=False))
    (tmp_path / "p.csv").write_text("\n".join(['path,status,present,confidence,error,cat,"dog, big"', *rows]))
    assert [one.labels for one in list_samples(str(tmp_path / "p.csv"))] == [
        ("cat", "dog, big"),
        (),
        ("dog, big", "cat"),
    ]
