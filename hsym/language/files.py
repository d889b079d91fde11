"""A user's file as text."""

from __future__ import annotations

from os import PathLike

from hsym.errors import InputError


def read_text(path: str | PathLike[str], limit: int) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}\nCheck the name and the folder.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text\nSave it as plain text, or as CSV, in UTF-8.")
    if len(text) > limit:
        raise InputError(f"{path}: the file is longer than the limit of {limit:,} characters")
    return text
