"""The one exception that a user's mistake raises."""


class CapsnetError(Exception):
    """Bad input. The message names the cause; `code` is stable, and is the one the service replies with."""

    def __init__(self, detail: str, code: str = "bad_parameter") -> None:
        super().__init__(detail)
        self.code = code
