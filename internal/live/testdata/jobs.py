"""Ordinary PyTorch jobs for states.py, which know nothing of cudactx.

"jobs.py JOB DIR" warms up and writes DIR/ready-PID. It then works whenever DIR/go exists,
so that several jobs can start side by side and still have the GPU to themselves.
"""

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


step, folder = globals()[sys.argv[1]](), Path(sys.argv[2])
step()
(folder / f"ready-{os.getpid()}").touch()
while folder.exists():
    if (folder / "go").exists():
        step()
    else:
        time.sleep(0.02)
