"""Label files as each tool writes them. Unless a test says otherwise, a picture is 100x50 and its thing is at BOX."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.finder.labels import holds_things, read_labels, write_coco
from tests.pictures import encoded

NAN = float("nan")
BOX, LINE = [10, 10, 30, 40], "0 0.2 0.5 0.2 0.6\n"
PNG = encoded(Image.new("L", (100, 50)))
YAML = "train: images/train\nnames: [bee]\n"
HEADER = "path,label,left,top,right,bottom\n"
FOUND = "path,label,status,probability,x,y,left,top,right,bottom,tail_x,tail_y,head_x,head_y,angle,length\n"


@pytest.fixture
def folder(tmp_path):
    """Writes files, and a picture for each name that comes alone."""

    def write(files, *pictures):
        for name, content in (dict.fromkeys(pictures, PNG) | files).items():
            content = json.dumps(content) if isinstance(content, dict | list) else content
            (file := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "set"

    return write


def coco(*annotations, name="a.png", size=(100, 50), **category):
    usual = {"image_id": 0, "category_id": 1, "bbox": [10, 10, 20, 30]}
    return {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 0, "name": "insects"}, {"id": 1, "name": "bee", **category}, {"id": 9, "name": "ant"}],
        "annotations": [{"id": 7 + k} | usual | given for k, given in enumerate(annotations or [{}])],
    }


def voc(*things, name="a.png", size=(100, 50)):
    head = f"<annotation><filename>{name}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return "\n".join([head, *(f"<object><name>bee</name>{thing}</object>" for thing in things), "</annotation>"])


def bndbox(box=BOX):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*box)


def labelme(*shapes, size=(100, 50)):
    shapes = [
        {"label": label, "shape_type": kind, "points": [points[k : k + 2] for k in range(0, len(points), 2)]}
        | {"group_id": group[0] if group else None}
        for label, kind, points, *group in shapes
    ]
    return {"shapes": shapes, "imagePath": "..\\photos\\a.png", "imageWidth": size[0], "imageHeight": size[1]}


def only(data, direction=None):
    (picture,) = read_labels(data, direction).pictures
    return picture


def close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected, float), atol=0.01, strict=False)
    assert np.shape(actual) == np.shape(expected)


def splits(data):
    return {picture.path.stem: picture.split for picture in read_labels(data).pictures}


RECTANGLE = ("bee", "rectangle", [30, 10, 10, 40])
ULTRALYTICS = {"labels/train/a.txt": LINE}, "images/train/a.png"
LAYOUTS = {
    "Ultralytics": ({"data.yaml": YAML} | ULTRALYTICS[0], ULTRALYTICS[1]),
    "a dead path": ({"d.yml": "path: 'D:\\my sets\\x'\n" + YAML} | ULTRALYTICS[0], ULTRALYTICS[1]),
    "a dead split": ({"d.yaml": "train: /content/x/images/train\nnames: {0: bee}"} | ULTRALYTICS[0], ULTRALYTICS[1]),
    "Roboflow's YOLO": (
        {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest:\nnames: [bee]", "train/labels/a.txt": LINE},
        "train/images/a.png",
    ),
    "CVAT's Ultralytics": (
        {"data.yaml": "path: .\nTrain: Train.txt\nnames: {0: bee}", "Train.txt": "data/images/train/a.png\n"}
        | ULTRALYTICS[0],
        ULTRALYTICS[1],
    ),
    "CVAT's YOLO": ({"obj.names": "bee\n", "obj_train_data/a.txt": LINE}, "obj_train_data/a.png"),
    "Label Studio's YOLO": ({"classes.txt": "bee", "labels/a.b.txt": LINE, "notes.json": {}}, "images/a.b.PNG"),
    "labelImg's YOLO": ({"classes.txt": "dog\r\nbee\r\n", "a.txt": "\ufeff1 0,2 0,5\t0,2 0,6 \r\n\r\n"}, "a.png"),
    "Roboflow's COCO": ({"train/_annotations.coco.json": coco()}, "train/a.png"),
    "CVAT's COCO": ({"annotations/instances_day.json": coco()}, "images/day/a.png", "images/night/a.png"),
    "Label Studio's COCO": ({"result.json": coco(name="..\\..\\media\\4\\cb0618f6-a.png")}, "images/cb0618f6-a.png"),
    "the originals of an upload": ({"result.json": coco(name="images/cb0618f6-a%20b.png", size=[None] * 2)}, "a b.png"),
    "VOC": ({"Annotations/a.xml": voc(bndbox())}, "JPEGImages/a.png", "SegmentationClass/a.bmp"),
    "labelImg's VOC, renamed": ({"b.xml": voc(bndbox(), name="IMG_1.jpg", size=(0, 0))}, "b.png"),
    "a VOC thing with parts": ({"a.xml": voc(f"<part>{bndbox([1, 1, 2, 2])}</part>{bndbox()}")}, "a.png"),
    "LabelMe": ({"a.json": labelme(RECTANGLE), "._a.json": b"\0\5"}, "a.png"),
    "LabelMe's output folder": ({"out/a.json": labelme(RECTANGLE)}, "photos/a.png"),
    "TensorFlow": ({"l.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,100,50,bee,10,10,30,40"}, "a.png"),
    "Excel": ({"l.csv": "\ufeffHive 3\r\nFile;Class;X min;Y min;X max;Y max\r\na;bee;10,0;10;30;40\r\n;;"}, "x/a.png"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_thing(folder, layout, monkeypatch):
    data = folder(*LAYOUTS[layout])
    monkeypatch.chdir(data)
    for given in (data, "."):
        labelled = read_labels(given)
        (picture,) = labelled.pictures
        assert labelled.classes == ("bee",) and not labelled.left_out
        assert picture.path.samefile(LAYOUTS[layout][1]) and picture.size == (100, 50) and picture.checked
        close(picture.boxes, [BOX])
        close(picture.centres, [[20, 25]])
        close(picture.outlines, [[[10, 10], [30, 10], [30, 40], [10, 40]]])
        close(picture.arrows, [[NAN, NAN]])
    assert holds_things(data) or layout in ("TensorFlow", "Excel")


@pytest.mark.parametrize(
    ("layout", "inner"),
    [("Ultralytics", "data.yaml"), ("VOC", "Annotations"), ("CVAT's COCO", "annotations/instances_day.json")],
)
def test_the_label_file_or_folder_may_be_given(folder, layout, inner):
    close(only(folder(*LAYOUTS[layout]) / inner).boxes, [BOX])


def test_a_yaml_keeps_its_names_as_text_and_never_downloads(folder, tmp_path):
    keys = f"names: [no, 007, unused]\ndownload: open({str(tmp_path / 'ran')!r}, 'w')\n"
    data = folder({"d.yaml": "train: images\n" + keys, "labels/a.txt": "1" + LINE[1:] + LINE}, "images/a.png")
    assert read_labels(data).classes == ("no", "007") and only(data).classes.tolist() == [1, 0]
    with pytest.raises(CapsnetError, match=r"`train: gone` is not there\. Nothing is downloaded"):
        read_labels(folder({"d.yaml": "train: gone\n" + keys}))
    assert not (tmp_path / "ran").exists()


def test_cocos_ids_give_the_right_names_and_no_class_is_without_things(folder):
    labelled = read_labels(folder({"l.json": coco({"category_id": 9}, {"category_id": "1"})}, "a.png"))
    assert labelled.classes == ("bee", "ant") and labelled.pictures[0].classes.tolist() == [1, 0]


@pytest.mark.parametrize(
    "files",
    [
        {"t/_train.json": coco(), "t/_val2017.json": coco(name="b.png"), "t/test.json": coco(name="c.png")},
        {"l.csv": "path,x,y,split\na,5,5,Training\nb,5,5,val\nc,,,test"},
        {"t/train_labels.csv": "path,x,y\na,5,5", "t/valid.csv": "path,x,y\nb,5,5", "t/test.csv": "path,x,y\nc,5,5"},
        {f"Annotations/{name}.xml": voc(bndbox(), name="") for name in "abc"}
        | {
            f"ImageSets/Main/{k}.txt": v for k, v in {"train": "a", "val": "b", "trainval": "a\nb", "test": "c"}.items()
        },
        {"d.yaml": "train: [t/a.lst]\nval: t/b.lst\ntest: t/c.lst\nnames: [bee]"}
        | {f"t/{name}.lst": f"./{name}.png" for name in "abc"}
        | {f"t/{name}.txt": LINE for name in "abc"},
    ],
)
def test_splits_come_from_the_labels(folder, files):
    assert splits(folder(files, "t/a.png", "t/b.png", "t/c.png")) == {"a": "train", "b": "validation", "c": "test"}


def test_splits_come_from_folders_unless_there_is_one(folder):
    data = folder({"train/a.txt": LINE, "test/b.txt": LINE, "test_tubes/c.txt": LINE}, "train/a.png", "test/b.png")
    assert splits(folder({}, "test_tubes/c.png")) == {"a": "train", "b": "test", "c": None}
    assert splits(data / "test") == {"b": None}
    assert splits(folder({"test_labels.csv": "path,x,y\ntest/b.png,5,5"}) / "test_labels.csv") == {"b": None}


def test_a_picture_in_two_splits_is_not_measured_on_what_was_learned(folder, caplog):
    files = {"d.yaml": "val: [a, b]\ntest: b\ntrain: a\nnames: [bee]", "a/a.txt": LINE, "b/b.txt": LINE}
    assert splits(folder(files, "a/a.png", "b/b.png")) == {"a": "train", "b": "validation"}
    assert "2 pictures are in two splits" in caplog.text


def test_a_later_source_corrects_an_earlier_one_and_may_name_a_split(folder):
    tables = {"first.csv": "path,x,y\na,5,5\nb,5,5", "mended.csv": "path,x,y\na,7,7", "test.csv": "path,x,y\nc,9,9"}
    data = folder(tables, "a.png", "b.png", "c.png")
    pictures = read_labels([data / name for name in tables]).pictures
    assert [(p.centres[0, 0], p.split) for p in pictures] == [(7, None), (5, None), (9, "test")]


def test_a_missing_picture_is_not_taken_from_another_folder(folder):
    files = {f"{name}.xml": voc(bndbox()) for name in ("day/a", "day/b", "night/b")}
    labelled = read_labels(folder(files | {"day/b.xml": voc(name="b.png")}, "day/a.png", "night/b.png"))
    assert [len(p.classes) for p in labelled.pictures] == [1, 1] and labelled.left_out == {
        "pictures that are missing": 1
    }


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": LINE, "b.txt": "", "d.txt": LINE, "e.txt": LINE},
        {"a.txt": LINE, "b.txt": "", "d.txt": LINE, "e.txt": LINE, "d.yaml": "train: .\nnames: [bee]"},
        {"a.xml": voc(bndbox())} | {f"{name}.xml": voc(name=f"{name}.png") for name in "bde"},
        {"l.csv": HEADER + "a.png,bee,10,10,30,40\nb.png\nd.png\ne.png"},
        {"l.json": coco() | {"images": [{"id": k, "file_name": f"{name}.png"} for k, name in enumerate("abde")]}},
    ],
)
def test_an_empty_picture_stays_and_the_unlabelled_are_counted(folder, files):
    labelled = read_labels(folder(files | {"e.png": b"junk"}, "a.png", "b.png", "c.png"))
    assert [(p.path.stem, len(p.classes)) for p in labelled.pictures] == [("a", 1), ("b", 0)]
    assert labelled.pictures[1].outlines.shape == (0, 4, 2) and labelled.pictures[1].ignored.shape == (0, 4)
    assert labelled.left_out == {
        f"pictures {why}": 1 for why in ("with no labels", "that are missing", "that are unreadable")
    }


def test_with_a_yaml_a_few_pictures_with_no_file_are_empty_but_not_most(folder):
    data = folder({"d.yaml": "train: .\nnames: [bee]", "a.txt": LINE, "b.txt": LINE}, "a.png", "b.png", "c.png")
    assert [len(picture.classes) for picture in read_labels(data).pictures] == [1, 1, 0]
    assert read_labels(folder({}, "d.png", "e.png")).left_out == {"pictures with no labels": 3}


def test_boxes_are_clipped_and_useless_ones_are_counted(folder):
    boxes = [-10, 10, 30, 70], [5, 5, 5, 5], [100, 0, 120, 9], BOX, BOX
    labelled = read_labels(folder({"a.xml": voc(*map(bndbox, boxes))}, "a.png"))
    close(labelled.pictures[0].boxes, [[0, 10, 30, 50], BOX])
    assert labelled.left_out == {"boxes with no size": 1, "things outside their picture": 1, "things labelled twice": 1}


def test_a_yolo_box_past_the_edge_is_clipped(folder):
    close(only(folder({"a.txt": "0 1.02 0.5 0.2 1.1"}, "a.png")).boxes, [[92, 0, 100, 50]])


@pytest.mark.parametrize(
    "files",
    [
        {"l.json": coco({}, {"iscrowd": 1, "bbox": [50, 0, 60, 20], "segmentation": {"counts": "x"}})},
        {"a.xml": voc(bndbox(), "<difficult>1</difficult>" + bndbox([50, 0, 110, 20]))},
        {"a.json": labelme(RECTANGLE, ("__ignore__", "rectangle", [50, 0, 110, 20]))},
    ],
)
def test_crowds_and_difficult_things_are_regions_to_ignore(folder, files):
    picture = only(folder(files, "a.png"))
    close(picture.boxes, [BOX])
    close(picture.ignored, [[50, 0, 100, 20]])
    assert picture.ignored_classes.tolist() == [-1 if "a.json" in files else 0]


TURNED = [45, 15, 61, 27, 55, 35, 39, 23]  # 20x10 about 50,25, turned clockwise by atan(3/4)
_ROTATION = "<attributes><attribute><name>rotation</name><value>36.8699</value></attribute></attributes>"


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "0 " + " ".join(map(str, np.divide(TURNED, [100, 50] * 4)))},
        {"l.json": coco({"bbox": [40, 20, 20, 10], "attributes": {"rotation": 36.8699}, "segmentation": []})},
        {"l.json": coco({"bbox": [39, 15, 22, 20], "segmentation": [[*TURNED, 44, 20]]})},
        {"a.xml": voc(bndbox([40, 20, 60, 30]) + _ROTATION)},
        {"a.xml": voc("<robndbox><cx>50</cx><cy>25</cy><w>20</w><h>10</h><angle>0.6435</angle></robndbox>")},
        {"a.json": labelme(("bee", "polygon", TURNED))},
        {"a.json": labelme(("bee", "polygon", TURNED[:6], 1), ("bee", "polygon", TURNED[2:], 1))},
    ],
)
def test_a_turned_box_or_a_polygon_keeps_its_outline(folder, files):
    picture = only(folder(files, "a.png"))
    close(picture.boxes, [[39, 15, 61, 35]])
    close(sorted(picture.outlines[0].tolist()), sorted(np.reshape(TURNED, (4, 2)).tolist()))


def test_a_rotation_that_is_not_read_is_named(folder, caplog):
    only(folder({"l.csv": "path,left,top,right,bottom,rotation\na,1,1,9,9,30"}, "a.png"))
    assert "not read: 'rotation'" in caplog.text


_POSE = {"a.txt": LINE.strip() + " 0.12 0.7 2 0 0 0 0.28 0.3 1"}
_ENDS = [12, 35, 2, 0, 0, 0, 28, 15, 1]


@pytest.mark.parametrize(
    ("files", "direction"),
    [
        (_POSE | {"d.yaml": "names: [bee]\nkpt_shape: [3, 3]"}, "0,2"),
        (_POSE | {"d.yaml": "names: [bee]\nkpt_shape: [3, 3]\nkpt_names: {0: [Tail, wing, Head]}"}, None),
        ({"a.txt": LINE.strip() + " 0.28 0.3 0.12 0.7", "d.yaml": "names: [bee]\nkpt_shape: [2, 2]"}, "1, 0"),
        ({"l.json": coco({"keypoints": _ENDS}, keypoints=["sting", "wing", "eye"])}, "sting,eye"),
        ({"l.json": coco({"keypoints": _ENDS}, keypoints=["2", "1", "0"])}, "2,0"),
        ({"a.json": labelme(("way", "line", [12, 35, 28, 15]), RECTANGLE)}, None),
        ({"a.json": labelme(("head", "point", [28, 15]), RECTANGLE, ("tail", "point", [12, 35]))}, None),
        ({"a.json": labelme((*RECTANGLE, 4), ("b", "point", [12, 35], 4), ("a", "point", [28, 15], 4))}, "1,0"),
        ({"l.csv": FOUND + "a.png,bee,,,0,0,10,10,30,40,12,35,28,15,0,0"}, None),
    ],
)
def test_a_direction_goes_from_tail_to_head(folder, files, direction):
    picture = only(folder(files, "a.png"), direction)
    close(picture.boxes, [BOX])
    close(picture.arrows, [[16, -20]])


def test_an_unlabelled_keypoint_gives_no_direction(folder, caplog):
    marks = {"keypoints": _ENDS}, {"keypoints": [5, 5, 2, 0, 0, 0, 9, 9, 0], "bbox": [1, 1, 9, 9]}
    data = folder({"l.json": coco(*marks, keypoints=["sting", "wing", "eye"])}, "a.png")
    close(only(data, "0,eye").arrows, [[16, -20], [NAN, NAN]])
    assert "1 of the 2 things have no direction" in caplog.text
    assert np.isnan(only(data).arrows).all() and "name two with --direction" in caplog.text
    for direction in ("sting,nose", "0,3", "0,sting", "eye"):
        with pytest.raises(CapsnetError, match="has the keypoints 'sting', 'wing', 'eye'"):
            read_labels(data, direction)
    with pytest.raises(CapsnetError, match="has no pairs of keypoints"):
        read_labels(folder({"l.json": coco()}), "0,1")


def test_a_point_in_two_boxes_goes_to_the_one_that_lacks_it(folder):
    points = [("tail", "point", [25, 30]), ("head", "point", [25, 20]), ("tail", "point", [50, 30])]
    shapes = RECTANGLE, ("bee", "rectangle", [20, 10, 60, 40]), *points, ("head", "point", [55, 30])
    close(only(folder({"a.json": labelme(*shapes)}, "a.png")).arrows, [[0, -10], [5, 0]])


@pytest.mark.parametrize(
    ("files", "arrow"),
    [
        ({"l.csv": "path,tail_x,tail_y,head_x,head_y\na,12,35,28,15"}, [16, -20]),
        ({"a.json": labelme(("bee", "line", [12, 35, 28, 15]))}, [16, -20]),
        ({"a.json": labelme(("head", "point", [28, 15], 1), ("tail", "point", [12, 35], 1))}, [16, -20]),
        (
            {"l.json": coco({"bbox": [20, 5, 0, 40], "keypoints": [20, 5, 2, 20, 45, 2]}, keypoints=["tail", "head"])},
            [0, 40],
        ),
        ({"l.csv": "path,x,y\na,20,25"}, [NAN, NAN]),
        ({"a.json": labelme(("head", "point", [20, 25]))}, [NAN, NAN]),
    ],
)
def test_arrows_and_points_need_no_box(folder, files, arrow):
    picture = only(folder(files, "a.png"))
    close(picture.centres, [[20, 25]])
    close(picture.arrows, [arrow])
    assert np.isnan(picture.boxes).all() and np.isnan(picture.outlines).all()


def test_a_circle_is_its_box(folder):
    close(only(folder({"a.json": labelme(("bee", "circle", [20, 20, 23, 24]))}, "a.png")).boxes, [[15, 15, 25, 25]])


def sideways(format):
    exif = Image.Exif()
    exif[274] = 6
    return encoded(Image.new("L", (50, 100)), format, exif=exif)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_labels_are_on_the_upright_picture(folder, format):
    picture = only(folder({"a.txt": LINE, f"a.{format}": sideways(format)}))
    decoded = decode(open_image(picture.path))
    assert picture.size == (decoded.width, decoded.height) == (100, 50)
    close(picture.boxes, [BOX])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"l.json": coco(size=(50, 100)), "a.png": sideways("JPEG")}, "image 0 is for a picture of 50x100.*EXIF turns"),
        ({"a.xml": voc(bndbox(), size=(200, 100))}, r"a\.xml is for a picture of 200x100 pixels, but .* is 100x50"),
        ({"a.txt": LINE + "\n0 0.2 x 0.2 0.6"}, r"a\.txt, line 3: .*'x'.* should be only numbers"),
        ({"a.txt": LINE + "0 0.2 nan 0.2 0.6"}, r"a\.txt, line 2: .*should be only numbers"),
        ({"a.txt": LINE + "0 0.2 0.5 0.2"}, r"a\.txt, line 2: 3 numbers follow the class"),
        ({"a.txt": "0 20 25 20 30"}, r"a\.txt, line 1: places must be fractions"),
        ({"a.txt": "0 0.2 0.5 -0.2 0.6"}, r"a\.txt, line 1: .* negative width"),
        ({"a.txt": LINE.strip() + " 0.1 0.1 2 0.2 0.2 2"}, r"a\.txt, line 1: .*need `kpt_shape`"),
        ({"a.txt": "1" + LINE[1:], "classes.txt": "bee"}, r"a\.txt, line 1: there is no class 1: the last is 0"),
        ({"a.txt": LINE, "classes.txt": b"Gr\xfcn"}, r"classes\.txt is not UTF-8 text.*--encoding"),
        ({"d.yaml": "train: .\nnames: [bee\nnc: 1"}, r"(?s)d\.yaml is not valid YAML.*line 2"),
        ({"d.yaml": YAML, "e.yaml": YAML}, "several data sets"),
        ({"l.json": json.dumps(coco())[:-9]}, r"l\.json is not valid JSON: .*line 1"),
        ({"l.json": coco({}, {"bbox": [1, 2, 3, 4, 0.5]})}, r"l\.json, annotation 8: .* should be 4 numbers"),
        ({"l.json": coco({"bbox": None})}, r"l\.json, annotation 7: None should be 4 numbers"),
        ({"l.json": coco({"category_id": 2})}, "annotation 7: its category_id is 2, which the file does not list"),
        ({"l.json": coco() | {"categories": [{"id": 1, "name": "a\nb"}]}}, r"l\.json: .*control character"),
        ({"l.json": coco({"image_id": 1})}, "annotation 7: its image_id is 1"),
        ({"l.json": coco({"keypoints": [1, 1, 2]}, keypoints=["tail", "head"])}, "annotation 7: .* 6 numbers"),
        ({"l.json": coco(), "m.json": coco({"category_id": 9})}, r"l\.json.* and .*m\.json.* differently"),
        ({"l.json": coco(name="b.png"), "x/b.png": PNG, "y/b.png": PNG}, "could mean .*x/b.png or .*y/b.png"),
        ({"l.json": coco(name="gone.png")}, "no picture has labels. 1 pictures that are missing: .*gone.png"),
        ({"a.xml": voc(bndbox(), "<bndbox><xmin>1</xmin></bndbox>")}, r"a\.xml, line 3 has no 'ymin'"),
        ({"a.xml": voc(bndbox(), "<bndbox>")}, r"a\.xml is not valid XML .*line 3"),
        ({"a.json": labelme(RECTANGLE, ("", "point", [1, 1]))}, r"a\.json, shape 2: the class has no name"),
        ({"a.json": labelme(("tail", "point", [5, 5]), ("head", "point", [9, 9]))}, "shape 1: .*one group id"),
        ({"l.csv": HEADER + "a,bee,10,10,30,40\na,bee,10,10,,40"}, r"l\.csv, line 3: its place lacks 'right'"),
        ({"l.csv": HEADER + "a,bee,30,10,20,40"}, r"l\.csv, line 2: .* negative width"),
        ({"l.csv": HEADER + "a,bee,,,,"}, "line 2: it has a label but no place"),
        ({"l.csv": HEADER + "a,,10,10,30,40"}, "line 2: the class has no name"),
        ({"l.csv": HEADER + "a,bee,0.1,0.2,0.3,0.8"}, "line 2: the places seem to be fractions"),
        ({"l.csv": "path,x,y,w,h\na,5,5,9,9\na,20,20,8,9"}, "line 3: width and height are the picture's"),
        ({"l.csv": "path,x,y,split\na,5,5,train\na,9,9,test"}, "line 3 lists 'a' again in another split"),
        ({"notes.txt": "bees"}, "holds no labels of things"),
    ],
)
def test_a_bad_label_is_an_error_that_names_its_place(folder, files, message):
    with pytest.raises(CapsnetError, match=message):
        read_labels(folder(files, "a.png"))


def test_another_encoding_can_be_named(folder):
    data = folder({"a.xml": voc(bndbox()).replace("bee", "蜂").encode("gbk")}, "a.png")
    assert read_labels(data, encoding="gbk").classes == ("蜂",)


def test_of_several_formats_one_is_read_and_the_rest_are_named(folder, caplog):
    close(only(folder({"a.xml": voc(bndbox()), "l.csv": "path,x,y\na,5,5"}, "a.png")).boxes, [BOX])
    assert "a.xml is read, and not" in caplog.text and "l.csv" in caplog.text


def test_a_models_table_trains_but_only_checked_pictures_are_the_truth(folder):
    thing = "0.9,20,25,10,10,30,40,12,35,28,15,38.7,25.6"
    rows = f"a,'-1,checked,{thing}", "a,bee,,,60,9", f"b,bee,checked,{thing}", f"b,ant,Uncertain,{thing}"
    table = FOUND + "\n".join([*rows, "c,,ok", "d,,checked", "e,,error"])
    labelled = read_labels(folder({"l.csv": table}, *(f"{name}.png" for name in "abcde")))
    assert labelled.classes == ("-1", "ant", "bee") and labelled.left_out == {"pictures with no labels": 1}
    assert [(len(p.classes), p.checked) for p in labelled.pictures] == [(2, True), (2, False), (0, False), (0, True)]


@pytest.mark.parametrize(
    "rows",
    [
        "a,ant,,,,,10,10,30,40\na,bee,,,,,1,2,3,4",
        "a,bee,,,20.5,25",
        "a,ant,,,,,10,10,30,40,12,35,28,15\na,bee,,,,,1,2,3,4\na,bee,,,,,,,,,50,5,60,9\na,bee,,,70,20",
    ],
)
def test_written_coco_reads_back(folder, rows):
    data = folder({"l.csv": f"{FOUND}{rows}\nb"}, "photos/a.png", "photos/b.png")
    labelled = read_labels(data)
    write_coco(data / "found.json", [replace(p, checked=False) for p in labelled.pictures], labelled.classes)
    again = read_labels(data / "found.json")
    assert again.classes == labelled.classes and COCO(data / "found.json").imgs[1]["file_name"] == "photos/a.png"
    for before, after in zip(labelled.pictures, again.pictures, strict=True):
        assert after.path == before.path and not after.checked
        for name in ("classes", "boxes", "centres", "arrows"):
            close(getattr(after, name), getattr(before, name))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"l.csv": HEADER + "a,bee,10,10,30,40\na,bee,1,1,9,9"}, True),
        ({"train/a.xml": voc(bndbox()), "valid/a.xml": voc(), "train/a.png": PNG, "valid/a.png": PNG}, True),
        ({"cat/a.xml": voc(bndbox()), "dog/a.xml": voc(bndbox())}, False),
        ({"cat/a.txt": "3 cats", "dog/a.json": {"tags": ["dog"]}, "args.yaml": "epochs: 3"}, False),
        ({"metadata.csv": "file_name,label\ncat/a.png,cat", "l.json": coco()}, False),
        ({"l.csv": "path,label,x,y\ncat/a.png,cat,3,4\ndog/a.png,dog,5,6"}, False),
        ({"l.csv": "path,text\na.png,12", "fields.csv": "name,left,top,right,bottom\nid,1,1,9,9"}, False),
    ],
)
def test_only_a_finders_data_holds_things(folder, files, expected):
    assert holds_things(folder(files, "cat/a.png", "dog/a.png")) is expected
    assert not holds_things("mnist")


def test_real_exports_are_read_as_their_tools_wrote_them(exports):
    for name, direction, pictures, things in [
        ("csv-dice", None, 4, 59),
        ("labelme-setsquares", "angle_90,angle_30", 2, 3),
        ("yolo-obb-screws", None, 3, 4),
        ("yolo-pills", None, 6, 107),
        ("yolo-pose-setsquares", "2,0", 6, 9),
    ]:
        labelled = read_labels(folder := exports / name, direction)
        arrows = np.concatenate([picture.arrows for picture in labelled.pictures])
        assert (len(labelled.pictures), len(arrows), labelled.left_out) == (pictures, things, {})
        assert (np.isfinite(arrows) == bool(direction)).all() and holds_things(folder)
