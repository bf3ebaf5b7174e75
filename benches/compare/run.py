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
import time
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import inputs
import peers
import plots
import timing

HERE = Path(__file__).resolve().parent
PICTURE_PEERS = ["dali", "torch-pillow", "torchvision"]
WORKLOADS = {
    "synthetic": ["batchwell", "bare", "julia", "burn", "torch"],
    "tiny": ["batchwell", "bare", "numpy", "burn", "torch"],
    "images": [
        *["batchwell", "burn-batchwell", "bare"],
        *[*PICTURE_PEERS, "spdl", "burn"],
    ],
    "python": ["python", *PICTURE_PEERS, "spdl"],
    "pillow": ["python-pillow", "torch-pillow"],
    "steps": ["burn-batchwell", "burn"],
    "large": ["batchwell", "batchwell-reduced", *PICTURE_PEERS],
    "parquet": [
        "batchwell",
        "batchwell-shuffled",
        "python",
        "bare",
        "polars",
        "pyarrow",
        "petastorm",
    ],
    "csv": ["batchwell", "polars", "pyarrow"],
    "text": ["batchwell", "batchwell-cache", "torch"],
    "long-text": ["batchwell", "torch"],
}
BY_THREADS = {
    "synthetic": ["batchwell"],
    "tiny": ["batchwell"],
    "images": ["batchwell", "batchwell-cache"],
    "parquet": ["batchwell", "batchwell-shuffled"],
    "csv": ["batchwell"],
    "text": ["batchwell", "batchwell-cache"],
}
THREAD_COUNTS = [2, 8, 64]
# Ours, all of which are timed with the start of their process. A peer's first one is not timed.
EPOCHS = {
    "synthetic": 3,
    "tiny": 40,
    "images": 8,
    "python": 8,
    "pillow": 3,
    "steps": 8,
    "large": 2,
    "text": 40,
}
PEER_EPOCHS = {
    "tiny": 3,
    "images": 3,
    "python": 3,
    "pillow": 3,
    "steps": 3,
    "parquet": 4,
    "csv": 3,
    "text": 4,
}
MODULES = {
    "dali": "nvidia.dali",
    "torch-pillow": "torchvision",
    "python": "batchwell",
    "python-pillow": "batchwell, torchvision",
}
SAME_WORK = {"python": "images", "pillow": "images", "long-text": "text"}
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
            SAME_WORK.get(workload, workload),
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
            "pillow": lambda: [options.images],
            "steps": lambda: [options.images],
            "photos": lambda: [inputs.copies(work, options.photos or found)],
            "large": lambda: [inputs.large_photos(work, found)],
            "csv": lambda: [inputs.csv(work)],
            "text": lambda: [options.text, options.tokenizer or inputs.tokenizer()],
            "long-text": lambda: [
                inputs.repeated(work, options.text, 20),
                options.tokenizer or inputs.tokenizer(),
            ],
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
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        return {**json.loads(done.stdout.splitlines()[-1]), "seconds": time.perf_counter() - start}


def is_rust(loader: str) -> bool:
    return loader.startswith(("batchwell", "bare", "burn"))


def rate(epochs: list[dict[str, float]]) -> float:
    return sum(epoch["samples"] for epoch in epochs) / sum(epoch["seconds"] for epoch in epochs)


def build(with_burn: bool) -> str:
    features = ["--features", "cli,examples-burn" if with_burn else "cli"]
    command = ["cargo", "bench", "--no-run", "--bench", "workload", "--message-format=json"]
    done = subprocess.run(command + features, cwd=HERE, stdout=subprocess.PIPE, check=True)
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    ours = [m for m in messages if m.get("target", {}).get("name") == "workload"]
    return str(ours[-1]["executable"])


def is_ours(loader: str) -> bool:
    return "batchwell" in loader or loader.startswith("python")


def timed_rate(runner: Runner, workload: str, loader: str) -> tuple[float, int] | None:
    """Our whole process, or a peer's best warm epoch; and the peak of memory, if it has told it."""
    epochs = EPOCHS.get(workload, 1) if is_ours(loader) else PEER_EPOCHS.get(workload, 2)
    result = runner.measure(workload, loader, runner.options.threads, epochs, False)
    if result is None:
        return None
    if loader.startswith("python"):
        # Importing PyTorch takes longer than all these epochs, and the peer's time leaves it out.
        found = rate(result["epochs"])
    elif is_ours(loader):
        found = sum(epoch["samples"] for epoch in result["epochs"]) / result["seconds"]
    else:
        found = max(rate([epoch]) for epoch in result["epochs"][1:])
    return found, result["peak_bytes"]


def rows_of(runner: Runner, workload: str) -> list[str]:
    """A row for each loader of ours, beside the fastest peer. The first round finds that one."""
    first = {own: timed_rate(runner, workload, own) for own in WORKLOADS[workload]}
    runs = {loader: [found] for loader, found in first.items() if found}
    others = {own: found[0][0] for own, found in runs.items() if not is_ours(own)}
    peer = max(others.keys() - {"bare"}, key=others.__getitem__, default=None)
    if peer is None:
        return []
    ours = [own for own in runs if is_ours(own)]
    for _, loader in product(range(1, runner.options.rounds), [*ours, peer]):
        runs[loader] += filter(None, [timed_rate(runner, workload, loader)])

    def cells(loader: str) -> tuple[str, str]:
        peak = max(peak for _, peak in runs[loader])
        peak = (
            peak or runner.measure(workload, loader, runner.options.threads, 1, True)["peak_bytes"]
        )
        return f"{median(found for found, _ in runs[loader]):,.0f}", f"{peak / 1e6:,.0f}"

    (peer_rate, peer_peak), lines = cells(peer), []
    for loader in ours:
        pairs = zip(runs[loader], runs[peer], strict=True)
        ratio = timing.summary([own / theirs for (own, _), (theirs, _) in pairs])
        own_rate, own_peak = cells(loader)
        row = [workload, loader, own_rate, peer, peer_rate, ratio, own_peak, peer_peak]
        lines.append(f"| {' | '.join(row)} |")
    once = ", ".join(f"{name} {found:,.0f}" for name, found in others.items())
    print(*lines, f"In the first round: {once}", sep="\n", file=sys.stderr, flush=True)
    return lines


def table(runner: Runner, workloads: list[str]) -> list[str]:
    names = "Workload | Loader | Samples a second | Fastest peer | Its rate | Ratio | Peak MB | Its"
    lines = [line for workload in workloads for line in rows_of(runner, workload)]
    return [f"| {names} |", "|---|---|--:|---|--:|--:|--:|--:|", *lines]


def threads_table(runner: Runner) -> list[str]:
    lines = [
        f"| Workload | Loader | {' | '.join(map(str, THREAD_COUNTS))} | Last of best |",
        "|---|---|" + "--:|" * (len(THREAD_COUNTS) + 1),
    ]
    for workload, loaders in BY_THREADS.items():
        if workload == "text" and not runner.options.text:
            continue
        epochs = EPOCHS.get(workload, 3)
        rates: dict[str, dict[int, list[float]]] = {}
        for _, threads, loader in product(range(runner.options.rounds), THREAD_COUNTS, loaders):
            if result := runner.measure(workload, loader, threads, epochs, False):
                found = rates.setdefault(loader, {}).setdefault(threads, [])
                found.append(rate(result["epochs"][1:]))
        for loader, by_count in rates.items():
            cells = " | ".join(f"{median(found):,.0f}" for found in by_count.values())
            best = max(by_count.values(), key=median)
            kept = [
                own / other for own, other in zip(by_count[THREAD_COUNTS[-1]], best, strict=True)
            ]
            lines.append(f"| {workload} | {loader} | {cells} | {median(kept):.0%} |")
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
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the Parquet file")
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
    workloads = [w for w in chosen if w in WORKLOADS and ("text" not in w or options.text)]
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
