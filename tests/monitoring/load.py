"""Measures the exporter beside 2,000 processes, 200 of them under the shim, and as 10,000 jobs come and go."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import CUDACTX, UNTOUCHED, kill, metrics, scenario, start_exporter, start_job, wait_for, want, want_equal

listing = subprocess.check_output([CUDACTX, "run", "--strict", "env"], env=UNTOUCHED, text=True)
UNDER_SHIM = dict(line.split("=", 1) for line in listing.splitlines())


def start_jobs(numbers):
    return [start_job(scenario("loaders", "0"), {**UNDER_SHIM, "SLURM_JOB_ID": str(number)}) for number in numbers]


def cpu_seconds(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:17]  # with those of getent
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def holdings(process):
    """Returns its resident MiB, its descriptors and its mappings."""
    proc = Path(f"/proc/{process.pid}")
    resident = int(re.search(r"VmRSS:\s*(\d+)", (proc / "status").read_text())[1]) / 1024
    return resident, len(list((proc / "fd").iterdir())), len((proc / "maps").read_text().splitlines())


def beside_many_processes():
    others = [subprocess.Popen(["sleep", "1h"]) for _ in range(1800)]
    jobs = start_jobs(range(200))
    exporter = start_exporter()
    began, before = time.monotonic(), cpu_seconds(exporter)
    for _ in range(8):
        time.sleep(15)
        text = metrics()
    percent = 100 * (cpu_seconds(exporter) - before) / (time.monotonic() - began)
    want_equal("it serves every job", text.count("cudactx_process_waiting_seconds{"), len(jobs))
    want(f"scraped every 15 s, it takes {percent:.2f}% of a core and {holdings(exporter)[0]:.0f} MiB", percent < 2)

    before = cpu_seconds(exporter)
    with ThreadPoolExecutor(100) as pool:
        list(pool.map(lambda _: len(metrics()), range(1000)))
    print(f"With 100 scrapes at once, each of {len(text) >> 10} KiB takes it {cpu_seconds(exporter) - before:.2f} ms of CPU.")
    for process in [exporter, *others, *jobs]:
        kill(process)


def as_jobs_come_and_go():
    exporter = start_exporter("--interval", "100ms")
    held = {}
    for done in range(100, 10_001, 100):
        jobs = start_jobs(range(done - 100, done))
        wait_for("all the jobs", lambda: metrics().count("cudactx_process_waiting_seconds{") == 100)
        for job in jobs:
            kill(job)
        wait_for("their end", lambda: "cudactx_process_info{" not in metrics())
        held[done] = holdings(exporter)
    for done in 1000, 3000, 6000, 10_000:
        print("After {} jobs: {:.0f} MiB, {} descriptors, {} mappings.".format(done, *held[done]))
    # It keeps the totals of 2,000 ended jobs, so it has all that it will keep by 3,000.
    want("they stay flat", all(late <= 1.2 * early + 2 for early, late in zip(held[3000], held[10_000], strict=True)))


beside_many_processes()
as_jobs_come_and_go()
