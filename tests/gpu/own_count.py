"""Holds "cudactx bench --pid" to a job's own count, in the cases that could mislead it. It takes about 75 s.

Usage: python3 own_count.py CUDACTX
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CUDACTX, JOB = sys.argv[1], str(Path(__file__).with_name("counting_job.py"))
# The job's own count comes from so many turns in each mode, and is off by about so many points.
TURNS, TURN_SECONDS, OWN_NOISE = 6, 0.25, 2.0
# A loop with so many turns a second is well within the state polling.
SURELY_POLLING = 120_000
CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
ONE_CORE, TWO_CORES = ["taskset", "-c", CORES[-1]], ["taskset", "-c", ",".join(CORES[-2:])]

Report = dict[str, Any]
failures: list[str] = []


def want(what: str, holds: bool) -> None:
    print("  ok:" if holds else "  FAILED:", what, flush=True)
    if not holds:
        failures.append(what)


@dataclass
class Count:
    steps: float = 0
    answers: float = 0
    seconds: float = 0


@dataclass
class Job:
    process: subprocess.Popen[str]
    mode: str

    def read(self) -> list[float]:
        assert self.process.stdout
        print(file=self.process.stdin, flush=True)
        return [float(word) for word in self.process.stdout.readline().split()]

    def switch(self, mode: str, queries: str) -> None:
        words = [CUDACTX, "set", "--sync", mode, "--queries", queries, str(self.process.pid)]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)

    def count(self) -> tuple[float, Count, Count]:
        """Returns its speed in per cent, and what it did asleep and spinning."""
        asleep, spinning = Count(), Count()
        for _ in range(TURNS):
            for mode, count in (self.mode, asleep), ("spin", spinning):
                self.switch(mode, "sleep")
                before = self.read()
                time.sleep(TURN_SECONDS)
                steps, answers, seconds = (now - then for now, then in zip(self.read(), before, strict=True))
                count.steps, count.answers, count.seconds = count.steps + steps, count.answers + answers, count.seconds + seconds
        self.switch(self.mode, "spin")
        speed = 100 * (asleep.steps / asleep.seconds) / (spinning.steps / spinning.seconds)
        print(f"  by its own count: {speed:.1f}%, of {spinning.steps / spinning.seconds:.0f} steps a second")
        return speed, asleep, spinning

    def trial(self, seconds: int, cores: Sequence[str] = ()) -> Report:
        words = [*cores, CUDACTX, "bench", "--json", "--for", f"{seconds}s", "--pid", str(self.process.pid)]
        report: Report = json.loads(subprocess.check_output(words))
        if trial := report.get("trial"):
            bounds = f"{trial['speed_low_percent']} to {trial['speed_high_percent']}"
            print(f"  the trial: {trial['speed_percent']}% ({bounds}) in {trial['pairs']} pairs")
        print("   ", report["recommendation"], *report.get("warnings", []), flush=True)
        return report


@contextmanager
def case(title: str, kind: str, mode: str, cores: Sequence[str] = ()) -> Iterator[Job]:
    """A case that cannot run to its end fails, and the others still run."""
    print(f"{title}, under {mode}:", flush=True)
    words = [*cores, CUDACTX, "run", "--strict", "--sync", mode, "--", sys.executable, JOB, kind]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            job = Job(process, mode)
            job.read()
            yield job
        except (subprocess.CalledProcessError, OSError, KeyError, ValueError, ZeroDivisionError) as error:
            want(f"it runs to its end: {error!r}", False)


def agrees(report: Report, own: float) -> bool:
    trial = report.get("trial")
    return bool(trial and trial["speed_low_percent"] - OWN_NOISE <= own <= trial["speed_high_percent"] + OWN_NOISE)


def cannot_tell(report: Report) -> bool:
    return "trial" not in report and report["recommendation"].startswith("Cannot tell")


def second_thread() -> None:
    with case("A second thread launches at a fixed rate", "second_thread", "block") as job:
        own, _, _ = job.count()
        want("the job loses enough for a trial to hide", own < 100 - 2 * OWN_NOISE)
        want("the trial agrees", agrees(job.trial(5), own))


def socket() -> None:
    with case("A loop of queries also serves a socket", "socket", "adaptive") as job:
        own, asleep, spinning = job.count()
        answers = {"sleeping": asleep.answers / asleep.seconds, "spinning": spinning.answers / spinning.seconds}
        print("  its answers a second: {sleeping:.0f} asleep, and {spinning:.0f} spinning".format(**answers))
        if answers["spinning"] < SURELY_POLLING:  # the trial would not try its queries by itself
            job.switch(job.mode, "sleep")
        report = job.trial(4)
        want("the trial agrees", agrees(report, own))
        for way, rate in answers.items():
            turns = report["trial"]["turns"][f"{way}_per_second"]
            want(f"its {turns:.0f} turns a second, {way}, are within a third of the answers", abs(turns - rate) < rate / 3)
        want("the advice heeds them", "of its turns" in report["recommendation"] or report["trial"]["speed_low_percent"] < 99)


def pauses() -> None:
    with case("The job pauses between epochs", "pauses", "adaptive") as job:
        own, _, _ = job.count()
        for _ in range(3):
            report = job.trial(7)
            want("the trial agrees, and has seen the pauses", agrees(report, own) and "paused" in str(report.get("warnings")))


def shared_cores() -> None:
    for mode in "adaptive", "block":
        with case("The job and the trial have the same two cores", "plain", mode, TWO_CORES) as job:
            own, _, _ = job.count()
            report = job.trial(4, TWO_CORES)
            want("the trial agrees, or cannot tell", agrees(report, own) or cannot_tell(report))
    with case("The job is pinned to one core", "plain", "block", ONE_CORE) as job:
        own, _, _ = job.count()
        want("a trial that has a second core agrees", agrees(job.trial(4, TWO_CORES), own))
        want("one that is pinned there too cannot tell", cannot_tell(job.trial(2, ONE_CORE)))


for part in second_thread, socket, pauses, shared_cores:
    part()
sys.exit(f"{len(failures)} failed" if failures else 0)
