"""Makes the files that the workloads read, once."""

import io
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


def made(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        shutil.rmtree(partial, ignore_errors=True)
        make(partial)
        partial.rename(path)
    return path


def random_table(rows: int) -> Any:
    import numpy
    import pyarrow

    random = numpy.random.default_rng(1)
    return pyarrow.table({f"x{number}": random.random(rows) for number in range(50)})


def parquet(folder: Path, rows: int) -> Path:
    """One row group of 50 random doubles. Writing it takes as much memory as the file is large."""
    from pyarrow.parquet import write_table

    return made(
        folder / f"{rows}.parquet",
        lambda path: write_table(random_table(rows), path, row_group_size=rows),
    )


def csv(folder: Path) -> Path:
    from pyarrow.csv import write_csv

    return made(folder / "table.csv", lambda path: write_csv(random_table(500_000), path))


def repeated(folder: Path, text: Path, times: int) -> Path:
    return made(
        folder / f"{times}-{text.name}", lambda own: own.write_bytes(text.read_bytes() * times)
    )


def write_shard(path: Path, samples: int) -> None:
    """Tiny pictures, each with 40 kB that compresses to about half, so that reading is the work."""
    import numpy
    from PIL import Image

    random, picture = numpy.random.default_rng(1), io.BytesIO()
    Image.new("RGB", (16, 16)).save(picture, "JPEG")
    with tarfile.open(path, "w") as shard:
        for number in range(samples):
            extra = random.integers(0, 16, 40_000, dtype="u1").tobytes()
            for extension, data in [("jpg", picture.getvalue()), ("cls", b"0"), ("bin", extra)]:
                member = tarfile.TarInfo(f"{number:06}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))


def copies(folder: Path, originals: list[Path]) -> Path:
    """A thousand copies of a few photos."""

    def make(path: Path) -> None:
        path.mkdir()
        for number in range(1000):
            original = originals[number % len(originals)]
            shutil.copyfile(original, path / f"{number}{original.suffix}")

    return made(folder / "copies", make)


def large_photos(folder: Path, originals: list[Path]) -> Path:
    """64 JPEGs of 12 megapixels. They are mosaics, since an enlargement would lack detail."""
    from PIL import Image

    def make(path: Path) -> None:
        path.mkdir()
        for number in range(8):
            mosaic = Image.new("RGB", (4000, 3000))
            for tile in range(48):
                with Image.open(originals[(48 * number + tile) % len(originals)]) as picture:
                    mosaic.paste(picture.resize((500, 500)), (tile % 8 * 500, tile // 8 * 500))
            for copy in range(8):
                mosaic.save(path / f"{number}-{copy}.jpg", quality=92)

    return made(folder / "large", make)


def tokenizer(model: str = "google-bert/bert-base-uncased") -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, "tokenizer.json"))
