"""What a run says about its data, before the work begins."""

import logging

from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.summary import announce
from capsnet.model.data.text import listed
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.defaults import check_for_data
from capsnet.model.training.inputs import RunInputs

log = logging.getLogger(__name__)


def introduce(data: Catalogue, inputs: RunInputs[ClassifierCard]) -> None:
    announce(data)
    check_for_data(inputs.recipe, data, inputs.start_card)
    if not inputs.start:
        return
    known, name = inputs.start.card.labels, inputs.start.name
    if added := [label for label in data.labels if label not in known]:
        log.info("classes that are new to %r: %s", name, listed(added))
    if dropped := [label for label in known if label not in data.labels]:
        log.warning(
            "warning: the new model will not know these classes of %r, because the data has no images of them: %s. "
            "Add --keep-classes to keep them",
            *(name, listed(dropped)),
        )


def warn_of_unrehearsed_classes(data: Catalogue) -> None:
    counts = data.count(data.train) + data.count(data.generated)
    if unseen := [label for label, count in zip(data.labels, counts, strict=True) if not count]:
        log.warning(
            "warning: nothing in this run shows or measures the kept classes %s, so they may get worse. "
            "To be safe, give the model's earlier data as another source",
            listed(unseen),
        )
