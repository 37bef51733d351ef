"""Ordinary PyTorch jobs for states.py and cluster.py, which know nothing of cudactx.

"jobs.py JOB" warms up and writes $JOB_DIR/ready-PID. It then works whenever $JOB_DIR/go exists,
so that several jobs can start side by side and still have the GPU to themselves.
"""

import itertools
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

Step = Callable[[], object]


def products() -> Step:
    a = torch.randn(4096, 4096, device="cuda")
    return lambda: (a @ a)[0, 0].item()


def query() -> Step:
    a, event = torch.randn(4096, 4096, device="cuda"), torch.cuda.Event()

    def step() -> None:
        a @ a
        event.record()
        while not event.query():
            pass

    return step


def generate() -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config()).cuda().eval()
    prompt = torch.randint(1000, (1, 16), device="cuda")
    mask = torch.ones_like(prompt)
    return lambda: model.generate(prompt, attention_mask=mask, min_new_tokens=20, max_new_tokens=20, pad_token_id=0)


def training() -> Step:
    """A worker of torchrun, with a forked data loader of its own."""
    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(4)]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batches = iter(torch.utils.data.DataLoader(range(10**9), num_workers=1, multiprocessing_context="fork"))

    def step() -> float:
        next(batches)
        optimizer.zero_grad()
        loss = model(torch.randn(2048, 4096, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def hanging() -> Step:
    """A worker of torchrun. After its warm-up, rank 1 waits for a kernel that takes about a minute."""
    healthy, steps = products(), itertools.count()

    def step() -> None:
        if os.environ["RANK"] == "1" and next(steps) > 0:
            torch.cuda._sleep(10**11)
        healthy()

    return step


def loading() -> Step:
    """Its four data loaders are forked after it has started CUDA."""
    product = products()
    batches = iter(torch.utils.data.DataLoader(range(10**9), num_workers=4, multiprocessing_context="fork"))
    return lambda: (next(batches), product())


def pool() -> Step:
    """It uses OpenMP's threads for a moment before each wait."""
    product, on_host = products(), torch.zeros(1 << 17)
    return lambda: (on_host.add_(1), product())


step, folder = globals()[sys.argv[1]](), Path(os.environ["JOB_DIR"])
step()
(folder / f"ready-{os.getpid()}").touch()
while folder.exists():
    if (folder / "go").exists():
        step()
    else:
        time.sleep(0.02)
