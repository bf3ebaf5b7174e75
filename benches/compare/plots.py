"""Draws the two plots of run.py."""

from pathlib import Path
from statistics import median

Series = dict[str, list[tuple[float, float, float]]]
"""For each loader: an x, a speed or a time, and megabytes. Points of one x give their median."""


def draw(path: Path, series: Series, across: str, first: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2)
    for column, (panel, title) in enumerate(zip(panels, [first, "memory (MB)"], strict=True), 1):
        for name, points in series.items():
            places = sorted({point[0] for point in points})
            values = [median(point[column] for point in points if point[0] == x) for x in places]
            panel.plot(places, values, marker=".", label=name)
        if across == "threads":
            panel.set_xscale("log", base=2)
            panel.xaxis.set_major_formatter("{x:.0f}")
        else:
            panel.set_xticks([1, 5, 10, 15, 20])
        panel.set(title=title, xlabel=across, ylim=(0, None))
        panel.grid(alpha=0.3)
    panels[1].legend()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "batchwell"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
