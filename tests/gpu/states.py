"""Shows each state of "cudactx ps" on real programs, and fails if one is named wrongly.

"states.py CUDACTX" needs a GPU, PyTorch and transformers. For llama.cpp, CUDACTX_TEST_LLAMA
holds a command line for llama-bench.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import CUDACTX, JOBS, RUN, cudactx, failures, sample, wait_until, want

LLAMA = os.environ.get("CUDACTX_TEST_LLAMA", "")


def show(title: str, pids: list[int], states: str) -> dict:
    """Prints the table and the totals, wants one of the states, and returns the first process's JSON."""
    print(f"\n== {title}", flush=True)
    with subprocess.Popen([CUDACTX, "ps", *map(str, pids)]):
        processes = sample(pids)
    for p in processes:
        print("totals:", {name: value for name, value in p.get("totals", {}).items() if name != "kinds"}, flush=True)
    found = [p["state"] for p in processes]
    want(f"{title} is {states}, and was found {found}", [state in states.split(" or ") for state in found] == [True] * len(pids))
    return processes[0]


def compare(wrapped: dict, untouched: dict) -> None:
    measured = untouched["cpu_percent"] - wrapped["cpu_percent"]
    print(
        f"ps states a saving of {wrapped['saved_percent']:.0f}% of a core; against the untouched CPU it is {measured:.0f}%",
        flush=True,
    )
    want("the stated saving is within 15 points", abs(wrapped["saved_percent"] - measured) <= 15)


@contextmanager
def running(words: list[str]) -> Iterator[int]:
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def pytorch() -> None:
    driver = Path(json.loads(subprocess.check_output([CUDACTX, "info", "--json"]))["driver"]["path"]).parent
    script = ["sh", "-c", f'LD_LIBRARY_PATH={shlex.quote(str(driver))}:$LD_LIBRARY_PATH exec "$@"', "sh"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    jobs = {  # each with its state and its number of workers
        "matrix products": ([*RUN, sys.executable, JOBS, "products"], "sleeping", 1),
        "a job script that replaces LD_PRELOAD": ([*RUN, "env", "LD_PRELOAD=", sys.executable, JOBS, "products"], "bypassed", 1),
        "one that puts the driver first": ([*RUN, *script, sys.executable, JOBS, "products"], "sleeping", 1),
        "eager generate()": ([*RUN, sys.executable, JOBS, "generate"], "host_bound", 1),
        "a loop around event.query()": ([*RUN, sys.executable, JOBS, "query"], "polling", 1),
        "torchrun": ([*RUN, *torchrun, JOBS, "training"], "sleeping", 2),
    }
    with tempfile.TemporaryDirectory() as top:  # the jobs end when it goes
        folders = {title: Path(tempfile.mkdtemp(dir=top)) for title in jobs}
        started = [
            subprocess.Popen(words, env={**os.environ, "JOB_DIR": str(folders[title])}) for title, (words, _, _) in jobs.items()
        ]
        workers = sum(count for _, _, count in jobs.values())
        wait_until(lambda: len(list(Path(top).glob("*/ready-*"))) == workers, 35)
        shown = []
        for title, (_, state, count) in jobs.items():
            pids = [int(path.name.removeprefix("ready-")) for path in folders[title].glob("ready-*")]
            want(f"{title} has started {count} processes, of which {pids} are ready", len(pids) == count)
            (folders[title] / "go").touch()
            time.sleep(0.4)
            shown.append(show(title, pids, state) if pids else None)
            if title == "torchrun":
                cudactx("ps")  # with its agent and loaders, and the other jobs idle
            (folders[title] / "go").unlink()
        if shown[0] and shown[1]:  # the same job, with and without the shim
            compare(shown[0], shown[1])
    wait_until(lambda: all(process.poll() is not None for process in started), 5)
    for process in started:
        process.terminate()
    for process in started:
        process.wait()


def llama() -> None:
    def words(options: str) -> list[str]:
        return [*shlex.split(LLAMA), *options.split()]

    began = time.monotonic()
    with running([*RUN, *words("-r 1000")]) as pid:
        wait_until(lambda: any(p["waits_per_second"] > 100 for p in sample([pid])), 10)
        start_up = time.monotonic() - began
        wrapped = show("llama.cpp", [pid], "sleeping")
        for mode, state in ("spin", "spinning"), ("block", "sleeping"), ("adaptive", "sleeping"):
            cudactx("set", "--sync", mode, str(pid))
            show(f"llama.cpp, switched to {mode}", [pid], state)
    with running(words("-r 1000")) as pid:
        time.sleep(start_up)
        compare(wrapped, show("llama.cpp, untouched", [pid], "unwrapped"))
    want("the report has a state", "cudactx:   state" in cudactx("run", "--report", "--", *words("")))
    want("bench finds the counters", "its state was" in cudactx("bench", "--runs", "1", "--", *words("")))


def check() -> None:
    want("check tries the shim", "ok, the driver calls the pause" in cudactx("check", "--sync", "adaptive"))


for part in [check, *([llama] if LLAMA else []), pytorch]:
    try:
        part()
    except (IndexError, KeyError, ValueError) as error:  # a job has ended early; the other parts can still run
        want(f"{part.__name__} runs to its end: {error!r}", False)
sys.exit("\n".join(["", *failures]) if failures else 0)
