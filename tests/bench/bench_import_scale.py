"""How scene-import's time, memory and output grow with frames, points and scans, on repeated real data."""

import json
import sys
import tempfile
from pathlib import Path

import h5py
import harness
import numpy as np

FRAMES = int(sys.argv[1]) if len(sys.argv) > 1 else 32  # and ten times as many
MESH_POINTS, MESH_COPIES = 50_000, 4
ROOMS, ROOMS_PER_SHARD = 1513, 4
APART_M, BLOCK_BYTES = 10, 512
MESH, SEGMENTS, OBJECTS = "_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"


def repeat_frames(scan: Path, folder: Path, count: int) -> Path:
    """Each pass through the scan lies elsewhere, so that the surface grows with the frames."""
    names = sorted(int(path.stem) for path in (scan / "pose").iterdir())[:FRAMES]
    for part in ("color", "depth", "pose"):
        (folder / part).mkdir(parents=True)
    (folder / "intrinsic").symlink_to(scan / "intrinsic")
    for i in range(count):
        lap, name = i // len(names), names[i % len(names)]
        pose = np.loadtxt(scan / f"pose/{name}.txt")
        pose[0, 3] += APART_M * lap
        np.savetxt(folder / f"pose/{i}.txt", pose)
        (folder / f"color/{i}.jpg").symlink_to(scan / f"color/{name}.jpg")
        (folder / f"depth/{i}.png").symlink_to(scan / f"depth/{name}.png")
    return folder


def repeat_vertices(scan: Path, root: Path, count: int) -> Path:
    header, _, data = (scan / f"{scan.name}{MESH}").read_bytes().partition(b"end_header\n")
    segments = json.loads((scan / f"{scan.name}{SEGMENTS}").read_text())["segIndices"]
    kept = np.arange(count) * len(segments) // count
    header = header[: header.index(b"element face")].replace(b"%d" % len(segments), b"%d" % count)
    files = {
        MESH: header + b"end_header\n" + np.frombuffer(data, "V16", len(segments))[kept].tobytes(),
        SEGMENTS: json.dumps(
            {"segIndices": np.array(segments)[kept].tolist()}, separators=(",", ":")
        ).encode(),
        OBJECTS: (scan / f"{scan.name}{OBJECTS}").read_bytes(),
    }
    for name in (f"scene{i:04}_00" for i in range(MESH_COPIES)):
        (root / name).mkdir(parents=True)
        for ending, content in files.items():
            (root / name / f"{name}{ending}").write_bytes(content)
    return root


def repeat_rooms(scan: Path, root: Path, count: int) -> Path:
    for name in (f"scene{i:04}_00" for i in range(count)):
        (root / name).mkdir(parents=True)
        for path in scan.iterdir():
            (root / name / path.name.replace(scan.name, name)).symlink_to(path)
    return root


def run(work: Path, source: Path, *options: object) -> harness.Timing:
    return harness.run_tool(
        "scene-import", "-q", source, *options, "-o", work / "out.h5", "--truth", work / "truth.h5"
    )


def compare(task: str, small: harness.Timing, large: harness.Timing) -> None:
    both = [f"{timing.seconds:.3g} s, {timing.peak_mb:.0f} MB" for timing in (small, large)]
    growth = large.seconds / small.seconds
    print(f"| scene-import, {task} | {both[0]} | {both[1]} | {growth:.1f} times the time |")


def bench_frames(scans: Path, work: Path) -> None:
    counts = FRAMES, 10 * FRAMES
    films = {count: repeat_frames(scans / "scene0378_00", work / f"film{count}", count) for count in counts}
    tasks = {
        "as scenes": lambda n: ("--protocol", "frame", "--max-frames", 0),
        "fused": lambda n: ("--max-frames", 0),
        "a quarter of them chosen and fused": lambda n: ("--max-frames", n // 4),
    }
    for task, options in tasks.items():
        compare(
            f"{counts[0]} and {counts[1]} frames, {task}", *(run(work, films[n], *options(n)) for n in counts)
        )


def bench_points(scans: Path, work: Path) -> None:
    counts = MESH_POINTS, 10 * MESH_POINTS
    roots = [repeat_vertices(scans / "scene0000_00", work / f"mesh{count}", count) for count in counts]
    compare(
        f"{MESH_COPIES} rooms of {counts[0]:,} and {counts[1]:,} points", *(run(work, root) for root in roots)
    )


def bench_shard(scans: Path, work: Path) -> None:
    few, many = (
        repeat_rooms(scans / "scene0000_00", work / f"rooms{n}", n) for n in (ROOMS_PER_SHARD, ROOMS)
    )
    shard = run(work, many, "--shard", f"1/{ROOMS // ROOMS_PER_SHARD}")
    compare(f"{ROOMS_PER_SHARD} rooms alone, and as a shard of {ROOMS:,}", run(work, few), shard)
    digest = harness.time_tool("scene-import", many, "--digest")
    print(f"| scene-import --digest, {ROOMS:,} rooms | {digest.seconds:.3g} s |")


def bench_disk(scans: Path, work: Path) -> None:
    for name, kind in (("scene0000_00", "meshed"), ("scene0378_00", "fused")):
        run(work, scans / name)
        with h5py.File(work / "out.h5") as file:
            ratio = (
                BLOCK_BYTES
                * (work / "out.h5").stat().st_blocks
                / (len(file["color_bytes"]) + len(file["depth_bytes"]))
            )
            held = f"{len(file['frames'])} frames and {len(file['points']):,} points"
        print(f"| a {kind} room's scenes file, {held} | {ratio:.2f} times its frames' size |")


if __name__ == "__main__":
    for bench in (bench_frames, bench_points, bench_shard, bench_disk):
        with tempfile.TemporaryDirectory() as temporary:
            bench(harness.need_samples() / "scannet/scans", Path(temporary))
