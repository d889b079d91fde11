"""The comment at the head of exported code: the model, the functions, and how their arguments are laid out."""

from __future__ import annotations

from hsym.language.printer import to_text
from hsym.model.model import name_of
from hsym.report.export.lowering import Lowering
from hsym.symbolic.blocks import Axis

_FUNCTIONS = """\
h(parameters, latents, data)        the h-loglikelihood, which is -inf outside the support
score(parameters, latents, data)    its gradient: in_parameters (p) and in_latents (L)
hessian(parameters, latents, data)  parameter_block (p x p), cross_block (p x L) and latent_blocks (G x k x k)
latent_count(data)                  L"""
_WITH_LATENTS = """
group_count(data)                   G, so that k = L/G
latent_mode(parameters, data)       the latents that maximise h
adjusted_profile(parameters, data)  the first-order Laplace approximation to the marginal log-likelihood"""
_ORDER = "Arrays are in index order, with the last index running fastest, and groups of unequal size end to end."


def header(lowering: Lowering, usage: str) -> str:
    storage = lowering.storage
    # What is left of a model without its comments has passed the grammar, so it cannot end a comment in any language.
    statements = (" ".join(line.partition("#")[0].split()) for line in lowering.h.model.text.split("\n"))
    model = "\n".join(f"    {statement}" for statement in statements if statement)
    held = ", ".join(f"{to_text(x)} = {to_text(value)}" for x, value in storage.held.items())
    data = [
        _described(axis) + f" (in the code: {field.symbol})" * (field.key != str(field.symbol))
        for axis, field in zip(storage.data, storage.fields, strict=True)
    ]
    layout = [
        f"parameters: {', '.join(map(name_of, storage.parameters)) or 'none'}",
        f"latents:    {'; then '.join(map(_described, storage.latents)) or 'none'}",
        "data:       " + ("\n            ".join(data) or "nothing"),
    ]
    blocks = "Block g of latent_blocks is for group g, with one row for each name in latents."
    blocks = blocks if lowering.is_grouped else "latent_blocks is one block, with a row for each element of latents."
    paragraphs = [
        "Written by hsym, for the model",
        model + f"\n\nwith {held}." * bool(held),
        _FUNCTIONS + _WITH_LATENTS * bool(storage.latents),
        "\n".join(layout),
        f"{_ORDER}\n{blocks}",
        usage,
    ]
    return "\n\n".join(paragraphs)


def _described(axis: Axis) -> str:
    loops = ", ".join(f"{to_text(index)} in {to_text(low)}..{to_text(high)}" for index, low, high in axis.loops)
    return to_text(axis.symbol) + f" for {loops}" * bool(loops)
