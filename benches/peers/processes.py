"""Times whole commands, start-up included."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor


def run(command: list[str]) -> None:
    done = subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")


def seconds(command: list[str], copies: int = 1) -> float:
    """The wall time of so many copies of the command, which run at once."""
    start = time.perf_counter()
    with ThreadPoolExecutor(copies) as pool:
        list(pool.map(run, [command] * copies))
    return time.perf_counter() - start
