"""The tools through each interface, and the whole DAG at two sizes, on the real samples repeated.

--full takes the real datasets' sizes and a tenth of them, which needs 15 GB in TMPDIR.
`--only objects` times each step to objects.h5 with the built-in models, on one frame and on a building.
"""

import argparse
import math
import os
import shlex
import shutil
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import harness
import repeated

REAL_SIZES = {"sunrgbd": (5285, 5050), "scannet": (1201, 312)}
REPEAT = {"sunrgbd": repeated.frames, "scannet": repeated.rooms}
# One pass of a narrow network: how training's time grows with the scenes does not depend on either.
SHORT_TRAINING = "llm-hier: {encoder: none}\ntrain3d: {epochs: 1, width: 8}\ndetect3d: {views: 1}\n"
LAUNCHER = """#!/bin/bash
start=$EPOCHREALTIME name=$2
[[ $* != *--learn-priors* ]] || name=priors
# Shards and folds that run side by side share the cores, as they do without a launcher.
[[ $OV3D_JOBS == 1 || ! $* =~ --(shard|hold-out|fold) || $* == *'--shard 0/1 '* ]] || EXTRA='--threads 1'
/usr/bin/time -f "$name %U %S %M $start" -o ".usage-$$" "${@:2}" --quiet $EXTRA || exit
echo "$(<".usage-$$") $EPOCHREALTIME" >>steps
"""
RECORDER = '#!/bin/bash\nprintf "%s\\0" "${@:2}" >command\nexec "${@:2}" --quiet\n'
# The files on the way to objects.h5, each after those that it needs.
OBJECT_STEPS = (
    "masks",
    "detections",
    "proposals",
    "embedded",
    "named",
    "priors",
    "lifted",
    "labels",
    "objects",
)
ROOM_FRAMES = 6
# Each tool's piped input, its other arguments, and its output.
COMMANDS = {
    "scene-import": ("", "data --split train --index data/index.json", "scenes.h5"),
    "ov2d-import": (
        "scenes.h5",
        "data/results.json --index data/index.json --vocab vocab.yaml",
        "detections.h5",
    ),
    "backproject": ("scenes.h5", "detections.h5 --vocab vocab.yaml", "lifted.h5"),
    "cagnostic3d": ("scenes.h5", "", "proposals.h5"),
    "hungarian-match": ("lifted.h5", "proposals.h5 --scenes scenes.h5 --vocab vocab.yaml", "labels.h5"),
    "train3d": (
        "scenes.h5",
        "--base out/base.h5 --novel labels.h5 --classes out/classes.h5 --epochs 1",
        "model.h5",
    ),
    "detect3d": ("model.h5", "out/eval/scenes.h5", "predictions.h5"),
}


@dataclass
class Usage:
    wall_s: float = 0
    cpu_s: float = 0
    peak_mb: float = 0
    start_s: float = math.inf
    end_s: float = 0


def shell(work: Path, command: str, repeats: int = 1) -> float:
    environment = os.environ | {"PATH": f"{harness.BUILD}/bin:{os.environ['PATH']}", "MAKEFLAGS": ""}

    def run() -> None:
        done = subprocess.run(
            ["bash", "-c", command], cwd=work, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-2000:]

    return harness.time_peer(run, repeats)[0].seconds


def prepare(work: Path, dataset: str, train: int, val: int, settings: str) -> str:
    """Writes the data and settings, and returns the make command for them."""
    REPEAT[dataset](harness.need_samples(), work / "data", train, val)
    vocab = (
        harness.SAMPLES / "sunrgbd/vocab.yaml"
        if dataset == "sunrgbd"
        else harness.ROOT / "data/vocab/scannet60.yaml"
    )
    shutil.copy(vocab, work / "vocab.yaml")
    (work / "settings.yaml").write_text(settings)
    launcher = work / "launcher"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    paths = {
        "DATA": "data",
        "VOCAB": "vocab.yaml",
        "DETECTIONS": "data/results.json",
        "INDEX": "data/index.json",
    }
    paths |= {"CONFIG": "settings.yaml", "LAUNCH": "launcher", "OUT": "out"}
    variables = " ".join(f'{name}="$PWD/{path}"' for name, path in paths.items())
    build = os.path.relpath(harness.BUILD, harness.ROOT)
    return f"make -C '{harness.ROOT}' BUILD='{build}' DATASET={dataset} {variables}"


def steps(work: Path) -> dict[str, Usage]:
    usages: dict[str, Usage] = defaultdict(Usage)
    for tool, *numbers in map(str.split, (work / "out/steps").read_text().splitlines()):
        user, system, peak_kb, start, end = map(float, numbers)
        usage = usages[tool]
        usage.wall_s, usage.cpu_s = usage.wall_s + end - start, usage.cpu_s + user + system
        usage.peak_mb = max(usage.peak_mb, peak_kb / 1024)
        usage.start_s, usage.end_s = min(usage.start_s, start), max(usage.end_s, end)
    return usages


def bench_interfaces(work: Path, frames: int) -> None:
    make = prepare(
        work, "sunrgbd", frames, max(frames // 4, 1), "llm-hier: {encoder: none}\ntrain3d: {epochs: 1}\n"
    )
    discover_s, repeats = shell(work, f"{make} discover"), 5 if frames == 1 else 1
    made = steps(work)
    shell(work, f"{make} eval")
    made = steps(work) | made
    made["backproject"].wall_s += made["priors"].wall_s
    for tool, (source, arguments, output) in COMMANDS.items():
        direct_s = shell(work, f"{tool} {source} {arguments} -o {output}", repeats)
        feed = f"cat {source} | {tool} -" if source else tool
        piped_s = shell(work, f"set -o pipefail; {feed} {arguments} -o - | cat >piped", repeats)
        times = (
            f"direct {direct_s:.3f} s | pipes {piped_s:.3f} s | its steps in Make {made[tool].wall_s:.3f} s"
        )
        print(f"| {tool}, {frames} frames | {times} |", flush=True)
    print(f"| make discover, {frames} frames | {discover_s:.2f} s |", flush=True)


def time_step(out: Path, make: str, target: str) -> list[float]:
    """On files, in a pipe and through Make, once each, with the command that Make runs and the same cache."""
    cache, before = out / "cache", out.parent / "cache"
    shutil.rmtree(before, ignore_errors=True)
    shutil.copytree(cache, before)

    def from_same_cache(command: str) -> float:
        shutil.rmtree(cache)
        shutil.copytree(before, cache)
        return shell(out, command)

    make_s = from_same_cache(f"{make} {target}")
    tool, source, *rest, option, output = (out / "command").read_text().split("\0")[:-1]
    assert (option, output) == ("-o", target)
    arguments, whole = shlex.join(rest), "../whole.h5" if source == "scenes.h5" else source
    direct_s = from_same_cache(f"{tool} {source} {arguments} -o ../direct.h5")
    piped_s = from_same_cache(f"set -o pipefail; cat {whole} | {tool} - {arguments} -o - | cat >../piped.h5")
    return [direct_s, piped_s, make_s]


def time_object_steps(work: Path, rooms: int, frames: int) -> list[list[float]]:
    repeated.building(harness.need_samples(), work / "data", rooms, frames)
    (work / "recorder").write_text(RECORDER)
    (work / "recorder").chmod(0o755)
    paths = {"DATA": work / "data", "LAUNCH": work / "recorder", "OUT": work / "out"}
    make = shlex.join(["ov3d", "DATASET=custom", "DEVICE=cpu", *(f"{k}={v}" for k, v in paths.items())])
    shell(
        work,
        f"{make} scenes.h5 vocab.yaml base.h5 && scene-cat out/scenes.h5 -o whole.h5 && mkdir -p out/cache",
    )
    return [time_step(work / "out", make, f"{step}.h5") for step in OBJECT_STEPS]


def bench_objects(work: Path, rooms: int) -> None:
    """The building's rooms share their images, and so the models' results in the cache."""
    one, building = (
        time_object_steps(work / "one", 1, 1),
        time_object_steps(work / "building", rooms, ROOM_FRAMES),
    )
    harness.print_row("File", "One frame: files", "Pipes", "Make", f"{rooms} rooms: files", "Pipes", "Make")
    print("|---" * 7 + "|")
    for step, small, large in zip(OBJECT_STEPS, one, building, strict=True):
        harness.print_row(f"`{step}.h5`", *map(harness.figure, small + large))


def bench_jobs(work: Path, frames: int) -> None:
    make, seconds = prepare(work, "sunrgbd", frames, 1, SHORT_TRAINING), defaultdict(list)
    for jobs in 1, 2:
        shutil.rmtree(work / "out", ignore_errors=True)
        seconds["all"].append(shell(work, f"EXTRA='--threads 1' {make} -j{jobs} discover"))
        for tool, usage in steps(work).items():
            seconds[tool].append(usage.end_s - usage.start_s)
    for name in "scene-import", "backproject", "cagnostic3d", "hungarian-match", "all":
        one, two = seconds[name]
        times = f"-j1 {one:.2f} s | -j2 {two:.2f} s | {one / two:.2f}x"
        print(f"| make discover, {frames} frames, one thread a step: {name} | {times} |", flush=True)


def disk_use(out: Path) -> str:
    """OUT against the colour, depth and mesh points that it holds."""
    held = 0
    for shard in out.glob("**/shards/*[0-9].h5"):
        with h5py.File(shard) as file:
            held += sum(
                file[name].nbytes
                for name in ("color_bytes", "depth_bytes", "points", "point_colors")
                if name in file
            )
    total = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    return f"OUT {total / 1e6:.0f} MB, {total / held:.2f} times its frames and meshes"


def bench_size(work: Path, dataset: str, share: float) -> None:
    train, val = (round(size * share) for size in REAL_SIZES[dataset])
    make = f"{prepare(work, dataset, train, val, SHORT_TRAINING)} -j{len(os.sched_getaffinity(0))}"
    goals = "discover", "train ROUNDS=2", "eval ROUNDS=2"
    discover_s, rest_s = shell(work, f"{make} {goals[0]}"), shell(work, f"{make} {goals[2]}")
    idle = ", ".join(f"{goal} {shell(work, f'{make} {goal}', 3):.2f} s" for goal in goals)
    times = f"discover {discover_s:.1f} s, then eval {rest_s:.1f} s | with nothing to do: {idle}"
    print(f"| {dataset}, {train} + {val} scenes | {times} | {disk_use(work / 'out')} |")
    for tool, usage in steps(work).items():
        print(f"| | {tool} | {usage.cpu_s:.2f} core-s | {usage.peak_mb:.0f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", choices=("interfaces", "objects", "jobs", *REAL_SIZES), action="append")
    options = parser.parse_args()
    shares = (0.1, 1) if options.full else (0.005, 0.05)
    runs = [("interfaces", partial(bench_interfaces, frames=n)) for n in (1, 400 if options.full else 100)]
    runs += [("objects", partial(bench_objects, rooms=100 if options.full else 10))]
    runs += [("jobs", partial(bench_jobs, frames=4000 if options.full else 800))]
    runs += [
        (name, partial(bench_size, dataset=name, share=share)) for name in REAL_SIZES for share in shares
    ]
    for name, bench in runs:
        if name in (options.only or [name]):
            with tempfile.TemporaryDirectory() as folder:
                bench(Path(folder))
