"""The bundled models and their tables."""

from __future__ import annotations

from pathlib import Path

from hsym.errors import InputError, did_you_mean

FOLDER = Path(__file__).parent.parent / "examples"


def summaries() -> dict[str, str]:
    """Each model's name, with its opening comment."""
    lines = {path.stem: path.read_text(encoding="utf-8").partition("\n")[0] for path in sorted(FOLDER.glob("*.hsym"))}
    return {name: line.removeprefix("# ") for name, line in lines.items()}


def example_path(name: str, suffix: str = ".hsym") -> Path:
    names = [path.stem for path in FOLDER.glob(f"*{suffix}")]
    if name not in names:
        raise InputError(
            f"there is no example {name!r}\n" + (did_you_mean(name, names) or '"hsym examples" lists them.')
        )
    return FOLDER / f"{name}{suffix}"
