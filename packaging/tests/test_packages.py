import json
import os
import re
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from conftest import DIST, ROOT


def output(*words, **options):
    return subprocess.run(words, check=True, capture_output=True, text=True, **options).stdout


def test_a_program_runs_under_the_installed_command(machine):
    assert shutil.which("go", path=machine.environment["PATH"]) is None
    assert machine.run("python", "train.py") == "[2, 2]"
    assert machine.run("cudactx", "run", "--", "python", "train.py") == "[4, 4]"
    assert f"'{machine.venv}/libexec/cudactx/" in machine.run("cudactx", "env")


def test_the_command_is_no_python_script(machine):
    assert (machine.venv / "bin/cudactx").read_bytes()[:4] == b"\x7fELF"


def test_the_version_is_the_wheels_with_the_commit(machine):
    version = machine.python("import importlib.metadata as m; print(m.version('cudactx'))")
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT)[:12]
    assert machine.run("cudactx", "--version").startswith(f"cudactx v{version}+{commit}")


def test_the_checksums_cover_every_file():
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=DIST).splitlines()
    assert len(checked) == len(list(DIST.glob("cudactx*"))) == 9


@pytest.mark.parametrize(("go_name", "name"), [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_a_linux_archive_has_the_wheels_command_and_that_runs(go_name, name, tmp_path):
    (wheel,) = DIST.glob(f"*_{name}.whl")
    (archive,) = DIST.glob(f"*-linux-{go_name}.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    (command,) = tmp_path.glob("*/cudactx")
    with zipfile.ZipFile(wheel) as files:
        assert [files.read(file) for file in files.namelist() if file.endswith("/scripts/cudactx")] == [command.read_bytes()]

    # What manylinux asks for. auditwheel cannot read a Go program that needs no symbol versions.
    linking = output("readelf", "--dynamic", "--version-info", command)
    assert set(re.findall(r"Shared library: \[(.*)\]", linking)) == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    assert all(int(minor) <= 17 for minor in re.findall(r"GLIBC_2\.(\d+)", linking))

    emulator = [] if output("uname", "-m").strip() == name else [f"qemu-{name}", "-L", f"/usr/{name}-linux-gnu"]
    assert json.loads(output(*emulator, command, "info", "--simulate", "1", "--json"))["simulated"]

    # The command takes the files beside it only if they are the very ones that it carries.
    assert f"'{command.parent}/shim/" in output(*emulator, command, "env")
    for file in "monitor/cudactx-export.service", "monitor/rules.yml", "containers/apptainer.conf", "deploy/pod.yaml":
        assert (command.parent / "share" / file).is_file()

    (deb,) = DIST.glob(f"*_{go_name}.deb")
    (rpm,) = DIST.glob(f"*.{name}.rpm")
    output("dpkg", "--extract", deb, tmp_path / "deb")
    assert (tmp_path / "deb/usr/bin/cudactx").read_bytes() == command.read_bytes()
    output("diff", "--recursive", tmp_path / "deb/usr/lib/cudactx", command.parent / "shim")
    in_deb = {f"/{path.relative_to(tmp_path / 'deb')}" for path in (tmp_path / "deb").rglob("*") if path.is_file()}
    in_rpm = set(output("rpm", "--query", "--list", "--package", rpm).split())
    assert {path.replace("zsh/vendor-completions", "zsh/site-functions") for path in in_deb} <= in_rpm
    for directory in "man", "completions":
        assert list((command.parent / directory).rglob("*cudactx*")), directory


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    """The directory usr of this machine's deb."""
    root = tmp_path_factory.mktemp("deb")
    (deb,) = DIST.glob(f"*_{output('dpkg', '--print-architecture').strip()}.deb")
    output("dpkg", "--extract", deb, root)
    return root / "usr"


def test_each_command_has_a_man_page_with_its_flags(usr):
    def man(page):
        words = ["man", "--warnings", "--manpath", usr / "share/man", page]
        result = subprocess.run(words, check=True, capture_output=True, text=True, env={**os.environ, "MANWIDTH": "2000"})
        assert result.stderr == ""
        return result.stdout

    commands = re.findall(r"cudactx-(\w+)\(1\)", man("cudactx"))
    assert {"run", "node", "bench"} <= set(commands)
    for command in commands:
        flag = re.compile(r"--[a-z-]+")
        assert set(flag.findall(man(f"cudactx-{command}"))) == set(flag.findall(output(usr / "bin/cudactx", "help", command)))
    assert (usr / "share/doc/cudactx/commands.md").read_text() == (ROOT / "docs/commands.md").read_text()


# For each shell, a script that loads completions from the directory share, and prints those of "cudactx run --queries sl".
COMPLETING = {
    "bash": """
        source /usr/share/bash-completion/bash_completion; source share/bash-completion/completions/cudactx
        COMP_LINE='cudactx run --queries sl' COMP_WORDS=($COMP_LINE) COMP_CWORD=3 COMP_POINT=${#COMP_LINE}
        __start_cudactx; echo "${COMPREPLY[@]}"
    """,
    "fish": "set -p fish_complete_path $PWD/share/fish/vendor_completions.d; complete -C 'cudactx run --queries sl'",
    # zsh completes only in its line editor, which needs a terminal.
    "zsh": r"""
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'fpath=($PWD/share/zsh/vendor-completions $fpath); autoload compinit; compinit -uD; bindkey -e'
        zpty -w shell $'cudactx run --queries sl\t\C-aprintf "<%s>" '
        zpty -r shell line '*<--queries><*>*'; echo ${${line##*<--queries><}%%>*}
    """,
}


@pytest.mark.parametrize("shell", COMPLETING)
def test_a_shell_completes(usr, shell, tmp_path):
    environment = {"PATH": f"{usr}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "dumb"}
    assert "sleep" in output(shell, "-c", COMPLETING[shell], cwd=usr, env=environment, timeout=60).split()


def test_the_packages_have_the_licence_of_every_module_in_the_command(usr):
    modules = re.findall(r"^\tdep\t(\S+)", output("go", "version", "-m", usr / "bin/cudactx"), re.MULTILINE)
    assert "github.com/spf13/cobra" in modules
    names = {"LICENSE", "LICENSE-go.txt"} | {
        f"LICENSE-{path.split('/')[2]}.txt" for path in modules if not path.startswith("golang.org/")
    }
    assert {path.name for path in (usr / "share/doc/cudactx").glob("LICENSE*")} == names
    (wheel,) = DIST.glob("*_x86_64.whl")
    with zipfile.ZipFile(wheel) as files:
        assert {name.split("/licenses/")[1] for name in files.namelist() if "/licenses/LICENSE" in name} == names
        (metadata,) = [files.read(name).decode() for name in files.namelist() if name.endswith("/METADATA")]
    assert set(re.findall(r"^License-File: (.*)", metadata, re.MULTILINE)) == names


def test_the_windows_archive_has_a_windows_program():
    (archive,) = DIST.glob("*-windows-amd64.zip")
    with zipfile.ZipFile(archive) as files:
        assert files.read(f"{archive.stem}/cudactx.exe")[:2] == b"MZ"
