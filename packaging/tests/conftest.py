"""A machine with the wheel in a fresh environment, the C test driver, and no Go. These tests run under .ci/isolated."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
assert "CUDACTX_TEST_ISOLATED" in os.environ and os.getppid() == 1, "these tests change /etc, so only .ci/isolated may run them"
DIST = Path(os.environ["CUDACTX_TEST_DIST"])

USER, UID = "student", 4321

# Other users must be able to run it, which they may not where the tools' own Python lies.
PYTHON = shutil.which("python3", path=os.defpath) or sys.executable

# A CUDA program. Like the runtime's cudaSetDeviceFlags, it asks for the flag yield (2) on each device.
# Like PyTorch's optimizers, it fails without a temporary directory.
TRAIN = """
import ctypes, os, tempfile

def flags(library="libcuda.so.1"):
    tempfile.gettempdir()
    cuda, count, word, result = ctypes.CDLL(library), ctypes.c_int(), ctypes.c_uint(), []
    assert cuda.cuInit(0) == cuda.cuDeviceGetCount(ctypes.byref(count)) == 0
    for device in range(count.value):
        assert cuda.cuDevicePrimaryCtxSetFlags_v2(device, 2) == 0
        assert cuda.cuDevicePrimaryCtxGetState(device, ctypes.byref(word), ctypes.byref(ctypes.c_int())) == 0
        result.append(word.value)
    return result

if __name__ == "__main__":
    print(flags())
"""


def shell(script):
    """Returns all that a script prints. It must succeed."""
    result = subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert result.returncode == 0, result.stdout
    return result.stdout.strip()


def add_user(home):
    """Makes the ordinary user, and returns the words that start a command as that."""
    shell(f"""
        echo '{USER}:x:{UID}:{UID}::{home}:/bin/sh' >>/etc/passwd
        echo '{USER}:x:{UID}:' >>/etc/group
        install -d -m 700 -o {UID} -g {UID} {home}
    """)
    return ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]


def install_deb():
    (package,) = DIST.glob(f"*_{shell('dpkg --print-architecture')}.deb")
    shell(f"dpkg --install {package}")


@contextmanager
def node_on(flags=""):
    shell(f"/usr/bin/cudactx node on {flags}")
    try:
        yield
    finally:
        shell("/usr/bin/cudactx node off")


@pytest.fixture
def tmp_path():
    """Takes the place of pytest's own, which is private. Root's programs get no shim from there."""
    with open_directory() as directory:
        yield directory


@contextmanager
def open_directory():
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        yield Path(directory).resolve()


class Machine:
    def __init__(self, home):
        self.home = home
        self.venv = home / "venv"
        self.environment = {
            "PATH": f"{self.venv}/bin:{home}/bin",
            "HOME": str(home),
            "XDG_CACHE_HOME": f"{home}/cache",
            "TMPDIR": str(home),
            "LD_LIBRARY_PATH": f"{home}/driver",
        }

    def run(self, *words, **variables):
        """Returns what a command prints. It must succeed, and a variable of None is left out."""
        environment = {name: str(value) for name, value in {**self.environment, **variables}.items() if value is not None}
        result = subprocess.run(words, cwd=self.home, env=environment, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return (result.stderr + result.stdout).strip()

    def python(self, code, *wrapper, **variables):
        """Runs a script in which cudactx, os and flags are imported."""
        script = self.home / "script.py"
        script.write_text("import cudactx, os\nfrom train import flags\n" + code)
        return self.run(*wrapper, "python", script, **variables)

    def install(self, *options):
        pip = [sys.executable, "-m", "pip", "--python", self.venv / "bin/python"]
        subprocess.run([*pip, "install", "-q", "--no-index", "--find-links", DIST, *options, "cudactx"], check=True)


@pytest.fixture(scope="session")
def machine():
    with open_directory() as home:
        machine = Machine(home)
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", machine.venv], check=True)
        machine.install()
        (home / "train.py").write_text(TRAIN)
        (home / "bin").mkdir()
        for tool in "sh", "env", "unshare", "mount", "setpriv":
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        for name, source in ("driver", "shim/testdata/mock.c"), ("failing", "testbed/testdata/driver.c"):
            (home / name).mkdir()
            compiler = ["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic"]
            subprocess.run([*compiler, "-o", home / name / "libcuda.so.1", ROOT / "internal" / source], check=True)
            (home / name / "libcuda.so").symlink_to("libcuda.so.1")
        yield machine
