"""A prediction as blocks of a document, as figures, and as JSON."""

from hsym.report.views.predict.charts import figures
from hsym.report.views.predict.records import record
from hsym.report.views.predict.tables import blocks

__all__ = ["blocks", "figures", "record"]
