"""A package's public names, wherever they are defined."""

from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, modules: dict[str, list[str]]) -> Callable[[str], object]:
    """A `__getattr__` that imports a name only when it is asked for. `modules` are named from `capsnet.model` on.

    So importing one module of the package loads no other's libraries, and the package may offer a kind's names.
    """

    def find(name: str) -> object:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(f"capsnet.model.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
