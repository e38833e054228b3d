"""Times a tool and its peer on the same work, and prints the pair's row of docs/results.md's table.

Each side's time is its best of OV3D_RUNS runs. Both use the cores that this process may, as `taskset` sets.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OV3D_BUILD", ROOT / "build"))
SAMPLES = Path(os.environ.get("OV3D_SAMPLES", ROOT.parent / "shared" / "data"))
# What takes long to make, and is not timed.
KEPT = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ov3d-bench"
RUNS = int(os.environ.get("OV3D_RUNS", 3))
CORES = len(os.sched_getaffinity(0))


@dataclass
class Timing:
    seconds: float
    peak_mb: float | None = None
    stdout: str = ""
    precision: str = ""

    def per(self, count: float) -> "Timing":
        return replace(self, seconds=self.seconds / count)


def run_tool(name: str, *args: object) -> Timing:
    """Runs a tool or a test driver once; its start-up counts."""
    program = BUILD / "bin" / name
    if not program.exists():
        program = BUILD / "tests" / name
    with tempfile.NamedTemporaryFile("r") as usage:
        # GNU time is a small parent: a child's peak memory starts from its parent's.
        command = ["/usr/bin/time", "-f", "%M", "-o", usage.name, str(program), *map(str, args)]
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        return Timing(time.perf_counter() - start, int(usage.read()) / 1024, done.stdout)


def run_make(*goals: str, **variables: object) -> Timing:
    """Runs the pipeline's Make, with a job for each core. The memory is that of its largest process."""
    return run_tool("ov3d", f"-j{CORES}", *goals, *(f"{name}={value}" for name, value in variables.items()))


def time_tool(name: str, *args: object) -> Timing:
    return min((run_tool(name, *args) for _ in range(RUNS)), key=lambda timing: timing.seconds)


def time_peer(work: Callable[[], Any], runs: int = RUNS) -> tuple[Timing, Any]:
    """Its time and its result. It runs in this process, so Python's start-up is not held against it."""
    best = float("inf")
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return Timing(best), result


def on_all_cores(work: Callable[..., Any], *items: Iterable[Any]) -> list[Any]:
    """map(), for work that releases Python's lock."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, *items))


def sync(path: Path) -> None:
    """A tool waits until its output has reached the disk, and so must its peer."""
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def cpu_has(*flags: str) -> bool:
    """Any of these instructions beyond AVX2, which OV3D_CPU rules out."""
    return not os.environ.get("OV3D_CPU") and bool(
        set(flags) & set(Path("/proc/cpuinfo").read_text().split())
    )


def has_bfloat16() -> bool:
    return cpu_has("avx512_bf16", "amx_bf16", "bf16")


@cache
def peak_flops(threads: int = CORES) -> dict[str, float]:
    """The CPU's limit in `float32`, in `int8`, and in the precision that is the `default` here."""
    return dict(json.loads(run_tool("cpu-peak", "--threads", threads).stdout))


def figure(value: float) -> str:
    """To two significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 0.0995 else f"{figure(1000 * seconds)} ms"


def print_row(*cells: object) -> None:
    print("|" + "".join(f" {cell} |" if cell != "" else " |" for cell in cells), flush=True)


def report(
    work: str, ours: Timing, peer_name: str, peer: Timing, outputs: str, share: str = "", ratio: bool = True
) -> None:
    """`outputs` says how the answers agree; `share` is ours of the limit. Unlike methods get no ratio."""
    memory = "" if ours.peak_mb is None else f", {ours.peak_mb:.0f} MB"
    times = figure(peer.seconds / ours.seconds) if ratio else "none"
    our_cells = duration(ours.seconds) + memory, ours.precision, share
    print_row(work, *our_cells, peer_name, duration(peer.seconds), peer.precision, times, outputs)


def need_samples() -> Path:
    if not SAMPLES.is_dir():
        print(f"{Path(sys.argv[0]).name}: skipped, no real samples at {SAMPLES}")
        sys.exit(0)
    return SAMPLES


def import_frames(scenes: Path, count: int) -> Path:
    """The first of the SUN RGB-D sample's labelled training frames."""
    data, split = need_samples() / "sunrgbd", scenes.with_suffix(".txt")
    split.write_text("\n".join(sorted((data / "train-labelled.txt").read_text().split())[:count]))
    run_tool("scene-import", "-q", data, "--split", split, "-o", scenes)
    return scenes
