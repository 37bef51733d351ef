"""Calls runc and crun directly, on a bundle that lasts."""

import json
import os
import socket
from pathlib import Path

import pytest
from conftest import COMMAND, DRIVER, IMAGES, SLEEPS, UNTOUCHED, WRAPPERS, attempt, moved, place, run, switched_off


class Bundle:
    def __init__(self, runtime, directory):
        self.runtime, self.directory = runtime, directory
        run(runtime, "spec", cwd=directory)
        self.config = json.loads(self.text())
        self.config["root"] = {"path": str(IMAGES / "glibc"), "readonly": True}
        self.config["mounts"].append({"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"})
        self.config["process"]["terminal"] = False
        self.config["process"]["env"] += ["NVIDIA_VISIBLE_DEVICES=0", f"LD_LIBRARY_PATH={os.path.dirname(DRIVER)}"]
        self.set_program("train")

    def text(self):
        return (self.directory / "config.json").read_text()

    def set_program(self, *words):
        self.config["process"]["args"] = list(words)
        (self.directory / "config.json").write_text(json.dumps(self.config))

    def bind(self, source, destination):
        self.config["mounts"].append({"destination": destination, "type": "bind", "source": source, "options": ["bind"]})

    def words(self, directory=WRAPPERS):
        # crun's filter of devices needs CAP_SYS_RESOURCE, which a test machine may lack.
        return [f"{directory}/{self.runtime}", *(["--cgroup-manager", "disabled"] if self.runtime == "crun" else [])]

    def start(self):
        return run(*self.words(), "run", "job", cwd=self.directory)


@pytest.fixture(params=["crun", "runc"])
def bundle(request, tmp_path):
    return Bundle(request.param, tmp_path)


def test_a_bundle_that_is_started_many_times(bundle):
    assert bundle.start() == SLEEPS
    edited = bundle.text()
    assert bundle.start() == SLEEPS and bundle.text() == edited
    with switched_off(bundle.runtime):
        assert bundle.start() == UNTOUCHED
    assert json.loads(bundle.text()) == bundle.config


def test_a_root_that_nobody_can_write_to(bundle):
    root = bundle.directory / "root"
    run("mount", "--mkdir", "--bind", "-o", "ro", IMAGES / "glibc", root)
    bundle.config["root"]["path"] = "root"
    bundle.set_program("train")
    try:
        assert run(*bundle.words(), "run", f"--bundle={bundle.directory}", "job") == SLEEPS
    finally:
        run("umount", root)


def test_descriptors_reach_the_process(bundle):
    bundle.set_program("sh", "-c", "read line <&3; echo $line; ls /proc/1/fd; train")
    script = 'echo handed on | "$@" run --preserve-fds 1 job 3<&0 </dev/null'
    assert run("sh", "-c", script, "sh", *bundle.words(), cwd=bundle.directory) == "handed on\n0\n1\n2\n3\n" + SLEEPS


def test_socket_activation(bundle):
    bundle.set_program("sh", "-c", "env | grep LISTEN_; test -S /proc/1/fd/3 && train")
    activate = ("sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" run job 3<&0 </dev/null', "sh")
    with socket.socket(socket.AF_UNIX) as listener:
        without = run(*activate, *bundle.words("/usr/bin"), cwd=bundle.directory, stdin=listener)
        assert run(*activate, *bundle.words(), cwd=bundle.directory, stdin=listener) == without.replace(UNTOUCHED, SLEEPS)


def test_signals_that_the_caller_ignores(bundle):
    bundle.set_program("grep", "^Sig[BI]", "/proc/self/status")
    ignoring = ("env", "--ignore-signal=HUP,INT,PIPE,USR1", "--block-signal=USR2")
    without = attempt(*ignoring, *bundle.words("/usr/bin"), "run", "job", cwd=bundle.directory)
    assert attempt(*ignoring, *bundle.words(), "run", "job", cwd=bundle.directory) == without
    assert "/dev/cudactx" in bundle.text()


@pytest.mark.parametrize("way", ["LD_PRELOAD", "/etc/ld.so.preload"])
def test_a_container_that_preloads_a_library(bundle, way):
    source = '#include <unistd.h>\n__attribute__((constructor)) static void greet(void) { write(1, "hello\\n", 6); }'
    run("gcc", "-shared", "-fPIC", "-o", bundle.directory / "greet.so", "-xc", "-", input=source)
    bundle.bind("greet.so", "/tmp/greet.so")
    if way == "LD_PRELOAD":
        bundle.config["process"]["env"].append("LD_PRELOAD=/tmp/greet.so")
    else:
        (bundle.directory / "preload").write_text("/tmp/greet.so\n")
        bundle.bind("preload", way)
    bundle.set_program("program", "resolver", "modes")
    assert bundle.start() == "hello\n" + SLEEPS


@pytest.mark.parametrize("restrictions", ["nosuid,nodev", "nosuid,nodev,noexec"])
@pytest.mark.parametrize("mode", ["755", "700"])
@pytest.mark.parametrize("user_namespace", [False, True])
def test_a_bundle_on_a_restricted_mount(bundle, logged, restrictions, mode, user_namespace):
    directory = Path("/var/lib") / bundle.directory.name
    run("mount", "--mkdir", "-t", "tmpfs", "-o", f"{restrictions},mode={mode}", "bundle", directory)
    bundle.directory = directory
    bundle.config["process"]["user"] = {"uid": 1000, "gid": 1000}
    if user_namespace:
        bundle.config["linux"]["namespaces"].append({"type": "user"})
        for name in "uidMappings", "gidMappings":
            bundle.config["linux"][name] = [{"containerID": 0, "hostID": 100000, "size": 2000}]
    bundle.set_program("sh", "-c", "train; touch /dev/cudactx/a 2>&1 || true")
    assert (bundle.start(), logged()) == (SLEEPS + "touch: cannot touch '/dev/cudactx/a': Read-only file system\n", "")


def test_a_program_that_only_a_capability_may_run(bundle):
    place(bundle.directory / "private", IMAGES / "glibc/bin/program", 0o700)
    os.chown(bundle.directory / "private", 1234, 1234)
    bundle.bind("private", "/tmp/private")
    bundle.config["process"]["capabilities"] = {name: ["CAP_DAC_OVERRIDE"] for name in ("bounding", "effective", "permitted")}
    bundle.set_program("/tmp/private", "resolver", "modes")
    assert bundle.start() == SLEEPS


def test_selectors_that_need_the_nodes_driver(bundle, logged, monkeypatch):
    bundle.config["process"]["env"].append("CUDACTX_SYNC=block,GPU-a0=spin")
    bundle.set_program("train")
    assert bundle.start() == UNTOUCHED and "needs a list of the node's GPUs" in logged()
    monkeypatch.setenv("CUDACTX_LIBRARY", f"{IMAGES}/glibc{DRIVER}")
    assert (bundle.start(), logged()) == ("1 driver\n4 shim\n", "")


def test_a_runtime_and_a_command_in_other_places(bundle):
    with moved(f"/usr/bin/{bundle.runtime}", f"/usr/local/bin/{bundle.runtime}"), moved(COMMAND, "/usr/bin/cudactx"):
        assert bundle.start() == SLEEPS


def test_the_script_runs_the_next_runtime_on_path(bundle):
    for name in "earlier", "later":
        place(bundle.directory / name / bundle.runtime, f"#!/bin/sh\necho {name}")
    path = f"PATH={bundle.directory}/earlier:{WRAPPERS}:{WRAPPERS}/:{bundle.directory}/later:/usr/bin"
    assert run("env", path, *bundle.words(), "list") == "later\n"


@pytest.mark.parametrize(
    "content", ["#!/bin/sh\necho trouble; read line; kill -SEGV $$", "\x7fELF"], ids=["crashes", "cut short"]
)
def test_a_broken_command_stops_no_container(bundle, content):
    with moved(COMMAND, "/usr/local/removed"):
        place(COMMAND, content)
        assert bundle.start() == UNTOUCHED


def test_only_calls_that_can_start_a_process_pay_for_the_command(bundle):
    with moved(COMMAND, "/usr/local/removed"):
        place(COMMAND, f'#!/bin/sh\necho "$4" >>{bundle.directory}/reached')
        for name in "create", "run", "restore", "exec", "start", "state", "kill", "delete", "--version":
            attempt(WRAPPERS / bundle.runtime, name, "none")
    assert (bundle.directory / "reached").read_text().split() == ["create", "run", "restore", "exec"]


def test_other_calls_go_on_unchanged(bundle, logged):
    for words in ["--version"], ["list"], ["state", "none"], ["run", "--help"]:
        ours, theirs = (attempt(*bundle.words(directory), *words, cwd=bundle.directory) for directory in (WRAPPERS, "/usr/bin"))
        assert (ours[0], ours[1].count("\n")) == (theirs[0], theirs[1].count("\n"))  # errors have the time in them
    assert json.loads(bundle.text()) == bundle.config and logged() == ""
