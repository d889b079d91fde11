import shutil
import subprocess
import sys

import pytest

from tests.support import EXAMPLES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that holds the bundled models and tables."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder):
    """The `hsym` command, in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "hsym", *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False, **options)

    return run
