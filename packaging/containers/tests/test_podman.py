import json
import shutil
from pathlib import Path

import pytest
from conftest import (
    COMMAND,
    DRIVER,
    IMAGES,
    SLEEPS,
    UNTOUCHED,
    WRAPPERS,
    attempt,
    changed,
    eventually,
    jobs,
    moved,
    run,
    switched_off,
)

GPU = ("--device", "nvidia.com/gpu=0")
HARDENED = ("--read-only", "--user", "1000:1000", "--cap-drop", "all", "--security-opt", "no-new-privileges")


class Podman:
    def __init__(self, runtime):
        self.runtime = runtime
        self.words = ("podman", "--log-level=error", "--runtime", runtime)
        # crun's filter of devices needs CAP_SYS_RESOURCE, which a test machine may lack.
        self.cgroups = "--cgroups=disabled" if runtime == "crun" else "--cgroups=no-conmon"

    def __call__(self, *words):
        return run(*self.words, *words)

    def start(self, *words, **options):
        return attempt(*self.words, "run", self.cgroups, "--rm", "--pull", "never", *words, **options)

    def same_as_without(self, *words, **options):
        """Returns a container's exit code and output, which must be those that it has without cudactx."""
        result = self.start(*words, **options)
        with moved(COMMAND, "/usr/local/removed"):
            assert result == self.start(*words, **options)
        return result


@pytest.fixture(params=["crun", "runc"])
def engine(request, podman):
    engine = Podman(request.param)
    yield engine
    engine("rm", "--all", "--force", "--time", "0")


@pytest.mark.parametrize(
    "flags",
    [
        GPU,
        ("--env", "NVIDIA_VISIBLE_DEVICES=all"),
        (*GPU, *HARDENED),
        (*GPU, "--uidmap", "0:100000:65536", "--user", "1000"),
        (*GPU, "--init", "--init-path", "/usr/bin/tini-static"),
        (*GPU, "--env", "LD_PRELOAD=libdl.so.2"),
    ],
    ids=["cdi", "variable", "hardened", "user namespace", "init from a mount", "its own preload"],
)
def test_a_gpu_container_sleeps(engine, logged, flags):
    assert (engine.start(*flags, "glibc", "train"), logged()) == ((0, SLEEPS), "")


def test_the_program_needs_a_temporary_directory(engine):
    code, output = engine.same_as_without(*GPU, *HARDENED, "--read-only-tmpfs=false", "glibc", "train")
    assert code == 1 and "Read-only file system" in output


@pytest.mark.parametrize("runtime", ["crun", "runc"])
@pytest.mark.parametrize("restrictions", ["nosuid,nodev", "nosuid,nodev,noexec,noatime"])
def test_rootless(podman, logged, runtime, restrictions):
    home = Path(f"/var/lib/nobody-{runtime}-{len(restrictions)}")
    # The bundle will lie here. A user namespace cannot take these flags off a mount.
    run("mount", "--mkdir", "-t", "tmpfs", "-o", restrictions, "storage", home / ".local")
    shutil.copytree(IMAGES / "glibc", home / "image", symlinks=True)
    run("chown", "-hR", "nobody:", home)
    user = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", f"HOME={home}", f"XDG_RUNTIME_DIR={home}")
    start = (
        "podman",
        "--log-level=fatal",
        f"--runtime={runtime}",
        "run",
        "--rm",
        Podman(runtime).cgroups,
        "--env",
        f"LD_LIBRARY_PATH={Path(DRIVER).parent}",
    )
    assert (run(*user, *start, *GPU, "--rootfs", home / "image", "train", cwd=home), logged()) == (SLEEPS, "")


@pytest.mark.parametrize("variable", ["NVIDIA_VISIBLE_DEVICES=void", "NVIDIA_VISIBLE_DEVICES=none", "OTHER=1"])
def test_other_containers_are_untouched(engine, logged, variable):
    assert "cudactx" not in engine.start("--env", variable, "glibc", "sh", "-c", "env; ls /dev")[1]
    assert (engine.start("--env", variable, "glibc", "train"), logged()) == ((0, UNTOUCHED), "")


def test_off_switches(engine, logged):
    assert engine.start(*GPU, "--env", "CUDACTX_DISABLE=0", "glibc", "train") == (0, SLEEPS)
    assert engine.start(*GPU, "--env", "CUDACTX_DISABLE=1", "glibc", "sh", "-c", "ls /dev | grep cudactx; train") == (
        0,
        UNTOUCHED,
    )
    with switched_off(engine.runtime):
        assert engine.start(*GPU, "glibc", "train") == (0, UNTOUCHED)
    assert logged() == ""


def test_policies(engine, logged):
    wrapper = WRAPPERS / engine.runtime
    with changed(wrapper, " oci ", " oci --sync 'block; 1=spin' --queries sleep "):
        assert engine.start(*GPU, "glibc", "train") == (0, "4 shim\n1 driver\n")
        assert engine.start(*GPU, "--env", "CUDACTX_SYNC=spin", "glibc", "train") == (0, "1 driver\n1 driver\n")
        assert engine.start(*GPU, "--env", "CUDACTX_SYNC=0=spin", "glibc", "train") == (0, "1 driver\n1 driver\n")
    code, output = engine.start(*GPU, "--env", "CUDACTX_SYNC=blok", "glibc", "train")
    assert code == 0 and output.count("\n") == 3 and output.count("CUDACTX_SYNC") == 1
    assert logged() == ""
    with changed(wrapper, " oci ", " oci --sync blok "):
        assert engine.start(*GPU, "glibc", "train") == (0, UNTOUCHED)
    assert 'did you mean "block"' in logged()


@pytest.mark.parametrize("image", ["musl", "static"])
def test_images_without_glibc(engine, logged, image):
    assert (engine.start(*GPU, image, "train"), logged()) == ((0, "ran\n"), "")


def test_a_missing_entry_point_is_the_runtimes_error(engine):
    code, output = engine.same_as_without(*GPU, "glibc", "nothing")
    assert code == 127 and "OCI runtime" in output


def test_an_entry_point_that_puts_another_driver_first(engine):
    compat = ("--volume", f"{IMAGES}/glibc{DRIVER}:/compat/libcuda.so.1:ro", "--env", "LD_LIBRARY_PATH=")
    assert engine.start(*GPU, *compat, "glibc", "sh", "-c", "LD_LIBRARY_PATH=/compat train") == (0, SLEEPS)


def test_the_images_own_run_after_it_drops_to_a_user(engine):
    drop = ("setpriv", "--reuid=1000", "--regid=1000", "--clear-groups")
    assert engine.start(*GPU, "glibc", *drop, "cudactx", "run", "--", "train") == (0, SLEEPS)


@pytest.mark.parametrize("flags", [(), HARDENED, ("--tty",)], ids=["root", "hardened", "terminal"])
def test_the_process_inherits_the_same(engine, logged, flags):
    code, output = engine.same_as_without(*GPU, *flags, "--workdir", "/etc", "glibc", "inherited", "", "--", "a b", "$HOME")
    assert (code, output.split()[0], logged()) == (42, "1", "") and output.endswith("<><--><a b><$HOME>")


def test_each_container_has_a_copy_of_its_own(engine):
    copies = []
    for name in "first", "second":
        assert (
            "Read-only"
            in attempt(*engine.words, "run", engine.cgroups, "--name", name, *GPU, "glibc", "touch", "/dev/cudactx/a")[1]
        )
        copies.append(Path(engine("inspect", "--format", "{{.StaticDir}}", name).strip()) / "cudactx-shim/libcudactx-shim.so")
    assert not copies[0].samefile(copies[1])
    engine("rm", "first")
    assert [copy.exists() for copy in copies] == [False, True]


def test_a_narrow_seccomp_profile(engine, logged, tmp_path):
    """It is like CRI-O's in that no thread can be started by clone3."""
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["clone3"], "action": "SCMP_ACT_ERRNO"}]}
    (tmp_path / "profile").write_text(json.dumps(profile))
    flags = (*GPU, "--security-opt", f"seccomp={tmp_path}/profile", "--security-opt", "no-new-privileges")
    assert (engine.start(*flags, "glibc", "program", "resolver", "modes"), logged()) == ((0, SLEEPS), "")


def test_the_hosts_dev_is_left_alone(engine, logged):
    assert engine.start(*GPU, "--volume", "/dev:/dev", "glibc", "train") == (0, UNTOUCHED)
    assert "its /dev is not" in logged() and not list(Path("/dev").glob("cudactx*"))


def test_a_long_job(engine, logged):
    """The host sees and switches it, commands can join it, and it stops and starts again as any other does."""
    name = engine("run", engine.cgroups, "--detach", *GPU, *HARDENED, "glibc", "serve").strip()
    for _ in range(2):
        (job,) = eventually(jobs)
        first = engine("inspect", "--format", "{{.State.Pid}}", name).strip()
        assert Path(f"/proc/{job['pid']}/ns/pid").samefile(f"/proc/{first}/ns/pid")
        run(COMMAND, "set", "--sync", "block", str(job["pid"]))
        assert engine("exec", name, "train") == SLEEPS
        engine("stop", "--time", "100", name)
        assert engine("inspect", "--format", "{{.State.ExitCode}}", name) == "7\n"
        engine("start", name)
    assert logged() == ""


def test_a_committed_image_has_no_trace(engine):
    assert engine("run", engine.cgroups, "--name", "first", *GPU, "glibc", "train") == SLEEPS
    engine("commit", "first", "localhost/committed")
    assert "cudactx" not in engine("diff", "first") + engine("image", "inspect", "committed")


def test_podman_chooses_the_runtime_that_it_would_without_the_scripts(podman):
    def chosen():
        return run(*podman, "info", "--format", "{{.Host.OCIRuntime.Version}}")

    with_scripts = chosen()
    with moved(WRAPPERS, "/usr/local/removed"):
        assert chosen() == with_scripts
