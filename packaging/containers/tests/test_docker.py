import os
import re
from pathlib import Path

import pytest
from conftest import DRIVER, IMAGES, RECIPES, SLEEPS, UNTOUCHED, WRAPPERS, attempt, daemon, eventually, jobs, moved, place, run

SOCKET = "unix:///run/test-docker.sock"
DOCKER = ("docker", "--host", SOCKET)
START = (*DOCKER, "run", "--network", "none", "--env", f"LD_LIBRARY_PATH={os.path.dirname(DRIVER)}")
GPU = ("--env", "NVIDIA_VISIBLE_DEVICES=all")


@pytest.fixture(scope="module", autouse=True)
def engine(node):
    flags = ("--storage-driver=vfs", "--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false")
    (path,) = re.findall(r"^Environment=(PATH=.*)", (RECIPES / "docker.conf").read_text(), re.MULTILINE)
    nvidia = ("--add-runtime", "nvidia=nvidia-container-runtime")
    with daemon("env", f"{path}:{os.environ['PATH']}", "dockerd", "--host", SOCKET, *nvidia, *flags):
        eventually(lambda: attempt(*DOCKER, "version")[0] == 0)
        for image in "glibc", "musl":
            run(*DOCKER, "import", IMAGES / f"{image}.tar", image)
        yield


def test_which_containers_sleep(logged):
    hardened = ("--read-only", "--tmpfs", "/tmp", "--user", "1000", "--cap-drop", "all", "--security-opt", "no-new-privileges")
    assert run(*START, *GPU, *hardened, "glibc", "train") == SLEEPS
    assert run(*START, "--device", "/dev/null:/dev/nvidia0", "glibc", "train") == SLEEPS
    assert run(*START, "glibc", "train") == UNTOUCHED
    assert run(*START, *GPU, "--env", "CUDACTX_DISABLE=true", "glibc", "train") == UNTOUCHED
    assert run(*START, *GPU, "--runtime", "nvidia", "glibc", "train") == SLEEPS
    assert run(*START, "--env", "CUDA_VERSION=8.0.61", "glibc", "train") == SLEEPS
    assert run(*START, *GPU, "musl", "train") == "ran\n"
    assert logged() == ""


def test_containers_start_without_the_scripts():
    with moved(WRAPPERS, "/usr/local/removed"):
        assert run(*START, *GPU, "glibc", "train") == UNTOUCHED


@pytest.mark.parametrize(("flags", "printed"), [(GPU, SLEEPS), ((), UNTOUCHED)], ids=["gpu", "none"])
def test_a_command_that_joins(logged, flags, printed):
    name = run(*START, "--detach", *flags, "glibc", "sleep", "1000").strip()
    assert (run(*DOCKER, "exec", "--user", "1000", name, "train"), logged()) == (printed, "")
    run(*DOCKER, "rm", "--force", name)
    assert not list(Path("/run").glob("**/cudactx-shim"))


def test_the_hook_of_ctr():
    place("/usr/local/bin/nvidia-container-cli", "#!/bin/sh\n")
    ctr = ("ctr", "--address", "/run/docker/containerd/containerd.sock", "run", "--rm", "--cpu-shares=0", "--gpus", "0")
    assert run(*ctr, *START[-2:], "--env", "PATH=/bin", "--rootfs", IMAGES / "glibc", "job", "train") == SLEEPS


def test_a_missing_entry_point_is_the_runtimes_error():
    code, output = attempt(*START, *GPU, "glibc", "nothing")
    assert code == 127 and "executable file not found in $PATH" in output


def test_a_restart():
    name = run(*START, "--detach", *GPU, "glibc", "serve").strip()
    (before,) = eventually(jobs)
    run(*DOCKER, "restart", "--time", "100", name)
    (after,) = eventually(jobs)
    assert before["pid"] != after["pid"]
    run(*DOCKER, "stop", "--time", "100", name)
    assert run(*DOCKER, "wait", name) == "7\n"
    assert "/dev/cudactx" not in run(*DOCKER, "inspect", name) + run(*DOCKER, "diff", name)
