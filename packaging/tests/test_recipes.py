"""Runs each recipe's command under the conditions that the recipe sets, with no container engine. See also test_cluster.py."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from conftest import DIST, PYTHON, ROOT
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

RECIPES = ROOT / "packaging/deploy"


def confined(machine, user, words, tmp, **variables):
    """Runs a command as a user without a home, on a read-only root. /tmp is a new one, with the mount options in tmp."""
    script = f"""set -e
        for dir in /var/tmp /var/cache; do mount -t tmpfs -o ro x $dir; done
        mount -t tmpfs -o {tmp} x /tmp
        mount -o remount,bind,ro /
        exec setpriv --reuid={user} --regid={user} --clear-groups --nnp "$@"
    """
    return machine.run("unshare", "-m", "sh", "-c", script, "sh", *words, HOME="/", XDG_CACHE_HOME=None, TMPDIR=None, **variables)


SHIPPED = [*sorted(RECIPES.iterdir()), ROOT / "packaging/system/apptainer.conf", ROOT / "packaging/system/enroot.fstab"]


@pytest.mark.parametrize("recipe", SHIPPED, ids=lambda path: path.name)
def test_the_manual_links_to_it(recipe):
    links = {link for page in (ROOT / "docs").glob("*.md") for link in re.findall(r"\]\(\.\./([^)]+)\)", page.read_text())}
    assert str(recipe.relative_to(ROOT)) in links


def test_dockerfile(machine, tmp_path):
    steps = dict(line.split(" ", 1) for line in (RECIPES / "Dockerfile").read_text().splitlines())
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path], check=True)
    pip, *arguments = shlex.split(steps["RUN"].replace("/wheels", str(DIST)))
    subprocess.run([sys.executable, "-m", pip, "--python", tmp_path / "bin/python", *arguments], check=True)
    assert machine.run(*json.loads(steps["CMD"]), PATH=tmp_path / "bin") == "[4, 4]"


def test_pod(machine):
    pod = yaml.safe_load((RECIPES / "pod.yaml").read_text())["spec"]
    (container,) = pod["containers"]
    (mount,) = container["volumeMounts"]
    assert pod["volumes"] == [{"name": mount["name"], "emptyDir": {}}] and container["securityContext"]["readOnlyRootFilesystem"]

    def start(tmp):
        return confined(machine, pod["securityContext"]["runAsUser"], container["args"], tmp)

    assert mount["mountPath"] == "/tmp"
    for as_mounted in "mode=777", "mode=2777,gid=1000", "mode=1777,noexec":
        assert start(as_mounted) == "[4, 4]"
    with pytest.raises(AssertionError, match="No usable temporary directory"):
        start("mode=755")


def test_systemd(machine, tmp_path):
    text = (RECIPES / "train.service").read_text().replace("/opt/train", str(machine.venv))
    (tmp_path / "train.service").write_text(text)
    verify = ["systemd-analyze", "verify", tmp_path / "train.service"]
    assert "train.service" not in subprocess.run(verify, capture_output=True, text=True, check=True).stderr

    # The variable is taken as systemd has read it, since that must leave its $ alone.
    dump = subprocess.run(["env", "SYSTEMD_LOG_LEVEL=debug", *verify], capture_output=True, text=True, check=True).stdout
    (preload,) = re.findall(r"Environment: LD_PRELOAD=(.*\$PLATFORM.*)", dump)
    unit = configparser.ConfigParser()
    unit.read_string(text)
    service = unit["Service"]
    tmp = "mode=1777" if service.getboolean("PrivateTmp", False) else "mode=755"
    assert confined(machine, 1000, shlex.split(service["ExecStart"]), tmp, LD_PRELOAD=preload) == "[4, 4]"


def test_jupyter(machine, tmp_path):
    (tmp_path / "cudactx").mkdir()
    shutil.copy(RECIPES / "kernel.json", tmp_path / "cudactx")
    manager = KernelManager(
        kernel_name="cudactx",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(tmp_path)]),
        transport="ipc",
        connection_file=str(tmp_path / "connection.json"),
        ip=str(tmp_path / "socket"),
    )
    path = f"{os.path.dirname(sys.executable)}:{machine.environment['PATH']}"  # this Python has ipykernel
    manager.start_kernel(cwd=machine.home, env={**machine.environment, "PATH": path})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        reply = client.execute("import train", user_expressions={"flags": "train.flags()"}, reply=True, timeout=120)
        assert reply["content"]["user_expressions"]["flags"]["data"]["text/plain"] == "[4, 4]"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
