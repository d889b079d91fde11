"""Calls of hsym's public verbs, with each refusal or failure turned into a NoAnswerError."""

import traceback
from pathlib import Path

import hsym
from hsym.errors import InputError, Unable
from tests.generated.claims import NoAnswerError, Outcome

PACKAGE_DIRECTORY = Path(hsym.__file__).parent


def call_function(function, *arguments, **options):
    """Return the result of `function`, which is a verb of hsym or code that it exported."""
    try:
        return function(*arguments, **options)
    except (InputError, Unable) as error:
        raise NoAnswerError(Outcome.UNANSWERED, f"{type(error).__name__}: {error}") from error
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        location = f"{Path(frame.filename).name}:{frame.lineno}"
        raise NoAnswerError(Outcome.INTERNAL_ERROR, f"{type(error).__name__} at {location}: {error}") from error


def call_verb(verb, *arguments, **options):
    answer = call_function(getattr(hsym, verb), *arguments, **options)
    if verb == "fit" and getattr(answer, "has_internal_error", False):
        raise NoAnswerError(Outcome.INTERNAL_ERROR, " ".join(map(str, answer.fits[0].notes)))
    return answer


def require_field(result, field):
    """Return the `field` of a result of `derive` or `predict`, which must have a value."""
    value = getattr(result, field)
    # Releases without the status "internal error" report an unexpected exception as undecided, in these words.
    if result.status == "internal error" or str(result.reason).lower().startswith("hsym met a"):
        raise NoAnswerError(Outcome.INTERNAL_ERROR, str(result.reason))
    if value is None and field == "number" and result.status == "not_applicable":
        raise NoAnswerError(Outcome.DISAGREES, f"the reference has this quantity, but hsym says: {result.reason}")
    if value is None:
        raise NoAnswerError(Outcome.UNANSWERED, f"{result.status}: {result.reason}")
    return value


def derive_quantity(case, quantity, at=None):
    return getattr(call_verb("derive", case.text, quantity, data=case.build_table(), at=at), quantity)
