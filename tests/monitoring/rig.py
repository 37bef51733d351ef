"""What scrape.py and load.py share. .ci/monitoring runs them as root in namespaces of their own, whose end
ends every process, and in a directory that holds cudactx, the test driver and its program."""

import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

HERE = Path.cwd()
CUDACTX = str(HERE / "cudactx")
ADDRESS = "127.0.0.1:19400"
UNTOUCHED = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(HERE / "driver"), "CUDACTX_CACHE": str(HERE / "cache")}


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as answer:
        return answer.read().decode()


def metrics():
    return get(f"http://{ADDRESS}/metrics")


def want(what, holds, found=""):
    """Ends the script unless a condition holds, and then prints what was found."""
    print("ok:" if holds else "FAILED:", what, flush=True)
    if not holds:
        print(found, flush=True)
        sys.exit(1)


def want_equal(what, got, wanted):
    want(what, got == wanted, f"got {got!r}, want {wanted!r}")


def wait_for(what, find):
    end = time.monotonic() + 120
    while time.monotonic() < end:
        try:
            found = find()
        except OSError:  # the server is starting
            found = None
        if found:
            return found
        time.sleep(0.1)
    sys.exit(f"never happened: {what}")


def start_exporter(*options, wrapper=()):
    exporter = subprocess.Popen([*wrapper, CUDACTX, "export", "--listen", ADDRESS, *options])
    wait_for("the exporter's first scan", metrics)
    return exporter


def start_job(words, variables, user=0):
    """Returns once the job has used CUDA."""
    job = subprocess.Popen(words, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, user=user)
    int(job.stdout.readline())
    return job


def kill(job):
    job.kill()
    job.communicate()


def scenario(*words):
    return [str(HERE / "program"), "resolver", *words]
