from typing import Literal
Augmentation = Literal["none", "shift", "mirror", "digit", "upright", "photo"]
