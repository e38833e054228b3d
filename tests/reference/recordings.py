"""The generated room of rgbd.py, written as apps and reconstruction tools export it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import OpenEXR
import rgbd
from rgbd import Camera, rigid, write
from scipy.spatial.transform import Rotation

Y_UP = rigid([-np.pi / 2, 0, 0], [3, 1, -2])
OPENGL = np.diag([1, -1, -1, 1])
ROBOT_FROM_CAM = np.array([[0, 0, 1, 0.2], [-1, 0, 0, 0.05], [0, -1, 0, 0.6], [0, 0, 0, 1]])


@dataclass
class Frame:
    pose: np.ndarray  # camera to the source's world, with OpenCV's axes
    camera: Camera  # of the colour image, which is twice the depth's size
    color: np.ndarray
    units: np.ndarray  # millimetres
    confidence: np.ndarray  # 0, 1 or 2

    @property
    def intrinsics(self):
        return [self.camera.fx, self.camera.fy, self.camera.cx, self.camera.cy]


@cache
def frames(zoom=0.0, roll=0.0, drift=0.0):
    """Focal lengths grow by `zoom` a frame. The camera is turned by `roll`, and moved along x by `drift`."""
    made = []
    for i, pose in enumerate(rgbd.orbit()):
        pose, gain = pose @ rigid([0, 0, roll]), 1 + zoom * i
        small = Camera(fx=80 * gain, fy=82 * gain)
        large = Camera(192, 144, 2 * small.fx, 2 * small.fy, 2 * small.cx + 0.5, 2 * small.cy + 0.5)
        units = rgbd.depth_units(pose, camera=small)
        confidence = np.full(units.shape, 2, np.uint8)
        made.append(
            Frame(rigid(shift=[drift, 0, 0]) @ Y_UP @ pose, large, rgbd.color(pose, large), units, confidence)
        )
    return made


def write_exr(path, channels, compression=OpenEXR.ZIP_COMPRESSION, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"compression": compression, "type": OpenEXR.scanlineimage} | header
    OpenEXR.File(header, {k: np.ascontiguousarray(v) for k, v in channels.items()}).write(str(path))
    return path


def write_npy(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)
    return path


def quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def plain(folder, frames):
    for i, frame in enumerate(frames):
        write(folder / f"images/{i}.jpg", frame.color)
        write(folder / f"depth/{i}.png", frame.units)
    write(folder / "K.txt", frames[0].camera.matrix())
    write(folder / "poses.txt", [frame.pose.ravel() for frame in frames])


def scanner_app(folder, frames):
    for i, frame in enumerate(frames):
        camera = frame.camera
        projection = np.diag([2 * camera.fx / camera.width, 2 * camera.fy / camera.height, -1, 0])
        matrices = dict(
            cameraPoseARFrame=frame.pose @ OPENGL, intrinsics=camera.matrix(), projectionMatrix=projection
        )
        write(folder / f"frame_{i:05}.json", {key: m.ravel().tolist() for key, m in matrices.items()})
        write(folder / f"frame_{i:05}.jpg", frame.color)
        write(folder / f"depth_{i:05}.png", frame.units)
        write(folder / f"conf_{i:05}.png", frame.confidence)


def polycam(folder, frames, version="corrected_"):
    for i, frame in enumerate(frames):
        time, pose = 999_700_000 + 100_000 * i, frame.pose @ OPENGL
        camera = {f"t_{r}{c}": pose[r, c] for r in range(3) for c in range(4)} | vars(frame.camera)
        write(folder / f"keyframes/{version}cameras/{time}.json", camera | {"blur_score": 100})
        write(folder / f"keyframes/{version}images/{time}.jpg", frame.color)
        write(folder / f"keyframes/depth/{time}.png", frame.units)
        write(folder / f"keyframes/confidence/{time}.png", np.uint8([0, 127, 255])[frame.confidence])


def record3d(folder, frames, per_frame=True):
    for i, frame in enumerate(frames):
        write(folder / f"rgb/{i}.jpg", frame.color)
        write_exr(folder / f"depth/{i}.exr", {"R": np.float32(frame.units / 1000)})
    camera = frames[0].camera
    metadata = {"w": camera.width, "h": camera.height, "K": camera.matrix().T.ravel().tolist()}
    metadata["poses"] = [[*quaternion(frame.pose @ OPENGL), *frame.pose[:3, 3]] for frame in frames]
    if per_frame:
        metadata["perFrameIntrinsicCoeffs"] = [frame.intrinsics for frame in frames]
    write(folder / "metadata.json", metadata)


def nerfstudio(folder, frames, **top):
    listed = []
    for i, frame in enumerate(frames):
        files = {"file_path": f"./images/frame_{i:05}.jpg", "depth_file_path": f"depths/{i}.png"}
        write(folder / files["file_path"], frame.color)
        write(folder / files["depth_file_path"], frame.units)
        if not frame.confidence.all():
            files["mask_path"] = f"masks/{i}.png"
            write(folder / files["mask_path"], (frame.confidence > 0).repeat(2, 0).repeat(2, 1))
        focal = {"fl_x": frame.camera.fx, "fl_y": frame.camera.fy}
        listed.append(files | focal | {"transform_matrix": (frame.pose @ OPENGL).tolist()})
    camera = frames[0].camera
    shared = {
        "camera_model": "OPENCV",
        "w": camera.width,
        "h": camera.height,
        "cx": camera.cx,
        "cy": camera.cy,
    }
    write(folder / "transforms.json", shared | top | {"frames": listed})


def opencv_matrix(name, matrix):
    data = ",\n       ".join(", ".join(f"{value:.16e}" for value in row) for row in matrix)
    return f"{name}:\n   rows: {len(matrix)}\n   cols: {len(matrix[0])}\n   data: [ {data} ]\n"


def rtabmap(folder, frames, by_node=False, of_robot=False):
    lines = ["#timestamp x y z qx qy qz qw id"]
    for i, frame in enumerate(frames):
        time, node = f"{1700000000.123456 + 0.5 * i:.6f}", 3 * i + 1
        key, camera = node if by_node else time, frame.camera
        write(folder / f"map_rgb/{key}.jpg", frame.color)
        write(folder / f"map_depth/{key}.png", frame.units)
        write(folder / f"map_confidence/{key}.png", frame.confidence * 50)
        text = f'%YAML:1.0\n---\ncamera_name: "{key}"\n'
        text += f"image_width: {camera.width}\nimage_height: {camera.height}\n"
        text += opencv_matrix("camera_matrix", camera.matrix())
        write(folder / f"map_calib/{key}.yaml", text + opencv_matrix("local_transform", ROBOT_FROM_CAM[:3]))
        pose = frame.pose @ np.linalg.inv(ROBOT_FROM_CAM) if of_robot else frame.pose
        lines.append(" ".join([time, *(f"{v:.6f}" for v in [*pose[:3, 3], *quaternion(pose)]), str(node)]))
    write(folder / ("map_poses.txt" if of_robot else "map_camera_poses.txt"), "\n".join(lines) + "\n")


def replica(folder, frames):
    for i, frame in enumerate(frames):
        write(folder / f"results/frame{i:06}.jpg", frame.color)
        write(folder / f"results/depth{i:06}.png", np.round(frame.units * 6.5535).astype(np.uint16))
    write(folder / "traj.txt", [frame.pose.ravel() for frame in frames])
    camera = frames[0].camera
    given = dict(zip(["fx", "fy", "cx", "cy"], frames[0].intrinsics, strict=True))
    given |= {"w": camera.width, "h": camera.height, "scale": 6553.5}
    write(folder.parent / "cam_params.json", {"camera": given})


def lzf(data):
    """A greedy LZF encoder: runs of up to 32 literals, and copies of 3 to 264 bytes from up to 8192 back."""
    out, literals, seen, at = bytearray(), bytearray(), {}, 0

    def flush():
        for start in range(0, len(literals), 32):
            run = literals[start : start + 32]
            out.extend([len(run) - 1, *run])
        literals.clear()

    while at < len(data):
        earlier, length = seen.get(data[at : at + 3], -9999), 0
        seen[data[at : at + 3]] = at
        while (
            at - earlier <= 8192
            and length < min(264, len(data) - at)
            and data[earlier + length] == data[at + length]
        ):
            length += 1
        if length < 3:
            literals.append(data[at])
            at += 1
            continue
        flush()
        high, low = divmod(at - earlier - 1, 256)
        out.extend([(length - 2) << 5 | high, low] if length < 9 else [7 << 5 | high, length - 9, low])
        at += length
    flush()
    return bytes(out)


def pcd(points, colors, encoding, number="f4", color="F"):
    """With a field of three numbers before the colour, and padding where PCL writes it."""
    fields = [(axis, number) for axis in "xyz"] + [("_", "u1", (4,))] * (encoding == "binary")
    rows = np.zeros(len(points), [*fields, ("normal", "f4", (3,)), ("rgb", "u4")])
    rows["x"], rows["y"], rows["z"] = points.T
    rows["rgb"] = colors.astype("u4") @ np.uint32([1 << 16, 1 << 8, 1])
    names = rows.dtype.names
    header = {
        "VERSION": [0.7],
        "FIELDS": names,
        "SIZE": [rows[name].itemsize for name in names],
        "TYPE": [color if name == "rgb" else rows[name].dtype.kind.upper() for name in names],
        "COUNT": [rows[name][0].size for name in names],
        "WIDTH": [len(rows)],
        "HEIGHT": [1],
        "VIEWPOINT": [0, 0, 0, 1, 0, 0, 0],
        "POINTS": [len(rows)],
        "DATA": [encoding],
    }
    text = "# .PCD v0.7\n" + "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in header.items())
    if encoding == "ascii":
        packed = rows["rgb"].view("f4") if color == "F" else rows["rgb"]
        lines = [
            f"{row[0]} {row[1]} {row[2]} 0 0 1 {rgb:.10g}\n" for row, rgb in zip(rows, packed, strict=True)
        ]
        return (text + "".join(lines)).encode()
    if encoding == "binary":
        return text.encode() + rows.tobytes()
    packed = lzf(b"".join(rows[name].tobytes() for name in names))
    return text.encode() + np.uint32([len(packed), rows.nbytes]).tobytes() + packed
