import json
import shutil

import pytest
from conftest import PYTHON, ROOT

RUN = ("cudactx", "run", "--sync", "spin", "--")


def outcome(call):
    """Returns code that prints what a call raises or warns of, and whether it changed the environment."""
    return f"""
import warnings
before = dict(os.environ)
with warnings.catch_warnings(record=True) as caught:
    try:
        {call}
    except Exception as error:
        print(type(error).__name__, error)
for warning in caught:
    print(warning.category.__name__, os.path.basename(warning.filename), warning.message)
print("unchanged" if os.environ == before else "changed")
"""


@pytest.mark.parametrize(
    ("policy", "variable", "want"),
    [
        (None, None, "[4, 4] None"),
        ("adaptive,0=spin", None, "[1, 4] None"),
        ('\ufeff"Spin"\r\n', "", "[1, 1] None"),
        ("spin", "CU_CTX_SCHED_BLOCKING_SYNC", "[4, 4] block"),
        ("spin", "1=auto", "[1, 0] None"),
    ],
)
def test_the_policy_holds_below_the_environments(machine, policy, variable, want):
    assert machine.python(f"cudactx.enable({policy!r}); print(flags(), os.getenv('CUDACTX_SYNC'))", CUDACTX_SYNC=variable) == want


def test_importing_does_nothing(machine):
    assert machine.python("print(flags())") == "[2, 2]"


def test_the_drivers_shorter_name_gives_the_shim(machine):
    assert machine.python("cudactx.enable(); print(flags('libcuda.so'))") == "[4, 4]"


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_workers_inherit_it(machine, method):
    # A spawned worker runs the first line again, and sees no device 1.
    code = f"""
cudactx.enable("block,1=spin")
if __name__ == "__main__":
    import multiprocessing
    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(pool.apply(flags))
"""
    assert machine.python(code) == "[1]"


def test_ps_and_set_reach_the_process(machine):
    code = """
import json, subprocess
cudactx.enable()
flags()
subprocess.run(["cudactx", "set", "--sync", "block", str(os.getpid())], check=True, stdout=subprocess.DEVNULL)
process, = json.loads(subprocess.check_output(["cudactx", "ps", "--json", str(os.getpid())]))["processes"]
print(process["state"], [device["mode"] for device in process["devices"]])
"""
    assert machine.python(code) == "idle ['block', 'block']"


def test_a_child_that_never_calls_it_inherits_it(machine):
    assert machine.python("cudactx.enable(); os.system('python train.py')") == "[4, 4]"


def test_no_go_runtime_enters_and_a_bare_mode_starts_no_driver(machine):
    code = outcome("cudactx.enable('block')") + "print(len(os.listdir('/proc/self/task')))"
    assert machine.python(code, LD_LIBRARY_PATH=machine.home / "failing", FAKE_CUINIT=803) == "changed\n1"


@pytest.mark.parametrize(
    ("policy", "error", "part"),
    [
        ("'blok'", "ValueError", 'did you mean "block"'),
        ("'7=spin'", "ValueError", "Mock GPU"),
        ("'block\\0'", "ValueError", "not UTF-8"),
        ("'\\udc80'", "ValueError", "not UTF-8"),
        ("'block,' * 100_000", "ValueError", "64 KiB"),
        ("0", "TypeError", "not int"),
    ],
)
def test_a_bad_policy_changes_nothing(machine, policy, error, part):
    printed = machine.python(outcome(f"cudactx.enable({policy})") + "print(flags())")
    assert printed.startswith(error) and part in printed and printed.endswith("unchanged\n[2, 2]")


def test_a_bad_policy_is_refused_without_a_driver_and_under_run(machine):
    code = outcome("cudactx.enable('blok')")
    assert machine.python(code, LD_LIBRARY_PATH=None).startswith("ValueError")
    assert machine.python(code, *RUN).startswith("ValueError")


# What "import torch" does.
LOAD = "import ctypes; ctypes.CDLL('libcuda.so.1')\n"


@pytest.mark.parametrize(("policy", "want"), [(None, "[4, 4]"), ("block,0=spin", "[1, 4]")])
def test_it_works_in_silence_once_the_driver_is_loaded(machine, policy, want):
    assert machine.python(LOAD + outcome(f"cudactx.enable({policy!r})") + "print(flags())") == f"changed\n{want}"


@pytest.mark.parametrize("library", ["libcuda.so.1", "libcuda.so"])
def test_it_warns_if_cuda_has_started_and_still_does_what_it_can(machine, library):
    warning, *rest = machine.python(f"flags('{library}')" + outcome("cudactx.enable()") + "print(flags())").split("\n")
    assert warning.startswith("RuntimeWarning script.py cudactx: CUDA has been started already")
    assert rest == ["changed", "[4, 4]"]


def test_it_needs_no_driver_and_no_writable_place(machine):
    assert machine.python(outcome("cudactx.enable('block')"), LD_LIBRARY_PATH=None, CUDACTX_CACHE="/dev/null/cache") == "changed"


@pytest.mark.parametrize(("library", "part"), [("/none", "no CUDA driver"), ("/etc/passwd", "invalid ELF header")])
def test_it_warns_and_carries_on_if_it_cannot_find_the_devices(machine, library, part):
    warning, rest = machine.python(outcome("cudactx.enable('0=spin')"), CUDACTX_LIBRARY=library).split("\n")
    assert warning.startswith("RuntimeWarning script.py cudactx: this program runs untouched") and part in warning
    assert rest == "unchanged"


def test_a_near_miss_is_a_warning(machine):
    printed = machine.python(outcome("cudactx.enable('block,name:Mock=spin')") + "print(flags())")
    assert printed.startswith("RuntimeWarning") and "name:*Mock*" in printed and printed.endswith("\nchanged\n[4, 4]")


@pytest.mark.parametrize("first", ["", "flags()"])
def test_a_second_call_and_one_under_run_change_nothing(machine, first):
    code = first + outcome("cudactx.enable('block')") + "print(flags())"
    assert machine.python("cudactx.enable('spin')\n" + code) == "unchanged\n[1, 1]"
    assert machine.python(code, *RUN) == "unchanged\n[1, 1]"


def test_it_mends_a_run_that_the_job_script_bypassed(machine):
    assert machine.python("cudactx.enable(); print(flags())", *RUN, "env", "LD_PRELOAD=") == "[1, 1]"


def test_threads_agree_on_one_shim_and_one_policy(machine):
    code = """
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(4).map(cudactx.enable, ["auto", "spin", "yield", "block"]))
print(len({line.split()[-1] for line in open("/proc/self/maps") if "libcudactx-shim" in line}), flags(), flush=True)
os.system("python train.py")
"""
    own, childs = machine.python(code).split("\n")
    assert own == f"1 {childs}"


def test_an_odd_process(machine):
    code = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); cudactx.enable(); print(flags())"
    odd = shutil.copytree(machine.venv, machine.home / "caf\udce9=", symlinks=True)
    assert machine.python(code, PATH=odd / "bin") == "[4, 4]"


def test_the_command_is_found_off_the_path(machine, tmp_path):
    code = "import cudactx, train; cudactx.enable(); print(train.flags())"
    assert machine.run(machine.venv / "bin/python", "-c", code, PATH="") == "[4, 4]"

    machine.install("--target", tmp_path)
    assert machine.run(PYTHON, "-c", code, PATH="", PYTHONPATH=tmp_path, CUDACTX_CACHE="/dev/null/cache") == "[4, 4]"

    (tmp_path / "bin/cudactx").write_text(f'#!/bin/sh\necho noise; exec {machine.venv}/bin/cudactx "$@"')
    assert machine.run(PYTHON, "-c", code, PYTHONPATH=tmp_path) == "[4, 4]"

    (tmp_path / "bin/cudactx").write_text("#!/bin/sh\necho crashed >&2")
    printed = machine.run(PYTHON, "-c", code, PYTHONPATH=tmp_path)
    assert "runs untouched" in printed and "crashed" in printed and printed.endswith("[2, 2]")


def test_the_module_runs_the_command(machine):
    python = machine.venv / "bin/python"
    assert machine.run(python, "-m", "cudactx", "run", "--sync", "spin", "--", python, "train.py", PATH="") == "[1, 1]"
    assert machine.run("sh", "-c", "python -m cudactx run -- sh -c 'exit 7'; echo $?") == "7"


def test_an_application_with_only_the_module(machine, tmp_path):
    archive = shutil.make_archive(tmp_path / "application", "zip", ROOT / "packaging/python", "cudactx")
    code = (PYTHON, "-c", "import cudactx, train; cudactx.enable(); print(train.flags())")
    printed = machine.run(*code, PYTHONPATH=archive)
    assert "RuntimeWarning" in printed and 'with "cudactx run --"' in printed and printed.endswith("[2, 2]")
    assert machine.run(*RUN, *code, PYTHONPATH=archive) == "[1, 1]"
    assert machine.run(*code, PYTHONPATH=archive, CUDACTX_DISABLE=1) == "[2, 2]"
    assert "runs untouched" in machine.run(*RUN, "env", "LD_PRELOAD=", *code, PYTHONPATH=archive)

    printed = machine.run("sh", "-c", f"{PYTHON} -m cudactx --version; echo $?", PYTHONPATH=archive)
    assert printed.startswith("cudactx: the command cudactx was not installed") and printed.endswith("\n127")


def test_a_fork_server_that_started_earlier_gets_a_warning(machine):
    code = f"""
if __name__ == "__main__":
    import multiprocessing
    with multiprocessing.get_context("forkserver").Pool(1):
        exec({outcome("cudactx.enable()")!r})
"""
    warning, _ = machine.python(code).split("\n")
    assert warning.startswith("RuntimeWarning") and "fork server" in warning
    assert machine.python(code, *RUN) == "unchanged"


OFF_SWITCH = json.loads((ROOT / "internal/shim/testdata/off_switch.json").read_text())


@pytest.mark.parametrize("value", OFF_SWITCH["disables"] + OFF_SWITCH["leaves_on"])
def test_the_off_switch_reads_as_in_the_command_and_the_shim(machine, value):
    printed = machine.python("print(cudactx._is_disabled()); cudactx.enable(); print(flags())", CUDACTX_DISABLE=value)
    assert printed == ("True\n[2, 2]" if value in OFF_SWITCH["disables"] else "False\n[4, 4]")


def test_the_off_switch_stops_no_program(machine):
    assert machine.python("flags()" + outcome("cudactx.enable('7=spin')"), CUDACTX_DISABLE=1) == "unchanged"


def test_the_policy_beats_only_a_shim_that_was_given_none(machine):
    code = "cudactx.enable('spin'); print(flags(), flush=True); os.system('python train.py')"

    def under_env(options):
        return "sh", "-c", f'eval "$(cudactx env {options})"; exec "$@"', "sh"

    for wrapper in under_env(""), ("cudactx", "run", "--"):
        assert machine.python(code, *wrapper) == "[1, 1]\n[1, 1]"
        assert machine.python(LOAD + code, *wrapper) == "[1, 1]\n[1, 1]"
    assert machine.python(code, *under_env("--sync adaptive")) == "[4, 4]\n[4, 4]"
    assert machine.python(outcome("cudactx.enable('7=spin')"), *RUN) == "unchanged"


def test_it_warns_of_a_policy_that_comes_after_the_shim_has_been_used(machine):
    run = "cudactx", "run", "--"
    warning, *rest = machine.python("flags()" + outcome("cudactx.enable('spin')") + "print(flags())", *run).split("\n")
    assert "reaches only child processes" in warning
    assert rest == ["changed", "[4, 4]"]
    assert machine.python("flags()" + outcome("cudactx.enable()"), *run) == "unchanged"


def test_the_shim_of_another_installation_stays_the_only_one(machine, tmp_path):
    shutil.copy(machine.venv / "bin/cudactx", tmp_path)
    code = (
        """cudactx.enable(); print(flags(), len({line.split()[-1] for line in open("/proc/self/maps") if "-shim.so" in line}))"""
    )
    for first in "", LOAD:
        assert machine.python(first + code, tmp_path / "cudactx", *RUN[1:]) == "[1, 1] 1"
