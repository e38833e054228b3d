"""Generated buildings with known answers: ray-cast captures, with exact 2D boxes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rgbd import Camera, look, rigid, write

Array = NDArray[np.float64]
CAMERA = Camera(128, 96, 96, 96, 63.5, 47.5)
SIDE, HEIGHT, WALL = 6.0, 2.6, 0.1
# Sizes, the place of the middle of the base in the room, and quarter turns.
FURNITURE = {
    "bed": ((2.0, 1.5, 0.55), (-1.9, 2.1, 0), 0),
    "wardrobe": ((1.1, 0.6, 1.9), (2.65, 1.9, 0), 1),
    "cabinet": ((1.0, 0.5, 0.85), (-2.7, -1.0, 0), 1),
    "sofa": ((1.9, 0.85, 0.8), (1.6, -2.5, 0), 0),
    "microwave": ((0.5, 0.35, 0.3), (-2.7, -1.0, 0.85), 1),
}


@dataclass(frozen=True)
class Solid:
    pose: Array  # of its centre
    size: Array
    name: str = ""  # none for floors, walls and ceilings


def block(low: tuple[float, ...], high: tuple[float, ...]) -> Solid:
    return Solid(rigid(shift=np.add(low, high) / 2), np.subtract(high, low))


@dataclass
class Building:
    solids: list[Solid] = field(default_factory=list)
    poses: list[Array] = field(default_factory=list)

    def __add__(self, other: "Building") -> "Building":
        return Building(self.solids + other.solids, self.poses + other.poses)

    def moved(self, x: float, y: float, z: float, yaw: float = 0) -> "Building":
        move = rigid([0, 0, yaw], [x, y, z])
        return Building([replace(s, pose=move @ s.pose) for s in self.solids], [move @ p for p in self.poses])

    def truth(self) -> list[tuple[str, Array]]:
        return [
            (s.name, np.r_[s.pose[:3, 3], s.size, np.arctan2(s.pose[1, 0], s.pose[0, 0])])
            for s in self.solids
            if s.name
        ]


def cameras(height: float = 1.4, rise: float = -0.35, count: int = 10) -> list[Array]:
    """They stand in a circle and look across it. `rise` is the tangent of their pitch."""
    angles = 0.2 + np.arange(count) * 2 * np.pi / count
    eyes = np.c_[0.7 * np.cos(angles), 0.7 * np.sin(angles), np.full(count, height)]
    return [look(eye, [0, 0, height + 0.7 * rise]) for eye in eyes]


def furniture() -> Building:
    return Building(
        [
            Solid(rigid([0, 0, turns * np.pi / 2], np.add(base, [0, 0, size[2] / 2])), np.array(size), name)
            for name, (size, base, turns) in FURNITURE.items()
        ]
    )


def room(
    floor: bool = True, height: float = HEIGHT, depth: float = 0, open_sides: tuple[int, ...] = ()
) -> Building:
    """Its walls, from +x on anticlockwise, reach `depth` under the floor."""
    half, outer = SIDE / 2, SIDE / 2 + WALL
    built = furniture() + Building(
        [block((-outer, -outer, height), (outer, outer, height + 0.05))], cameras()
    )
    for side in set(range(4)) - set(open_sides):
        wall = block((half, -outer, -depth), (outer, outer, height))
        built += Building([wall]).moved(0, 0, 0, side * np.pi / 2)
    return built + Building([block((-outer, -outer, -0.05), (outer, outer, 0))] * floor)


def stairwell() -> Building:
    """An opening of 1.4 x 2 m, 1.1 m deep."""
    sides = [((-3, -3), (0.6, 3)), ((2, -3), (3, 3)), ((0.6, -3), (2, -1)), ((0.6, 1), (2, 3))]
    floor = [block((*low, -1.1), (*high, 0)) for low, high in sides] + [block((0, -2, -1.2), (3, 2, -1.1))]
    return room(floor=False) + Building(floor, [look([0.5, 0, 1.4], [1.5, 0, -1])])


def split_level(step: float = 1.1) -> Building:
    upper = room(floor=False, open_sides=(2,)) + Building([block((-3, -3, -step), (3, 3, 0))])
    return room(height=HEIGHT + step, open_sides=(0,)) + upper.moved(SIDE + 0.1, 0, step)


def ramp(rise: float = 0.9, length: float = 6.0) -> Building:
    """Two rooms, and between them a hall whose floor slopes, with a cabinet halfway."""
    slope, start = np.arctan2(rise, length), SIDE / 2
    middle = np.array([start + length / 2, 0, rise / 2])
    hall = [Solid(rigid([0, -slope, 0], middle), np.array([np.hypot(length, rise), SIDE, 0.002]))]
    hall += [block((start, y, 0), (start + length, y + WALL, HEIGHT + rise)) for y in (-3.1, 3)]
    size = np.array(FURNITURE["cabinet"][0])
    hall += [Solid(rigid([0, 0, np.pi / 2], np.add(middle, [0, 2.3, size[2] / 2])), size, "cabinet")]
    lower, upper = room(open_sides=(0,)), room(open_sides=(2,)).moved(SIDE + length, 0, rise)
    return lower + upper + Building(hall) + Building([], cameras()).moved(*middle)


def mezzanine(height: float = 2.4) -> Building:
    """A gallery over one of two rooms that share a high ceiling."""
    tall = height + HEIGHT
    gallery = furniture() + Building([block((-3, -3, -0.2), (3, 3, 0))], cameras())
    hall = room(height=tall, open_sides=(2,)) + Building([], cameras(rise=0.3, count=6))
    return room(height=tall, open_sides=(0,)) + gallery.moved(0, 0, height) + hall.moved(SIDE + 0.1, 0, 0)


def storeys(count: int = 3, slab: float = 0.25) -> Building:
    """Some cameras look up, so that the ceilings show."""
    one = room() + Building([], cameras(rise=0.5, count=5))
    return sum((one.moved(0, 0, k * (HEIGHT + slab)) for k in range(count)), Building())


def grid(across: int, along: int, pitch: float = SIDE + 2 * WALL) -> Building:
    """By default the rooms stand wall to wall."""
    return sum(
        (room().moved(pitch * i, pitch * j, 0) for j in range(along) for i in range(across)), Building()
    )


def turned() -> Building:
    return room() + room().moved(7.6, 0, 0, 0.5) + room().moved(0, 7.9, 0, -0.7)


def low_camera() -> Building:
    """It sees no floor."""
    return Building(room().solids, cameras(0.6, 0.42))


def cast(building: Building, pose: Array, camera: Camera) -> tuple[Array, NDArray[np.int64]]:
    """Depth in metres, and the solid that each pixel shows."""
    rays = pose[:3, :3] @ camera.rays().reshape(-1, 3).T
    depth, shown = np.full(rays.shape[1], 9.0), np.full(rays.shape[1], -1)
    for k, solid in enumerate(building.solids):
        eye = (pose[:3, 3] - solid.pose[:3, 3]) @ solid.pose[:3, :3]
        if np.linalg.norm(np.maximum(np.abs(eye) - solid.size / 2, 0)) > 8:
            continue
        steps = 1 / (solid.pose[:3, :3].T @ rays + 1e-12)
        middle, half = -eye[:, None] * steps, solid.size[:, None] / 2 * np.abs(steps)
        enter, leave = (middle - half).max(0), (middle + half).min(0)
        nearer = (enter > 0) & (enter < leave) & (enter < depth)
        depth[nearer], shown[nearer] = enter[nearer], k
    shape = camera.height, camera.width
    return np.where(shown < 0, 0, depth).reshape(shape), shown.reshape(shape)


def write_capture(
    folder: Path,
    building: Building,
    places: Sequence[tuple[float, float, float]] = ((0, 0, 0),),
    camera: Camera = CAMERA,
) -> Path:
    """A plain capture with a copy of the building at each place. The folder's parent gets NAME.csv, the
    ground truth, and COCO files: NAME-index.json, NAME.json with the exact 2D boxes, and NAME-masks.json."""
    names, random = sorted(FURNITURE), np.random.default_rng(0)
    boxes, count = [], len(building.poses)
    for i, pose in enumerate(building.poses):
        depth, shown = cast(building, pose, camera)
        depth += 0.001 * depth**2 * random.standard_normal(depth.shape)
        write(folder / f"depth/{i}.png", np.round(1000 * depth).astype(np.uint16))
        write(folder / f"color/{i}.jpg", np.repeat((shown[..., None] * 53 % 256).astype(np.uint8), 3, -1))
        for k in np.unique(shown[shown >= 0]):
            rows, columns = np.nonzero(shown == k)
            if building.solids[k].name and len(rows) >= 50:
                bbox = [int(v) for v in (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)]
                edges = np.flatnonzero(np.diff(np.r_[False, (shown == k).ravel("F")]))
                mask = {"size": shown.shape, "counts": np.diff(np.r_[0, edges, shown.size]).tolist()}
                boxes.append((i, names.index(building.solids[k].name), bbox, mask))
    for i in range(count, count * len(places)):
        for name in ("depth/{}.png", "color/{}.jpg"):
            (folder / name.format(i)).hardlink_to(folder / name.format(i % count))
    copies = [building.moved(*place) for place in places]
    write(folder / "capture.yaml", "up: +z\n")
    write(folder / "K.txt", camera.matrix())
    write(folder / "poses.txt", np.reshape([copy.poses for copy in copies], (-1, 16)))
    images = [
        {"id": i, "file_name": f"color/{i}.jpg", "width": camera.width, "height": camera.height}
        for i in range(count * len(places))
    ]
    categories = [{"id": k, "name": name} for k, name in enumerate(names)]
    write(Path(f"{folder}-index.json"), {"images": images, "categories": categories})
    results = [
        {"image_id": first + i, "category_id": k, "bbox": bbox, "score": 0.8}
        for first in range(0, len(images), count)
        for i, k, bbox, _ in boxes
    ]
    write(Path(f"{folder}.json"), results)
    masked = [result | {"segmentation": box[3]} for result, box in zip(results, itertools.cycle(boxes))]
    write(Path(f"{folder}-masks.json"), masked)
    lines = [",".join([folder.name, name, *map(str, box)]) for copy in copies for name, box in copy.truth()]
    write(Path(f"{folder}.csv"), "\n".join(["scene,class,x,y,z,l,w,h,yaw", *lines, ""]))
    return folder
