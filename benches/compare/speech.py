"""Times whole runs of the program from FLAC to Whisper's features, beside PyTorch's loader.

    python benches/compare/speech.py PROGRAM WORK_FOLDER SPEECH_FILE...

The clips are cut from the given speech. Both sides have two threads or workers, and take turns.
"""

import sys
from pathlib import Path
from statistics import mean, median

import inputs
import numpy as np
import soundfile
import soxr
import timing

PROGRAM, WORK, SPEECH = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
ROUNDS, CLIPS = 3, 256
FLAGS = ["--features", "whisper", "--shuffle", "--batch-size", 16, "--threads", 2, "--epochs", 20]


def clips(name: str, rate: int, seconds: np.ndarray) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir(parents=True)
        files = (soundfile.read(path, always_2d=True) for path in SPEECH)
        speech = np.concatenate([soxr.resample(sound[:, 0], own, rate) for sound, own in files])
        for number, length in enumerate(seconds):
            clip = np.resize(np.roll(speech, -7919 * number), int(length * rate))
            soundfile.write(folder / f"{number:03}.flac", clip, rate)

    return inputs.made(WORK / f"speech-{name}", make)


def compare(name: str, folder: Path) -> None:
    pairs = [
        (timing.program(PROGRAM, folder, *FLAGS), timing.peer("speech", "torch", 2, 4, folder))
        for _ in range(ROUNDS)
    ]
    ours, theirs = (median(run["rate"] for run in side) for side in zip(*pairs, strict=True))
    ratio = timing.summary([own["rate"] / other["rate"] for own, other in pairs])
    peak = max(own["peak_rss_bytes"] for own, _ in pairs)
    their_peak = timing.peer("speech", "torch", 2, 2, folder, memory=True)["peak_bytes"]
    resident = [[epoch["rss_bytes"] for epoch in own["epochs"]] for own, _ in pairs]
    growth = max(mean(run[-5:]) - mean(run[1:6]) for run in resident)
    memory = f"{peak / 1e6:.0f} | {their_peak / 1e6:.0f} | {growth / 1e6:+.1f}"
    print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ratio} | {memory} |", flush=True)


def main() -> None:
    random = np.random.default_rng(1)
    even, skewed = random.uniform(8, 17, CLIPS), random.lognormal(1.2, 1, CLIPS).clip(0.2, 30)
    compare("8 to 17 seconds at 16 kHz", clips("even", 16_000, even))
    compare("0.2 to 30 seconds, skewed", clips("skewed", 16_000, skewed))
    compare("8 to 17 seconds at 44.1 kHz", clips("resampled", 44_100, even))


if __name__ == "__main__":
    main()
