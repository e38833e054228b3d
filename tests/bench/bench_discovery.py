"""Discovery's tools and the assignment solver: each beside its peer, and how its time grows."""

import ctypes
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import lap
import numpy as np
import open3d as o3d
from harness import BUILD, ROOT, Timing, need_samples, report, run_tool, time_peer, time_tool
from scipy.optimize import linear_sum_assignment

sys.path.append(str(ROOT / "tests" / "reference"))
import discovery as peer  # noqa: E402
from discovery import Array  # noqa: E402

LIFTED_FRAMES, PROPOSED_FRAMES, PROPOSED_ROOMS = 10, 30, 6
GROWTH_WIDTH = 160
# Detections are a frame's.
USUAL_ROOM = {"frames": 40, "detections": 40, "classes": 60, "points": 50_000}
LARGER_ROOM = {"frames": 400, "detections": 400, "classes": 1203, "points": 500_000}
BANDS = [0.1, 0.3, 0.5, 0.7]
SCALES: dict[str, Callable[[Array], Array]] = {
    "As they are": lambda s: s,
    "Square roots": np.sqrt,
    "Pushed apart": lambda s: 1 / (1 + np.exp(-1.5) * (1 / s - 1) ** 1.5),
}


def import_sun(sun: Path, work: Path, count: int) -> tuple[Path, Path]:
    names = (sun / "train-labelled.txt").read_text().split()
    split, scenes, truth = work / "split.txt", work / "scenes.h5", work / "truth.h5"
    split.write_text("\n".join(names[:: len(names) // count][:count]))
    run_tool("scene-import", sun, "--split", split, "-o", scenes, "--truth", truth, "--quiet")
    return scenes, truth


def import_owlvit(sun: Path, scenes: Path, out: Path) -> None:
    given = "--index", sun / "owlvit/index.json", "--vocab", sun / "vocab.yaml"
    run_tool("ov2d-import", scenes, sun / "owlvit/results.json", *given, "-o", out, "--quiet")


def score(truth: Path, found: Path, *options: object) -> dict[str, float]:
    return dict(json.loads(run_tool("eval-ap", truth, found, "--json", "--quiet", *options).stdout)["mean"])


def peer_lift(scenes_path: Path, detections: Path, out: Path) -> None:
    scenes, found = peer.read(scenes_path), peer.read(detections)
    lifted = ((row, peer.clustered_lift(points)) for row, points in peer.detection_points(scenes, found))
    boxes = {row: box for row, box in lifted if box is not None}
    rows = list(boxes)
    columns = {name: found[name][rows] for name in ("label", "score")}
    offsets = np.searchsorted(rows, found["offsets"])
    peer.write(
        out,
        "boxes",
        scenes=found["scenes"],
        classes=found["classes"],
        offsets=offsets,
        box=np.array(list(boxes.values()), "f4"),
        **columns,
    )


def bench_lift(sun: Path, work: Path) -> None:
    scenes, _ = import_sun(sun, work, LIFTED_FRAMES)
    detections, ours_out, peer_out = work / "detections.h5", work / "ours.h5", work / "peer.h5"
    import_owlvit(sun, scenes, detections)
    options = "--method", "cluster", "--threads", 1, "--quiet"
    ours = time_tool("backproject", scenes, detections, *options, "-o", ours_out)
    theirs, _ = time_peer(partial(peer_lift, scenes, detections, peer_out))
    our_boxes, their_boxes = (peer.read(out)["box"] for out in (ours_out, peer_out))
    alike = (peer.iou_matrix(our_boxes + 1e-5, their_boxes).max(0) > 0.99).mean()
    assert len(our_boxes) == len(their_boxes) and alike > 0.9
    count = len(peer.read(detections)["score"])
    work_done = f"`backproject --method cluster`, {count} detections, one thread"
    report(
        work_done,
        ours,
        "The same algorithm in scikit-learn",
        theirs,
        f"{alike:.0%} of boxes agree to an IoU of 0.99",
    )


def open3d_boxes(points: Array) -> list[Array]:
    """Removes the floor and walls by RANSAC, then clusters at two scales."""
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)).voxel_down_sample(0.035)
    enough, boxes = len(cloud.points) // 20, []
    for _ in range(5):
        if len(cloud.points) < max(enough, 3):
            break
        _, plane = cloud.segment_plane(0.05, 3, 500)
        if len(plane) < enough:
            break
        cloud = cloud.select_by_index(plane, invert=True)
    rest = np.asarray(cloud.points)
    for radius in (0.15, 0.06):
        cluster = np.array(cloud.cluster_dbscan(radius, 4), int)
        for number in np.flatnonzero(np.bincount(cluster[cluster >= 0]) >= 12):
            part = rest[cluster == number]
            boxes.append(np.append(peer.fit(part, 0), len(part)))
    return boxes


def peer_propose(scenes_path: Path, out: Path) -> None:
    scenes, found = peer.read(scenes_path), []
    for s in range(len(scenes["scenes"])):
        points = scenes["points"][slice(*scenes["point_offsets"][s : s + 2])].astype(float)
        if len(points) == 0:
            points = peer.frame_points(scenes, s)[::2, ::2].reshape(-1, 3)
        found.append(open3d_boxes(points[~np.isnan(points[:, 0])]))
    rows = np.array(sum(found, []), "f4")
    peer.write(
        out,
        "boxes",
        scenes=scenes["scenes"],
        classes=[],
        offsets=np.cumsum([0, *map(len, found)]),
        box=rows[:, :7],
        label=np.full(len(rows), -1, "i4"),
        score=rows[:, 7],
    )


def bench_propose(what: str, scenes: Path, truth: Path, work: Path) -> None:
    ours_out, peer_out = work / "ours.h5", work / "peer.h5"
    o3d.utility.random.seed(0)
    ours = time_tool("cagnostic3d", scenes, "-o", ours_out, "--quiet")
    theirs, _ = time_peer(partial(peer_propose, scenes, peer_out))
    recall, peer_recall = (score(truth, out, "--agnostic")["ar"] for out in (ours_out, peer_out))
    assert recall >= peer_recall
    outputs = f"Different methods: AR25 {100 * recall:.0f} against {100 * peer_recall:.0f}"
    baseline = "Open3D's plane removal and DBSCAN"
    report(f"`cagnostic3d` from geometry, {what}", ours, baseline, theirs, outputs, ratio=False)


def bench_proposals(samples: Path, work: Path) -> None:
    bench_propose(f"{PROPOSED_FRAMES} frames", *import_sun(samples / "sunrgbd", work, PROPOSED_FRAMES), work)
    scans, scenes, truth = work / "download" / "scans", work / "rooms.h5", work / "rooms-truth.h5"
    for copy in range(PROPOSED_ROOMS):
        source, name = samples / "scannet/scans" / f"scene000{3 * (copy % 2)}_00", f"scene{copy:04}_00"
        (scans / name).mkdir(parents=True)
        for file in source.iterdir():
            if file.suffix != ".sens":
                (scans / name / file.name.replace(source.name, name)).symlink_to(file.resolve())
    run_tool("scene-import", scans.parent, "-o", scenes, "--truth", truth, "--quiet")
    bench_propose(f"{PROPOSED_ROOMS} meshed rooms", scenes, truth, work)


def peer_match(lifted_path: Path, proposals_path: Path) -> Array:
    lifted, proposals, kept = peer.read(lifted_path), peer.read(proposals_path), []
    for rows in map(slice, lifted["offsets"], lifted["offsets"][1:]):
        sides = (side[name][rows] for side in (lifted, proposals) for name in ("box", "score"))
        i, j = peer.paper_pairs(peer.paper_costs(*sides))
        kept.append(lifted["score"][rows][i] * proposals["score"][rows][j])
    return np.concatenate(kept)


def bench_match(work: Path, scenes: int, count: int) -> None:
    rng = np.random.default_rng(0)
    things = [peer.random_things(rng, min(count // 5, 100)) for _ in range(scenes)]
    files, out = [work / "lifted.h5", work / "proposals.h5"], work / "labels.h5"
    for path in files:
        peer.write(
            path,
            "boxes",
            scenes=[f"scene{s}" for s in range(scenes)],
            classes=["chair"],
            offsets=np.arange(scenes + 1) * count,
            label=np.zeros(scenes * count, "i4"),
            box=np.concatenate([peer.random_boxes(rng, some, count) for some in things]),
            score=rng.random(scenes * count, "f4"),
        )
    ours = time_tool("hungarian-match", *files, "--method", "paper", "--threads", 1, "-o", out, "--quiet")
    pairs = peer.read(out)
    theirs, products = time_peer(partial(peer_match, files[0], files[1]))
    assert np.array_equal(np.sort(products), np.sort(pairs["score2d"] * pairs["score3d"]))
    size = f"{scenes:,} scene{'s' * (scenes > 1)} of {count:,} boxes"
    report(
        f"`hungarian-match --method paper`, {size}, one thread", ours, "NumPy, SciPy", theirs, "Equal pairs"
    )


def bench_solver(rows: int, columns: int, problems: int) -> None:
    solve = ctypes.CDLL(str(BUILD / "lib" / "libov3d.so")).ov_assign
    solve.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p]
    costs, found = (
        np.random.default_rng(0).random((problems, rows, columns)),
        np.empty((problems, rows), "i4"),
    )
    calls = [
        (cost.ctypes.data, rows, columns, out.ctypes.data) for cost, out in zip(costs, found, strict=True)
    ]
    ours, _ = time_peer(lambda: [solve(*call) for call in calls])
    for cost, out in zip(costs, found, strict=True):
        assert np.array_equal(out[out >= 0], linear_sum_assignment(cost)[1])

    def solve_all(solver: Callable[[Array], object]) -> None:
        for cost in costs:
            solver(cost)

    solvers = {
        "SciPy": linear_sum_assignment,
        "lapx": partial(lap.lapjvs, extend_cost=rows != columns, return_cost=False),
    }
    peers = {name: time_peer(partial(solve_all, solver))[0] for name, solver in solvers.items()}
    best = min(peers, key=lambda name: peers[name].seconds)
    size = f"{problems} problem{'s' * (problems > 1)} of {rows:,} x {columns:,}"
    report(f"The assignment solver alone, {size}", ours, best, peers[best], "Equal pairs")


def crowded_detections(found: dict[str, Array], path: Path, each: int, classes: int) -> None:
    """`each` boxes a frame, with every class's score: half are near simulated ones, and half anywhere."""
    rng, counts = np.random.default_rng(0), np.diff(found["offsets"])
    total, frame = len(counts) * each, np.repeat(np.arange(len(counts)), each)
    rows = np.minimum(found["offsets"][frame] + rng.random(total) * counts[frame], len(found["box"]) - 1)
    near = found["box"][rows.astype(int)] + rng.normal(0, GROWTH_WIDTH / 50, (total, 4))
    anywhere = rng.random((total, 4)) * GROWTH_WIDTH * [1, 0.75, 1, 0.75]
    corners = np.where(rng.random((total, 1)) < 0.5, near, anywhere).reshape(-1, 2, 2)
    label, score = rng.integers(classes, size=total), 0.05 + 0.7 * rng.random(total) ** 4
    scores = rng.random((total, classes), "f4") * 0.01
    scores[np.arange(total), label] = score
    peer.write(
        path,
        "detections",
        **{name: found[name] for name in ("scenes", "frames", "frame_offsets")},
        classes=[f"thing {c}" for c in range(classes)],
        offsets=np.arange(len(counts) + 1) * each,
        box=np.sort(corners, 1).reshape(-1, 4) + [0, 0, 1, 1],
        label=label,
        score=score,
        class_scores=scores,
    )


def resample_points(scenes: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    with h5py.File(scenes, "a") as file:
        rows = rng.integers(len(file["points"]), size=count)
        points = file["points"][:][rows] + rng.normal(0, 0.01, (count, 3))
        for name, values in ("points", points.astype("f4")), ("point_colors", file["point_colors"][:][rows]):
            del file[name]
            file[name] = values
        file["point_offsets"][1] = count


def time_room(work: Path, frames: int, detections: int, classes: int, points: int) -> dict[str, Timing]:
    room = work / f"room-{frames}"
    scenes, found, lifted, proposals = (work / f"{n}.h5" for n in ("room", "found", "lifted", "proposals"))
    if not room.exists():
        run_tool("scene-synth", "-o", room, "--rooms", 1, "--frames", frames, "--width", GROWTH_WIDTH, "-q")
    index = "--index", room / "index.json"
    run_tool("scene-import", room, "--split", "all", *index, "-o", scenes, "-q")
    run_tool("ov2d-import", scenes, room / "results.json", *index, "-o", found, "-q")
    crowded_detections(peer.read(found), found, detections, classes)
    resample_points(scenes, points)
    commands = {
        "backproject": (scenes, found, "-o", lifted),
        "cagnostic3d": (scenes, "-o", proposals),
        "hungarian-match": (lifted, proposals, "--scenes", scenes, "-o", work / "labels.h5"),
    }
    return {tool: run_tool(tool, *given, "--threads", 1, "-q") for tool, given in commands.items()}


def bench_growth(work: Path) -> None:
    """One generated room, and the same with one quantity far larger."""
    usual = time_room(work, **USUAL_ROOM)
    for what, larger in LARGER_ROOM.items():
        for tool, timing in time_room(work, **USUAL_ROOM | {what: larger}).items():
            if tool != "cagnostic3d" or what == "points":
                print(
                    f"{tool}, a room with {larger} {what} instead of {USUAL_ROOM[what]}: "
                    f"{timing.seconds / usual[tool].seconds:.1f} times as long, "
                    f"and {timing.peak_mb:.0f} MB instead of {usual[tool].peak_mb:.0f}"
                )


def print_calibration(sun: Path, work: Path) -> None:
    """How often novel labels of each score are right, with the 2D scores on other detectors' scales."""
    scenes, truth = import_sun(sun, work, len((sun / "train-labelled.txt").read_text().split()))
    found, lifted, proposals, labels = (work / f"{n}.h5" for n in ("found", "lifted", "proposals", "labels"))
    vocab, base = ("--vocab", sun / "vocab.yaml", "-q"), ("--base", truth)
    run_tool("cagnostic3d", scenes, "-o", proposals, "-q")
    for name, rescale in SCALES.items():
        import_owlvit(sun, scenes, found)
        with h5py.File(found, "a") as file:
            file["score"][:] = rescale(file["score"][:])
        for given in base, ():
            run_tool("backproject", scenes, found, *vocab, *given, "-o", lifted)
            run_tool("hungarian-match", lifted, proposals, "--scenes", scenes, *vocab, *base, "-o", labels)
            boxes = peer.read(labels)
            right, band = peer.right_labels(boxes, peer.read(truth)), np.digitize(boxes["score"], BANDS)
            shares = (f"{right[band == b].mean():.0%}" for b in range(len(BANDS) + 1))
            print(f"| {name} | {'yes' if given else 'no'} |", " | ".join(shares), "|")


def main() -> None:
    parts = sys.argv[1:] or ["solver", "match", "lift", "propose", "growth"]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if "solver" in parts:
            for shape in ((50, 50, 500), (2000, 2000, 1)):
                bench_solver(*shape)
        if "match" in parts:
            for scenes, count in ((1000, 50), (1, 5000)):
                bench_match(work, scenes, count)
        if "growth" in parts:
            bench_growth(work)
        if "calibration" in parts:
            print_calibration(need_samples() / "sunrgbd", work)
        if "lift" in parts:
            bench_lift(need_samples() / "sunrgbd", work)
        if "propose" in parts:
            bench_proposals(need_samples(), work)


if __name__ == "__main__":
    main()
