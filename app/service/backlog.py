"""Limits how many large requests may wait for a lane, and how much work they may bring."""

from capsnet.app.problems import overloaded
from capsnet.app.settings import Settings

# These three are shares of `queue_pixels`.
# A request is charged no more than this. Requests take turns, so a longer one delays the others no further.
_LARGEST_CHARGE = 1 / 2
# A request that is charged more than this is huge.
_HUGE_CHARGE = 1 / 16
# Huge requests may fill only this much of the backlog, so that ordinary photos still get in.
_ROOM_FOR_HUGE = 7 / 8

# Each of the two backlogs may hold this share of `queue_requests`. The last third is left to small requests.
_SHARE_OF_REQUESTS = 1 / 3


class Backlog:
    def __init__(self, settings: Settings, contents: str) -> None:
        """`contents` names what waits here, for the error message."""
        self._settings, self._contents = settings, contents
        self._charges: dict[object, float] = {}

    def admit(self, request: object, work: int) -> None:
        """Raises if there is no room. A request that is alone always fits, and one keeps the room that it has."""
        room = self._settings.queue_pixels
        charge = min(work, _LARGEST_CHARGE * room)
        if request in self._charges and charge <= self._charges[request]:
            return
        self.release(request)
        if charge > _HUGE_CHARGE * room:
            room = int(_ROOM_FOR_HUGE * room)
        too_much_work = sum(self._charges.values()) + charge > room
        too_many = len(self._charges) >= _SHARE_OF_REQUESTS * self._settings.queue_requests
        if self._charges and (too_much_work or too_many):
            raise overloaded(self._contents)
        self._charges[request] = charge

    def release(self, request: object) -> None:
        self._charges.pop(request, None)
