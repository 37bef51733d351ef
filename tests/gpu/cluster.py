"""Looks at real jobs as an operator would, and fails if "cudactx ps" or "cudactx export" gets one wrong.

"cluster.py CUDACTX" needs a GPU, PyTorch and eight cores, and nothing else under the shim. It takes about a minute.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from checks import CUDACTX, JOBS, RUN, cudactx, failures, sample, wait_until, want

TURN = 8  # seconds of each job that the exporter is held to


class Job:
    """One of jobs.py, which rests until it is told to work."""

    def __init__(self, top: str, words: list[str], workers: int = 1, **variables: str) -> None:
        self.folder, self.count = Path(tempfile.mkdtemp(dir=top)), workers
        self.process = subprocess.Popen(words, env={**os.environ, **variables, "JOB_DIR": str(self.folder)})
        self.pid = self.process.pid

    def workers(self) -> list[int]:
        return sorted(int(path.name.removeprefix("ready-")) for path in self.folder.glob("ready-*"))

    @contextmanager
    def working(self) -> Iterator[None]:
        (self.folder / "go").touch()
        yield
        (self.folder / "go").unlink()

    def cpu_seconds(self) -> float:
        times = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, times)) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        """Data loaders end by themselves once their parent has."""
        if self.process.poll() is None:
            for pid in {*self.workers(), self.pid}:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.wait()


def children(pid: int) -> list[int]:
    return [p["pid"] for p in sample([]) if f"\nPPid:\t{pid}\n" in Path(f"/proc/{p['pid']}/status").read_text()]


def scrape(url: str, name: str) -> list[str]:
    with build_opener(ProxyHandler({})).open(url, timeout=10) as answer:
        return [line for line in answer.read().decode().splitlines() if line.startswith(name)]


def check_total(url: str, untouched: Job, wrapped: Job) -> None:
    def total() -> float:
        time.sleep(1.5)  # for another scan
        return sum(float(line.split()[-1]) for line in scrape(url, "cudactx_saved_core_seconds_total"))

    def cpu_in_a_turn(job: Job) -> float:
        before = job.cpu_seconds()
        with job.working():
            time.sleep(TURN)
            used = job.cpu_seconds() - before
            job.kill()
        return used

    before = total()
    without, under = cpu_in_a_turn(untouched), cpu_in_a_turn(wrapped)
    stated = total() - before
    print(f"\nIn {TURN} s, products took {without:.2f} core-seconds untouched and {under:.2f} under the shim:", end=" ")
    print(f"{without - under:.2f} fewer. After SIGKILL, the exporter's total had risen by {stated:.2f}.", flush=True)
    want("the total is within a tenth of a core of what was measured", abs(stated - (without - under)) <= 0.1 * TURN)


def check_loaders(title: str, job: Job, state: str) -> None:
    with job.working():
        table, loaders = cudactx("ps"), children(job.pid)
        want(f"{title} is {state}", [p["state"] for p in sample([job.pid])] == [state])
    rows = {line.split()[0] for line in table.splitlines() if line}
    want(
        f"{title} has a row, and its 4 loaders none",
        len(loaders) == 4 and rows & {*map(str, [job.pid, *loaders])} == {str(job.pid)},
    )


def check_pool(spinning: Job, passive: Job) -> None:
    with spinning.working():
        cudactx("ps", str(spinning.pid))
        [p] = sample([spinning.pid])
    want("the pool's job sleeps, and ps gives the switch", p["state"] == "sleeping" and "OMP_WAIT_POLICY" in str(p.get("hot")))
    spinning.kill()
    with passive.working():
        cudactx("ps", str(passive.pid))
        want("with that switch, nothing is hot", "hot" not in sample([passive.pid])[0])


def check_hung_rank(url: str, torchrun: Job) -> None:
    with torchrun.working():
        time.sleep(4)
        cudactx("ps", str(torchrun.pid))
        ranks = {p.get("rank"): p for p in sample([torchrun.pid])}
        want("torchrun's ID stands for its workers", sorted(p["pid"] for p in ranks.values()) == torchrun.workers())
        want("only rank 1 has waited long", ranks[0]["waiting_seconds"] < 1 and ranks[1]["waiting_seconds"] > 4)
        listed = subprocess.check_output(["nvidia-smi", "-L"], text=True)
        want("the UUID is nvidia-smi's", ranks[1]["devices"][0]["uuid"] in listed)
        want("no state is unknown", "unknown" not in cudactx("ps"))
        cudactx("ps", "--by", "job")
        print("", *scrape(url, "cudactx_process_waiting"), *scrape(url, "cudactx_saved"), *scrape(url, "cudactx_job"), sep="\n")
        want("both are switched", cudactx("set", "--sync", "spin", str(torchrun.pid)).count("(was adaptive)") == 2)
        want("the wait keeps its age under spin", max(p["waiting_seconds"] for p in sample([torchrun.pid])) > 8)


def main() -> None:
    os.environ["COLUMNS"] = "120"
    os.chdir(Path(JOBS).parent)  # for a short command line
    python, script = [sys.executable, Path(JOBS).name], Path(JOBS).name
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with ExitStack() as stack:
        top = stack.enter_context(tempfile.TemporaryDirectory())
        exporter = subprocess.Popen([CUDACTX, "export", "--listen", "0", "--interval", "1s"], stderr=subprocess.PIPE, text=True)
        stack.callback(exporter.terminate)
        url = exporter.stderr.readline().split()[-1]
        untouched, wrapped, loading, bare_loading, spinning, passive, torchrun = jobs = [
            Job(top, [*python, "products"]),
            Job(top, [*RUN, *python, "products"], SLURM_JOB_ID="4240"),
            Job(top, [*RUN, *python, "loading"], SLURM_JOB_ID="4241"),
            Job(top, [*python, "loading"]),
            Job(top, [*RUN, *python, "pool"], OMP_NUM_THREADS="4", OMP_WAIT_POLICY="active"),
            Job(top, [*RUN, *python, "pool"], OMP_NUM_THREADS="4", OMP_WAIT_POLICY="passive"),
            Job(top, [*RUN, *launcher, script, "hanging"], workers=2, SLURM_JOB_ID="4242", OMP_NUM_THREADS="1"),
        ]
        for job in jobs:
            stack.callback(job.kill)
        wait_until(lambda: all(len(job.workers()) == job.count for job in jobs), 45)
        for check, arguments, done_with in (
            (check_pool, (spinning, passive), [spinning, passive]),
            (check_total, (url, untouched, wrapped), [untouched, wrapped]),
            (check_loaders, ("an untouched job", bare_loading, "unwrapped"), [bare_loading]),
            (check_loaders, ("a job", loading, "sleeping"), []),
            (check_hung_rank, (url, torchrun), []),
        ):
            try:
                check(*arguments)
            except (KeyError, OSError, ValueError) as error:  # a job has ended early; the other checks can still run
                want(f"{check.__name__} runs to its end: {error!r}", False)
            for job in done_with:
                job.kill()
    want("the exporter ends cleanly", exporter.wait() == 0)
    sys.exit("\n".join(["", *failures]) if failures else 0)


main()
