"""Prometheus metrics. Under `capsnet serve` the workers write to shared files, so any scrape sees them all."""

import os
from collections.abc import Iterable
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, models: Iterable[str]) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("capsnet_requests", "Requests", ["route", "model", "status"], registry=registry)
        answers = Counter(
            "capsnet_answers", "Answers, one for each image or field", ["model", "status"], registry=registry
        )
        # Each series starts at zero, or Prometheus would miss the first rise of a rare one.
        self._answers = {key: answers.labels(*key) for key in product(models, ("ok", "uncertain", "blank"))}
        self._durations = Histogram(
            "capsnet_request_seconds",
            "Time from headers to reply",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        stages = Histogram(
            "capsnet_stage_seconds",
            "Time that a request spent in a stage",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.upload, self.queue, self.preprocess, self.infer, self.encode = (
            stages.labels(stage) for stage in ("upload", "queue", "preprocess", "infer", "encode")
        )
        self.batch_images = Histogram(
            "capsnet_batch_images",
            "Images inferred together",
            buckets=(1, 2, 4, 8, 32, 128),
            registry=registry,
        )
        self.queue_depth = Gauge(
            "capsnet_queue_depth",
            "Requests waiting or in work",
            registry=registry,
            multiprocess_mode="livesum",
        )
        self._children: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def count(self, route: str, model: str, status: int, seconds: float) -> None:
        key = route, model, status
        if key not in self._children:
            self._children[key] = self._requests.labels(*key), self._durations.labels(route)
        requests, durations = self._children[key]
        requests.inc()
        durations.observe(seconds)

    def count_answers(self, model: str, results: Iterable[object]) -> None:
        for result in results:
            if answers := self._answers.get((model, getattr(result, "status", ""))):
                answers.inc()

    def exposition(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)
        return generate_latest(registry)
