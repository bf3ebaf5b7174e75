"""A tokenizer of transformers, as the files that the crate reads."""

import hashlib
import os
import pathlib
import tempfile
from typing import Any

from ._paths import anchored


def is_path(tokenizer: Any) -> bool:
    return isinstance(tokenizer, str | os.PathLike)


class Saved:
    """A tokenizer as it is now. Later changes to the object must not reach a source, which may be
    opened again, also on another machine.
    """

    def __init__(self, tokenizer: Any) -> None:
        # It may be a processor, which holds a tokenizer.
        own = getattr(tokenizer, "tokenizer", tokenizer)
        if not (getattr(own, "is_fast", False) and hasattr(own, "save_pretrained")):
            raise TypeError(
                "a tokenizer is a file, a folder, a model's name on the Hub, or a fast tokenizer "
                f"of transformers, not {type(tokenizer).__name__}"
            )
        self.padding_side, self.truncation_side = own.padding_side, own.truncation_side
        self.pad_token_id = own.pad_token_id
        with tempfile.TemporaryDirectory() as scratch:
            own.save_pretrained(scratch)
            # A processor's template is the one that its model was trained with.
            template = getattr(tokenizer, "chat_template", None)
            if own is not tokenizer and isinstance(template, str):
                pathlib.Path(scratch, "chat_template.jinja").write_text(template, "utf-8")
            files = sorted(path for path in pathlib.Path(scratch).rglob("*") if path.is_file())
            self._files = {str(path.relative_to(scratch)): path.read_bytes() for path in files}

    def folder(self) -> str:
        """Writes the files among Hugging Face's assets, under their hash, so a spec can name it."""
        from huggingface_hub import cached_assets_path

        digest = hashlib.sha256()
        for name, data in self._files.items():
            digest.update(name.encode() + b"\0" + data)
        folder = cached_assets_path("batchwell", "tokenizers") / digest.hexdigest()[:32]
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                self._write(pathlib.Path(scratch, "new"), folder)
        return str(folder)

    def _write(self, new: pathlib.Path, folder: pathlib.Path) -> None:
        for name, data in self._files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(data)
        try:
            new.rename(folder)
        except OSError:
            # Another rank has just saved the same.
            if not folder.is_dir():
                raise


def kept(tokenizer: Any) -> str | Saved:
    """A tokenizer in a form that lasts: an absolute path, a name, or a copy of its files."""
    return anchored(tokenizer) if is_path(tokenizer) else Saved(tokenizer)


def files_of(tokenizer: str | Saved) -> str:
    return tokenizer if isinstance(tokenizer, str) else tokenizer.folder()


def gives_type_ids(tokenizer: Any) -> bool:
    """False only for an object that says that its model takes none."""
    own = getattr(tokenizer, "tokenizer", tokenizer)
    return "token_type_ids" in getattr(own, "model_input_names", ["token_type_ids"])
