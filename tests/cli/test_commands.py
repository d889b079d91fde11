import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hsym
from hsym.api.commands import Command, Exit

GAMMA = "latent u ~ Gamma(shape=k, rate=1)"


def test_help_and_version_need_no_sympy(run):
    shown = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "hsym check" in shown.stdout
    assert "sympy" not in shown.stderr
    assert run("--version").stdout == f"hsym {hsym.__version__}\n"


def test_check_gives_conditions_boundary_terms_and_the_mending_scale(run):
    done = run("check", GAMMA)
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("k > 1", "k > 2", "u^(k - 1)", "v = log(u)"))
    assert "\x1b" not in done.stdout


def test_a_batch_gives_a_line_for_each_model_in_order(run):
    models = ["bayarri.hsym", "latent u ~ Gamma(2, 3)", GAMMA, "missing.hsym"]
    done = run("check", *models, "--json")
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["model"] for line in lines] == models
    assert ["error" in line for line in lines] == [False, True, False, True]
    assert all(line["seconds"] >= 0 for line in lines)
    assert done.returncode == 2


def test_a_model_past_its_time_limit_is_undecided(run):
    done = run("derive", "oneway_normal.hsym", "--time-limit", "0.001", "--json")
    assert json.loads(done.stdout)["verdict"] == "undecided"
    assert done.returncode == 3


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("latent u ~ Gama(shape=2, rate=1)", {}, "line 1, column 12: there is no family Gama"),
        ("latent u ~ density(3*u - 1/2) on (0, 1)", {}, "negative"),
        ("latent u ~ density(u) on (0, 1)", {}, "mass"),
        ("latent u ~ kernel(1/u) on (0, 1)", {}, "mass"),
        ("latent u ~ Normal(mean=0, sd=1); scale v = abs(u)", {}, "one-to-one"),
        ("latent u ~ Normal(mean=0, sd=1)", {"scale": ["v = u^2"]}, "one-to-one"),
        (GAMMA, {"at": ["k=-1"]}, "k = -1 is outside the bounds\nThe model needs k > 0."),
        (GAMMA, {"at": ["kk=1"]}, "Did you mean k?"),
        (GAMMA, {"at": ["k"]}, "has no value"),
        (GAMMA, {"at": ["k=x"]}, "needs a finite number"),
        (GAMMA, {"at": ["k=1", "k=2"]}, "two values"),
        (GAMMA, {"at": ["k=9^9^9"]}, "too large"),
        (GAMMA, {"order": 99}, "from 1 to 8"),
        ("pumps.hsym", {"at": ["q=2.5"]}, "whole number"),
        ("pumps.hsym", {"at": ["q=0"]}, "outside the bounds"),
        ("pumps.hsym", {"at": ["q=3"], "data": "pumps.csv"}, "10 values of i do not fit"),
        ("pumps.hsym", {"data": "missing.csv"}, "missing.csv: cannot be read"),
        ("missing.hsym", {}, "missing.hsym: cannot be read"),
        ("binary.hsym", {}, "binary.hsym: this is not UTF-8 text"),
        (".", {}, "cannot be read"),
    ],
)
def test_bad_input_gets_its_message_and_status_2(folder, model, options, message):
    (folder / "binary.hsym").write_bytes(bytes(range(256)))
    outcome = Command("check", options)(model)
    assert outcome.status == Exit.BAD_INPUT
    assert message in outcome.complaint


def test_a_users_text_cannot_command_the_terminal():
    assert "\x1b" not in Command("check", {})("latent u ~ Gama(1) # \x1b[2J").complaint


def test_input_past_the_limits_is_refused_within_a_gigabyte(run, folder):
    (folder / "huge.hsym").write_text("# padding\n" * 5_000_000)
    deep = "latent u ~ kernel(" + "(" * 10_000 + "u" + ")" * 10_000 + ") on (0, 1)"

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    done = run("check", "huge.hsym", deep, "latent u ~ kernel(9^9^9) on (0, 1)", "--json", preexec_fn=cap)
    errors = [json.loads(line)["error"] for line in done.stdout.splitlines()]
    assert ["limit" in errors[0], "limit" in errors[1], "too large" in errors[2]] == [True] * 3
    assert done.returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ("report", "latent u ~ Gamma(2, 3)", "-o", "earlier.pdf"),
        ("report", "bayarri.hsym", "-o", "earlier.pdf", "--time-limit", "0.001"),
        ("export", "pumps.hsym", "--to", "cobol", "-o", "earlier.pdf"),
        ("export", "earlier.pdf", "--to", "c", "-o", "earlier.pdf"),
    ],
)
def test_a_failed_run_leaves_earlier_output_whole(run, folder, arguments):
    (folder / "earlier.pdf").write_text(GAMMA)
    before = set(folder.iterdir())
    assert run(*arguments).returncode in (2, 3)
    assert (folder / "earlier.pdf").read_text() == GAMMA
    assert set(folder.iterdir()) == before


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupt_leaves_no_worker_and_no_file(folder, send, number):
    before = set(folder.iterdir())
    command = [sys.executable, "-m", "hsym", "report", "oneway_normal.hsym", "-o", "out.pdf"]
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not any(
        path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children")
    ):
        time.sleep(0.02)
    time.sleep(0.1)
    send(process.pid, number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert set(folder.iterdir()) == before


def test_examples_are_listed_and_printed(run, folder):
    assert "pumps" in run("examples").stdout
    assert run("examples", "pumps", "--data").stdout == (folder / "pumps.csv").read_text()
    assert "Did you mean pumps?" in run("examples", "pump").stderr
