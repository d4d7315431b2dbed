"""The lane for small requests, which infers all that are waiting as one batch and never waits for more."""

from collections import defaultdict
from collections.abc import Hashable
from time import perf_counter

from capsnet.app.service.job import Job, infer
from capsnet.app.service.lane import Lane, Step
from capsnet.app.service.metrics import Metrics

# Requests that are decoded together, and then inferred together. The network's weights push the interpreter out of
# the processor's cache, so it pays to alternate between the two seldom.
_SMALLEST_ROUND = 16


class BatchingLane(Lane):
    """If a step returns a job, the lane infers that job's inputs before it hands the job back."""

    def __init__(self, metrics: Metrics, batch_size: int) -> None:
        self._metrics = metrics
        super().__init__(max(batch_size, _SMALLEST_ROUND))

    def _serve(self, steps: list[Step]) -> None:
        super()._serve(steps)
        batches: dict[Hashable, list[Step]] = defaultdict(list)
        for step in steps:
            if step.function and isinstance(step.result, Job):
                batches[step.result.task.key].append(step)
        for batch in batches.values():
            try:
                self._infer([step.result for step in batch])
            except Exception as error:
                for step in batch:
                    step.error = error

    def _infer(self, jobs: list[Job]) -> None:
        began, inputs = perf_counter(), [item for job in jobs for item in job.inputs]
        owners = [job for job in jobs for _ in job.inputs]
        for job, result in zip(owners, infer(jobs[0].task, inputs, self._metrics), strict=True):
            job.results.append(result)
            self.progressed = True
        for job in jobs:
            job.infer_seconds = perf_counter() - began
