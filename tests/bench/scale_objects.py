"""How proposals and objects grow with a building: copies of one real room, side by side in one scene.

python tests/bench/scale_objects.py --work runs/bench 1 10 100
"""

import argparse
import resource
import tempfile
from pathlib import Path

import h5py
import numpy as np
from discovery_tasks import UNLISTED, Work
from harness import need_samples, run_tool
from numpy.typing import NDArray

FRAMES = 30  # of each room
PITCH_M = 7.5


def offsets_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths)])


def spans(offsets: NDArray[np.int64], rows: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([np.arange(offsets[row], offsets[row + 1]) for row in rows])


class Building:
    def __init__(self, rooms: int, room_frames: int) -> None:
        self.frames = np.linspace(0, room_frames - 1, FRAMES).astype(np.int64)
        self.shifts = np.array([[i % 10, i // 10, 0] for i in range(rooms)], np.float32) * PITCH_M
        self.names = np.array([str(i) for i in range(rooms * FRAMES)], h5py.string_dtype())

    def repeat(self, new: h5py.File, old: h5py.File, rows: NDArray[np.int64], *names: str) -> None:
        for name in names:
            new[name] = np.concatenate([old[name][:][rows]] * len(self.shifts))

    def repeat_bytes(
        self, new: h5py.File, old: h5py.File, rows: NDArray[np.int64], name: str, offsets: str
    ) -> None:
        data = old[name][:][spans(old[offsets][:], rows)]
        copies = new.create_dataset(name, (len(data) * len(self.shifts),), data.dtype)
        for room in range(len(self.shifts)):
            copies[room * len(data) : (room + 1) * len(data)] = data
        new[offsets] = offsets_of(np.tile(np.diff(old[offsets])[rows], len(self.shifts)))

    def scenes(self, new: h5py.File, old: h5py.File) -> None:
        self.repeat(
            new, old, self.frames, "color_camera", "color_from_depth", "depth_camera", "depth_encoding"
        )
        self.repeat_bytes(new, old, self.frames, "depth_bytes", "depth_offsets")
        poses = np.tile(old["world_from_cam"][:][self.frames], (len(self.shifts), 1, 1))
        poses[:, :, 3:12:4] += self.shifts[:, None]
        new["world_from_cam"], new["world_from_source"] = poses.reshape(-1, 16), old["world_from_source"][:]
        new["frames"], new["frame_paths"], new["frame_offsets"] = self.names, self.names, [0, len(self.names)]
        new["color_bytes"], new["color_offsets"] = (
            np.zeros(0, np.uint8),
            np.zeros(len(self.names) + 1, np.int64),
        )
        new["points"] = (old["points"][:] + self.shifts[:, None]).reshape(-1, 3)
        new["point_colors"] = np.tile(old["point_colors"], (len(self.shifts), 1))
        new["point_offsets"] = [0, len(new["points"])]

    def regions(self, new: h5py.File, old: h5py.File) -> None:
        rows = spans(old["offsets"][:], self.frames)
        self.repeat(new, old, rows, "box", "label", "score", "quality", "mask_size")
        self.repeat_bytes(new, old, rows, "mask_rle", "mask_offsets")
        new["offsets"] = offsets_of(np.tile(np.diff(old["offsets"])[self.frames], len(self.shifts)))
        new["frames"], new["frame_offsets"] = self.names, [0, len(self.names)]
        old.copy("classes", new)

    def labels(self, new: h5py.File, old: h5py.File) -> None:
        rows = np.arange(min(len(old["box"]), 60 * FRAMES))
        self.repeat(new, old, rows, "label", "score")
        new["box"] = (old["box"][:][rows] + np.pad(self.shifts, ((0, 0), (0, 4)))[:, None]).reshape(-1, 7)
        new["offsets"] = [0, len(new["box"])]
        old.copy("classes", new)

    def write(self, kind: str, room: Path, folder: Path) -> Path:
        with h5py.File(room) as old, h5py.File(folder / f"{kind}.h5", "w") as new:
            new.attrs.update(old.attrs)
            old.copy("scenes", new)
            getattr(self, kind)(new, old)
        return folder / f"{kind}.h5"


def measure(*command: object) -> str:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak_mb = run_tool(str(command[0]), *command[1:], "--quiet", "--threads", 1).peak_mb
    rows = len(h5py.File(str(command[-1]))["score"])
    return (
        f"{rows} | {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} s, {peak_mb:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the models' output")
    parser.add_argument("rooms", type=int, nargs="+")
    options = parser.parse_args()
    need_samples()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        work = Work(options.work, folder, 1)
        room = {
            "scenes": work.scenes("room0"),
            "regions": work.model("room0", "--unnamed", "--masks"),
            "labels": work.labels("room0", UNLISTED),
        }
        proposals, objects = folder / "proposals.h5", folder / "objects.h5"
        print("| Rooms | Frames | Proposals | CPU time, memory | Objects | CPU time, memory |")
        for rooms in options.rooms:
            building = Building(rooms, len(h5py.File(room["scenes"])["frames"]))
            scenes, regions, labels = (building.write(kind, path, folder) for kind, path in room.items())
            proposing = measure("cagnostic3d", scenes, "--regions", regions, "-o", proposals)
            given = "--method", "objects", "--unlisted", "--scenes", scenes, "--vocab", UNLISTED.vocab
            listing = measure("hungarian-match", labels, proposals, *given, "-o", objects)
            print(f"| {rooms} | {rooms * FRAMES} | {proposing} | {listing} |", flush=True)


if __name__ == "__main__":
    main()
