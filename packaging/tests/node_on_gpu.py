"""Turns a node on and off under PyTorch on a GPU, for .ci/gpu-run: node_on_gpu.py PATH_OF_CUDACTX.

The node is a mount namespace of its own, with overlays of /etc and /usr/lib, so the machine's files stay as they are.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from env_on_gpu import PYTHON, run_cases, torchrun


def call(*words):
    print("+", *words, flush=True)
    subprocess.run(words, check=True)


def cover(directory, layers):
    """Puts an overlay on a directory. That hides the mounts below it, such as a container's driver, so they are made again."""
    below = [line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    original, upper, work = (layers / name for name in ("original", "upper", "work"))
    for path in original, upper, work:
        path.mkdir(parents=True)
    commands = [
        ["--rbind", directory, original],
        ["-t", "overlay", "-o", f"lowerdir={directory},upperdir={upper},workdir={work}", "overlay", directory],
        *(["--bind", f"{original}{path[len(directory) :]}", path] for path in below if path.startswith(f"{directory}/")),
    ]
    for words in commands:
        subprocess.run(["mount", *words], check=True)


def main(command, scratch):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", scratch], check=True)
    cover("/etc", Path(scratch, "etc"))
    cover("/usr/lib", Path(scratch, "lib"))
    assert not os.path.ismount("/etc/ld.so.preload") and not os.path.islink("/etc/ld.so.preload")
    # Only what finds this machine's driver and Python's packages is kept.
    kept = [f"{name}={os.environ[name]}" for name in ("LD_LIBRARY_PATH", "PYTHONPATH") if name in os.environ]
    bare = f'env -i {shlex.join(kept)} TURNS="$TURNS" WORKERS="$WORKERS" {PYTHON}'

    call(command, "node", "on")
    is_right = run_cases([
        ("PyTorch from env -i", bare, 1, True),
        ("torchrun", torchrun(29613), 2, True),
        ("PyTorch that opts out", f"CUDACTX_DISABLE=1 {PYTHON}", 1, False),
    ])  # fmt: skip
    call(command, "check")
    call(command, "node", "off")
    call(command, "node", "status")
    sys.exit(not (run_cases([("PyTorch after off", bare, 1, False)]) and is_right))


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        assert os.readlink("/proc/self/ns/mnt") != sys.argv[2], "this is the machine's own mount namespace"
        main(*sys.argv[3:])
    with tempfile.TemporaryDirectory() as scratch:
        inside = [sys.executable, __file__, "--inside", os.readlink("/proc/self/ns/mnt"), os.path.abspath(sys.argv[1]), scratch]
        sys.exit(subprocess.call(["unshare", "--mount", *inside]))
