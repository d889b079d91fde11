"""The standard streams of the command, and what happens when they are closed or full."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TextIO

from hsym.errors import InputError

BROKEN_PIPE_STATUS = 141
"""128 + SIGPIPE, which a shell reports for any program whose reader has exited."""


def configure_streams() -> None:
    """Make both streams UTF-8. A stream whose descriptor was closed at start-up discards what is written."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="replace")


def write_output(content: str | bytes) -> None:
    """Write and flush `content`. Exit silently if the reader has exited, and raise InputError on any other failure."""
    try:
        if isinstance(content, bytes):
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content)
        sys.stdout.flush()
    except OSError as error:
        discard_stream(sys.stdout)
        if isinstance(error, BrokenPipeError):
            sys.exit(BROKEN_PIPE_STATUS)
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


def write_error(message: str) -> None:
    """Write a line to standard error. A failure there changes neither the output nor the exit status."""
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        discard_stream(sys.stderr)


def discard_stream(stream: TextIO) -> None:
    """Redirect `stream` to the null device, so that the interpreter's last flush does not fail again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
