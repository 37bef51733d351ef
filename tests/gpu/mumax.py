"""mumax.py ORIGINAL OTHER... -- INPUT...: runs builds of mumax3 in turns, and prints each one's speed and CPU.

The original runs twice, to show the noise. An input prints a line that starts with "//m" as its timed
part begins, and "//rate STEPS_PER_SECOND" as that ends. TURNS in the environment says how often each runs.
"""

import os
import statistics
import subprocess
import sys
import time


def measure(program: str, script: str) -> tuple[float, float, str]:
    """Returns the steps a second, the share of a core, and the result before the timed part."""
    with subprocess.Popen([program, "-http=", "-f", script], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        cpu_clock = ~process.pid << 3 | 2  # what clock_getcpuclockid gives
        for line in process.stdout:
            if line.startswith("//m "):
                result, began, used = line.strip(), time.monotonic(), time.clock_gettime(cpu_clock)
            elif line.startswith("//rate "):
                return float(line.split()[1]), (time.clock_gettime(cpu_clock) - used) / (time.monotonic() - began), result
    sys.exit(f"{program} printed no rate for {script}")


def main(words: list[str]) -> None:
    split = words.index("--")
    programs, turns = [words[0], *words[:split]], int(os.environ.get("TURNS", "5"))
    print("| input | steps |", " | ".join(programs), "|")
    for script in words[split + 1 :]:
        runs: list[list[tuple[float, float, str]]] = [[] for _ in programs]
        for turn in range(turns):
            for i in range(len(programs)):
                column = (turn + i) % len(programs)
                runs[column].append(measure(programs[column], script))
        speeds = [statistics.median(run[0] for run in column) for column in runs]
        cores = [statistics.median(run[1] for run in column) for column in runs]
        cells = [f"{100 * speed / speeds[0]:.1f}%, {100 * cpu:.0f}%" for speed, cpu in zip(speeds, cores, strict=True)]
        print(f"| {script} | {speeds[0]:.0f}/s |", " | ".join(cells), "|", flush=True)
        print("  results:", *{run[2] for column in runs for run in column}, "rates:", [[round(run[0], 1) for run in column] for column in runs])


if __name__ == "__main__":
    main(sys.argv[1:])
