"""Starts a real Prometheus with the files of packaging/monitor, and asks it their queries."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.parse import quote

from rig import HERE, get, wait_for, want

MONITOR = Path(sys.argv[1])
API = "http://127.0.0.1:19090/api/v1"
# The one panel that needs Kubernetes.
POD_PANEL = "Core-hours by pod"

Series = tuple[dict[str, str], float]


def query(expression: str) -> list[Series]:
    result = json.loads(get(f"{API}/query?query={quote(expression)}"))["data"]["result"]
    return [(series["metric"], float(series["value"][1])) for series in result]


def start_prometheus(configuration: str) -> None:
    """Only the intervals differ from the files that are shipped, and the time after which a wait is long."""
    rules = re.sub(r"(interval|for): \d+m", r"\1: 1s", (MONITOR / "rules.yml").read_text())
    (HERE / "rules.yml").write_text(rules.replace("_seconds > 600", "_seconds > 10"))
    text = (MONITOR / configuration).read_text()
    (HERE / configuration).write_text(text.replace("scrape_interval: 15s", "scrape_interval: 250ms\n  evaluation_interval: 1s"))
    options = f"--config.file {configuration} --storage.tsdb.path {configuration}.data --log.level error"
    subprocess.Popen(["prometheus", "--web.listen-address", "127.0.0.1:19090", *options.split()])
    wait_for("a scrape", lambda: query('up{job="cudactx"} == 1'))


def check_rules_ran() -> None:
    rules = [rule for group in json.loads(get(f"{API}/rules"))["data"]["groups"] for rule in group["rules"]]
    want(f"all {len(rules)} rules run", bool(rules) and all(rule["health"] == "ok" for rule in rules), rules)


def dashboard() -> dict[str, str]:
    """Returns each panel's query by its title, with the variables filled in as Grafana would."""
    board = json.loads((MONITOR / "dashboard.json").read_text())
    [nodes] = [variable for variable in board["templating"]["list"] if variable["name"] == "instance"]
    metric, label = re.findall(r"label_values\((\w+), (\w+)\)", nodes["query"])[0]
    [node] = wait_for("the dashboard's nodes", lambda: json.loads(get(f"{API}/label/{label}/values?match[]={metric}"))["data"])
    queries = {}
    for panel in board["panels"]:
        [target] = panel["targets"]
        expression = target["expr"].replace("$instance", node)
        queries[panel["title"]] = expression.replace("$__range", "1h").replace("$__rate_interval", "5s")
    return queries


def shown_by(title: str, expression: str) -> list[Series]:
    """Waits until a panel shows more than zeros."""
    series: list[Series] = wait_for(f"data in the panel {title}", partial(query, f"({expression}) > 0"))
    print(f"ok: {title}: {series}", flush=True)
    return series
