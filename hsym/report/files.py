"""Writing a file so that a failed or interrupted run leaves the earlier one whole."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path
from tempfile import TemporaryDirectory

from hsym.errors import InputError

_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise InputError if `replace_file` would fail for `path`, so that a caller can refuse before computing."""
    directory = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not (os.path.exists(path) or os.path.isdir(directory)):
        raise InputError(f"{path}: cannot be written\nName a file in a directory that exists.")
    if os.path.exists(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & _WRITE_PERMISSIONS):
        raise InputError(f"{path}: cannot be written: the file is read-only\nName another file, or make it writable.")
    if os.path.isfile(path) or not os.path.exists(path):
        try:
            with TemporaryDirectory(dir=directory, prefix=".hsym-") as draft_directory:
                Path(draft_directory, os.path.basename(os.path.realpath(path))).touch()
        except OSError as error:
            raise InputError(f"{path}: cannot be written in {directory}: {error.strerror}") from None


def replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    require_writable(path)
    target = Path(os.path.realpath(path))
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(content)  # a pipe or a device must be written to, not replaced
            return
        with TemporaryDirectory(dir=target.parent, prefix=".hsym-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
