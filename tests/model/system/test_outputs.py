import os

import pytest

from capsnet.model import CapsnetError
from capsnet.model.system.outputs import RECORD, check_outputs, write_output


def test_an_output_may_be_replaced_until_it_is_edited(tmp_path):
    file = tmp_path / "new/résumé\n.json"
    for content in (b"first", b"second"):
        check_outputs([file])
        write_output(file, content)
    file.write_bytes(b"second, corrected")
    with pytest.raises(CapsnetError, match="has changed since"):
        check_outputs([file], is_recognised=lambda _: True)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_kept_under_any_name_though_capsnet_wrote_it(tmp_path, link):
    write_output(file := tmp_path / "a.csv", b"rows")
    link(file, tmp_path / "b.csv")
    (tmp_path / "folder").mkdir()
    for other in (tmp_path / "b.csv", tmp_path / "folder/../a.csv"):
        for output, given in ((file, other), (other, file)):
            with pytest.raises(CapsnetError, match="overwrite the input"):
                check_outputs([output], [None, "mnist", given])


def test_only_a_recognised_or_empty_file_needs_no_record(tmp_path):
    (file := tmp_path / "own.png").touch()
    check_outputs([file])
    file.write_bytes(b"mine")
    check_outputs([file], is_recognised=lambda old: old.read_bytes() == b"mine")
    for output in (file, tmp_path):
        with pytest.raises(CapsnetError, match="no record"):
            check_outputs([output], is_recognised=lambda _: 1 / 0)
    assert not (tmp_path / RECORD).exists()


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "latest.html").symlink_to("pages/1.html")
    for content in (b"first", b"second"):
        check_outputs([link])
        write_output(link, content)
    assert link.is_symlink() and (tmp_path / "pages/1.html").read_bytes() == b"second"
