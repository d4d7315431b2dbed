"""The output of `capsnet calibrate`."""

from pathlib import Path

from capsnet.app.commands.output.evaluation import print_left_out
from capsnet.model.data.text import printable
from capsnet.model.evaluation.scores import error_range
from capsnet.model.evaluation.tightening import Tightened
from capsnet.model.kinds.classifier.card import ClassifierCard

_TRUSTED = 2  # a threshold is trusted if the true error is unlikely to pass this many times the wanted one


def print_tightened(tightened: Tightened, max_error: float, out: Path) -> None:
    print_left_out(tightened.left_out)
    if isinstance(tightened.card, ClassifierCard) and tightened.card.measures:
        print("Only the classes count here. The measures and their margins stay as they are.")
    for name, tally in (("before", tightened.before), ("after", tightened.after)):
        print(
            f"{name:7} {tally.answers} of {tightened.images} images are ok ({tally.answers / tightened.images:.1%}), "
            f"and {tally.wrong} of those are wrong ({tally.wrong / tally.answers:.2%})"
        )
    _, most = error_range(tightened.after.wrong, tightened.after.answers)
    print(f"On other images like these, up to {most:.1%} of the ok answers may be wrong.")
    if most > _TRUSTED * max_error:
        print(f"These are too few images to trust a threshold for an error of {100 * max_error:g}%: label more.")
    print(f"wrote {printable(str(out))}")
