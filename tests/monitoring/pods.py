"""Has a real Prometheus find the exporter and kube-state-metrics through a real API server, and name a job's pod.

kubernetes.sh runs "pods.py DIR" once the DaemonSet exists. No kubelet runs, so this script
starts the pods' programs, and gives the pods the address of loopback.
"""

import json
import subprocess
from typing import Any

from prometheus import POD_PANEL, check_rules_ran, dashboard, query, shown_by, start_prometheus
from rig import CUDACTX, HERE, UNTOUCHED, scenario, start_exporter, start_job, want_equal

NODE = "gpu-7"


def kubectl(*words: str, manifest: object = None) -> Any:
    command = ["kubectl", "--cache-dir", "kubectl", *words, "--output", "json"]
    return json.loads(subprocess.check_output(command, input=json.dumps(manifest).encode()))


def create_pod(name: str, template: dict[str, Any]) -> str:
    """Returns its UID."""
    metadata, spec = {**template["metadata"], "name": name}, {**template["spec"], "nodeName": NODE}
    kubectl("create", "--filename", "-", manifest={"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    status = json.dumps({"status": {"phase": "Running", "podIP": "127.0.0.1"}})
    return str(kubectl("patch", "pod", name, "--subresource", "status", "--patch", status)["metadata"]["uid"])


def plain_template(name: str, *ports: dict[str, str | int]) -> dict[str, Any]:
    container = {"name": "main", "image": name, "ports": ports}
    return {"metadata": {"labels": {"app.kubernetes.io/name": name}}, "spec": {"containers": [container]}}


create_pod("exporter", kubectl("get", "daemonset", "cudactx-export")["spec"]["template"])
create_pod("states", plain_template("kube-state-metrics", {"name": "http-metrics", "containerPort": 8080}))
uid = create_pod("train-0", plain_template("train"))

job = start_job([CUDACTX, "run", "--strict", *scenario("job", "hangs")], UNTOUCHED)
(HERE / "groups").write_text(f"0::/kubepods/burstable/pod{uid}/main\n")
subprocess.run(["mount", "--bind", HERE / "groups", f"/proc/{job.pid}/cgroup"], check=True)
start_exporter("--interval", "250ms")
with open(HERE / "states.log", "w") as log:
    subprocess.Popen(["kube-state-metrics", "--resources=pods", "--host=127.0.0.1", "--telemetry-host=127.0.0.1"], stderr=log)
start_prometheus("prometheus-kubernetes.yml")

[(labels, _)] = shown_by(POD_PANEL, dashboard()[POD_PANEL])
want_equal("the job has its pod's name", labels, {"namespace": "default", "pod": "train-0"})
want_equal("the exporter has its node's name", [labels["instance"] for labels, _ in query('up{job="cudactx"}')], [NODE])
check_rules_ran()
