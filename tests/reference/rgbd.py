"""A small room with known answers, rendered and written in other people's layouts."""

import io
import json
import struct
import zlib
from dataclasses import dataclass

import h5py
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

ROOM = np.array([0, 0, 1.3, 5, 4, 2.6, 0])
THINGS = {
    "table": np.array([0.2, 0.1, 0.35, 1.2, 0.7, 0.7, 0.4]),
    "office chair": np.array([-1.0, -0.6, 0.45, 0.5, 0.4, 0.9, -0.7]),
    "cabinet": np.array([2.2, 0.8, 0.7, 0.6, 1.0, 1.4, 0]),
}
COLORS = np.array([[200, 200, 200], [220, 40, 40], [40, 220, 40], [40, 40, 220]], np.uint8)


@dataclass
class Camera:
    width: int = 96
    height: int = 72
    fx: float = 80.0
    fy: float = 82.0
    cx: float = 48.5
    cy: float = 35.0

    def matrix(self, size=3):
        matrix = np.eye(size)
        matrix[[0, 1, 0, 1], [0, 1, 2, 2]] = self.fx, self.fy, self.cx, self.cy
        return matrix

    def rays(self):
        v, u = np.mgrid[: self.height, : self.width]
        return np.stack([(u - self.cx) / self.fx, (v - self.cy) / self.fy, np.ones(u.shape)], -1)


CAMERA = Camera()


def rigid(rotation=(0, 0, 0), shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rotation).as_matrix()
    matrix[:3, 3] = shift
    return matrix


def apply(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def look(eye, target):
    forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    pose = rigid(shift=eye)
    pose[:3, :3] = np.stack([right, np.cross(forward, right), forward], 1)
    return pose


def orbit(count=10):
    angles = np.linspace(0.3, 5.5, count)
    return [look([1.5 * np.cos(a), 1.6 * np.sin(a), 1.5 + 0.1 * np.sin(3 * a)], [0, 0, 0.8]) for a in angles]


def in_box(box, points):
    return apply(np.linalg.inv(rigid([0, 0, box[6]], box[:3])), points)


def render(pose, camera=CAMERA):
    """Depth in metres, and which thing each pixel shows (0 is the room)."""
    depths = []
    for box in [ROOM, *THINGS.values()]:
        origin = in_box(box, pose[:3, 3])
        rays = in_box(box, apply(pose, camera.rays())) - origin
        with np.errstate(divide="ignore"):
            ends = np.stack([(side * box[3:6] / 2 - origin) / rays for side in (-1, 1)])
        near, far = ends.min(0).max(-1), ends.max(0).min(-1)
        depths.append(far if box is ROOM else np.where((near < far) & (near > 0), near, np.inf))
    return np.min(depths, 0), np.argmin(depths, 0)


def distance_to_surfaces(points):
    gaps = [np.abs(in_box(box, points)) - box[3:6] / 2 for box in [ROOM, *THINGS.values()]]
    return np.min([np.abs(gap.max(-1)) for gap in gaps], 0)


def depth_units(pose, scale=1000, camera=CAMERA):
    return np.round(render(pose, camera)[0] * scale).astype(np.uint16)


def color(pose, camera=CAMERA):
    return COLORS[render(pose, camera)[1]]


def encode(pixels, kind):
    stream = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(stream, kind)
    return stream.getvalue()


def write(path, content):
    """Bytes, text, JSON, an image or a matrix, by the content and the path's ending."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, (bytes, str)):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    elif path.suffix == ".json":
        path.write_text(json.dumps(content))
    elif path.suffix in (".png", ".jpg"):
        Image.fromarray(np.ascontiguousarray(content)).save(path)
    else:
        np.savetxt(path, content)
    return path


def sens(poses, color_camera=CAMERA, camera=CAMERA, codecs=(2, 1), lost=(), blind=()):
    skewed = rigid(shift=[0.04, 0, 0])  # extrinsics that a reader must not apply
    matrices = [color_camera.matrix(4), skewed, camera.matrix(4), skewed]
    sizes = color_camera.width, color_camera.height, camera.width, camera.height
    data = struct.pack("<IQ", 4, 6) + b"sensor" + np.array(matrices, "<f4").tobytes()
    data += struct.pack("<2i4IfQ", *codecs, *sizes, 1000, len(poses))
    for i, pose in enumerate(poses):
        pixels, units = color(pose, color_camera), depth_units(pose, camera=camera) * (i not in blind)
        image = encode(pixels, ["", "PNG", "JPEG"][codecs[0]]) if codecs[0] else pixels.tobytes()
        depth = zlib.compress(units.tobytes()) if codecs[1] else units.tobytes()
        data += np.where(i in lost, -np.inf, pose).astype("<f4").tobytes()
        data += struct.pack("<4Q", 0, 0, len(image), len(depth)) + image + depth
    return data + bytes(8)


def surface_points(spacing=0.04):
    """Points on every face of the room but its ceiling and of its things, and which thing has each."""
    points, owners = [], []
    for owner, box in enumerate([ROOM, *THINGS.values()]):
        axes = [np.linspace(-size / 2, size / 2, round(size / spacing) + 1) for size in box[3:6]]
        for axis in range(3):
            sides = [0, -1] if axis < 2 else [0] if box is ROOM else [-1]
            grid = np.meshgrid(*[values[sides] if k == axis else values for k, values in enumerate(axes)])
            points.append(apply(rigid([0, 0, box[6]], box[:3]), np.stack(grid, -1).reshape(-1, 3)))
            owners.append(np.full(len(points[-1]), owner))
    return np.concatenate(points), np.concatenate(owners)


def ply(points, colors, encoding="binary_little_endian", number="float"):
    order = ">" if "big" in encoding else "<"
    header = f"ply\nformat {encoding} 1.0\ncomment made up\nelement vertex {len(points)}\n"
    header += "".join(f"property {number} {axis}\n" for axis in "xyz")
    header += "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue", "alpha"))
    header += "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        rows = [
            f"{x:.5f} {y:.5f} {z:.5f} {r} {g} {b} 255\n"
            for (x, y, z), (r, g, b) in zip(points, colors, strict=False)
        ]
        return (header + "".join(rows) + "3 0 1 2\n4 0 1 2 3\n").encode()
    rows = np.zeros(
        len(points), [("xyz", order + ("f4" if number == "float" else "f8"), 3), ("rgba", "u1", 4)]
    )
    rows["xyz"], rows["rgba"][:, :3] = points, colors
    return header.encode() + rows.tobytes() + struct.pack(order + "B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 3)


class Imported:
    """What scene-import wrote, read with h5py."""

    def __init__(self, scenes_path, truth_path, messages):
        self.path, self.truth_path, self.messages = scenes_path, truth_path, messages
        with h5py.File(scenes_path) as file:
            self.data = {k: v.asstr()[:].tolist() if v.dtype.kind in "OS" else v[:] for k, v in file.items()}
        with h5py.File(truth_path) as file:
            self.attrs = dict(file.attrs)
            rows = list(zip(file["classes"].asstr()[:][file["label"][:]], file["box"][:], strict=False))
            ends = file["offsets"][:]
            self.truth = {
                name: rows[a:b] for name, a, b in zip(file["scenes"].asstr(), ends, ends[1:], strict=False)
            }
        self.scenes, self.frames = self.data["scenes"], self.data["frames"]
        self.poses = self.data["world_from_cam"].reshape(-1, 4, 4)
        self.world_from_source = self.data["world_from_source"].reshape(-1, 4, 4)
        self.points = self.data["points"]

    def stored(self, kind, frame):
        first, end = self.data[f"{kind}_offsets"][frame : frame + 2]
        return self.data[f"{kind}_bytes"][first:end].tobytes()

    def image(self, frame):
        return np.array(Image.open(io.BytesIO(self.stored("color", frame))))

    def frame_points(self, frame):
        width, height, *intrinsics = self.data["depth_camera"][frame]
        codec, scale, _ = self.data["depth_encoding"][frame]
        data = self.stored("depth", frame)
        units = np.frombuffer(zlib.decompress(data), "<u2") if codec == 2 else Image.open(io.BytesIO(data))
        units = np.array(units).reshape(int(height), int(width), 1)
        units = units >> 3 | units << 13 if codec == 1 else units
        return apply(self.poses[frame], Camera(int(width), int(height), *intrinsics).rays() * units / scale)


class Importer:
    def __init__(self, run, folder):
        self.run, self.folder = run, folder
        folder.mkdir()

    def __call__(self, source, *options):
        outputs = self.folder / "scenes.h5", self.folder / "truth.h5"
        done = self.run("scene-import", source, "-o", outputs[0], "--truth", outputs[1], *options)
        return Imported(*outputs, done.stderr)

    def refuses(self, source, *options):
        """The one line of a failure that leaves no file."""
        before = set(self.folder.iterdir())
        outputs = "-o", self.folder / "refused.h5", "--truth", self.folder / "refused-truth.h5"
        done = self.run("scene-import", source, *outputs, "--quiet", *options, check=False)
        assert done.returncode in (1, 2) and done.stderr.count("\n") == 1, done.stderr
        assert set(self.folder.iterdir()) == before
        return done.stderr

    def lines(self, source, *options):
        return self.run("scene-import", source, *options).stdout.splitlines()


def assert_same_box(found, expected, tolerance=1e-3, period=2 * np.pi):
    np.testing.assert_allclose(found[:6], expected[:6], atol=tolerance)
    assert abs((found[6] - expected[6] + period / 2) % period - period / 2) < tolerance
