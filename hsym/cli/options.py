"""The arguments that several commands share."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

TIME_LIMIT = 60.0
LONG_TIME_LIMIT = 600.0

OneModel = Annotated[str, Argument(metavar="MODEL", help="A .hsym file, or the model's text.")]
Models = Annotated[list[str], Argument(metavar="MODEL...", help="A .hsym file, or the model's text.")]
Order = Annotated[int, Option(help="The highest Bartlett identity to decide, up to 8.")]
At = Annotated[list[str] | None, Option(metavar="NAME=VALUE,...", help="Fix values, as in k=5/2,n=10.")]
Data = Annotated[str | None, Option(metavar="FILE", help="A CSV or TSV table with a column for each name.")]
Scale = Annotated[list[str] | None, Option(metavar="TEXT", help='Replace a scale, as in "v = sqrt(u)".')]
Json = Annotated[bool, Option("--json", help="Print one line of JSON for each model.")]
Verify = Annotated[bool, Option("--verify", help="Check every result numerically; exit 3 if one cannot be checked.")]
TimeLimit = Annotated[
    float, Option(metavar="SECONDS", min=0.001, max=1e6, help="For each model; then it is undecided.")
]
Jobs = Annotated[int | None, Option(metavar="N", min=1, max=256, help="Worker processes; all cores by default.")]
