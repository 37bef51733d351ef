"""Installs, upgrades and removes the deb and the rpm with the real tools, beside jobs. .ci/node runs these tests."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import DIST, shell

LATER = Path(os.environ["CUDACTX_TEST_LATER"])
PRELOAD_FILE = Path("/etc/ld.so.preload")
OTHERS = "# another package's\nlibm.so.6\n"


class Manager(NamedTuple):
    install: str
    remove: str
    pattern: str

    def put(self, directory):
        (package,) = directory.glob(self.pattern)
        return shell(f"{self.install} {package}")


# rpm's database here is empty, so it knows of neither glibc nor a shell.
RPM = "rpm --dbpath /var/lib/rpm-test --nodeps"
MANAGERS = {
    "dpkg": Manager("dpkg --install", "dpkg --remove cudactx", f"*_{shell('dpkg --print-architecture')}.deb"),
    "rpm": Manager(f"{RPM} --upgrade", f"{RPM} --erase cudactx", f"*.{os.uname().machine}.rpm"),
}

# A job that lives on. For each line that it reads, it prints the flags of its own contexts, and those of a new process.
JOB = """
import os, sys, train
for line in sys.stdin:
    print(train.flags(), end=" ", flush=True)
    os.system("python train.py")
"""


@pytest.fixture(params=MANAGERS)
def manager(request):
    PRELOAD_FILE.write_text(OTHERS)
    yield MANAGERS[request.param]
    PRELOAD_FILE.unlink()
    shell(f"{MANAGERS[request.param].remove} || true; dpkg --purge cudactx; rm -rf /usr/lib/cudactx")


@contextmanager
def running(machine, *words):
    """Yields a process, which must end well and in silence when its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, cwd=machine.home, env=machine.environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            output, _ = process.communicate(timeout=120)
        assert (output, process.returncode) == ("", 0)


def ask(job):
    print(file=job.stdin, flush=True)
    return job.stdout.readline().strip()


@contextmanager
def starting_programs(machine, want):
    """Starts CUDA programs without a rest. Each must print one of the wanted lines twice, and nothing else."""
    script = f"""
import select, subprocess, sys
print("running", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    result = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0 and result.stdout in [f"{{line}}\\n" * 2 for line in {want!r}], result
"""
    with running(machine, "python", "-c", script, os.environ["CUDACTX_TEST_PROGRAM"], "resolver", "modes") as loop:
        assert loop.stdout.readline() == "running\n"
        yield


def status():
    return json.loads(shell("/usr/bin/cudactx node status --json"))["node"]


def test_installing_and_upgrading_turn_nothing_on(machine, manager):
    for release in DIST, LATER:
        manager.put(release)
        assert not status()["on"]
        assert PRELOAD_FILE.read_text() == OTHERS
        assert machine.run("python", "train.py") == "[2, 2]"
        assert machine.run("/usr/bin/cudactx", "run", "--", "python", "train.py") == "[4, 4]"
        assert "'/usr/lib/cudactx/libasan" in machine.run("/usr/bin/cudactx", "env")
    assert "cudactx" not in shell("systemd-analyze verify /usr/lib/systemd/system/cudactx-export.service")
    assert Path("/usr/share/cudactx/monitor/rules.yml").is_file()
    shell(manager.remove)
    assert not Path("/usr/lib/cudactx").exists()


def test_an_upgrade_keeps_the_node_on_and_a_removal_turns_it_off(machine, manager):
    manager.put(DIST)
    shell("/usr/bin/cudactx node on --sync spin --queries sleep")
    with running(machine, "python", "-c", JOB) as job, running(machine, "python", "-c", JOB) as idle_job:
        assert ask(job) == "[1, 1] [1, 1]"
        with starting_programs(machine, ["1 driver"]):
            manager.put(LATER)
        upgraded = status()
        assert upgraded.pop("release").startswith("v99.0.0")
        assert upgraded == {"on": True, "works": True, "policy": "spin", "queries": "sleep"}
        shell("cmp /usr/lib/cudactx/libcudactx-shim.so /usr/lib/cudactx/node/libcudactx-shim.so")
        # The idle one has the old first stage, and only now loads the driver.
        assert ask(job) == ask(idle_job) == "[1, 1] [1, 1]"

        with starting_programs(machine, ["1 driver", "2 driver"]):
            shell(manager.remove)
        assert PRELOAD_FILE.read_text() == OTHERS
        assert not Path("/usr/bin/cudactx").exists()
        assert ask(job) == "[1, 1] [2, 2]"


def test_an_upgrade_leaves_the_files_whole_for_jobs_under_run(machine, manager):
    manager.put(DIST)
    program = ["/usr/bin/cudactx", "run", "--", "python", "-c", JOB]
    with running(machine, *program) as job:
        assert ask(job) == "[4, 4] [4, 4]"
        manager.put(LATER)
        assert ask(job) == "[4, 4] [4, 4]"


def test_a_purge_leaves_nothing():
    MANAGERS["dpkg"].put(DIST)
    shell("/usr/bin/cudactx node on; dpkg --purge cudactx")
    assert not Path("/usr/lib/cudactx").exists() and not PRELOAD_FILE.exists()
