"""Tries the installed wheel with PyTorch or CuPy on a GPU, for .ci/gpu-run.

on_gpu.py LIBRARY HOW. HOW is "enable", "imported" (enable after the import), "started" (after
CUDA's start, which must warn), "wrapped" (under cudactx run) or "untouched". It fails unless
the waits sleep, or spin if they are untouched.

on_gpu.py turns compares the speed and CPU of a loop with enable after "import torch", and without.
"""

import importlib
import multiprocessing
import subprocess
import sys
import time
import warnings

CYCLES = 100_000_000  # of a kernel, about 50 ms


def torch_wait():
    import torch

    torch.cuda._sleep(CYCLES)
    event = torch.cuda.Event()
    event.record()
    event.synchronize()


def cupy_wait():
    import cupy

    source = 'extern "C" __global__ void busy(long long n) { for (n += clock64(); clock64() < n;); }'
    cupy.RawKernel(source, "busy")((1,), (1,), (cupy.int64(CYCLES),))
    event = cupy.cuda.Event()
    event.record()
    event.synchronize()


def cpu_percent(library):
    """Returns the CPU that waits for plain events take. The driver's flag alone leaves those spinning."""
    wait = {"torch": torch_wait, "cupy": cupy_wait}[library]
    wait()
    began, used = time.monotonic(), time.thread_time()
    for _ in range(4):
        wait()
    return round(100 * (time.thread_time() - used) / (time.monotonic() - began), 1)


def serve_loops(how):
    """For each line of input, runs products of the size that it names for a quarter of a second, and prints what that took."""
    import torch

    if how == "imported":
        importlib.import_module("cudactx").enable()
    for line in sys.stdin:
        matrix = torch.ones(int(line), int(line), device="cuda")
        torch.cuda.synchronize()
        steps, began, used = 0, time.perf_counter(), time.process_time()
        while time.perf_counter() - began < 0.25:
            matrix @ matrix
            torch.cuda.synchronize()
            steps += 1
        print(steps, time.perf_counter() - began, time.process_time() - used, flush=True)


def compare_in_turns():
    """The untouched program runs twice, to show the noise."""
    names = ["untouched", "again", "imported"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    programs = {name: subprocess.Popen([sys.executable, __file__, "serve", name], **options) for name in names}

    def measure(name, size):
        print(size, file=programs[name].stdin, flush=True)
        return [float(word) for word in programs[name].stdout.readline().split()]

    for size in 2048, 4096, 8192:
        turns = {name: [] for name in names}
        for turn in range(7):
            for name in names[turn % 3 :] + names[: turn % 3]:
                turns[name].append(measure(name, size))
        totals = {name: [sum(column) for column in zip(*turns[name][1:])] for name in names}  # the first is a warm-up
        speed = totals["untouched"][0] / totals["untouched"][1]
        cells = [f"{name} {steps / took / speed:.1%}, {cpu / took:.0%} CPU" for name, (steps, took, cpu) in totals.items()]
        print(f"{size}² products, {speed:.0f}/s:", "; ".join(cells), flush=True)
    for program in programs.values():
        program.communicate()


def main(library, how):
    import cudactx  # here, since env_on_gpu.py uses the rest without the wheel

    if how == "started":
        assert importlib.import_module(library).cuda.is_available()
        with warnings.catch_warnings(record=True) as caught:
            cudactx.enable()
        (warning,) = caught
        print(library, how, "CPU in percent:", cpu_percent(library), "and the warning:", warning.message)
        return
    if how == "imported":
        importlib.import_module(library)
    if how in ("enable", "imported"):
        warnings.filterwarnings("error", "cudactx")
        cudactx.enable("block,0=adaptive" if how == "enable" else None)
    importlib.import_module(library)

    with multiprocessing.get_context("fork").Pool(1) as forked, multiprocessing.get_context("spawn").Pool(1) as spawned:
        workers = {"forked": forked.apply_async(cpu_percent, [library]), "spawned": spawned.apply_async(cpu_percent, [library])}
        percents = {"main": cpu_percent(library), **{name: worker.get(timeout=120) for name, worker in workers.items()}}
    print(library, how, "CPU in percent:", percents)
    assert all((percent > 50) == (how == "untouched") for percent in percents.values())


if __name__ == "__main__":
    if sys.argv[1] == "turns":
        compare_in_turns()
    elif sys.argv[1] == "serve":
        serve_loops(sys.argv[2])
    else:
        main(*sys.argv[1:])
