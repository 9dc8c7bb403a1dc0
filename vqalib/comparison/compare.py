"""Hand the runs out, one to each GPU or core."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import Queue
from typing import Any

import torch
from filelock import FileLock, Timeout
from tqdm import tqdm

from vqalib.comparison.plan import Job, plan
from vqalib.comparison.report import Comparison
from vqalib.data.prepared import Dataset
from vqalib.errors import VqalibError
from vqalib.settings import Count, convert
from vqalib.storage import read_json
from vqalib.training.devices import pick_device

MARK = ".comparison"


def compare(
    data: Dataset,
    methods: str | Sequence[str],
    out: str | Path,
    *,
    seeds: int | Sequence[int] = 3,
    backbone: str | None = None,
    preset: str = "lesson",
    device: str = "auto",
    processes: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Comparison:
    """Train what `out` lacks, and write the report there. A failed run is named, and left out."""
    out = Path(out).expanduser().resolve()
    jobs = plan(data, methods, seeds, out, backbone, preset, settings)
    places = devices(device, processes)
    if out.exists() and not (out / MARK).exists() and any(out.glob("[!.]*")):
        raise VqalibError(f"{out} holds files that are not a comparison's. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / MARK).touch()
    (out / "logs").mkdir(exist_ok=True)
    try:
        with FileLock(out / ".lock", timeout=2):
            failures = Workers(data, out / "logs", places, quiet).finish(jobs)
            comparison = Comparison.of(jobs, failures, out)
            comparison.write()
    except Timeout as error:
        raise VqalibError(f"Another comparison is running in {out}.") from error
    return comparison


def devices(device: str, processes: int | None) -> list[str]:
    """One entry for each run that may train at a time."""
    chosen, count = pick_device(device), convert("processes", processes, Count | None)
    if chosen.type == "cpu":
        return ["cpu"] * (count or min(8, torch.get_num_threads()))
    every = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    cards = [str(chosen)] if ":" in device else every
    return [cards[i % len(cards)] for i in range(count or len(cards))]


class Workers:
    def __init__(self, data: Dataset, logs: Path, places: list[str], quiet: bool) -> None:
        self.data, self.logs, self.count, self.quiet = data, logs, len(places), quiet
        self.running: set[subprocess.Popen[bytes]] = set()
        self.free: Queue[str] = Queue()
        for place in places:
            self.free.put(place)

    def say(self, line: str) -> None:
        if not self.quiet:
            print(line, flush=True)

    def run(self, name: str, order: dict[str, Any]) -> list[str]:
        """Carry out one order on a free device. Returns the lines that the worker printed."""
        device, log = self.free.get(), self.logs / f"{name}.txt"
        command = [sys.executable, "-m", "vqalib.comparison.worker"]
        order = order | {"data": str(self.data.folder), "device": device}
        environment = os.environ | {"PYTHONUTF8": "1", "WORLD_SIZE": "1"}
        try:
            with (
                log.open("wb") as file,
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=file, stderr=file, env=environment
                ) as worker,
            ):
                self.running.add(worker)
                assert worker.stdin is not None
                worker.stdin.write(json.dumps(order, default=str).encode() + b"\n")
                worker.stdin.flush()
                code = worker.wait()
        finally:
            self.free.put(device)
        lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return lines + [f"The process was killed by signal {-code}."] * (code < 0)

    def announce(self, jobs: list[Job], left: list[Job]) -> None:
        order = {"estimate": {job.label: (job.method, job.config) for job in left}}
        lines = (line for line in self.run("estimate", order) if line.startswith('["estimate"'))
        seconds = {label: time for _, label, time in map(json.loads, lines)}
        each = [seconds.get(job.label, 0) for job in left]
        total = max(sum(each) / self.count, *each)
        time = f"about {tqdm.format_interval(total)}" if total else "for an unknown time"
        self.say(
            f"{len(left)} of {len(jobs)} runs are left to train, {self.count} at once: {time}."
        )

    def finish(self, jobs: list[Job]) -> dict[str, str]:
        """Train the unfinished jobs. Returns the cause of each failure."""
        left, failures = [job for job in jobs if not job.finished], {}
        if not left:
            self.say(f"All {len(jobs)} runs were finished already.")
        elif not self.quiet:
            self.announce(jobs, left)
        pool = ThreadPoolExecutor(self.count)
        try:
            started = {}
            for job in left:
                order = {"method": job.method, "out": job.folder, **job.options}
                started[pool.submit(self.run, job.folder.name, order)] = job
            for done in as_completed(started):
                job, lines = started[done], done.result()
                if job.finished:
                    metrics = read_json(job.folder / "metrics.json")
                    val, test = (metrics[split]["accuracy"] for split in ("val", "test"))
                    self.say(f"{job}: val {val:.1f}, test {test:.1f}")
                else:
                    failures[str(job)] = lines[-1] if lines else "The process ended without a word."
                    self.say(f"{job} failed: {failures[str(job)]} (logs/{job.folder.name}.txt)")
        finally:  # after Ctrl-C too
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in list(self.running):
                worker.kill()
        return {str(job): failures[str(job)] for job in left if str(job) in failures}
