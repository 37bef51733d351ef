"""Shows the effect on PyTorch and XLA, each case in a process of its own. Needs a GPU."""

import ctypes
import os
import subprocess
import sys
import time

import cudactx


def torch_loop(when):
    import torch

    if when == "before":
        cudactx.apply("block")
    torch.cuda.set_device(0)
    a = torch.randn(8192, 8192, device="cuda")
    (a @ a).sum().item()
    if when == "after":
        cudactx.apply("block")

    steps, start, cpu = 100, time.perf_counter(), time.process_time()
    for _ in range(steps):
        a @ a
        torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    cores = (time.process_time() - cpu) / elapsed
    print(f"PyTorch, block set {when}: {cores:.1%} of a core, {steps / elapsed:.1f} steps/s")
    return cores > 0.9 if when == "never" else cores < 0.1


def xla_start(how):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    cudactx.apply("block", retain="all" if how == "retained" else None)
    import jax

    (jax.numpy.ones(8) + 1).block_until_ready()
    flags, active = ctypes.c_uint(), ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    blocks = flags.value & 7 == 4
    print(f"XLA on {jax.default_backend()}, {how}: the mode is {'kept' if blocks else 'lost'}")
    return jax.default_backend() == "gpu" and blocks == (how == "retained")


CASES = [
    (torch_loop, "never"),
    (torch_loop, "before"),
    (torch_loop, "after"),
    (xla_start, "retained"),
    (xla_start, "not retained"),
]

if __name__ == "__main__":
    if len(sys.argv) > 1:
        case, argument = CASES[int(sys.argv[1])]
        sys.exit(0 if case(argument) else f"unexpected result in {case.__name__}({argument!r})")
    sys.exit(any([subprocess.call([sys.executable, __file__, str(i)]) for i in range(len(CASES))]))
