"""What a model is: frozen data, no algebra."""

from hsym.model.folding import install_folding_guard

install_folding_guard()
