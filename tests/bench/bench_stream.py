"""detect3d --stream: the time from a frame's first byte to its answer, and memory over many clouds.

Usage: bench_stream.py [MODEL.h5]. Without a model, one is first trained on the sample's base classes, which
takes two minutes: an untrained one would give far more boxes to merge.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from harness import BUILD, need_samples, run_tool
from PIL import Image

FRAMES, ROUNDS, SMALL_CLOUDS = 40, 5, 100_000


def ply(xyz: np.ndarray, up: list[float]) -> bytes:
    header = f"ply\nformat binary_little_endian 1.0\ncomment up {up[0]} {up[1]} {up[2]}\n"
    header += f"element vertex {len(xyz)}\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
    return header.encode() + xyz.astype("<f4").tobytes()


def frames(at: Path, data: Path) -> list[bytes]:
    """Real depth at 640 x 480, as clouds in the camera's coordinates."""
    (at / "list.txt").write_text(
        "\n".join((data / "train-unlabelled.txt").read_text().split()[::12][:FRAMES])
    )
    run_tool("scene-import", data, "--split", at / "list.txt", "-q", "-o", at / "frames.h5")
    run_tool("scene-export", at / "frames.h5", "-q", "-o", at / "frames")
    clouds = []
    for image in json.loads((at / "frames/index.json").read_text())["images"]:
        depth = Image.open(at / "frames" / image["depth_file"]).resize((640, 480), Image.Resampling.NEAREST)
        v, u = np.indices((480, 640)).reshape(2, -1)
        pixels = [u * image["width"] / 640, v * image["height"] / 480, np.ones(len(u))]
        xyz = np.linalg.inv(image["intrinsics"]) @ pixels * np.array(depth).ravel() / 1000
        clouds.append(ply(xyz.T, [-part for part in image["gravity"]]))
    return clouds


def train(at: Path, data: Path) -> Path:
    scenes, truth, classes, model = (at / f"{name}.h5" for name in ("scenes", "truth", "classes", "model"))
    run_tool("scene-import", data, "--split", data / "train-labelled.txt", "-o", scenes, "--truth", truth)
    run_tool("llm-hier", data / "vocab.yaml", "--encoder", "none", "-o", classes)
    run_tool("train3d", scenes, "--base", truth, "--classes", classes, "--epochs", 15, "-o", model)
    return model


def start(model: Path, *options: str) -> subprocess.Popen[bytes]:
    command = [str(BUILD / "bin/detect3d"), "--stream", str(model), "--device", "cpu", "-q", *options]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def time_frames(model: Path, clouds: list[bytes], *options: str) -> None:
    times = []
    with start(model, *options) as detector:
        assert detector.stdin and detector.stdout
        for i, cloud in enumerate([clouds[0], *clouds * ROUNDS]):
            begin = time.perf_counter()
            detector.stdin.write(cloud)
            detector.stdin.flush()
            line = detector.stdout.readline()
            times.append(1000 * (time.perf_counter() - begin))
            assert b'"boxes"' in line, line
            if i == 0:
                loading = cpu_seconds(detector.pid)
        cpu = 1000 * (cpu_seconds(detector.pid) - loading) / (len(times) - 1)
        memory = resident_mb(detector.pid)
    median, high = np.percentile(times[1:], [50, 95])
    print(f"| 640 x 480, {' '.join(options)} | median {median:.1f} ms, 95% within {high:.1f} ms", end=" ")
    print(f"| {cpu:.1f} ms of CPU | {memory:.0f} MB |", flush=True)


def watch_memory(model: Path) -> None:
    """Every tenth cloud is cut short."""
    random = np.random.default_rng(0)
    clouds = [ply(random.uniform(0, 0.3, (random.integers(1, 200), 3)), [0, 0, 1]) for _ in range(997)]
    with start(model, "--views", "1", "--threads", "1") as detector:
        assert detector.stdin and detector.stdout

        def send() -> None:
            assert detector.stdin
            for i in range(SMALL_CLOUDS):
                detector.stdin.write(clouds[i % len(clouds)][: None if i % 10 else -5])
            detector.stdin.flush()

        threading.Thread(target=send).start()
        for count in range(1, SMALL_CLOUDS + 1):
            assert (b'"error"' in detector.stdout.readline()) == (count % 10 == 1)
            if count in (1000, 10_000, SMALL_CLOUDS):
                print(f"| after {count} small clouds | {resident_mb(detector.pid):.2f} MB |", flush=True)


def main() -> None:
    data = need_samples() / "sunrgbd"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(sys.argv[1]) if len(sys.argv) > 1 else train(Path(folder), data)
        clouds = frames(Path(folder), data)
        for views, threads in [("1", "2"), ("1", "1"), ("4", "2")]:
            time_frames(model, clouds, "--views", views, "--threads", threads)
        watch_memory(model)


if __name__ == "__main__":
    main()
