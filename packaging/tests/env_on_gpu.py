"""Tries `cudactx env` with PyTorch on a GPU, for .ci/gpu-run: env_on_gpu.py PATH_OF_CUDACTX.

It times the command, and fails unless PyTorch's waits sleep under it, and spin with the off switch.
"""

import fcntl
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from on_gpu import cpu_percent

APPLY = 'eval "$("$CUDACTX" env)"'
PYTHON = f"{shlex.quote(sys.executable)} {shlex.quote(os.path.abspath(__file__))} --worker"


def torchrun(port):
    launcher = f"{shlex.quote(sys.executable)} -m torch.distributed.run --master-addr 127.0.0.1 --master-port {port}"
    return f"{launcher} --nproc-per-node 2 --no-python {PYTHON}"


# Each case's name, its script, its number of workers, and whether their waits must sleep.
CASES = [
    ("PyTorch", f"{APPLY}; {PYTHON}", 1, True),
    ("PyTorch, env applied twice", f"{APPLY}; {APPLY}; {PYTHON}", 1, True),
    ("PyTorch, off before env", f"export CUDACTX_DISABLE=1; {APPLY}; {PYTHON}", 1, False),
    ("PyTorch, off after env", f"{APPLY}; CUDACTX_DISABLE=1 {PYTHON}", 1, False),
    ("torchrun", f"{APPLY}; {torchrun(29611)}", 2, True),
    ("torchrun, off after env", f"{APPLY}; CUDACTX_DISABLE=1 {torchrun(29612)}", 2, False),
]


def work():
    """The workers start at once, since that takes most of the time, and then take turns on the quiet machine."""
    import torch  # noqa: F401

    directory = Path(os.environ["TURNS"])
    (directory / f"ready-{os.getpid()}").touch()
    deadline = time.monotonic() + 15  # in case another has failed
    while len(list(directory.glob("ready-*"))) < int(os.environ["WORKERS"]) and time.monotonic() < deadline:
        time.sleep(0.1)
    with open(directory / "turn", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        os.write(1, f"cpu={cpu_percent('torch')}\n".encode())


def milliseconds(words, at_once=1, environment=None):
    """Returns how long it takes until so many commands, started together, have all printed a shim."""
    began = time.perf_counter()
    tasks = [subprocess.Popen(words, env=environment, stdout=subprocess.PIPE) for _ in range(at_once)]
    outputs = [task.communicate()[0] for task in tasks]
    taken = 1000 * (time.perf_counter() - began)
    assert len(set(outputs)) == 1 and b"LD_PRELOAD=" in outputs[0], outputs
    return taken


def time_env(command):
    env = [command, "env"]
    listing = subprocess.check_output(["sh", "-c", f"{APPLY}; env -0"]).decode().split("\0")
    applied = dict(entry.split("=", 1) for entry in listing if entry)
    with tempfile.TemporaryDirectory() as empty:
        cold = milliseconds(env, 64, {**os.environ, "CUDACTX_CACHE": empty})
    print(f"{len(os.sched_getaffinity(0))} cores, {applied['LD_PRELOAD']}")
    for name, runs, arguments in [
        ("alone, warm cache", 21, (env,)),
        ("alone, under an inherited shim", 21, (env, 1, applied)),
        ("alone, with a policy that names a device", 3, ([*env, "--sync", "0=block"],)),
        ("64 at once, until the last has ended", 5, (env, 64)),
    ]:
        times = [milliseconds(*arguments) for _ in range(runs)]
        print(f"env {name}: median {statistics.median(times):.0f} ms of {runs}, most {max(times):.0f} ms")
    print(f"env 64 at once, empty cache: {cold:.0f} ms", flush=True)


def run_cases(cases):
    """Runs them at once, and returns whether all were right."""
    failed = False
    with tempfile.TemporaryDirectory() as directory:
        variables = {"TURNS": directory, "WORKERS": str(sum(workers for _, _, workers, _ in cases)), "OMP_NUM_THREADS": "1"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": {**os.environ, **variables}}
        jobs = [subprocess.Popen(["timeout", "-k", "2", "70", "sh", "-c", script], **options) for _, script, _, _ in cases]
        for (name, _, workers, must_sleep), job in zip(cases, jobs):
            output = job.communicate()[0]
            percents = [float(line[4:]) for line in output.splitlines() if line.startswith("cpu=")]
            is_right = len(percents) == workers and all((percent < 50) == must_sleep for percent in percents)
            is_right = is_right and job.returncode == 0 and "cudactx:" not in output and "ld.so:" not in output
            print(f"{name}: CPU in percent {percents}", "ok" if is_right else f"FAILED\n{output}", flush=True)
            failed = failed or not is_right
    return not failed


def main(command):
    os.environ["CUDACTX"] = os.path.abspath(command)
    time_env(os.environ["CUDACTX"])
    sys.exit(not run_cases(CASES))


if __name__ == "__main__":
    work() if sys.argv[1] == "--worker" else main(sys.argv[1])
