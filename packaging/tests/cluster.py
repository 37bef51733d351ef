"""A cluster of two nodes that share their home and have the driver at different paths.

They share /etc and /usr too, so one "cudactx node on" switches both.
"""

import os
import subprocess
import time
from pathlib import Path

from conftest import ROOT, UID, USER, add_user, install_deb, shell

RECIPES = ROOT / "packaging/deploy"
NODES = {"one": "127.0.0.2", "two": "127.0.0.3"}
ROOTS_HOME = "/var/cache"  # of which each node has its own

SLURM_CONF = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmctldPidFile=/run/slurm/head.pid
SlurmdPidFile=/run/slurm/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=one NodeAddr=127.0.0.2 Port=7001 CPUs=8
NodeName=two NodeAddr=127.0.0.3 Port=7002 CPUs=8
PartitionName=all Nodes=ALL Default=YES
TaskProlog=/etc/slurm/task-prolog.sh
"""


def wait_for(what, condition):
    """Returns the first true result of a condition."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


def attempts_to_leave():
    """Returns how often a program in this network namespace has tried to reach an address outside it."""
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    ipv6 = Path("/proc/net/snmp6")  # a kernel may be without
    ipv6_counts = dict(line.split() for line in ipv6.read_text().splitlines()) if ipv6.exists() else {}
    return int(counts[names.index("OutNoRoutes")]) + int(ipv6_counts.get("Ip6OutNoRoutes", 0))


class Cluster:
    def __init__(self, machine):
        self.machine, self.daemons, self.nodes = machine, [], {}
        self.home = machine.home / USER
        self.install()
        for name in NODES:
            self.add_node(name)

    def install(self):
        """Makes what all nodes share: the programs, the configuration, and a user."""
        add_user(self.home)
        install_deb()
        shell(f"""
            for tree in $(echo {os.environ["CUDACTX_TEST_UNPACKED"]} | tr : ' '); do cp -a $tree/usr/. /usr; done
            hostname head
            echo '127.0.0.1 localhost head' >/etc/hosts
            printf '%s: files\\n' passwd group hosts >/etc/nsswitch.conf
            install -d -o {UID} {self.home}/tmp
            install -m 644 {self.machine.home}/train.py {self.home}
            ln -sf {self.machine.venv}/bin/python /usr/local/bin
        """)

    def add_node(self, name):
        """A node is a mount namespace. Its system loader finds the driver in /mnt/NAME, and its TMPDIR is its own."""
        shell(f"ip address add {NODES[name]}/32 dev lo; echo '{NODES[name]} {name}' >>/etc/hosts")
        holder = self.start(["unshare", "--mount", "--uts", "sh", "-ec", f"""
            hostname {name}
            mount -t tmpfs -o mode=755 x /mnt
            mount -t tmpfs -o mode=755 x /var/cache
            mount -t tmpfs -o mode=1777 x {self.home}/tmp
            install -D {self.machine.home}/driver/libcuda.so.1 /mnt/{name}/libcuda.so.1
            ldconfig -X -C /mnt/ld.so.cache /mnt/{name}
            mount --bind /mnt/ld.so.cache /etc/ld.so.cache
            echo ready
            exec sleep infinity
        """], stdout=subprocess.PIPE)  # fmt: skip
        assert holder.stdout.readline() == b"ready\n"
        self.nodes[name] = ["nsenter", f"--target={holder.pid}", "--mount", "--uts", f"--wdns={self.home}"]

    def start(self, words, **options):
        self.daemons.append(subprocess.Popen(words, stdin=subprocess.DEVNULL, **options))
        return self.daemons[-1]

    def start_slurm(self):
        shell("""
            for daemon in slurmctld slurmd slurmstepd; do ln -sf $daemon-wlm /usr/sbin/$daemon; done  # as installing would
            mkdir -p /etc/slurm /run/slurm/state /run/munge
            echo '#!/bin/sh' >/etc/slurm/task-prolog.sh
            chmod +x /etc/slurm/task-prolog.sh
            (umask 077; head -c 128 /dev/urandom >/run/munge/key)
        """)
        Path("/etc/slurm/slurm.conf").write_text(SLURM_CONF)
        self.start(["munged", "--foreground", "--force", "--key-file=/run/munge/key", "--seed-file=/run/munge/seed"])
        wait_for("munge", Path("/run/munge/munge.socket.2").exists)
        self.start(["slurmctld", "-D"])
        for name, enter in self.nodes.items():
            self.start([*enter, "slurmd", "-D", "-N", name])
        wait_for("the nodes", lambda: self.run("sinfo --noheader --Node --format=%t || true") == "idle\nidle")

    def login(self, node, user=USER):
        """Returns the words that start a command on a node as ssh would, with none of the caller's variables."""
        home, temporary = (self.home, self.home / "tmp") if user == USER else (ROOTS_HOME, ROOTS_HOME)
        variables = [f"HOME={home}", f"TMPDIR={temporary}", "PATH=/usr/local/bin:/usr/bin:/bin"]
        return [*self.nodes[node], "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "env", "-i", *variables]

    def run(self, script, node="one", user=USER, shell="sh"):
        """Returns all that a script prints. It must succeed."""
        words = [*self.login(node, user), shell, "-ec", script]
        result = subprocess.run(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300, check=False
        )
        assert result.returncode == 0, result.stdout.decode()
        return result.stdout.decode().strip()

    def place(self, name, text):
        (self.home / name).write_text(text)
        (self.home / name).chmod(0o755)

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.kill()
            daemon.wait()
