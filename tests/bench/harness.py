"""Times a tool and its peer on the same work, and prints one row for the pair."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OV3D_BUILD", ROOT / "build"))
SAMPLES = Path(os.environ.get("OV3D_SAMPLES", ROOT.parent / "shared" / "data"))


@dataclass
class Timing:
    seconds: float
    peak_mb: float | None = None
    stdout: str = ""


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


def time_tool(name: str, *args: object, repeats: int = 3) -> Timing:
    return min((run_tool(name, *args) for _ in range(repeats)), key=lambda timing: timing.seconds)


def time_peer(work: Callable[[], object], repeats: int = 1) -> Timing:
    """Times a peer inside this process, so Python's start-up and imports are not held against it."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return Timing(best)


def report(work: str, ours: Timing, peer_name: str, peer: Timing, note: str = "") -> None:
    """`note` says how the answers agree, and the share of the machine's limit."""
    memory = "" if ours.peak_mb is None else f", {ours.peak_mb:.0f} MB"
    ratio = peer.seconds / ours.seconds
    row = [work, f"{ours.seconds:.4g} s{memory}", peer_name, f"{peer.seconds:.4g} s", f"{ratio:.1f}x", note]
    print("| " + " | ".join(row) + " |", flush=True)


def need_samples() -> Path:
    if not SAMPLES.is_dir():
        print(f"{Path(sys.argv[0]).name}: skipped, no real samples at {SAMPLES}")
        sys.exit(0)
    return SAMPLES
