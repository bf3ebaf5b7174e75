"""Times whole runs of the program on pictures, each beside a peer's best warm epoch.

Both sides have two threads or workers, and take turns.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import timing

TRAINING = ["--transform", "train", "--shuffle", "--threads", 2]
CLASSIFYING = [*TRAINING, "--batch-size", 32]
CACHE = ["--cache", "1GB"]
BESIDE_DALI = {
    "No index or cache, 8 epochs": ["--epochs", 8],
    "With the index, 20 epochs": ["--epochs", 20, "--jpeg-index"],
    "From the cache, 60 epochs": ["--epochs", 60, *CACHE],
    "From the cache at side 256, 60 epochs": ["--epochs", 60, *CACHE, "--cache-side", 256],
}
Rates = list[tuple[float, float]]
"""Ours and the other side's, for each round."""


def show(name: str, other: str, rates: Rates) -> None:
    ours, theirs = (median(side) for side in zip(*rates, strict=True))
    ratio = timing.summary([own / others for own, others in rates])
    print(f"| {name} | {ours:,.0f} | {other} | {theirs:,.0f} | {ratio} |", flush=True)


def beside_dali(options: argparse.Namespace) -> None:
    rates: dict[tuple[str, str], Rates] = defaultdict(list)
    for _ in range(options.rounds):
        dali = timing.peer("images", "dali", 2, 5, options.images, python=options.dali_python)
        for name, flags in BESIDE_DALI.items():
            ours = timing.program(options.program, options.images, *CLASSIFYING, *flags)["rate"]
            rates[name, "DALI"].append((ours, dali["rate"]))
            if options.baseline and len(flags) == 2:
                before = timing.program(options.baseline, options.images, *CLASSIFYING, *flags)
                rates[name, "The baseline"].append((ours, before["rate"]))
    for (name, other), found in rates.items():
        show(name, other, found)


def store_beside_memory(options: argparse.Namespace) -> None:
    def epochs(count: int, *flags: object) -> list[float]:
        arguments = [options.images, *CLASSIFYING, *CACHE, "--epochs", count, *flags]
        report = timing.program(options.program, *arguments)
        return [epoch["samples_per_second"] for epoch in report["epochs"]]

    with tempfile.TemporaryDirectory() as store:
        epochs(1, "--cache-dir", store)
        rounds = [(epochs(9, "--cache-dir", store), epochs(9)) for _ in range(options.rounds)]
    first = [(stored[0], median(memory[1:])) for stored, memory in rounds]
    show("A second run's first epoch, from the store", "The cache in memory", first)
    later = [(median(stored[1:]), median(memory[1:])) for stored, memory in rounds]
    show("Its later epochs", "The cache in memory", later)


def targets_beside_torchvision(options: argparse.Namespace) -> None:
    paths = images, labels, masks = options.targets
    flags = [*TRAINING, "--size", 512, "--batch-size", 16, "--epochs", 20]
    rates = []
    for _ in range(options.rounds):
        theirs = timing.peer("targets", "torchvision", 2, 6, *paths)
        targets = ["--annotations", labels, "--masks", masks]
        ours = timing.program(options.program, images, *targets, *flags)
        rates.append((ours["rate"], theirs["rate"]))
    show("Boxes and a mask at 512×512, 20 epochs", "torchvision", rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("images", type=Path, help="any folder of JPEG files")
    parser.add_argument("--targets", nargs=3, metavar=("PICTURES", "YOLO_LABELS", "MASKS"))
    parser.add_argument("--baseline", help="another build of the program")
    parser.add_argument("--dali-python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    beside_dali(options)
    store_beside_memory(options)
    if options.targets:
        targets_beside_torchvision(options)


if __name__ == "__main__":
    main()
