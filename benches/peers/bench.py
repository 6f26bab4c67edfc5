#!/usr/bin/env python3
"""Times cuframe, its peers and the copy floor on each row of a case table.

Prints TSV: case, label, microseconds a frame. Needs a GPU, CuPy and PyTorch.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from subprocess import CalledProcessError

import torch

import floor
import peer_cvcuda
import peer_npp
import peer_torch
import programs
from cases import Case, Times, read_cases

HERE = Path(__file__).resolve().parent


def report(name: str, measure: Callable[[Case], Times], cases: list[Case]) -> None:
    """Whatever is missing or fails becomes a comment among the results."""
    for case in cases:
        try:
            for label, time in measure(case).items():
                print(f"{case.name}\t{label}\t{time:.2f}", flush=True)
        except (ImportError, OSError) as missing:
            print(f"# {name} is not installed: {missing}", flush=True)
            return
        except (RuntimeError, CalledProcessError) as failure:
            print(f"# {case.name} {name} failed: {failure}", flush=True)
        torch.cuda.empty_cache()


def main() -> None:
    contestants: dict[str, Callable[[Case], Times]] = {
        "floor": floor.measure,
        "cuframe": lambda case: programs.cuframe(options.cuframe, case),
        "ffmpeg": lambda case: programs.ffmpeg(options.ffmpeg_bench, case),
        "npp": peer_npp.measure,
        "torch": peer_torch.measure,
        "cvcuda": peer_cvcuda.measure,
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cuframe", default="cuframe", help="the program's path")
    parser.add_argument(
        "--ffmpeg-bench", default=str(HERE / "ffmpeg_bench"), help="the harness's path"
    )
    parser.add_argument("--cases", type=Path, default=HERE / "cases.tsv")
    parser.add_argument("--only", nargs="+", choices=contestants, default=contestants)
    options = parser.parse_args()

    cases = read_cases(options.cases)
    print(f"# {torch.cuda.get_device_name()}")
    for name in options.only:
        report(name, contestants[name], cases)


if __name__ == "__main__":
    main()
