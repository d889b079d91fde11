"""hsym as a user installs it: into an empty environment, away from the checkout, with no TeX."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_empty_environment_checks_a_model_and_writes_a_pdf(origin, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, requirement)
        (requirement,) = tmp_path.glob("hsym-*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "empty")
    programs = tmp_path / "empty" / "bin"
    call(programs / "pip", "install", "--constraint", ROOT / "requirements.lock", requirement)

    alone = {"cwd": tmp_path, "env": {"PATH": str(programs)}}
    answer = json.loads(call("hsym", "check", "latent u ~ Gamma(shape=k, rate=1)", "--json", **alone))
    assert [identity["holds_when"] for identity in answer["identities"]] == ["k > 1", "k > 2"]
    call("hsym", "report", call("hsym", "examples", "bayarri", **alone), "-o", "out.pdf", **alone)
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")
    assert "def " in call("hsym", "export", call("hsym", "examples", "pumps", **alone), "--to", "numpy", **alone)
