"""Runs the checks of one seed under a CPU timeout, and returns its record."""

import signal
import time
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np

from tests.generated import fit_checks, pointwise_checks, predict_checks
from tests.generated.cases import Case
from tests.generated.claims import Claim, NoAnswerError, Outcome
from tests.generated.reference import Reference
from tests.generated.specs import draw_spec

DEFAULT_TIMEOUT = 15.0
CHECKS = {
    **dict.fromkeys(("h", "score", "hessian"), pointwise_checks.check_derivative),
    "export": pointwise_checks.check_export,
    "information": pointwise_checks.check_information,
    "marginal": pointwise_checks.check_marginal,
    "mode": pointwise_checks.check_mode,
    **dict.fromkeys(("profile", "aphl"), pointwise_checks.check_profile),
    "mle": fit_checks.check_mle,
    "fit": fit_checks.check_fit,
    **dict.fromkeys(("row order", "units", "centring"), fit_checks.check_invariance),
}


class CpuTimeout(BaseException):
    """Not an Exception, so that hsym cannot report it as an internal error."""


@contextmanager
def limit_cpu_time(seconds):
    def raise_timeout(*_):
        raise CpuTimeout

    previous_handler = signal.signal(signal.SIGPROF, raise_timeout)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)


def list_claim_names(spec, check):
    """Return the claims that a check without an answer counts as, so that a refusal weighs as much as an answer."""
    if spec.layer == "future":
        return [f"{check} probability", f"{check} region"]
    parts = {"export": ("h", "score", "hessian"), "fit": ("value", "maximum", "standard errors")}
    return [f"{check} {part}" for part in parts[check]] if check in parts else [check]


def run_check(reference, check, timeout):
    spec = reference.case.spec
    function = predict_checks.check_prediction if spec.layer == "future" else CHECKS[check]
    try:
        with limit_cpu_time(max(timeout, 1e-3)):
            return list(function(reference, check))
    except NoAnswerError as error:
        outcome, detail = error.outcome, error.detail
    except CpuTimeout:
        outcome, detail = Outcome.UNANSWERED, "timeout"
    return [Claim(name, outcome, detail[:600]) for name in list_claim_names(spec, check)]


def run_case(seed, timeout=DEFAULT_TIMEOUT):
    """Return the JSON record of `seed`. `timeout` is the CPU time in seconds for all its checks."""
    start_time, spec, claims, check_seconds = time.process_time(), draw_spec(seed), [], {}
    with np.errstate(all="ignore"):
        reference = Reference(Case(spec))
        for check in spec.checks:
            elapsed = time.process_time() - start_time
            claims += run_check(reference, check, timeout - elapsed)
            check_seconds[check] = round(time.process_time() - start_time - elapsed, 3)
    return {"seed": seed, "spec": asdict(spec), "seconds": check_seconds, "claims": [c._asdict() for c in claims]}
