#!/usr/bin/env python3
"""Draws the results of bench.py: cuframe beside the fastest peer and the floor."""

from argparse import ArgumentParser
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from results import PEERS, Results, fastest_peer, read_results

BAR_HEIGHT = 0.4
# A bar's row, its length and the text at its end.
Bar = tuple[float, float, str]


def draw_bars(axes: Axes, bars: list[Bar], label: str, color: str) -> None:
    if bars:
        rows, lengths, texts = zip(*bars, strict=True)
        drawn = axes.barh(rows, lengths, BAR_HEIGHT, label=label, color=color)
        axes.bar_label(drawn, texts, padding=7, fontsize=7)


def draw(results: Results) -> Figure:
    ours: list[Bar] = []
    peers: list[Bar] = []
    floors: dict[float, float] = {}
    for row, times in enumerate(results.cases.values()):
        above, below = row - BAR_HEIGHT / 2, row + BAR_HEIGHT / 2
        if peer := fastest_peer(times):
            peers.append((above, times[peer], f"{times[peer]:.1f} {PEERS[peer]}"))
        if "floor" in times:
            floors[below] = times["floor"]
        if "cuframe" in times:
            ours.append((below, times["cuframe"], f"{times['cuframe']:.1f}"))

    figure = Figure(figsize=(7.5, 1 + 0.32 * len(results.cases)), layout="constrained")
    axes = figure.subplots()
    draw_bars(axes, peers, "fastest peer", "#b8bcc2")
    draw_bars(axes, ours, "cuframe", "#4c9be8")
    if floors:
        label = "a copy of the same bytes"
        axes.plot(list(floors.values()), list(floors), "k|", ms=8, label=label)
    axes.set_yticks(range(len(results.cases)), list(results.cases))
    axes.set_ylim(len(results.cases) - 0.4, -0.6)
    axes.margins(x=0.15)
    axes.set_xlabel(f"µs a frame (less is better), {results.card}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    # Text stays text, and the same results give the same file.
    matplotlib.rc("svg", fonttype="none", hashsalt="cuframe")
    matplotlib.rc("font", size=9)
    draw(read_results(options.results)).savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
