"""Paths that still hold when a source is opened again, from another folder or process."""

import os

Path = str | os.PathLike[str]


def anchored(path: Path) -> str:
    """An existing path as an absolute one. Anything else, such as a glob or a URL, is unchanged."""
    text = os.fspath(path)
    return os.path.join(os.getcwd(), text) if text != "synthetic" and os.path.exists(text) else text
