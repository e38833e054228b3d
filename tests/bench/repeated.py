"""The real samples, repeated by links under new names to any size, in the layouts of the downloads."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

SCAN = "scene0000_00"
ROOM_POINTS = (80_000, 100_000, 120_000, 80_000, 150_000, 100_000, 200_000, 80_000, 100_000, 500_000)
ROOM_FRAME_STRIDE = 10
ROOMS_A_ROW, ROOM_PITCH_M = 5, 10


def repeat_detections(source: Path, root: Path, renames: Iterable[tuple[str, str]], stride: int = 1) -> None:
    """Each pair is a scan's folder and a copy's, which gets every `stride`th of its images."""
    index, found, images = (
        json.loads((source / "index.json").read_text()),
        defaultdict(list),
        defaultdict(list),
    )
    for result in json.loads((source / "results.json").read_text()):
        found[result["image_id"]].append(result)
    for image in index["images"]:
        images[str(Path(image["file_name"]).parents[1])].append(image)
    index["images"], results = [], []
    for old, new in renames:
        for image in images[old][::stride]:
            number = len(index["images"]) + 1
            index["images"].append(image | {"id": number, "file_name": image["file_name"].replace(old, new)})
            results += [result | {"image_id": number} for result in found[image["id"]]]
    (root / "index.json").write_text(json.dumps(index))
    (root / "results.json").write_text(json.dumps(results))


def frames(samples: Path, root: Path, train: int, val: int) -> None:
    """SUN RGB-D's annotated frames, in turn."""
    source = samples / "sunrgbd"
    meta = loadmat(source / "SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat")["SUNRGBDMeta"]
    records, renames = meta[:, np.arange(train + val) % meta.shape[1]], []
    (root / "SUNRGBD/kv1/NYUdata").mkdir(parents=True)
    for i in range(train + val):
        old, new = str(records[0, i]["sequenceName"][0]), f"SUNRGBD/kv1/NYUdata/copy{i:05}"
        records[0, i]["sequenceName"] = np.array([new])
        (root / new).symlink_to(source / old)
        renames.append((old, new))
    names = np.array([[f"/n/fs/sun3d/data/{new}" for _, new in renames]], object)
    savemat(root / "SUNRGBDMeta.mat", {"SUNRGBDMeta": records}, do_compression=True)
    savemat(
        root / "allsplit.mat",
        {"alltrain": names[:, :train], "alltest": names[:, train:]},
        do_compression=True,
    )
    repeat_detections(source / "owlvit", root, renames)


def resample_mesh(scan: Path, folder: Path, points: int) -> None:
    """The scan's files, with its vertices drawn again and moved by up to a centimetre."""
    with open(scan / f"{SCAN}_vh_clean_2.ply", "rb") as file:
        header = list(iter(file.readline, b"end_header\n"))
        count = next(int(line.split()[2]) for line in header if line.startswith(b"element vertex"))
        vertices = np.fromfile(file, [("xyz", "<f4", 3), ("rgba", "u1", 4)], count)
    drawn = np.linspace(0, count - 1, points).astype(int)
    vertices = vertices[drawn]
    vertices["xyz"] += np.random.default_rng(points).uniform(-0.01, 0.01, (points, 3))
    properties = header[header.index(b"element vertex %d\n" % count) + 1 :][:7]
    lines = [*header[:2], b"element vertex %d\n" % points, *properties, b"end_header\n"]
    folder.mkdir()
    (folder / f"{SCAN}_vh_clean_2.ply").write_bytes(b"".join(lines) + vertices.tobytes())
    for path in scan.iterdir():
        if path.name.endswith(".segs.json"):
            segments = np.array(json.loads(path.read_text())["segIndices"])[drawn]
            (folder / path.name).write_text(
                json.dumps({"segIndices": segments.tolist()}, separators=(",", ":"))
            )
        elif path.suffix != ".ply":
            (folder / path.name).symlink_to(path)


def rooms(samples: Path, root: Path, train: int, val: int) -> None:
    """One ScanNet room with ten of its frames, and meshes of ROOM_POINTS in turn."""
    source, names = samples / "scannet", [f"scene{i:04}_00" for i in range(train + val)]
    root.mkdir(parents=True)
    for points in set(ROOM_POINTS):
        resample_mesh(source / "scans" / SCAN, root / f"mesh{points}", points)
    for i, name in enumerate(names):
        (root / "scans" / name).mkdir(parents=True)
        for path in (root / f"mesh{ROOM_POINTS[i % len(ROOM_POINTS)]}").iterdir():
            (root / "scans" / name / path.name.replace(SCAN, name)).symlink_to(path)
    (root / "scannetv2_train.txt").write_text("\n".join(names[:train]))
    (root / "scannetv2_val.txt").write_text("\n".join(names[train:]))
    (root / "scannetv2-labels.combined.tsv").symlink_to(source / "scannetv2-labels.combined.tsv")
    renames = [(f"scans/{SCAN}", f"scans/{name}") for name in names]
    repeat_detections(source / "owlvit", root, renames, ROOM_FRAME_STRIDE)


def building(samples: Path, root: Path, rooms: int, frames: int) -> None:
    """One capture of rooms side by side, each of which is the first frames of the HoloLens kitchen."""
    source = samples / "captures/hololens"
    for kind in "images", "depth":
        (root / kind).mkdir(parents=True)
        for i, path in enumerate(sorted((source / kind).iterdir())[:frames] * rooms):
            (root / kind / f"{i}{path.suffix}").symlink_to(path)
    poses = np.tile(np.loadtxt(source / "poses.txt")[:frames], (rooms, 1, 1))
    poses[..., [3, 11]] += (
        ROOM_PITCH_M * np.transpose(np.divmod(range(rooms), ROOMS_A_ROW))[:, None]
    )  # y is up
    np.savetxt(root / "poses.txt", poses.reshape(-1, 16))
    (root / "K.txt").symlink_to(source / "K.txt")
