"""One worker's models, lanes and budgets. `call.py` takes a request through them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from capsnet.app.service.admission import Admission, Backlog
from capsnet.app.service.lane import BatchingLane, Lane
from capsnet.app.service.metrics import Metrics
from capsnet.app.settings import Settings
from capsnet.model.checkpoint.card import Card
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.tasks.base import Model


class Lanes:
    def __init__(self, settings: Settings, metrics: Metrics, batch_size: int) -> None:
        self.small = BatchingLane(metrics, batch_size)
        # One thread parses, decodes and encodes all that is large, which bounds the memory that those take.
        self.large, self.backlog = Lane(), Backlog(settings, "large images")
        self.heavy, self.heavy_backlog = Lane(), Backlog(settings, "images for its slow models")
        # A prepared input holds its pixels until it is inferred, so few may wait. One is prepared while another runs.
        self.heavy_slots = asyncio.Semaphore(2)
        # Huge images have their own queue and one slot, so they and the ordinary ones cannot starve each other.
        self.huge_slot, self.huge_backlog = asyncio.Semaphore(1), Backlog(settings, "huge images")
        self.gzip = Lane()  # zlib releases the interpreter, so only other compressed replies wait for this
        self.all = self.small, self.large, self.heavy, self.gzip


class Service:
    def __init__(self, settings: Settings, checkpoints: list[Checkpoint]) -> None:
        self.settings = settings
        self.metrics = Metrics(c.name for c in checkpoints)
        self.models = {c.name: Model(c, settings.engine, settings.device) for c in checkpoints}
        self.draining = False
        self.admission = Admission(settings, self.metrics)
        self._lanes: Lanes | None = None
        for index, model in enumerate(self.models.values()):
            model.warm_up()  # so that a model that cannot run stops start-up, not its first request
            if index:  # only the default model stays loaded until someone asks for it
                model.engine.rest()

    @asynccontextmanager
    async def running(self, _: object) -> AsyncIterator[None]:
        batch_size = max(model.engine.batch_size for model in self.models.values())
        self._lanes = lanes = Lanes(self.settings, self.metrics, batch_size)
        try:
            yield
        finally:
            self._lanes = None
            for lane in lanes.all:
                await asyncio.to_thread(lane.close)

    @property
    def ready(self) -> bool:
        return self._lanes is not None and not self.draining

    def lanes(self) -> Lanes:
        if self._lanes is None:
            raise not_ready()
        return self._lanes

    def has_progressed(self) -> bool:
        """Whether each lane is idle, or has finished a piece of work since this was last true."""
        lanes = self._lanes.all if self._lanes else ()
        if any(lane.busy and not lane.progressed for lane in lanes):
            return False
        for lane in lanes:
            lane.progressed = False
        return True

    def model(self, request: Request, name: str | None, kind: type[Card] = Card) -> Model:
        """With no name, the first of that kind."""
        fitting = [name for name, model in self.models.items() if isinstance(model.checkpoint.card, kind)]
        name = next(iter(fitting or self.models)) if name is None else name
        if name not in self.models:
            raise CapsnetError(
                f"no model is named {name!r}: the known ones are {', '.join(self.models)}", "unknown_model"
            )
        request.scope["model"] = name
        if name not in fitting:
            card = self.models[name].checkpoint.card
            other = f"one that {kind.purpose}"
            remedy = f"choose {other}: {', '.join(fitting)}" if fitting else f"serve {other}"
            raise CapsnetError(f"the model {name!r} {card.purpose}: use it with {card.used_by}, or {remedy}")
        return self.models[name]


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def not_ready() -> CapsnetError:
    return CapsnetError("the service is starting or stopping: try again shortly", "not_ready")
