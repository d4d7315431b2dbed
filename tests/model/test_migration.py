import json
from dataclasses import asdict

import pytest

from capsnet.model.checkpoint.folder import Checkpoint
from tests.pictures import FIXTURES

FOLDERS = sorted(card.parent for card in FIXTURES.glob("format-*/**/card.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: str(folder.relative_to(FIXTURES)))
def test_an_old_card_loses_nothing_and_is_written_in_the_current_format(folder, tmp_path):
    old, checkpoint = json.loads((folder / "card.json").read_text()), Checkpoint.open(folder)
    stored_as = "sure" if old["format"] < 4 else "min_confidence"
    assert checkpoint.card.calibration.min_confidence == old["calibration"].pop(stored_as, 0)
    assert old["calibration"].items() <= asdict(checkpoint.card.calibration).items()
    checkpoint.write(tmp_path)
    new = json.loads((tmp_path / "card.json").read_text())
    assert (new["format"], new["kind"]) == (4, old.get("kind", "classifier"))
    assert Checkpoint.open(tmp_path).card == checkpoint.card
