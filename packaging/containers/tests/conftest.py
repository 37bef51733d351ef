"""A node with cudactx installed as the manual says. .ci/containers runs these tests in namespaces of their own."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

if "CUDACTX_TEST_BUILT" not in os.environ:
    pytest.exit("these tests rewrite /etc and /usr/local, so only .ci/containers may run them")

BUILT = Path(os.environ["CUDACTX_TEST_BUILT"])
RECIPES = Path(__file__).parent.parent
COMMAND = Path("/usr/local/bin/cudactx")
WRAPPERS = Path("/usr/local/libexec/cudactx")
IMAGES = Path("/var/lib/images")
DRIVER = "/usr/lib64/nvidia/libcuda.so.1"

# What "train" prints: for each of the two devices, its flags and who did its waiting.
SLEEPS = "4 shim\n4 shim\n"
UNTOUCHED = "2 driver\n2 driver\n"

# Like PyTorch, it fails without a temporary directory.
TRAIN = "#!/bin/sh\nmktemp -d >/dev/null && exec program resolver modes\n"
# It waits for the GPU until it is stopped, and then exits with 7.
SERVE = "#!/bin/sh\ntrap 'exit 7' TERM\nprogram resolver job waits 1000000 &\nwait\n"
# It prints what a process inherits.
INHERITED = """#!/bin/sh
echo $$; umask; pwd; ls /proc/$$/fd
grep -E '^(Uid|Gid|Groups|Sig(Blk|Ign)|Cap|NoNewPrivs|Seccomp)' /proc/self/status; grep . /proc/$$/limits
env | grep -vE '^(LD_PRELOAD|HOSTNAME)='
printf '<%s>' "$@"; exit 42
"""


def pytest_addoption(parser):
    parser.addoption("--benchmark", action="store_true")


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if (item.path.name == "test_benchmark.py") == config.getoption("--benchmark")]


def attempt(*words, **options):
    """Returns a command's exit code, and all that it printed."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, check=False, **options)
    return done.returncode, done.stdout


def run(*words, **options):
    code, output = attempt(*words, **options)
    assert code == 0, output
    return output


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def place(path, content, mode=0o755):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else Path(content).read_bytes())
    path.chmod(mode)


@contextmanager
def changed(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    try:
        yield
    finally:
        path.write_text(text)


def switched_off(runtime):
    return changed(WRAPPERS / runtime, "#export", "export")


@contextmanager
def moved(path, to):
    shutil.move(path, to)
    try:
        yield
    finally:
        shutil.move(to, path)


@contextmanager
def daemon(*words):
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def jobs():
    """Returns the processes under the shim that "cudactx ps" sees on the host."""
    return [job for job in json.loads(run(COMMAND, "ps", "--json")).get("processes", []) if job["state"] == "sleeping"]


def build_images():
    """Makes one with this machine's glibc, one with musl, and one with no C library."""
    glibc, musl, static = (IMAGES / name for name in ("glibc", "musl", "static"))
    programs = [shutil.which(name) for name in ("sh", "mktemp", "env", "grep", "ls", "touch", "sleep", "true", "setpriv")]
    for program in [*programs, BUILT / "program", COMMAND]:
        place(glibc / "bin" / Path(program).name, Path(program))
    for library in set(re.findall(r"(/\S+) \(0x", run("ldd", *programs, COMMAND))):
        real = Path(library).resolve()
        place(f"{glibc}{real}", real)
        Path(f"{glibc}{library}").parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(f"{glibc}{library}").symlink_to(real)
    for name, script in ("train", TRAIN), ("serve", SERVE), ("inherited", INHERITED):
        place(glibc / "bin" / name, script)
    place(f"{glibc}{DRIVER}", BUILT / "libcuda.so.1")
    for name in "tmp", "proc", "sys", "dev", "etc":
        (glibc / name).mkdir()
    (glibc / "tmp").chmod(0o1777)

    source = '#include <stdio.h>\nint main(void) { return puts("ran") < 0; }'
    (static / "bin").mkdir(parents=True)
    run("gcc", "-static", "-o", static / "bin/train", "-xc", "-", input=source)
    (musl / "bin").mkdir(parents=True)
    run("musl-gcc", "-o", musl / "bin/train", "-xc", "-", input=source)
    (loader,) = Path("/lib").glob("ld-musl-*.so.1")
    place(f"{musl}{loader}", loader)
    for image in glibc, musl, static:
        run("tar", "-C", image, "-cf", f"{image}.tar", ".")


@pytest.fixture(scope="session", autouse=True)
def node():
    place(COMMAND, BUILT / "cudactx")
    for runtime in "crun", "runc":
        place(WRAPPERS / runtime, RECIPES / "runtime.sh")
    # Debian does not have NVIDIA's runtime. It takes runc's arguments, and hands them to the runc on PATH.
    place("/usr/bin/nvidia-container-runtime", '#!/bin/sh\nexec runc "$@"\n')
    Path.home().mkdir()
    build_images()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as system_log:
        system_log.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        system_log.setblocking(False)
        yield system_log


@pytest.fixture(autouse=True)
def logged(node):
    """Returns a function that gives what cudactx has sent to the system log since the last call."""

    def read():
        lines = []
        with suppress(BlockingIOError):
            while True:
                lines.append(node.recv(65536).decode())
        return "\n".join(line for line in lines if re.match(r"<\d+>cudactx\[", line))

    read()
    return read


@pytest.fixture(scope="session")
def podman(node):
    """Returns the words that start Podman, which has the images and a GPU by CDI."""
    place("/etc/containers/containers.conf.d/cudactx.conf", RECIPES / "podman.conf")
    settings = """
        [containers]
        netns = "none"
        pids_limit = 0
        default_ulimits = ["nofile=512:1024", "nproc=1024:1024"]
        log_driver = "k8s-file"
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
    """
    place("/etc/containers/containers.conf", settings)
    place("/etc/containers/storage.conf", '[storage]\ndriver = "vfs"\nrunroot = "/run/podman"\ngraphroot = "/var/lib/podman"\n')
    # As NVIDIA's own specification does, it sets the variable to "void". The node is another /dev/null.
    run("cp", "-a", "/dev/null", "/dev/nvidia0")
    edits = {"deviceNodes": [{"path": "/dev/nvidia0"}], "env": ["NVIDIA_VISIBLE_DEVICES=void"]}
    devices = [{"name": "0", "containerEdits": edits}]
    place("/etc/cdi/nvidia.json", json.dumps({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices}))
    for image in "glibc", "musl", "static":
        search = f"ENV LD_LIBRARY_PATH={Path(DRIVER).parent}"
        run("podman", "import", "--change", search, "--change", "CMD train", IMAGES / f"{image}.tar", f"localhost/{image}")
    return ["podman"]
