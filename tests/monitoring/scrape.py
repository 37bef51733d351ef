"""Has a real Prometheus scrape the exporter while jobs start and are killed, and asks it for the core-hours and the dashboard.

"scrape.py DIR" takes the directory of the unit, the rules and the rest. The exporter gets the unit's capabilities and no others.
"""

import json
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from prometheus import MONITOR, POD_PANEL, check_rules_ran, dashboard, query, shown_by, start_prometheus
from rig import CUDACTX, HERE, UNTOUCHED, kill, metrics, scenario, start_exporter, start_job, wait_for, want, want_equal

ADA, NAMELESS = 70001, 70002


def add_a_user_outside_passwd():
    """In this mount namespace alone. Like LDAP's, the module extrausers is reached only through nsswitch.conf."""
    (HERE / "nsswitch.conf").write_text("passwd: files extrausers\n")
    subprocess.run(["mount", "--bind", HERE / "nsswitch.conf", "/etc/nsswitch.conf"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/var/lib/extrausers"], check=True)
    Path("/var/lib/extrausers/passwd").write_text(f"ada:x:{ADA}:{ADA}::/:/bin/sh\n")


def start_exporter_as_the_unit_does():
    names = re.search(r"^AmbientCapabilities=(.*)", (MONITOR / "cudactx-export.service").read_text(), re.MULTILINE)[1]
    only = ",".join(["-all", *(name.lower().replace("cap_", "+") for name in names.split())])
    wrapper = f"setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps {only} --ambient-caps {only} --bounding-set {only}"
    return start_exporter("--interval", "250ms", wrapper=wrapper.split())


def start(user, job_id, *words):
    variables = {**UNTOUCHED, "CUDACTX_CACHE": str(HERE / f"cache-{user}"), "SLURM_JOB_ID": job_id, "RANK": "3"}
    return start_job([CUDACTX, "run", "--strict", *words], variables, user)


def asleep(job):
    """Returns the seconds that the job's own page shows."""
    report = json.loads(subprocess.check_output([CUDACTX, "ps", "--json", str(job.pid)]))
    return report["processes"][0]["totals"]["asleep_seconds"]


add_a_user_outside_passwd()
exporter = start_exporter_as_the_unit_does()
start_prometheus("prometheus.yml")

steady = start(ADA, "101", *scenario("loaders", "0", "--api-key", "SECRET"))
bypass = start(NAMELESS, '"\\\n\udcff' * 50, "env", "LD_PRELOAD=", *scenario("job", "rests"))
saved = 0
for job_id in "102", "103":
    job = start(ADA, job_id, *scenario("job", "hangs"))
    wait_for("the job's saving", partial(query, f'cudactx_job_saved_core_seconds_total{{job_id="{job_id}"}} > 3'))
    saved += asleep(job)
    kill(job)

text = metrics()
subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
want("no argument is served, and nothing is refused", "SECRET" not in text and "cudactx_refused_processes 0" in text, text)
wait_for("a wait with its job and rank", lambda: query('cudactx_process_waiting_seconds{user="ada",job_id="101",rank="3"} > 5'))
wait_for("an alert for the long wait", lambda: query('ALERTS{alertname="CudactxLongWait",alertstate="firing",job_id="101"}'))
alerts = wait_for("another alert", lambda: query('ALERTS{alertname!="CudactxLongWait",alertstate="firing"}'))
firing = [(labels["alertname"], labels["user"]) for labels, _ in alerts]
want_equal("the job that bypasses the shim has an alert", firing, [("CudactxShimBypassed", str(NAMELESS))])
panels = {title: shown_by(title, expression) for title, expression in dashboard().items() if title != POD_PANEL}
want_equal("the dashboard has the long wait", [labels["job_id"] for labels, _ in panels["Waits of over ten seconds"]], ["101"])
want("and the bypass", "bypassed" in [labels["state"] for labels, _ in panels["Jobs whose waits do not sleep"]], panels)
check_rules_ran()
wait_for("the end of the killed jobs", lambda: query('absent(cudactx_process_info{job_id=~"102|103"}) and on () up == 1'))
wait_for("their totals", lambda: len(query('cudactx_job_saved_core_seconds_total{job_id=~"102|103"} > 3')) == 2)

exporter.terminate()
want_equal("SIGTERM ends the exporter cleanly", exporter.wait(30), 0)
stopped = time.monotonic()
start_exporter_as_the_unit_does()
missed = time.monotonic() - stopped
time.sleep(2)
saved += asleep(steady)
kill(steady)
kill(bypass)
wait_for("the end of the jobs", lambda: query("absent(cudactx_process_info) and on () up == 1"))
time.sleep(3)

[(_, hours)] = wait_for("the core-hours", lambda: query('user:cudactx_saved_core_hours:increase30d{user="ada"}'))
stated = hours * 3600
print(f"The jobs' pages had {saved:.1f} core-seconds, and Prometheus {stated:.1f}; the exporter was away for {missed:.1f} s.")
# Prometheus does not count what a series holds at its first scrape, nor what came after its last before the restart.
want("the core-hours are those of the pages", 0.75 * saved - missed <= stated <= 1.1 * saved)
want_equal("the total fell once, at the restart", query('resets(cudactx_saved_core_seconds_total{user="ada"}[1h])')[0][1], 1)
