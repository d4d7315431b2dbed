"""Train a model from Python, or save one that your own loop trained. Needs the `train` extra."""

from typing import TYPE_CHECKING

from capsnet.model.public import on_first_use

if TYPE_CHECKING:
    from capsnet.model.kinds.classifier.training.saving import save_checkpoint
    from capsnet.model.training.from_python import train

__all__ = ["save_checkpoint", "train"]
__getattr__ = on_first_use(
    __name__, {"training.from_python": ["train"], "kinds.classifier.training.saving": ["save_checkpoint"]}
)
