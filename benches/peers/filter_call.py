#!/usr/bin/env python3
"""Times a `Filter` on a 64x64 tensor, where nearly all of the time is the host's.

Prints the microseconds a call, beside those of one of PyTorch's own operations.
"""

from argparse import ArgumentParser

import cuframe
import torch

from wall_clock import Work, add_clock_arguments, clock_of


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_clock_arguments(parser, seconds=0.05, rounds=9)
    clock = clock_of(parser.parse_args())
    tensor = torch.zeros(64, 64, 3, dtype=torch.uint8, device=clock.device)
    frame = cuframe.Frame(tensor)
    halve = cuframe.Filter("scale=32:32")
    calls: dict[str, Work] = {
        "Filter of a tensor": lambda: halve(tensor),
        "Filter of a Frame": lambda: halve(frame),
        "tensor + 1": lambda: tensor + 1,
    }
    print(f"# {clock.describe()}")
    for name, call in calls.items():
        print(f"{name}\t{1e6 / clock.rate(call, 1):.1f}", flush=True)


if __name__ == "__main__":
    main()
