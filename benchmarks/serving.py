"""Our service against the textbook baseline and LitServe, in turns. Needs wrk and the `benchmark` extra."""

import argparse
import base64
import json
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.images import digit_files, phone_photo
from benchmarks.load import OURS, Load, Running, Work, processor, running
from capsnet.model.system.cores import usable_cores

BASELINE = ["-m", "uvicorn", "--factory", "benchmarks.baseline:create_app", "--port", "{port}", "--no-access-log"]

COMPARED = "classify", "digits-fast", "routing, npz"  # with an earlier release
EVERY_MODEL = "/v1/classify?model=digits-attention", "/v1/read"  # that the timed loads leave out

Rival = tuple[list[str], int]  # Python's arguments, and torch's threads


def measured(server: Running, work: Work, connections: int, seconds: int) -> Load:
    server.load(work, connections, 1)
    load = server.load(work, connections, seconds)
    if load.broken or (load.refused and len(work.bodies[0]) < 100_000):
        raise SystemExit(f"requests to {work.path} failed: {load}")
    return load


def try_rival(rival: Rival, work: Work, seconds: int) -> tuple[Load, Load]:
    """With 32 connections, and with one."""
    with running(rival[0], work, OMP_NUM_THREADS=str(rival[1])) as server:
        return measured(server, work, 32, seconds), measured(server, work, 1, 3)


def compare_with(checkout: Path, works: dict[str, Work], seconds: int, rounds: int) -> None:
    """An earlier release, on this environment's libraries. Both servers stay up, and take each load in turn."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "capsnet").symlink_to(checkout.resolve())
        with running(OURS, works["classify"], PYTHONPATH=folder) as earlier, running(OURS, works["classify"]) as ours:
            for name in COMPARED:
                theirs, own = list[float](), list[float]()
                turns = [(earlier, theirs), (ours, own)]
                for _ in range(rounds):
                    for server, rates in turns:
                        rates.append(measured(server, works[name], 32, seconds).rate)
                    turns.reverse()
                ratios = [round(now / then, 2) for now, then in zip(own, theirs, strict=True)]
                print(
                    f"{name:16} {median(own):6.0f}/s, the earlier release {median(theirs):6.0f}/s: "
                    f"{median(ratios):.2f} times, rounds {ratios}",
                    flush=True,
                )


def weigh(server: Running, after: str, figures: dict[str, list[float]]) -> None:
    for measure in ("pss", "rss"):
        figures[f"{measure} after {after}, MB"].append(server.megabytes(measure))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=8, help="of each load")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release, to compare with first")
    parser.add_argument("--only-earlier", action="store_true", help="stop after that comparison")
    options = parser.parse_args()
    seconds, cores, files = options.seconds, usable_cores(), digit_files()
    raw = Work(files)
    texts = [json.dumps({"image": base64.b64encode(file).decode()}).encode() for file in files]
    in_json = Work(texts, content_type="application/json")
    part = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n%s\r\n--edge--\r\n'
    works = {
        "classify": raw,
        "digits-fast": Work(files, "/v1/classify?model=digits-fast"),
        "multipart": Work([part % file for file in files], content_type="multipart/form-data; boundary=edge"),
        "routing, npz": Work(files, "/v1/routing", accept="application/x-npz"),
        "routing, JSON": Work(files, "/v1/routing"),
    }
    print(processor())
    if options.earlier:
        compare_with(options.earlier, works, seconds, options.rounds)
    if options.only_earlier:
        return

    def litserve(workers: int, batch: int) -> Rival:
        return ["-m", "benchmarks.litserve_server", "{port}", str(workers), str(batch)], cores // workers

    settings = [litserve(workers, batch) for workers, batch in ((cores, 1), (cores, 8), (cores, 16), (1, 16))]
    best = max(settings, key=lambda rival: try_rival(rival, in_json, 4)[0].rate)
    print("LitServe's best workers and batch size:", *best[0][-2:])
    rivals = {f"baseline, {threads} threads": partial(try_rival, (BASELINE, threads), raw) for threads in {1, cores}}
    rivals["LitServe"] = partial(try_rival, best, in_json)

    loads: dict[str, list[Load]] = defaultdict(list)
    figures: dict[str, list[float]] = defaultdict(list)
    photos = Work([phone_photo(seed) for seed in range(2)])
    for _ in range(options.rounds):
        with running(OURS, raw) as server:
            figures["start-up, s"].append(server.startup_seconds)
            loads["classify, alone"].append(measured(server, raw, 1, 3))
            for name, work in works.items():
                loads[name].append(measured(server, work, 32, seconds))
                if name == "classify":
                    weigh(server, "classify", figures)
            for path in EVERY_MODEL:
                server.load(Work(files, path), 8, 1)
            weigh(server, "every model", figures)
            loads["12 MP photos, 8 connections"].append(measured(server, photos, 8, seconds))
        for name, attempt in rivals.items():
            for suffix, load in zip(("", ", alone"), attempt(seconds), strict=True):
                loads[name + suffix].append(load)
    report(loads, figures)


def report(loads: dict[str, list[Load]], figures: dict[str, list[float]]) -> None:
    """Medians over the rounds. The baseline gets its best thread count for each comparison."""
    rate = {name: median(load.rate for load in each) for name, each in loads.items()}
    latency = {name: median(load.median_ms for load in each) for name, each in loads.items()}
    for name, each in loads.items():
        rounds, p99 = [round(load.rate) for load in each], median(load.p99_ms for load in each)
        print(f"{name:32} {rate[name]:6.0f}/s  median {latency[name]:6.2f} ms  p99 {p99:6.1f} ms  rounds {rounds}")
    for name, values in figures.items():
        print(f"{name}: {median(values):.1f}")
    baselines = [name for name in loads if name.startswith("baseline")]
    for model in ("classify", "digits-fast"):
        print(f"{model} over the baseline: {rate[model] / max(rate[name] for name in baselines):.1f}")
    print(f"rate over LitServe's: {rate['classify'] / rate['LitServe']:.2f}")
    print(f"latency over the baseline's: {latency['classify, alone'] / min(latency[name] for name in baselines):.2f}")
    print(f"npz routing over classify: {rate['routing, npz'] / rate['classify']:.2f}")


if __name__ == "__main__":
    main()
