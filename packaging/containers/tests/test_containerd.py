"""Runs the NRI plugin as its DaemonSet says, and asks containerd for pods as a kubelet does, through the
Container Runtime Interface (CRI)."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
import yaml
from conftest import BUILT, DRIVER, IMAGES, RECIPES, SLEEPS, UNTOUCHED, attempt, daemon, eventually, jobs, place, run

SOCKET = "/run/test-containerd.sock"
CTR = ("ctr", "--address", SOCKET, "--namespace", "k8s.io")
LOGS = Path("/var/log/pod")
PLUGIN = RECIPES.parent / "nri"
DAEMON_SET = yaml.safe_load((PLUGIN / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
# This is not the DaemonSet's directory, so that the plugin must learn the node's name for it.
COPIES = Path("/var/lib/elsewhere")
SERIAL = count()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Encodes a protocol buffer from pairs of a field's number and its value. The numbers are those of CRI's api.proto."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def call(method, *fields, service="RuntimeService"):
    """Makes a gRPC call, and returns the ID with which its answer starts."""
    request = message(*fields)
    curl = ["curl", "-sS", "--noproxy", "*", "--http2-prior-knowledge", "--unix-socket", SOCKET, "--dump-header", "/dev/stderr"]
    curl += ["-H", "content-type: application/grpc", "-H", "te: trailers", "--data-binary", "@-"]
    curl += [f"http://localhost/runtime.v1.{service}/{method}"]
    done = subprocess.run(curl, input=b"\0" + len(request).to_bytes(4, "big") + request, capture_output=True, check=True)
    assert b"grpc-status: 0" in done.stderr, done.stderr.decode()
    return done.stdout[7:].decode(errors="replace")


def is_known(image):
    """The CRI plugin learns of an imported image a little later than containerd does."""
    return call("ImageStatus", (1, message((1, image))), service="ImageService") != ""


# A pod is on the node's network, and so needs no network plugin. Each container has its own processes.
NAMESPACES = message((1, 2), (2, 1))


def variable(name, value):
    return 6, message((1, name), (2, value))


def mount(inside, on_node, read_only=False):
    return 7, message((1, inside), (2, str(on_node)), (3, read_only))


class Pod:
    def __init__(self, name):
        self.uid = f"uid-of-{name}"
        metadata = message((1, name), (2, self.uid), (3, "default"))
        self.config = message((1, metadata), (3, str(LOGS)), (8, message((2, message((1, NAMESPACES))))))
        self.id = call("RunPodSandbox", (1, self.config))

    def start(self, image, user, *fields):
        """Starts a container with a read-only root, no capabilities, and the default seccomp profile."""
        name = f"container-{next(SERIAL)}"
        no_capabilities, runtime_default = message((2, "ALL")), message((1, 0))
        security = [(1, no_capabilities), (3, NAMESPACES), (5, message((1, user))), (7, True), (11, True), (15, runtime_default)]
        config = [(1, message((1, name))), (2, message((1, f"localhost/{image}:latest"))), (11, name)]
        config = message(*config, (15, message((2, message(*security)))), *fields)
        return Container(call("CreateContainer", (1, self.id), (2, config), (3, self.config)), LOGS / name)

    def job(self, program, *fields):
        driver = variable("LD_LIBRARY_PATH", os.path.dirname(DRIVER))
        return self.start("glibc", 1000, (3, program), driver, mount("/tmp", "/var/tmp"), *fields)

    def train(self, *fields):
        container = self.job("train", *fields)
        eventually(lambda: container.output().count("\n") >= 2)
        container.remove()
        return container.output()


class Container:
    def __init__(self, id, log):
        self.id, self.log = id, log
        call("StartContainer", (1, id))

    def output(self):
        return "".join(line.split(" ", 3)[3] for line in self.log.read_text().splitlines(keepends=True))

    def signal(self, number):
        os.kill(int(Path(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{self.id}/init.pid").read_text()), number)

    def remove(self):
        call("StopContainer", (1, self.id))
        has_exited = message((1, self.id), (2, message((1, 2))))
        eventually(lambda: call("ListContainers", (1, has_exited)))
        call("RemoveContainer", (1, self.id))


def build_plugin(podman):
    """No registry is asked. The test image stands in for both bases, with this machine's Go mounted into it."""
    go = [f"--volume={BUILT}/go/{name}:/{name}" for name in ("GOROOT", "GOMODCACHE", "GOCACHE")]
    variables = "PATH=/GOROOT/bin:/bin", "GOMODCACHE=/GOMODCACHE", "GOCACHE=/GOCACHE", "GOPROXY=off"
    run(
        *podman,
        "import",
        *(f"--change=ENV {entry}" for entry in variables),
        IMAGES / "glibc.tar",
        "docker.io/library/golang:1.26",
    )
    run(*podman, "import", IMAGES / "glibc.tar", "docker.io/library/debian:stable-slim")
    flags = ("--pull-never", "--network=host", "--isolation=chroot", "--layers=false", "--file", PLUGIN / "Dockerfile")
    run(*podman, "build", *flags, *go, "--tag", "localhost/cudactx-nri", BUILT / "source")


@pytest.fixture(scope="module")
def pods(podman, tmp_path_factory):
    """Returns one pod for the plugin and one for jobs. Nothing in containerd's settings is for cudactx."""
    directory = tmp_path_factory.mktemp("containerd")
    settings = """
        version = 3
        [plugins."io.containerd.cri.v1.images"]
        snapshotter = "native"
        pinned_images = {sandbox = "localhost/pause:latest"}
        [plugins."io.containerd.cri.v1.runtime"]
        restrict_oom_score_adj = true
        disable_apparmor = true
    """
    (directory / "config.toml").write_text(settings)
    run(*podman, "create", "--name", "pause", "glibc")
    run(*podman, "commit", "--change", 'CMD ["sleep", "1000"]', "pause", "localhost/pause")
    run(*podman, "rm", "pause")
    build_plugin(podman)
    images = [f"localhost/{name}:latest" for name in ("glibc", "pause", "cudactx-nri")]
    run(*podman, "save", "--multi-image-archive", "--output", directory / "images", *images)
    LOGS.mkdir()
    COPIES.mkdir()
    # containerd gives each pod a share of the CPU, for which a test machine's cgroup2 may have no controller.
    without_shares = """[ ! -f config.json ] || sed -i 's/"shares":2//' config.json"""
    place(directory / "bin/runc", f'#!/bin/sh\n{without_shares}\nexec /usr/bin/runc "$@"\n')
    path = f"PATH={directory}/bin:{BUILT}/containerd:{os.environ['PATH']}"
    with daemon("env", path, "containerd", "--address", SOCKET, "--config", directory / "config.toml"):
        eventually(lambda: attempt(*CTR, "version")[0] == 0)
        run(*CTR, "images", "import", "--snapshotter", "native", directory / "images")
        eventually(lambda: all(map(is_known, images)))
        both = Pod("plugin"), Pod("train")
        yield both
        for pod in both:
            call("RemovePodSandbox", (1, pod.id))


@pytest.fixture
def pod(pods):
    return pods[1]


CONNECTED = "now get the shim"


@pytest.fixture
def plugin(pods):
    """Returns a function that runs the DaemonSet's container, once that has printed the awaited words."""

    @contextmanager
    def running(*fields, awaited=CONNECTED, volumes=("nri", "copies")):
        (spec,) = DAEMON_SET["containers"]
        on_node = {volume["name"]: volume["hostPath"]["path"] for volume in DAEMON_SET["volumes"]} | {"copies": COPIES}
        mounts = [
            mount(m["mountPath"], on_node[m["name"]], m.get("readOnly", False))
            for m in spec["volumeMounts"]
            if m["name"] in volumes
        ]
        fields_of_pod = {"metadata.uid": pods[0].uid}
        variables = [variable(v["name"], fields_of_pod[v["valueFrom"]["fieldRef"]["fieldPath"]]) for v in spec["env"]]
        container = pods[0].start(spec["image"], spec["securityContext"]["runAsUser"], *mounts, *variables, *fields)
        try:
            eventually(lambda: awaited in container.output())
            yield container
        finally:
            print(container.output())
            container.remove()

    return running


# Three of the ways in which NVIDIA's device plugin hands out a GPU.
VARIABLE = variable("NVIDIA_VISIBLE_DEVICES", "GPU-a0a0a0a0")
DEVICE = (8, message((1, "/dev/nvidia0"), (2, "/dev/null"), (3, "rw")))
CDI = (17, message((1, "nvidia.com/gpu=0")))


def argument(word):
    return 4, word


def test_which_containers_sleep(plugin, pod):
    with plugin():
        assert [pod.train(way) for way in (VARIABLE, DEVICE, CDI)] == [SLEEPS] * 3
        assert pod.train(DEVICE, variable("LD_PRELOAD", "libdl.so.2")) == SLEEPS
        assert pod.train() == UNTOUCHED
        assert pod.train(DEVICE, variable("CUDACTX_DISABLE", "1")) == UNTOUCHED
        assert not list(COPIES.iterdir())


def test_policies(plugin, pod):
    with plugin(argument("--sync=block,1=spin")):
        assert pod.train(DEVICE) == "4 shim\n1 driver\n"
        assert pod.train(DEVICE, variable("CUDACTX_SYNC", "spin")) == "1 driver\n1 driver\n"
    with plugin(argument("--sync=block,GPU-a0=spin"), variable("CUDACTX_LIBRARY", DRIVER)):
        assert pod.train(DEVICE) == "1 driver\n4 shim\n"


def test_a_long_job_outlasts_the_plugin(plugin, pod):
    """The host sees it, commands that join it sleep, and its copy goes only after it."""
    with plugin():
        server = pod.job("serve", VARIABLE)
    (job,) = eventually(jobs)
    assert server.id in Path(f"/proc/{job['pid']}/cgroup").read_text()
    with plugin():
        assert SLEEPS in call("ExecSync", (1, server.id), (2, "train"))
    server.remove()
    assert len(list(COPIES.iterdir())) == 1
    with plugin():
        assert not list(COPIES.iterdir())


def test_a_plugin_that_is_down(plugin, pod):
    with plugin() as container:
        container.signal(signal.SIGKILL)
        assert pod.train(DEVICE) == UNTOUCHED


def test_a_plugin_that_dies_with_a_request_unanswered(plugin, pod):
    with plugin() as container:
        container.signal(signal.SIGSTOP)
        killer = threading.Timer(1, container.signal, [signal.SIGKILL])
        killer.start()
        assert pod.train(DEVICE) == UNTOUCHED
        killer.join()


def test_a_plugin_that_is_slow(plugin, pod):
    with plugin() as container:
        container.signal(signal.SIGSTOP)
        assert pod.train(DEVICE) == UNTOUCHED
        container.signal(signal.SIGCONT)
        eventually(lambda: container.output().count(CONNECTED) == 2)
        assert pod.train(DEVICE) == SLEEPS


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ([argument("--sync=blok")], {"awaited": 'did you mean "block"'}),
        ([argument("--sync=name:*H100*=block")], {"awaited": "needs a list of the node's GPUs"}),
        ([], {"awaited": "has no directory of the node", "volumes": ["nri"]}),
        ([variable("CUDACTX_DISABLE", "1")], {"awaited": "off=true"}),
    ],
    ids=["a wrong flag", "no driver", "no directory", "switched off"],
)
def test_a_plugin_that_is_wrong_or_off(plugin, pod, fields, options):
    with plugin(*fields, **options):
        assert pod.train(DEVICE) == UNTOUCHED
