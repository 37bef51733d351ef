"""Stops waiting for an NVIDIA GPU from burning a CPU core.

    import cudactx
    cudactx.enable()  # before or after import torch, but before CUDA is used

This does for the running process what `cudactx run` does for a new one: it loads the shim,
a small C library that joins the CUDA driver. The command `cudactx`, which comes in the same
wheel, reads the policy and finds the shim's files in a process of its own.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
import sysconfig
import threading
import warnings
from collections import defaultdict
from pathlib import Path

__all__ = ["enable"]

_SHIM_NAME = "libcudactx-shim.so"
_SETTINGS_VARIABLE = "CUDACTX_SETTINGS"
_FIRST_STAGE_NAME = b"/libcudactx-preload.so"

# What the shim's cudactx_join returns, if all is not well.
_JOIN_WARNINGS = {
    2: "CUDA has been started already, so the libraries that use it may go round the shim, and their waits may go on "
    "burning a core. Call cudactx.enable() before the first use of CUDA (in a notebook, restart the kernel first)",
    3: 'this program runs untouched: the shim cannot join this driver ("cudactx check" says more)',
}

# _enabling guards _is_enabled, so that of two threads only one changes the environment.
_enabling = threading.RLock()
_is_enabled = False


def enable(policy: str | None = None) -> None:
    """Makes this process's waits for the GPU sleep, and those of the children that it starts.

    Call it before the first use of CUDA. `import torch` is none, but `torch.cuda.is_available()` is.
    `policy` is text such as "block" or "adaptive,0=spin". CUDACTX_SYNC beats it, and so does a policy
    that was given to `cudactx run`, `env`, `node` or `oci`. Without any, it is "adaptive". After an
    earlier call, or with CUDACTX_DISABLE=1, it changes nothing.

    It does not start CUDA in this process, so it is safe to fork afterwards. It gives a
    RuntimeWarning if CUDA has been started already, or if the shim cannot be used.

    Raises:
        ValueError: the policy is misspelt, or names a device that is not there.
    """
    global _is_enabled
    if policy is not None and not isinstance(policy, str):
        raise TypeError(f'the policy must be text such as "block", not {type(policy).__name__}')
    if _is_disabled():
        return
    with _enabling:
        answer = _ask_command(policy or "")
        if answer["refuse"]:
            raise ValueError(answer["refuse"][0])
        if _is_enabled:
            return
        messages = answer["warn"]
        if answer["load"]:
            try:
                shim = _load_shim(answer["load"][0])
            except OSError as error:
                messages.append(f"this program runs untouched: {error}")
            else:
                _is_enabled = True
                messages += _join(shim, answer["set"], answer["unset"])
    for message in messages:
        warnings.warn(f"cudactx: {message}", RuntimeWarning, stacklevel=2)


def _load_shim(path: str) -> ctypes.CDLL:
    """Returns the shim that is in this process, or else loads one. Only a global one sees a later driver start."""
    try:
        return ctypes.CDLL(_SHIM_NAME, mode=os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    except OSError:
        return ctypes.CDLL(path, mode=os.RTLD_GLOBAL)  # ctypes never unloads a library


def _join(shim: ctypes.CDLL, entries: list[str], removed: list[str]) -> list[str]:
    """Changes the environment, in which the shim and children find their settings, and has it join. Returns warnings."""
    before = dict(os.environ)
    for entry in entries:
        name, _, value = entry.partition("=")
        os.environ[name] = value
    for name in removed:
        os.environ.pop(name, None)
    is_too_late = os.environ.get(_SETTINGS_VARIABLE) != before.get(_SETTINGS_VARIABLE) and shim.cudactx_has_read_modes()
    state = shim.cudactx_join()
    messages = [_JOIN_WARNINGS[state]] if state in _JOIN_WARNINGS else []
    if is_too_late:
        messages.append(
            "CUDA has been started already, with the shim, so this policy reaches only child processes; "
            "call cudactx.enable() before the first use of CUDA"
        )
    if os.environ != before and _has_fork_server():
        messages.append(
            "multiprocessing's fork server is running already, so this call does not reach its workers; "
            "call cudactx.enable() before starting any"
        )
    return messages


def _is_disabled() -> bool:
    """Reads the off switch as the command does. It must work where the command is missing too."""
    text = os.environb.get(b"CUDACTX_DISABLE", b"").decode(errors="replace").partition("#")[0]  # as an env file leaves a note
    return text.strip(" \t\r\n\"'\u00a0\ufeff").lower() not in ("", "0", "f", "false", "n", "no", "off")


def _has_fork_server() -> bool:
    """Says whether this process has started a fork server, which keeps the environment of that time."""
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    return getattr(server, "_forkserver_pid", None) is not None


def _inherits_shim() -> bool:
    """Says whether this process was started with the shim's first stage."""
    try:
        return _FIRST_STAGE_NAME in Path("/proc/self/maps").read_bytes()
    except OSError:
        return False


def _ask_command(policy: str) -> defaultdict[str, list[str]]:
    """Returns the texts of the command's answer by verb. cmd/cudactx/python.go lists the verbs."""
    answer: defaultdict[str, list[str]] = defaultdict(list)
    try:
        result = subprocess.run(
            [_find_command(), "python-enable"],
            input=policy.encode(errors="surrogatepass"),
            capture_output=True,
            env=os.environ,
            check=False,
        )
    except OSError as error:
        return answer if _inherits_shim() else defaultdict(list, warn=[f"this program runs untouched: {error}"])
    fields = os.fsdecode(result.stdout).split("\0")
    for verb, text in zip(fields[::2], fields[1::2]):
        answer[verb].append(text)
    # The exit status would not tell: it is lost in a process that ignores SIGCHLD.
    if not answer["done"]:
        cause = result.stderr.decode(errors="replace").partition("\n")[0]
        return defaultdict(list, warn=[f"this program runs untouched: the command cudactx failed: {cause!r}"])
    return answer


def _find_command() -> Path:
    """Returns the command that was installed with this module. PATH may lack it, or hold another release."""
    packages = Path(os.path.abspath(__file__)).parent.parent
    places = [packages / "bin"]  # pip install --target
    if packages.name in ("site-packages", "dist-packages"):  # PREFIX/lib/python3.x/site-packages
        places.append(packages.parent.parent.parent / "bin")
    places.append(Path(sysconfig.get_path("scripts")))
    for place in places:
        if (place / "cudactx").is_file():
            return place / "cudactx"
    raise FileNotFoundError(
        f"the command cudactx was not installed with the module in {packages}. A frozen or zipped application has only "
        'the module: install the command apart, and start the application with "cudactx run --". Otherwise, install the wheel again'
    )


def _after_fork() -> None:
    """Frees the lock in a child, where the thread that held it may not exist."""
    global _enabling
    _enabling = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)
