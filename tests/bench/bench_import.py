"""scene-import beside the usual preparation in NumPy and OpenCV, and beside Open3D for fusing depth.

Each peer writes what a Python pipeline would read next: points for SUN RGB-D and meshes, images for a .sens.
"""

import ctypes
import json
import os
import struct
import tempfile
import zlib
from pathlib import Path
from typing import Any

import cv2
import h5py
import harness
import numpy as np
import open3d as o3d
from scipy.io import loadmat
from scipy.spatial import KDTree

SUN_POINTS = 50_000
MESH_COPIES = 40
SENS_COPIES = 3
VOXEL_M = 0.02
SWAP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)


def sun_peer(root: Path, names: list[str], out: Path) -> np.ndarray:
    meta = loadmat(root / "SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat", simplify_cells=True)["SUNRGBDMeta"]
    records = {record["sequenceName"]: record for record in meta}
    random, centres = np.random.default_rng(0), []
    for i, name in enumerate(names):
        record, folder = records[f"SUNRGBD/{name}"], root / "SUNRGBD" / name
        stored: Any = cv2.imread(str(folder / "depth" / record["depthname"]), cv2.IMREAD_UNCHANGED)
        colors: Any = cv2.imread(str(folder / "image" / record["rgbname"]))
        units = (stored >> 3 | stored << 13).ravel()
        pixels = random.choice(np.flatnonzero(units), SUN_POINTS)
        rows, columns = np.divmod(pixels, stored.shape[1])
        (fx, _, cx), (_, fy, cy), _ = record["K"]
        z = np.minimum(units[pixels] / 1000, 8)
        points = np.stack([(columns + 1 - cx) * z / fx, (rows + 1 - cy) * z / fy, z], 1)
        cloud = np.c_[points @ (record["Rtilt"] @ SWAP).T, colors.reshape(-1, 3)[pixels, ::-1] / 255]
        np.save(out / f"{i}.npy", cloud.astype(np.float32))
        boxes = record["groundtruth3DBB"]
        centres += [box["centroid"] for box in ([boxes] if isinstance(boxes, dict) else boxes)]
    return np.array(centres)


def mesh_peer(scan: Path, out: Path) -> np.ndarray:
    with open(scan / f"{scan.name}_vh_clean_2.ply", "rb") as file:
        header = list(iter(file.readline, b"end_header\n"))
        count = next(int(line.split()[2]) for line in header if line.startswith(b"element vertex"))
        vertices = np.fromfile(file, [("xyz", "<f4", 3), ("rgba", "u1", 4)], count)
    info = dict(line.split(" = ") for line in (scan / f"{scan.name}.txt").read_text().splitlines())
    alignment = np.array(info["axisAlignment"].split(), np.float32).reshape(4, 4)
    points = vertices["xyz"] @ alignment[:3, :3].T + alignment[:3, 3]
    segments = np.array(json.loads(next(scan.glob("*.segs.json")).read_bytes())["segIndices"])
    groups = json.loads((scan / f"{scan.name}.aggregation.json").read_bytes())["segGroups"]
    owner_of = np.full(segments.max() + 1, -1)
    for i, group in enumerate(groups):
        owner_of[group["segments"]] = i
    owners = owner_of[segments]
    members = (points[owners == i] for i in range(len(groups)))
    np.save(out / f"{scan.name}.npy", np.c_[points, vertices["rgba"][:, :3]])
    return np.array([(own.min(0) + own.max(0)) / 2 for own in members if len(own)])


def sens_peer(path: Path, out: Path) -> int:
    """Copies the JPEGs as they are, which ScanNet's own exporter does not."""
    kept = 0
    with open(path, "rb") as file:
        file.seek(struct.unpack("<IQ", file.read(12))[1] + 256, 1)
        *_, width, height, _, count = struct.unpack("<2i4IfQ", file.read(36))
        for i in range(count):
            pose = np.frombuffer(file.read(64), "<f4").reshape(4, 4)
            *_, color_size, depth_size = struct.unpack("<4Q", file.read(32))
            color, depth = file.read(color_size), file.read(depth_size)
            if np.isfinite(pose).all():
                (out / f"{path.stem}-{i}.jpg").write_bytes(color)
                units = np.frombuffer(zlib.decompress(depth), "<u2").reshape(height, width)
                cv2.imwrite(str(out / f"{path.stem}-{i}.png"), units)
                np.savetxt(out / f"{path.stem}-{i}.txt", pose)
                kept += 1
    return kept


def fuse_peer(scan: Path) -> np.ndarray:
    matrix = np.loadtxt(scan / "intrinsic/intrinsic_depth.txt")[:3, :3]
    camera, fused = o3d.camera.PinholeCameraIntrinsic(640, 480, matrix), o3d.geometry.PointCloud()
    for path in (scan / "pose").iterdir():
        color = o3d.io.read_image(scan / f"color/{path.stem}.jpg")
        depth = o3d.io.read_image(scan / f"depth/{path.stem}.png")
        image = o3d.geometry.RGBDImage.create_from_color_and_depth(color, depth, 1000, 65, False)
        cloud = o3d.geometry.PointCloud.create_from_rgbd_image(image, camera, np.linalg.inv(np.loadtxt(path)))
        fused += cloud.voxel_down_sample(VOXEL_M)
    return np.asarray(fused.voxel_down_sample(VOXEL_M).points)


def link_copies(scan: Path, root: Path, copies: int, endings: tuple[str, ...]) -> list[Path]:
    folders = [root / f"scans/scene{i:04}_00" for i in range(copies)]
    for folder in folders:
        folder.mkdir(parents=True)
        for path in scan.iterdir():
            if path.name.endswith(endings):
                (folder / path.name.replace(scan.name, folder.name)).symlink_to(path)
    return folders


def time_import(source: Path, work: Path, *options: object) -> tuple[harness.Timing, dict[str, np.ndarray]]:
    outputs = "-o", work / "scenes.h5", "--truth", work / "truth.h5"
    os.sync()  # or our own sync would wait for what the last peer wrote
    timing = harness.time_tool("scene-import", source, *outputs, "--quiet", *options)
    with h5py.File(work / "scenes.h5") as scenes, h5py.File(work / "truth.h5") as truth:
        found = {name: scenes[name][:] for name in ("points", "world_from_source", "frames")}
        return timing, found | {"centres": truth["box"][:, :3]}


def share_of_limit(ours: harness.Timing, work: Path) -> str:
    """No import is faster than decoding its depth on all cores, or than the disk takes its output."""
    lib = ctypes.CDLL(str(harness.BUILD / "lib" / "libov3d.so"))
    lib.g_bytes_new_static.restype = ctypes.c_void_p
    with h5py.File(work / "scenes.h5") as scenes:
        data, ends = scenes["depth_bytes"][:], scenes["depth_offsets"][:].tolist()
        formats = np.c_[scenes["depth_camera"][:, :2], scenes["depth_encoding"][:, 0]].astype(int).tolist()
    units, output = np.empty(640 * 480, np.uint16), (work / "scenes.h5").read_bytes()

    def decode() -> None:
        for i, size_and_codec in enumerate(formats):
            stream = lib.g_bytes_new_static(data[ends[i] :].ctypes, ctypes.c_size_t(ends[i + 1] - ends[i]))
            assert lib.ov_depth_decode(units.ctypes, *size_and_codec, ctypes.c_void_p(stream), None)

    def copy() -> None:
        with open(work / "copy", "wb") as file:
            file.write(output)
            os.fsync(file.fileno())

    decoding = harness.time_peer(decode).seconds / len(os.sched_getaffinity(0))
    seconds, name = max(
        (decoding, "decoding the depth"), (harness.time_peer(copy).seconds, "writing the output")
    )
    return f"{seconds / ours.seconds:.0%} of the speed of only {name}"


def report(
    task: str, ours: harness.Timing, peer_name: str, peer: harness.Timing, note: str, work: Path
) -> None:
    harness.report(f"scene-import, {task}", ours, peer_name, peer, f"{note}; {share_of_limit(ours, work)}")


def bench_sun(samples: Path, work: Path) -> None:
    root, centres = samples / "sunrgbd", []
    names = sorted(
        name for file in ("train-labelled", "val") for name in (root / f"{file}.txt").read_text().split()
    )
    (work / "list.txt").write_text("\n".join(names))
    ours, found = time_import(root, work, "--split", work / "list.txt")
    peer = harness.time_peer(lambda: centres.append(sun_peer(root, names, work)))
    np.testing.assert_allclose(found["centres"], centres[0], atol=1e-5)
    note = "equal boxes; ours checks and keeps the images, and makes points when they are read"
    report(f"{len(names)} SUN RGB-D frames", ours, "NumPy, OpenCV", peer, note, work)


def bench_meshes(samples: Path, work: Path) -> None:
    centres: list[np.ndarray] = []
    scans = link_copies(samples / "scannet/scans/scene0000_00", work, MESH_COPIES, (".ply", ".json", ".txt"))
    ours, found = time_import(work, work)
    peer = harness.time_peer(lambda: centres.extend(mesh_peer(scan, work) for scan in scans))
    np.testing.assert_allclose(found["centres"], np.concatenate(centres), atol=1e-4)
    report(f"{MESH_COPIES} meshes with objects", ours, "NumPy", peer, "equal boxes", work)


def bench_sens(samples: Path, work: Path) -> None:
    kept: list[int] = []
    scans = link_copies(samples / "scannet/scans/scene0000_00", work, SENS_COPIES, (".sens", ".txt"))
    ours, found = time_import(work, work, "--protocol", "frame")
    peer = harness.time_peer(lambda: kept.extend(sens_peer(s / f"{s.name}.sens", work) for s in scans))
    assert sum(kept) == len(found["frames"])
    report(f"{sum(kept)} frames of .sens", ours, "NumPy, OpenCV", peer, "the same frames", work)


def bench_fusing(samples: Path, work: Path) -> None:
    scan, clouds = samples / "scannet/scans/scene0378_00", []
    ours, found = time_import(scan, work, "--voxel", VOXEL_M)
    peer = harness.time_peer(lambda: clouds.append(fuse_peer(scan)))
    alignment = found["world_from_source"].reshape(4, 4)
    theirs = clouds[0] @ alignment[:3, :3].T + alignment[:3, 3]
    pairs = (theirs, found["points"]), (found["points"], theirs)
    shares = [(KDTree(other).query(own[::20])[0] < 1.5 * VOXEL_M).mean() for own, other in pairs]
    note = f"within 3 cm of the other cloud: {shares[0]:.1%} of its points, {shares[1]:.1%} of ours"
    report(f"fusing {len(found['frames'])} frames", ours, "Open3D", peer, note, work)


if __name__ == "__main__":
    for bench in (bench_sun, bench_meshes, bench_sens, bench_fusing):
        with tempfile.TemporaryDirectory() as folder:
            bench(harness.need_samples(), Path(folder))
