"""A tokenizer of transformers, as the files that the crate reads."""

import hashlib
import os
import pathlib
import tempfile
from typing import Any

from ._paths import anchored


def is_path(tokenizer: Any) -> bool:
    return isinstance(tokenizer, str | os.PathLike)


def kept(tokenizer: Any) -> Any:
    """As it can be given again later. For a processor, that is its tokenizer."""
    if is_path(tokenizer):
        return anchored(tokenizer)
    own = getattr(tokenizer, "tokenizer", tokenizer)
    if not (getattr(own, "is_fast", False) and hasattr(own, "save_pretrained")):
        raise TypeError(
            "a tokenizer is a file, a folder, a model's name on the Hub, or a fast tokenizer of "
            f"transformers, not {type(tokenizer).__name__}"
        )
    return own


def files_of(tokenizer: Any) -> str:
    """An object is saved among Hugging Face's assets, by its contents, so a spec can name it."""
    if is_path(tokenizer):
        return os.fspath(tokenizer)
    from huggingface_hub import cached_assets_path

    all_saved = cached_assets_path("batchwell", "tokenizers")
    with tempfile.TemporaryDirectory(dir=all_saved) as scratch:
        new = pathlib.Path(scratch, "new")
        tokenizer.save_pretrained(new)
        digest = hashlib.sha256()
        for file in sorted(path for path in new.rglob("*") if path.is_file()):
            digest.update(file.name.encode() + b"\0" + file.read_bytes())
        folder = all_saved / digest.hexdigest()[:32]
        try:
            new.rename(folder)
        except OSError:
            # Another rank or an earlier run has saved the same.
            if not folder.is_dir():
                raise
    return str(folder)
