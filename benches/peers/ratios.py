#!/usr/bin/env python3
"""Turns the results of bench.py into ratios, with their geometric means."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from cases import Times
from results import fastest_peer, read_results

COLUMNS = (
    "lead over the fastest peer",
    "times the floor",
    "batched, times its floor",
    "behind a kernel, times its floor",
)


def ratios(times: Times) -> list[float | None]:
    pairs = [
        (fastest_peer(times), "cuframe"),
        ("cuframe", "floor"),
        ("cuframe-batch", "floor-batch"),
        ("cuframe-behind", "floor-behind"),
    ]
    return [
        times[over] / times[under] if over in times and under in times else None
        for over, under in pairs
    ]


def mean(column: Sequence[float | None]) -> float | None:
    """Nothing if a row is missing, since the mean of the others would flatter."""
    known = [ratio for ratio in column if ratio is not None]
    return geometric_mean(known) if len(known) == len(column) else None


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    cases = read_results(parser.parse_args().results).cases
    rows = {case: ratios(times) for case, times in cases.items()}
    rows["geometric mean"] = list(map(mean, zip(*rows.values(), strict=True)))
    print("case", *COLUMNS, sep="\t")
    for case, row in rows.items():
        print(case, *(f"{ratio:.2f}" if ratio else "-" for ratio in row), sep="\t")


if __name__ == "__main__":
    main()
