"""h and its derivatives as stand-alone code: one lowering to a small program, and a printer for each language."""

from __future__ import annotations

from hsym.errors import InputError
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.report.export.c_code import C
from hsym.report.export.carried import build_kernel_routine, carried
from hsym.report.export.header import header
from hsym.report.export.language import Language
from hsym.report.export.lowering import Lowering
from hsym.report.export.names import Names
from hsym.report.export.numpy_code import NumPy
from hsym.report.export.r_code import R
from hsym.theory.hlikelihood import HLikelihood

TARGETS: dict[str, type[Language]] = {"numpy": NumPy, "r": R, "c": C}


def export(model: Model, target: str, values: Values = Values()) -> str:  # noqa: B008
    """Names that `values` fix become numbers in the code."""
    if target not in TARGETS:
        raise InputError(f"cannot export to {target}\nThe targets are {', '.join(TARGETS)}.")
    language = TARGETS[target]()
    lowering = Lowering(HLikelihood(model), values, Names(language.is_reserved))
    storage = lowering.storage
    routines = ["\n".join(language.routine(routine)) for routine in lowering.routines()]
    if storage.latents:
        routines += [language.newton] * (not lowering.closed_mode) + [language.adjusted]
    kernels = [
        "\n".join(language.routine(build_kernel_routine(name, *key, Names(language.is_reserved))))
        for name, key in language.kernels.items()
    ]
    if kernels:
        kernels.append(language.log_mass)
    sections = [
        language.commented(header(lowering, language.usage)),
        language.preamble(storage.fields, len(storage.parameters)),
        *_special_functions(language, {}).values(),
        *kernels,
        *routines,
    ]
    return language.gap.join(sections) + "\n"


def _special_functions(language: Language, done: dict[str, str]) -> dict[str, str]:
    """The code of the functions that the language lacks, each after those that it calls."""
    lacking, language.lacking = sorted(set(language.lacking)), []
    for function in lacking:
        if function not in done:
            code = "\n".join(language.routine(carried(function, Names(language.is_reserved))))
            _special_functions(language, done)[function] = code
    return done
