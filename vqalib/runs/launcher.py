"""Carry out jobs side by side, in worker processes, so that a crash costs one job only.

A worker takes one job after another, which saves starting Python and PyTorch for each. It reads
them from standard input, and stops when that closes: a launcher that is killed leaves nothing
training.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import Queue, SimpleQueue

import cloudpickle
import torch
from tqdm import tqdm

from vqalib.errors import VqalibError
from vqalib.runs.devices import pick_device
from vqalib.settings import Count, convert

# A job is given a device, and the last line that it prints is its report. One that may have left
# something changed in its process ends that with sys.exit().
Job = Callable[[str], object]
WORKER = """
from vqalib.startup import load_training; load_training()
from vqalib.runs.launcher import work; work()
"""
CORES = min(8, torch.get_num_threads())  # read at the start, before a lesson lowers it
DONE = b"vqalib: job done\n"


def devices(device: str, processes: int | None) -> list[str]:
    """One entry for each job that may run at a time."""
    chosen, count = pick_device(device), convert("processes", processes, Count | None)
    if chosen.type == "cpu":
        return ["cpu"] * (count or CORES)
    every = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    cards = [str(chosen)] if ":" in device else every
    return [cards[i % len(cards)] for i in range(count or len(cards))]


def last_line(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]


class Worker:
    """A process for one device. It starts with its first job, and again after it has ended."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, job: bytes, log: Path) -> int:
        """0 if the job went well, and otherwise the process's exit status."""
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as file:  # it also gets whatever stops a new process from starting
            process = self.process = self.process or subprocess.Popen(
                [sys.executable, "-u", "-c", WORKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                env=os.environ | {"PYTHONUTF8": "1", "WORLD_SIZE": "1"},
            )
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            pickle.dump((sys.path, self.device, job, str(log)), process.stdin)
            process.stdin.flush()
        if DONE in process.stdout:
            return 0
        status = process.wait()
        self.stop()
        return status

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def launch(
    jobs: Mapping[str, tuple[Job, Path]],
    places: list[str],
    say: Callable[[str], object],
    on_success: Callable[[str], object] = lambda name: None,
) -> dict[str, str]:
    """Run each named job, with its output in its log file. Returns the cause of each failure."""
    workers, free = list(map(Worker, places)), Queue[Worker]()
    for worker in workers:
        free.put(worker)
    running: set[str] = set()
    # By value, a class from a notebook reaches a process that could not import it.
    packed = {name: cloudpickle.dumps(job) for name, (job, _) in jobs.items()}

    def run(name: str) -> int:
        worker = free.get()
        running.add(name)
        try:
            return worker.run(packed[name], jobs[name][1])
        finally:
            running.discard(name)
            free.put(worker)

    pool, failures, began = ThreadPoolExecutor(len(places)), {}, time.monotonic()
    try:
        left = {pool.submit(run, name): name for name in jobs}
        while left:
            done, _ = wait(left, timeout=120, return_when=FIRST_COMPLETED)
            for name in () if done else list(running):  # a long job says how far it has come
                if (line := last_line(jobs[name][1])).endswith(" to go"):
                    say(line)
            for future in done:
                name, status = left.pop(future), future.result()
                report = last_line(jobs[name][1])
                if status:
                    killed = f"The process was killed by signal {-status}." * (status < 0)
                    failures[name] = killed or report or "The process ended without a word."
                    report = f"FAILED: {failures[name]} (logs/{jobs[name][1].name})"
                say(f"{name}: {report}")
                if not status:
                    on_success(name)
            if done and left and (finished := len(jobs) - len(left)) >= len(places):
                seconds = (time.monotonic() - began) / finished * len(left)
                say(f"{len(left)} left, {tqdm.format_interval(seconds)} to go")
    finally:  # after Ctrl-C too
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
    return {name: failures[name] for name in jobs if name in failures}


def work() -> None:
    orders: SimpleQueue[tuple[list[str], str, bytes, str]] = SimpleQueue()
    # Copies of the two pipes, since the standard streams are the jobs' own.
    from_launcher, to_launcher = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", 0)

    def listen() -> None:
        try:
            while True:
                orders.put(pickle.load(from_launcher))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    torch.set_num_threads(1)  # the digits then do not depend on the machine's cores
    while True:
        sys.path[:], device, job, log = orders.get()
        with Path(log).open("wb") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        try:
            pickle.loads(job)(device)
        except VqalibError as error:
            sys.exit(" ".join(str(error).split()))
        to_launcher.write(b"\n" + DONE)  # on a line of its own, whatever an import printed
