"""Holds "cudactx bench --pid" to what separate processes measure, on a GPU.

Usage: python3 trials.py CUDACTX
"""

import json
import subprocess
import sys
from pathlib import Path

LOOPS = Path(__file__).resolve().parents[2] / "internal/bench/testdata/loops.py"
# Each has the steps of a turn, which take about a quarter of a second.
STEPS = {"synchronize": 700, "graph": 300, "event": 90, "query": 90}
TURNS = 4
TRIAL_SECONDS = 4
# Two processes differ by about this many points, beyond the trial's own bounds.
PROCESS_NOISE = 2.0


class Job:
    """A process that runs the loops on request."""

    def __init__(self, *prefix: str) -> None:
        self.process = subprocess.Popen([*prefix, sys.executable, LOOPS], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def start(self, loop: str, steps: int) -> None:
        print(loop, steps, file=self.process.stdin, flush=True)

    def seconds(self) -> float:
        assert self.process.stdout
        return float(json.loads(self.process.stdout.readline())["Seconds"])

    def run(self, loop: str, steps: int) -> float:
        self.start(loop, steps)
        return self.seconds()


def agrees(cudactx: str, untouched: Job, job: Job, loop: str, mode: str) -> bool:
    pid, steps = str(job.process.pid), STEPS[loop]
    for each in (untouched, job):
        each.run(loop, steps)
    subprocess.run([cudactx, "set", "--sync", mode, "--queries", "sleep", pid], check=True, stdout=subprocess.DEVNULL)
    turns = [(untouched.run(loop, steps), job.run(loop, steps)) for _ in range(TURNS)]
    separate = 100 * sum(turn[0] for turn in turns) / sum(turn[1] for turn in turns)

    subprocess.run([cudactx, "set", "--queries", "spin", pid], check=True, stdout=subprocess.DEVNULL)
    job.start(loop, int(steps * (TRIAL_SECONDS + 1) / turns[0][0]))
    report = json.loads(subprocess.check_output([cudactx, "bench", "--json", "--for", f"{TRIAL_SECONDS}s", "--pid", pid]))
    job.seconds()
    trial = report["trial"]
    low, high = trial["speed_low_percent"], trial["speed_high_percent"]
    print(f"{loop}, {mode}: {separate:.1f}% in separate processes; the trial has {trial['speed_percent']}% ({low} to {high})")
    print("   ", report["recommendation"], flush=True)
    return bool(low - PROCESS_NOISE <= separate <= high + PROCESS_NOISE)


def main(cudactx: str) -> None:
    untouched, job = Job(), Job(cudactx, "run", "--")
    cases = [("synchronize", "block"), ("graph", "block"), ("event", "block"), ("synchronize", "adaptive"), ("query", "adaptive")]
    results = [agrees(cudactx, untouched, job, loop, mode) for loop, mode in cases]
    for each in (untouched, job):
        each.process.communicate()
    sys.exit(0 if all(results) else "a trial disagrees")


if __name__ == "__main__":
    main(sys.argv[1])
