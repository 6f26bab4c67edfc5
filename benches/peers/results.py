"""Reads what bench.py prints."""

from pathlib import Path
from typing import NamedTuple

from cases import Times

# By label. `npp-aliased` does less work, so it is no peer.
PEERS = {"ffmpeg": "FFmpeg", "npp": "NPP", "torch": "PyTorch", "cvcuda": "CV-CUDA"}


class Results(NamedTuple):
    card: str
    cases: dict[str, Times]


def read_results(path: Path) -> Results:
    lines = path.read_text().splitlines()
    cases: dict[str, Times] = {}
    for line in lines:
        if line.count("\t") == 2 and not line.startswith("#"):
            case, label, time = line.split("\t")
            cases.setdefault(case, {})[label] = float(time)
    if not cases:
        raise SystemExit(f"{path} holds no times")
    card = next((line[1:].strip() for line in lines if line.startswith("#")), "")
    return Results(card, cases)


def fastest_peer(times: Times) -> str | None:
    """Its label, if any peer did the job."""
    return min(times.keys() & PEERS, key=lambda peer: (times[peer], peer), default=None)
