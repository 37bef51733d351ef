"""Runs a CUDA program in the real Apptainer, as an ordinary user. .ci/node runs these tests."""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import ROOT, UID, add_user, install_deb, node_on, shell

APPTAINER = Path("/run/apptainer")  # the tools' own directory may be closed to other users
CONF = APPTAINER / "etc/apptainer/apptainer.conf"
HOME = Path("/run/student")
SLEEPS, UNTOUCHED = "4 shim\n4 shim\n", "2 driver\n2 driver\n"


class User:
    def __init__(self):
        self.words = add_user(HOME)

    def run(self, script):
        """Returns what a script prints, and what it complains of. It must succeed."""
        variables = {"HOME": str(HOME), "PATH": f"{APPTAINER}/bin:/usr/bin:/bin:/usr/sbin"}
        words = [*self.words, "sh", "-ec", script]
        result = subprocess.run(words, cwd=HOME, env=variables, capture_output=True, text=True, timeout=300, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout, result.stderr

    def want(self, flags, output, start=""):
        """Checks a job's output, and that it complains of nothing that it did not before cudactx was there."""
        assert self.run(start + job(flags)) == (output, self.complaints[flags])


FLAGS = [f"{driver} {isolation}".strip() for driver in ("", "--nv") for isolation in ("", "-e", "-C")] + [
    "--no-home",
    "--writable",
]


def job(flags):
    """With --nv the driver comes from the node, and otherwise it is in the image."""
    return f"apptainer exec {flags} {'bare' if '--nv' in flags else 'whole'} /bin/program resolver modes"


@pytest.fixture(scope="module")
def user(machine):
    user = User()
    program = shlex.quote(os.environ["CUDACTX_TEST_PROGRAM"])
    shell(f"""
        mount --mkdir --bind {os.environ["CUDACTX_TEST_APPTAINER"]} {APPTAINER}
        cp {CONF} /run/apptainer.conf
        mount --bind /run/apptainer.conf {CONF}
        install {machine.home}/driver/libcuda.so.1 /usr/lib
        ldconfig -X

        cd {HOME}
        mkdir -p root/bin root/etc root/tmp root/var/tmp root{HOME}
        touch root/etc/passwd root/etc/group root/etc/hosts root/etc/localtime root/etc/resolv.conf
        cp /bin/sh {program} root/bin
        cp --dereference --parents $(ldd root/bin/* | grep -o '[[:space:]]/[^ ]*' | sort -u) root
        cp --dereference --parents /lib/$(gcc -print-multiarch)/libpthread.so.0 /lib/$(gcc -print-multiarch)/libdl.so.2 root
        chown -R {UID} root
    """)
    user.run("apptainer build --sandbox bare root; cp /usr/lib/libcuda.so.1 root/lib; apptainer build --sandbox whole root")
    user.complaints = {}
    for flags in FLAGS:
        output, user.complaints[flags] = user.run(job(flags))
        assert output == UNTOUCHED
    install_deb()
    return user


@contextmanager
def configured():
    before = CONF.read_text()
    CONF.write_text(before + (ROOT / "packaging/system/apptainer.conf").read_text())
    try:
        yield
    finally:
        CONF.write_text(before)


RUN, ENV = "cudactx run -- ", 'eval "$(cudactx env)"; '


@pytest.mark.parametrize("flags", FLAGS)
def test_under_run(user, flags):
    asks_for_no_variables = "-e" in flags.split() or "-C" in flags
    user.want(flags, UNTOUCHED if asks_for_no_variables else SLEEPS, RUN)


@pytest.mark.parametrize("flags", ["", "--nv", "--writable"])
@pytest.mark.parametrize("start", [ENV, RUN + "env "])
def test_from_a_script_under_run_or_env(user, start, flags):
    user.want(flags, SLEEPS, start)


def test_a_policy_comes_along(user):
    user.want("--nv", "4 shim\n1 driver\n", "cudactx run --sync block,1=spin -- ")


@pytest.mark.parametrize("flags", FLAGS[:-1])
def test_on_a_node_that_is_on_and_then_off(user, flags):
    with configured():
        with node_on():
            user.want(flags, UNTOUCHED if "-C" in flags else SLEEPS)  # which leaves out all that apptainer.conf binds
        user.want(flags, UNTOUCHED)


@pytest.mark.parametrize("flags", FLAGS[:-1])
def test_the_manuals_variable_binds_the_files_into_a_contained_job_too(user, flags):
    (variable,) = re.findall(r"^export APPTAINER_BIND=.*\n", (ROOT / "docs/cluster.md").read_text(), re.MULTILINE)
    with configured():
        with node_on():
            user.want(flags, SLEEPS, variable)
        user.want(flags, UNTOUCHED, variable)


def test_the_nodes_policy_holds_below_the_jobs(user):
    with configured(), node_on("--sync spin"):
        user.want("--nv -e", "1 driver\n1 driver\n")
        user.want("--nv", SLEEPS, "CUDACTX_SYNC=block ")
        user.want("--nv", SLEEPS, "cudactx run --sync block -- ")
        user.want("--nv -e", UNTOUCHED, "APPTAINERENV_CUDACTX_DISABLE=1 ")


def test_without_the_configuration_a_node_that_is_on_changes_nothing(user):
    with node_on():
        user.want("--nv", UNTOUCHED)


def test_a_writable_container_still_starts(user):
    with configured(), node_on():
        output, complaints = user.run(job("--writable"))
    assert output == UNTOUCHED and "ld.so:" not in complaints


def test_containers_still_start_after_the_package_is_removed(user):
    with configured():
        shell("cudactx node on; dpkg --remove cudactx")
        user.want("--nv", UNTOUCHED)
