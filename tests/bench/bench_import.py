"""scene-import beside the same work in NumPy and OpenCV, and beside Open3D for fusing depth, on one thread.

Like ov3d, the peers copy images as they are, decode depth once to check it, and sync one HDF5 file.
"""

import ctypes
import json
import os
import struct
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import h5py
import harness
import numpy as np
import open3d as o3d
from scipy.io import loadmat
from scipy.spatial import KDTree

MESH_COPIES = 40
SENS_COPIES = 3
VOXEL_M = 0.02


def write(out: Path, **columns: list[Any]) -> None:
    """Each column's parts end to end, with their lengths."""
    with h5py.File(out, "w") as file:
        for name, parts in columns.items():
            arrays = [np.frombuffer(part, np.uint8) if isinstance(part, bytes) else part for part in parts]
            file[name], file[f"{name}_lengths"] = np.concatenate(arrays), list(map(len, arrays))
    harness.sync(out)


def sun_peer(root: Path, names: list[str], out: Path) -> np.ndarray:
    meta = loadmat(root / "SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat")["SUNRGBDMeta"][0]
    records = {record["sequenceName"][0]: record for record in meta}
    colors, depths, cameras, centres = [], [], [], []
    for name in names:
        record, folder = records[f"SUNRGBD/{name}"], root / "SUNRGBD" / name
        colors.append((folder / "image" / record["rgbname"][0]).read_bytes())
        depths.append((folder / "depth" / record["depthname"][0]).read_bytes())
        units: Any = cv2.imdecode(np.frombuffer(depths[-1], np.uint8), cv2.IMREAD_UNCHANGED)
        assert units.any()
        cameras.append(np.r_[record["K"], record["Rtilt"]])
        centres += [box["centroid"] for box in record["groundtruth3DBB"].ravel()]
    write(out, colors=colors, depths=depths, cameras=cameras, centres=centres)
    return np.concatenate(centres)


def read_mesh(scan: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
    centres = np.array([(own.min(0) + own.max(0)) / 2 for own in members if len(own)])
    return points, vertices["rgba"][:, :3], centres


def mesh_peer(scans: list[Path], out: Path) -> np.ndarray:
    points, colors, centres = map(list, zip(*map(read_mesh, scans), strict=True))
    write(out, points=points, colors=colors, centres=centres)
    return np.concatenate(centres)


def sens_frames(path: Path) -> Iterator[tuple[np.ndarray, bytes, bytes]]:
    """The pose, the JPEG file and the compressed depth of each frame that has a pose."""
    with open(path, "rb") as file:
        file.seek(struct.unpack("<IQ", file.read(12))[1] + 256, 1)
        for _ in range(struct.unpack("<2i4IfQ", file.read(36))[-1]):
            pose = np.frombuffer(file.read(64), "<f4").reshape(4, 4)
            color, depth = map(file.read, struct.unpack("<4Q", file.read(32))[2:])
            if np.isfinite(pose).all():
                yield pose, color, depth


def sens_peer(scans: list[Path], out: Path) -> int:
    frames = [frame for scan in scans for frame in sens_frames(scan / f"{scan.name}.sens")]
    poses, colors, depths = map(list, zip(*frames, strict=True))
    assert all(np.frombuffer(zlib.decompress(depth), "<u2").any() for depth in depths)
    write(out, poses=poses, colors=colors, depths=depths)
    return len(frames)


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
    timing = harness.time_tool("scene-import", source, *outputs, "--quiet", "--threads", 1, *options)
    with h5py.File(work / "scenes.h5") as scenes, h5py.File(work / "truth.h5") as truth:
        found = {name: scenes[name][:] for name in ("points", "world_from_source", "frames")}
        return timing, found | {"centres": truth["box"][:, :3]}


def share_of_limit(ours: harness.Timing, work: Path) -> str:
    """No import is faster than decoding its depth, or than the disk takes its output."""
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

    bounds = {"decoding the depth": decode, "writing the output": copy}
    seconds, name = max((harness.time_peer(bound)[0].seconds, name) for name, bound in bounds.items())
    return f"{seconds / ours.seconds:.0%} of {name}"


def report(
    task: str, ours: harness.Timing, peer_name: str, peer: harness.Timing, outputs: str, work: Path
) -> None:
    share = share_of_limit(ours, work)
    harness.report(f"`scene-import`, {task}, one thread", ours, peer_name, peer, outputs, share)


def bench_sun(samples: Path, work: Path) -> None:
    root = samples / "sunrgbd"
    names = sorted(
        name for file in ("train-labelled", "val") for name in (root / f"{file}.txt").read_text().split()
    )
    (work / "list.txt").write_text("\n".join(names))
    ours, found = time_import(root, work, "--split", work / "list.txt")
    peer, centres = harness.time_peer(lambda: sun_peer(root, names, work / "peer.h5"))
    np.testing.assert_allclose(found["centres"], centres, atol=1e-5)
    report(f"{len(names)} SUN RGB-D frames", ours, "SciPy, OpenCV", peer, "Equal boxes", work)


def bench_meshes(samples: Path, work: Path) -> None:
    scans = link_copies(samples / "scannet/scans/scene0000_00", work, MESH_COPIES, (".ply", ".json", ".txt"))
    ours, found = time_import(work, work)
    peer, centres = harness.time_peer(lambda: mesh_peer(scans, work / "peer.h5"))
    np.testing.assert_allclose(found["centres"], centres, atol=1e-4)
    report(f"{MESH_COPIES} annotated meshes", ours, "NumPy", peer, "Equal boxes", work)


def bench_sens(samples: Path, work: Path) -> None:
    scans = link_copies(samples / "scannet/scans/scene0000_00", work, SENS_COPIES, (".sens", ".txt"))
    ours, found = time_import(work, work, "--protocol", "frame")
    peer, frames = harness.time_peer(lambda: sens_peer(scans, work / "peer.h5"))
    assert frames == len(found["frames"])
    report(f"{frames} frames of `.sens`", ours, "NumPy, zlib", peer, "The same frames", work)


def bench_fusing(samples: Path, work: Path) -> None:
    scan = samples / "scannet/scans/scene0378_00"
    ours, found = time_import(scan, work, "--voxel", VOXEL_M)
    peer, cloud = harness.time_peer(lambda: fuse_peer(scan))
    alignment = found["world_from_source"].reshape(4, 4)
    theirs = cloud @ alignment[:3, :3].T + alignment[:3, 3]
    pairs = (theirs, found["points"]), (found["points"], theirs)
    shares = [(KDTree(other).query(own[::20])[0] < 1.5 * VOXEL_M).mean() for own, other in pairs]
    note = f"{min(shares):.1%} of points within 3 cm"
    report(f"fusing {len(found['frames'])} depth frames", ours, "Open3D", peer, note, work)


if __name__ == "__main__":
    for bench in (bench_sun, bench_meshes, bench_sens, bench_fusing):
        with tempfile.TemporaryDirectory() as folder:
            bench(harness.need_samples(), Path(folder))
