"""The recipes for clusters, against the real programs and as an ordinary user. .ci/schedulers runs these tests."""

import json
import os
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from cluster import NODES, RECIPES, Cluster, attempts_to_leave, wait_for
from conftest import ROOT, USER, node_on

# Prints its node, its flags (4 under the shim, 2 without it, 1 for spin), its driver and how many shims it has loaded.
WHERE = """#!/usr/bin/env python
import os, socket, train
flags = train.flags()
files = {line.split()[-1] for line in open("/proc/self/maps")}
driver, = [os.path.dirname(file) for file in files if file.endswith("/libcuda.so.1")]
os.write(1, f"{socket.gethostname()} {flags} {driver} {sum('cudactx-shim' in file for file in files)}\\n".encode())
"""

# Waits for kernels of 20 ms, until the file "stop" is there.
WAITER = """#!/usr/bin/env python
import ctypes, os, train
train.flags()
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
while not os.path.exists("stop"):
    assert cuda.cuGraphLaunch(ctypes.c_void_p(20_000_000), None) == cuda.cuStreamSynchronize(None) == 0
"""


def wrapped(node):
    return f"{node} [4, 4] /mnt/{node} 1"


def untouched(node, shims=0):
    return f"{node} [2, 2] /mnt/{node} {shims}"


@pytest.fixture(scope="module")
def cluster(machine):
    cluster = Cluster(machine)
    cluster.place("where", WHERE)
    cluster.place("waiter", WAITER)
    yield cluster
    cluster.stop()
    assert attempts_to_leave() == 0


@pytest.fixture(scope="module")
def slurm(cluster):
    cluster.start_slurm()
    return cluster


@contextmanager
def task_prolog(command):
    path = Path("/etc/slurm/task-prolog.sh")
    path.write_text(f"#!/bin/sh\n{command}\n")
    try:
        yield
    finally:
        path.write_text("#!/bin/sh\n")


def sbatch(slurm, script, variables=""):
    """Returns the lines that a batch job on both nodes prints, sorted."""
    slurm.place("job", f"#!/bin/sh\n{script}\n")
    slurm.run(f"{variables} sbatch --quiet --nodes=2 --output=job.out job")
    wait_for("the job", lambda: slurm.run("squeue --noheader") == "")
    return sorted((slurm.home / "job.out").read_text().splitlines())


def test_the_nodes_have_no_shim_by_themselves(cluster):
    assert [cluster.run("./where", node) for node in NODES] == [untouched(node) for node in NODES]


def test_the_switch_gives_a_batch_job_and_its_steps_one_shim_each(slurm):
    with node_on():
        assert sbatch(slurm, "./where; srun ./where") == [wrapped("one"), wrapped("one"), wrapped("two")]
        assert slurm.run("srun --quiet --nodelist=two --export=NONE /usr/local/bin/python where") == wrapped("two")
        assert slurm.run("cudactx run -- srun --quiet --nodelist=two cudactx run -- ./where") == wrapped("two")
    assert not (slurm.home / ".cache").exists()


def test_a_job_beats_the_switch(slurm):
    with node_on("--sync block"):
        printed = sbatch(slurm, "./where; export CUDACTX_DISABLE=1; srun ./where", "CUDACTX_SYNC=spin")
    assert printed == ["one [1, 1] /mnt/one 1", untouched("one", shims=1), untouched("two", shims=1)]


def test_off_covers_the_next_step_of_a_running_job(slurm):
    slurm.place("job", "#!/bin/sh\nsrun ./where; : >stepped; until [ -e off ]; do sleep 0.1; done; srun ./where\n")
    with node_on():
        slurm.run("sbatch --quiet --nodelist=two --output=job.out job")
        wait_for("the first step", (slurm.home / "stepped").exists)
    slurm.place("off", "")
    wait_for("the job", lambda: slurm.run("squeue --noheader") == "")
    assert (slurm.home / "job.out").read_text().splitlines() == [wrapped("two"), untouched("two")]


# As pyxis has enroot do, this enters a user namespace, mounts the driver and the lines of an fstab
# into an image, and makes that the root. The image has the node's programs, but nothing of cudactx.
IN_IMAGE = """#!/bin/sh -e
[ -n "$INSIDE" ] || INSIDE=1 exec unshare --map-root-user --mount "$0" "$@"
root=$(mktemp -d)
mkdir $root/etc
for dir in /usr /proc /dev /mnt $PWD ${PWD%/*}/venv; do mount --mkdir --rbind $dir $root$dir; done
mount -t tmpfs x $root/usr/lib/cudactx
cp -P /bin /lib /lib64 $root
cp /etc/ld.so.cache $root/etc
while read -r source target type options rest; do
    case $options in *x-create=file*) : >$root$target; esac
    mount --bind $source $root$target
done <$1
exec /usr/sbin/chroot $root sh -c "cd $PWD; ./where"
"""


def test_a_job_that_changes_its_root_runs_untouched_until_the_files_are_mounted(slurm):
    slurm.place("in-image", IN_IMAGE)
    slurm.place("enroot.fstab", (ROOT / "packaging/system/enroot.fstab").read_text())
    step = "srun --quiet --nodelist=two ./in-image"
    with node_on():
        assert slurm.run(f"{step} /dev/null") == untouched("two")
        assert slurm.run(f"{step} enroot.fstab") == wrapped("two")
    assert slurm.run(f"{step} enroot.fstab") == untouched("two")


def test_a_jobs_variables_lead_to_the_driver_of_the_node_that_they_reach(slurm):
    assert slurm.run("cudactx run -- srun --quiet --nodelist=two ./where") == wrapped("two")


def test_a_task_prolog_can_apply_env(slurm):
    with task_prolog("/usr/bin/cudactx env --format slurm --sync block"):
        printed = sbatch(slurm, "./where; srun ./where", "CUDACTX_SYNC=1=spin")
        assert printed == [f"{node} [4, 1] /mnt/{node} 1" for node in ("one", "one", "two")]
        notice, printed = slurm.run("CUDACTX_SYNC=blok srun --quiet --nodelist=one ./where").split("\n")
        assert notice.startswith("cudactx: this job runs untouched: CUDACTX_SYNC") and printed == untouched("one")


def test_slurm_runs_the_recipe_for_one_job(slurm):
    script = (RECIPES / "train.sbatch").read_text().replace(" --gpus-per-node=4", "")  # these nodes declare none
    slurm.place("train.sbatch", script)
    slurm.run("sbatch --quiet --output=job.out train.sbatch")
    wait_for("the job", lambda: slurm.run("squeue --noheader") == "")
    assert (slurm.home / "job.out").read_text() == "[4, 4]\n" * 8


@node_on()
def test_the_operator_sees_slurms_jobs_and_switches_them_all(slurm):
    def ps(flags=""):
        return slurm.run(f"cudactx ps {flags}", user="root")

    def modes():
        processes = json.loads(ps("--json"))["processes"]
        return sorted(
            (p["user"], str(p["job_id"]), int(p["rank"]), p["devices"][0]["mode"]) for p in processes if p.get("devices")
        )

    job = slurm.run("sbatch --parsable --ntasks=2 --nodelist=one --output=job.out --wrap 'srun ./waiter'")
    try:
        wait_for("both tasks", lambda: modes() == [(USER, job, rank, "adaptive") for rank in (0, 1)])
        (row,) = [line.split() for line in ps("--by job").splitlines() if USER in line]
        assert row[:3] == [USER, job, "2"]
        slurm.run("cudactx set --all --sync spin", user="root")
        wait_for("the switch", lambda: modes() == [(USER, job, rank, "spin") for rank in (0, 1)])
    finally:
        slurm.place("stop", "")
        wait_for("the job", lambda: slurm.run("squeue --noheader") == "")
    assert (slurm.home / "job.out").read_text() == ""


MPIRUN = "mpirun --oversubscribe --bind-to none --mca oob_tcp_if_include lo"


@node_on()
def test_open_mpi_under_slurm(slurm):
    assert sbatch(slurm, f"{MPIRUN} -n 2 --map-by node ./where") == [wrapped("one"), wrapped("two")]


def test_open_mpi_over_a_remote_shell(cluster):
    # Only root can enter another node here, and the agent stands in for ssh.
    cluster.place("agent", f'#!/bin/sh\nshift\nexec {shlex.join(cluster.login("two", "root"))} sh -c "$*"\n')
    mpirun = f"{MPIRUN} --allow-run-as-root --mca plm_rsh_agent $PWD/agent --mca plm_rsh_no_tree_spawn 1 --host one,two -n 2"

    def ranks(script):
        return sorted(cluster.run(script, user="root").splitlines())

    assert ranks(f"{mpirun} cudactx run -- ./where") == [wrapped("one"), wrapped("two")]
    assert ranks(f'eval "$(cudactx env)"; {mpirun} -x LD_PRELOAD ./where') == [wrapped("one"), wrapped("two")]


@pytest.fixture(params=["/usr/share/modules/init/bash", "/usr/share/lmod/lmod/init/bash"], ids=["Environment Modules", "Lmod"])
def with_modules(cluster, request):
    """Returns a function that runs a script which can load the module, and returns its lines."""
    (cluster.home / "modules").mkdir(exist_ok=True)
    shutil.copy(RECIPES / "modulefile", cluster.home / "modules/cudactx")
    return lambda script: cluster.run(f". {request.param}; module use $PWD/modules; {script}", shell="bash").splitlines()


@pytest.mark.parametrize("preloads", ["", "libm.so.6", "libm.so.6 libdl.so.2"])
def test_the_module_loads_and_unloads(with_modules, preloads):
    show = 'echo "<${LD_PRELOAD-}${CUDACTX_SETTINGS-}>"'
    script = f"export LD_PRELOAD='{preloads}'; module load cudactx; ./where; module unload cudactx; ./where; {show}"
    assert with_modules(script) == [wrapped("one"), untouched("one"), f"<{preloads}>"]


def test_the_module_hands_on_the_path_as_it_is(with_modules):
    by_module, by_run = with_modules("(module load cudactx; printenv LD_PRELOAD); cudactx run printenv LD_PRELOAD")
    assert by_module == by_run


def test_the_module_carries_an_odd_cache(with_modules):
    cache = shlex.quote("a'[exit]{`c`")
    script = f"install -D /usr/bin/cudactx alone/cudactx; PATH=$PWD/alone:$PATH CUDACTX_CACHE=$PWD/{cache} module load cudactx"
    assert with_modules(f"{script}; ./where; printenv LD_PRELOAD | grep -c exit") == [wrapped("one"), "1"]


def test_the_module_replaces_an_inherited_shim(with_modules):
    script = 'eval "$(cudactx env --sync spin)"; CUDACTX_SYNC=block module load cudactx; ./where'
    assert with_modules(script) == [wrapped("one")]


def test_the_module_steps_aside(with_modules):
    assert with_modules("CUDACTX_DISABLE=1 module load cudactx; ./where; module unload cudactx") == [untouched("one")]
    notice, printed = with_modules("CUDACTX_SYNC=blok module load cudactx; ./where")
    assert "runs untouched: CUDACTX_SYNC" in notice and printed == untouched("one")


RAY_JOB = """
import os, ray
ray.init(address="127.0.0.1:6379", log_to_driver=False)

@ray.remote(num_gpus=1)
def flags(directory):
    import sys
    sys.path.append(directory)
    import train
    return train.flags()

opted_out = flags.options(runtime_env={"env_vars": {"CUDACTX_DISABLE": "1"}})
print(ray.get([task.remote(os.getcwd()) for task in (flags, opted_out)]))
"""


@node_on()
def test_the_switch_covers_rays_workers(cluster):
    cluster.place("ray_job.py", RAY_JOB)
    # Without the cluster switch, Ray looks for its address on the route to the internet. Without a
    # bootstrap file, it asks the clouds' metadata services where it runs, even with its statistics off.
    local = "export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_USAGE_STATS_ENABLED=0; echo {} >~/ray_bootstrap_config.yaml"
    ray = f"{local}; export PATH={os.environ['CUDACTX_TEST_RAY']}/bin:$PATH RAY_TMPDIR=/run"
    options = (
        "--head --node-ip-address=127.0.0.1 --num-cpus=1 --num-gpus=2 --object-store-memory=80000000 --include-dashboard=false"
    )
    # Ray's own Python may lie where only root can read. Its daemons end with the namespace.
    cluster.run(f"{ray}; ray start {options} >/run/ray.log 2>&1 || ! cat /run/ray.log", user="root")
    assert cluster.run(f"{ray}; python ray_job.py 2>/run/ray.log || cat /run/ray.log", user="root") == "[[4], [2]]"
    assert attempts_to_leave() == 0
