"""Pickling, `each`, worker processes, and the exit status after a failure."""

import copy
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

import hsym
from hsym.api import verbs
from hsym.api.commands import Command, Exit, combine_statuses
from hsym.api.workers import run_all
from hsym.language.prose import say
from hsym.report.files import replace_file
from hsym.report.typst_compiler import compile_pdf, find_missing_glyphs
from hsym.theory.results import NumericCheck

GAMMA = "latent u ~ Gamma(shape=k, rate=1)"
BOUNDED = """known x[i] > 0; parameter k > 0, b
observed y[i] ~ Gamma(shape=k, rate=x[i]*if(b > 0, 1, 2)) for i in 1..n"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /dev/full")


def run_script(directory, source, **options):
    (directory / "script.py").write_text(source)
    command = [sys.executable, str(directory / "script.py")]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, check=False, **options)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_model_survives_copying(clone):
    model = hsym.parse(BOUNDED)
    assert clone(model) == model
    with pytest.raises(hsym.InputError, match="outside the bounds"):
        hsym.check(clone(model), at="k=-1")
    with pytest.raises(hsym.DataError, match="outside the bounds"):
        hsym.fit(clone(model), {"x": [1, -1], "y": [1, 2]})


def test_answer_displays_in_new_process(tmp_path):
    answer = hsym.check(GAMMA)
    source = (
        f"import json, pickle; a = pickle.loads({pickle.dumps(answer)!r}); print(json.dumps([a.to_dict(), repr(a)]))"
    )
    record, text = json.loads(run_script(tmp_path, source).stdout)
    assert (record, text) == (answer.to_dict(), repr(answer))
    assert record["assumed"] == ["k > 0"]


@pytest.mark.parametrize("make_models", [lambda: GAMMA, lambda: (text for text in [GAMMA])])
def test_each_accepts_partial_with_generator_or_string(make_models):
    (answer,) = hsym.each(partial(hsym.check, order=1), make_models())
    assert [identity["holds_when"] for identity in answer.to_dict()["identities"]] == ["k > 1"]


def test_each_keeps_batch_after_unexpected_exception(monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    first, failed, last = hsym.each(json.loads, ["1", "x", "3"])
    assert (first, type(failed), last) == (1, hsym.InternalError, 3)


def test_each_needs_no_main_guard_under_spawn(tmp_path):
    source = f"""import multiprocessing, hsym
spawn = multiprocessing.get_context("spawn")
multiprocessing.get_context = lambda method=None: spawn
print(hsym.each(hsym.check, [{GAMMA!r}], order=1)[0].identities[0].holds_when)"""
    assert run_script(tmp_path, source).stdout == "k > 1\n"


@pytest.mark.slow
def test_each_writes_pdf_after_parent_has(tmp_path):
    hsym.write_report(GAMMA, tmp_path / "parent.pdf")
    assert hsym.each(hsym.write_report, [GAMMA], path=tmp_path / "worker.pdf") == [None]
    assert (tmp_path / "worker.pdf").read_bytes() == (tmp_path / "parent.pdf").read_bytes()


def test_pdf_has_no_missing_glyph_or_font():
    assert find_missing_glyphs(["é", "漢", "α", "字"]) == ["漢", "字"]
    assert compile_pdf("漢 $α$").startswith(b"%PDF")
    with pytest.raises(RuntimeError, match="unknown font"):
        compile_pdf('#set text(font: "DejaVu Serif")\nx')


@linux_only
def test_dead_worker_reports_elapsed_time():
    killed, crashed = run_all(lambda code: os._exit(code) if code else os.kill(os.getpid(), signal.SIGKILL), [0, 7], 60)
    assert (killed.undecided, crashed.has_internal_error) == (True, True)
    assert killed.seconds < 30


@linux_only
def test_worker_exits_with_killed_parent(tmp_path):
    source = """import os, signal, time
from hsym.api.workers import run_all
list(run_all(lambda _: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(90)), [0]))"""
    start_time = time.monotonic()
    # The worker holds the captured pipes open, so the call returns only when it has exited.
    assert run_script(tmp_path, source).returncode == -signal.SIGKILL
    assert time.monotonic() - start_time < 60


def test_unexpected_exception_has_status_4(monkeypatch):
    monkeypatch.setattr(verbs, "check", lambda model: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Command("check", {})(GAMMA)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    outcome = Command("check", {}, as_json=True)(GAMMA)
    assert outcome.status == combine_statuses(set(Exit)) == 4
    assert "ZeroDivisionError" in json.loads(outcome.output)["error"]
    assert "undecided" not in outcome.output


def test_unchecked_claim_has_status_3(monkeypatch):
    monkeypatch.setattr(verbs, "verify", lambda _: (NumericCheck(claim=say("h"), agrees=None, method="", detail=""),))
    assert Command("check", {}, verify=True)(GAMMA).status == 3


@linux_only
@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--help"], ["examples"], ["check", GAMMA]])
def test_closed_or_full_output_has_no_traceback(arguments):
    run = partial(subprocess.run, [sys.executable, "-m", "hsym", *arguments], stderr=subprocess.PIPE, text=True)
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "w") as pipe, open("/dev/full", "w") as device:
        closed, full = run(stdout=pipe), run(stdout=device)
    assert (closed.returncode, closed.stderr) == (141, "")
    assert (full.returncode, full.stderr) == (2, "error: cannot write to standard output: No space left on device\n")


def test_read_only_file_is_kept(tmp_path):
    path = tmp_path / "code.py"
    path.write_text("earlier")
    path.chmod(0o444)
    with pytest.raises(hsym.InputError, match="read-only"):
        replace_file(path, b"later")
    assert path.read_text() == "earlier"


def test_unwritable_path_is_refused_before_model_is_read(tmp_path):
    with pytest.raises(hsym.InputError, match="cannot be written"):
        hsym.write_report("latent u ~ Gama(1)", tmp_path / f"{'x' * 300}.pdf")


def test_verbs_leave_settings_of_flint_and_pebble_unchanged():
    script = f"""
import flint, pebble
def get_settings():
    return flint.ctx.prec, flint.ctx.cap, pebble.CONSTS.sleep_unit
flint.ctx.prec, flint.ctx.cap = 77, 7
before = get_settings()
import hsym
for answer in hsym.check({GAMMA!r}, 3), hsym.derive({GAMMA!r}, "score", at="k=3"):
    assert all(check.agrees for check in hsym.verify(answer))
hsym.each(hsym.check, [{GAMMA!r}])
assert get_settings() == before, get_settings()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
