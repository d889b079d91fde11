"""Running a program as a user would, in a new process, and measuring it."""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

HSYM = Path(sys.executable).with_name("hsym")


class Run(NamedTuple):
    output: str
    status: int
    wall_seconds: float
    seconds: float
    """The processor time of the process and its children."""
    megabytes: float
    """The peak of the largest of them."""


def run(*command: str | Path, accepted: tuple[int, ...] = (0,)) -> Run:
    start = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, code, usage = os.wait4(process.pid, 0)
    if (status := os.waitstatus_to_exitcode(code)) not in accepted:
        sys.exit(f"{' '.join(map(str, command))[:300]} ended with status {status}: {output[:300]}")
    return Run(output, status, perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
