"""The two contestants that time themselves: cuframe, and FFmpeg in its harness."""

from subprocess import check_output

from cases import Case, Times

LABELS = {"frame": "cuframe", "batch": "cuframe-batch", "behind": "cuframe-behind"}


def cuframe(program: str, case: Case) -> Times:
    name, width, height = case.source
    command = [program, "--backend", "cuda", "--bench", "--vf", case.chain]
    command += ["--in-format", name, "--in-size", f"{width}x{height}"]
    lines = (line.split("\t") for line in check_output(command, text=True).splitlines())
    return {LABELS[kind]: float(time) for kind, time in lines}


def ffmpeg(harness: str, case: Case) -> Times:
    command = [harness, *map(str, case.source), case.chain]
    return {"ffmpeg": float(check_output(command, text=True).split()[0])}
