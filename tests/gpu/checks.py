"""What states.py and cluster.py share. Both take the path of cudactx as their first argument."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

CUDACTX = sys.argv[1]
RUN = [CUDACTX, "run", "--strict", "--"]
JOBS = str(Path(__file__).with_name("jobs.py"))
failures: list[str] = []


def want(what: str, holds: bool) -> None:
    if not holds:
        failures.append(what)
        print("FAILED:", what, flush=True)


def cudactx(*args: str) -> str:
    done = subprocess.run([CUDACTX, *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    print(f"\n$ cudactx {shlex.join(args)}\n{done.stdout}", end="", flush=True)
    want(f"cudactx {args[0]} succeeds", done.returncode == 0)
    return done.stdout


def sample(pids: list[int]) -> list[dict]:
    return json.loads(subprocess.run([CUDACTX, "ps", "--json", *map(str, pids)], capture_output=True, check=False).stdout)[
        "processes"
    ]


def wait_until(happened: Callable[[], bool], seconds: float) -> None:
    end = time.monotonic() + seconds
    while not happened() and time.monotonic() < end:
        time.sleep(0.05)
