"""Paths that still hold when a source is opened again, from another folder or process."""

import os

Path = str | os.PathLike[str]
_PATTERN_CHARACTERS = frozenset("*?[{")


def anchored(path: Path) -> str:
    """An existing path or a pattern as an absolute one. A URL or a model's name is unchanged."""
    text, folder = os.fspath(path), os.getcwd()
    if "://" in text or text == "synthetic":
        return text
    if os.path.exists(text):
        return os.path.join(folder, text)
    # A folder whose own name has such a character would become part of the pattern.
    is_pattern = _PATTERN_CHARACTERS & {*text} and not _PATTERN_CHARACTERS & {*folder}
    return os.path.join(folder, text) if is_pattern else text
