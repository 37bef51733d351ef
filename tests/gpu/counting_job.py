"""A job that could mislead a trial, and counts its own work. It calls the driver directly, so it also runs on the test driver.

Usage: python3 counting_job.py plain|second_thread|socket|pauses

For each line of input it prints its steps, its answers, and the seconds for which it has worked. It ends with its input.
"""

import ctypes
import os
import socket
import sys
import threading
import time
from ctypes import byref, c_size_t, c_void_p

NOT_READY, NON_BLOCKING, DISABLE_TIMING = 600, 1, 2
MEMORY = 1 << 30
# The driver's wait for a step this short costs block about a tenth of the speed.
STEP_SECONDS = 300e-6
EPOCH_STEPS, PAUSE_SECONDS = 4000, 0.6

cuda = ctypes.CDLL("libcuda.so.1")


def check(result: int) -> None:
    if result:
        print(f"the driver answered {result}", file=sys.stderr, flush=True)
        os._exit(1)


def new_stream() -> c_void_p:
    """It also gives the thread its context."""
    context, stream = c_void_p(), c_void_p()
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuStreamCreate(byref(stream), NON_BLOCKING))
    return stream


class Job:
    def __init__(self) -> None:
        self.stream, self.memory = new_stream(), c_void_p()
        if hasattr(cuda, "cuMemAlloc_v2"):  # the test driver needs no memory
            check(cuda.cuMemAlloc_v2(byref(self.memory), c_size_t(MEMORY)))
        self.steps = self.answers = 0
        self.worked = 0.0
        self.size = 1 << 20
        for _ in range(5):
            seconds = min(self.timed_step() for _ in range(5))
            self.size = min(int(self.size * STEP_SECONDS / seconds), MEMORY) // 4096 * 4096 or 4096
        self.client, self.server = socket.socketpair()

    def launch(self) -> None:
        check(cuda.cuMemsetD8Async(self.memory, 1, c_size_t(self.size), self.stream))

    def step(self) -> None:
        self.launch()
        check(cuda.cuStreamSynchronize(self.stream))

    def timed_step(self) -> float:
        began = time.perf_counter()
        self.step()
        return time.perf_counter() - began

    def serving_step(self) -> None:
        """It answers a request in each turn of its loop, from a client that always has another."""
        for _ in range(30):
            self.launch()
        while cuda.cuStreamQuery(self.stream) == NOT_READY:
            self.client.send(b"?")
            self.answers += len(self.server.recv(1))

    def run(self, kind: str) -> None:
        step = self.serving_step if kind == "socket" else self.step
        while True:
            began = time.perf_counter()
            step()
            self.steps, self.worked = self.steps + 1, self.worked + time.perf_counter() - began
            if kind == "pauses" and self.steps % EPOCH_STEPS == 0:
                time.sleep(PAUSE_SECONDS)


def launch_steadily() -> None:
    """It records events, which count as launches and take nothing from the GPU: five times as many as the job has steps."""
    stream, event, interval = new_stream(), c_void_p(), 2e-3
    check(cuda.cuEventCreate(byref(event), DISABLE_TIMING))
    due = time.perf_counter()
    while True:
        for _ in range(round(5 * interval / STEP_SECONDS)):
            check(cuda.cuEventRecord(event, stream))
        due += interval
        time.sleep(max(due - time.perf_counter(), 0))


def answer(job: Job) -> None:
    for _ in sys.stdin:
        print(job.steps, job.answers, job.worked, flush=True)
    os._exit(0)


def main(kind: str) -> None:
    check(cuda.cuInit(0))
    job = Job()
    threading.Thread(target=answer, args=(job,), daemon=True).start()
    if kind == "second_thread":
        threading.Thread(target=launch_steadily, daemon=True).start()
    job.run(kind)


main(sys.argv[1])
