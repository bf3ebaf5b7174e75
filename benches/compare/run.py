"""Runs every workload for batchwell and its peers, interleaved, and writes a table and two plots.

    python benches/compare/run.py IMAGE_FOLDER [--text FILE] [--out FOLDER]

Peers that are not installed are named and left out: see requirements.txt.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import inputs
import peers
import plots

HERE = Path(__file__).resolve().parent
PICTURE_PEERS = ["dali", "torch-pillow", "torchvision"]
WORKLOADS = {
    "synthetic": ["batchwell", "batchwell-prefetch1", "bare", "julia", "burn", "torch"],
    "tiny": ["batchwell", "bare", "numpy", "burn", "torch"],
    "images": [
        *["batchwell", "batchwell-cache", "batchwell-cache256", "bare"],
        *[*PICTURE_PEERS, "burn", "burn-batchwell"],
    ],
    "python": ["batchwell", "python", "python-pillow", "torch-pillow", "torchvision", "spdl"],
    "steps": ["burn-batchwell", "burn"],
    "large": ["batchwell", "batchwell-reduced", *PICTURE_PEERS],
    "parquet": ["batchwell", "batchwell-shuffled", "python", "bare", "pyarrow", "petastorm"],
    "csv": ["batchwell", "pyarrow"],
    "text": ["batchwell", "batchwell-cache", "torch"],
}
BY_THREADS = {
    "tiny": ["batchwell", "bare"],
    "images": ["batchwell", "batchwell-cache", "bare", "torch-pillow"],
    "parquet": ["batchwell", "batchwell-shuffled", "bare", "pyarrow"],
    "csv": ["batchwell", "pyarrow"],
    "text": ["batchwell", "batchwell-cache"],
}
THREAD_COUNTS = [2, 4, 8, 16, 64]
# An epoch of cached text takes 3 ms, too short to time in a few.
EPOCHS = {"tiny": 5, "images": 5, "python": 8, "steps": 4, "text": 40}
MODULES = {
    "dali": "nvidia.dali",
    "torch-pillow": "torchvision",
    "python": "batchwell",
    "python-pillow": "batchwell, torchvision",
}
PETASTORM_ROWS = 2_000_000


@dataclass
class Runner:
    options: argparse.Namespace
    program: str
    missing: set[str] = field(default_factory=set)
    checked: set[str] = field(default_factory=set)

    def command(self, workload: str, loader: str, threads: int, epochs: int) -> list[str] | None:
        if loader == "julia":
            script = str(HERE / "simple_loader.jl")
            julia = shutil.which("julia")
            return [julia, f"--threads={threads}", script, str(epochs)] if julia else None
        arguments = [
            "images" if workload == "python" else workload,
            loader,
            str(threads),
            str(epochs),
        ]
        if is_rust(loader):
            is_left_out = loader.startswith("burn") and self.options.no_burn
            return None if is_left_out else [self.program, *arguments]
        python = self.options.petastorm_python if loader == "petastorm" else sys.executable
        if loader not in self.checked:
            probe = [python, "-c", f"import psutil, {MODULES.get(loader, loader)}"]
            if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
                return None
            self.checked.add(loader)
        return [python, str(HERE / "peers.py"), *arguments]

    def paths(self, workload: str, loader: str) -> list[Path]:
        options, work = self.options, self.options.work
        found = [Path(path) for path in peers.pictures(options.images)]
        if workload == "parquet":
            # Petastorm needs five times the row group in memory.
            rows = min(options.rows, PETASTORM_ROWS) if loader == "petastorm" else options.rows
            return [inputs.parquet(work, rows)]
        makers = {
            "images": lambda: [options.images],
            "python": lambda: [options.images],
            "steps": lambda: [options.images],
            "photos": lambda: [inputs.copies(work, options.photos or found)],
            "large": lambda: [inputs.large_photos(work, found)],
            "csv": lambda: [inputs.csv(work)],
            "text": lambda: [options.text, options.tokenizer or inputs.tokenizer()],
        }
        return makers[workload]() if workload in makers else []

    def measure(self, workload: str, loader: str, threads: int, epochs: int, memory: bool) -> Any:
        """None if the loader is not installed."""
        command = (
            None if loader in self.missing else self.command(workload, loader, threads, epochs)
        )
        if command is None:
            self.missing.add(loader)
            return None
        try:
            command += map(str, self.paths(workload, loader))
        except ImportError as error:
            self.missing.add(f"{error.name} (to make the input of {workload})")
            return None
        print(workload, loader, threads, file=sys.stderr, flush=True)
        environment = os.environ | ({"BATCHWELL_MEMORY": "1"} if memory else {})
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout.splitlines()[-1])


def is_rust(loader: str) -> bool:
    return loader.startswith(("batchwell", "bare", "burn"))


def rate(epochs: list[dict[str, float]]) -> float:
    return sum(epoch["samples"] for epoch in epochs) / sum(epoch["seconds"] for epoch in epochs)


def build(with_burn: bool) -> str:
    features = ["--all-features"] if with_burn else ["--features", "cli"]
    command = ["cargo", "bench", "--no-run", "--bench", "workload", "--message-format=json"]
    done = subprocess.run(command + features, cwd=HERE, stdout=subprocess.PIPE, check=True)
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    ours = [m for m in messages if m.get("target", {}).get("name") == "workload"]
    return str(ours[-1]["executable"])


def table(runner: Runner, workloads: list[str]) -> list[str]:
    threads, lines = runner.options.threads, []
    for workload in workloads:
        runs: dict[str, list[Any]] = {loader: [] for loader in WORKLOADS[workload]}
        for _ in range(runner.options.rounds):
            for loader, results in runs.items():
                result = runner.measure(workload, loader, threads, EPOCHS.get(workload, 2), False)
                results += [result] if result else []
        for loader, results in runs.items():
            if not results:
                continue
            peak = median(result["peak_bytes"] for result in results)
            if peak == 0:
                peak = runner.measure(workload, loader, threads, 1, True)["peak_bytes"]
            warm = [rate(result["epochs"][1:]) for result in results]
            first = median(rate(result["epochs"][:1]) for result in results)
            cells = f"{median(warm):,.0f} | {min(warm):,.0f} to {max(warm):,.0f} | {first:,.0f}"
            lines.append(f"| {workload} | {loader} | {cells} | {peak / 1e6:,.0f} |")
            print(lines[-1], file=sys.stderr, flush=True)
    heading = "| Workload | Loader | Samples a second | Range | First epoch | Peak MB |"
    return [heading, "|---|---|--:|--:|--:|--:|", *lines]


def threads_table(runner: Runner) -> list[str]:
    lines = [
        f"| Workload | Loader | {' | '.join(map(str, THREAD_COUNTS))} |",
        "|---|---|" + "--:|" * len(THREAD_COUNTS),
    ]
    for workload, loaders in BY_THREADS.items():
        if workload == "text" and not runner.options.text:
            continue
        epochs = EPOCHS.get(workload, 2)
        rates: dict[str, dict[int, list[float]]] = {}
        for _, threads, loader in product(range(runner.options.rounds), THREAD_COUNTS, loaders):
            if result := runner.measure(workload, loader, threads, epochs, False):
                found = rates.setdefault(loader, {}).setdefault(threads, [])
                found.append(rate(result["epochs"][1:]))
        for loader, by_count in rates.items():
            cells = " | ".join(f"{median(found):,.0f}" for found in by_count.values())
            lines.append(f"| {workload} | {loader} | {cells} |")
            print(lines[-1], file=sys.stderr, flush=True)
    return lines


def baseline_table(runner: Runner, workloads: list[str]) -> list[str]:
    """Our own loaders beside another build of them, by turns."""
    lines = ["| Workload | Loader | Times the baseline | Range |", "|---|---|--:|--:|"]
    both = [runner, Runner(runner.options, runner.options.baseline)]
    for workload in workloads:
        for loader in (name for name in WORKLOADS[workload] if name.startswith("batchwell")):
            arguments = (workload, loader, runner.options.threads, EPOCHS.get(workload, 2), False)
            ratios = []
            for number in range(runner.options.rounds):
                # Each goes first in half of the rounds, so that drift favours neither.
                rates = [0.0, 0.0]
                for turn in (number % 2, 1 - number % 2):
                    rates[turn] = rate(both[turn].measure(*arguments)["epochs"][1:])
                ratios.append(rates[0] / rates[1])
            cells = f"{median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f}"
            lines.append(f"| {workload} | {loader} | {cells} |")
    return lines


def draw_plots(runner: Runner) -> None:
    by_threads: plots.Series = {}
    by_epoch: plots.Series = {}
    loaders, rounds = ["batchwell", "dali", "torch-pillow", "burn"], range(runner.options.rounds)
    for _, threads, loader in product(rounds, [1, 2, 4, 16, 64], loaders):
        if result := runner.measure("images", loader, threads, 3, True):
            point = (threads, rate(result["epochs"][1:]), result["peak_bytes"] / 1e6)
            by_threads.setdefault(loader, []).append(point)
    for _, loader in product(rounds, loaders[:3]):
        if result := runner.measure("photos", loader, 16, 20, True):
            epochs = enumerate(result["epochs"], 1)
            points = [(n, 1000 / rate([e]), e["bytes"] / 1e6) for n, e in epochs]
            by_epoch.setdefault(loader, []).extend(points)
    out = runner.options.out
    (out / "plots.json").write_text(json.dumps({"threads": by_threads, "epochs": by_epoch}))
    try:
        plots.draw(out / "threads.svg", by_threads, "threads", "pictures a second")
        plots.draw(out / "epochs.svg", by_epoch, "epoch", "seconds for 1000 photos, 16 threads")
    except ImportError:
        runner.missing.add("matplotlib (for the plots)")


def main() -> None:
    target = HERE.parents[1] / "target" / "compare"
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("images", type=Path, help="any folder of JPEG files")
    parser.add_argument("--text", type=Path, help="a text file; without one, text is left out")
    parser.add_argument("--tokenizer", type=Path, help="the default is BERT's, downloaded")
    parser.add_argument("--photos", type=Path, nargs="+", help="what the 20 epochs copy")
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "plots", "threads"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rows", type=int, default=20_000_000, help="of the Parquet file")
    parser.add_argument("--program", help="the workload benchmark, if it is already built")
    parser.add_argument("--baseline", help="another build of it, to run in place of the peers")
    parser.add_argument("--no-burn", action="store_true", help="saves a long build")
    parser.add_argument("--petastorm-python", default=sys.executable)
    parser.add_argument("--work", type=Path, default=target, help="for the generated inputs")
    parser.add_argument("--out", type=Path, default=target)
    options = parser.parse_args()
    if not peers.pictures(options.images):
        parser.error(f"{options.images} holds no pictures")
    for folder in (options.work, options.out):
        folder.mkdir(parents=True, exist_ok=True)
    runner, chosen = (
        Runner(options, options.program or build(not options.no_burn)),
        options.only or [*WORKLOADS, "plots"],
    )
    workloads = [w for w in chosen if w in WORKLOADS and (w != "text" or options.text)]
    make_table = baseline_table if options.baseline else table
    lines = make_table(runner, workloads) if workloads else []
    if "threads" in chosen:
        lines += ["", *threads_table(runner)]
    if "plots" in chosen:
        draw_plots(runner)
    lines += ["", f"Not installed: {', '.join(sorted(runner.missing)) or 'nothing'}."]
    (options.out / "table.md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
