"""How often scene-import finds up, asks for it, or is wrong, on parts of real captures turned each way."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import h5py
import harness
import numpy as np
from scipy.spatial.transform import Rotation

RIGHT_DEGREES = 5
LENGTHS, TRIALS = (2, 3, 5, 10), 8
TUM = "intrinsics: [535.4, 539.2, 320.1, 247.6]"
TURNED_FROM_CAMERA = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@dataclass
class View:
    units: np.ndarray
    intrinsics: list[float]
    pose: np.ndarray
    scale: float

    def turned(self, turns: int) -> "View":
        """Clockwise, by quarters."""
        if not turns:
            return self
        fx, fy, cx, cy = self.intrinsics
        intrinsics = [fy, fx, len(self.units) - 1 - cy, cx]
        once = View(np.rot90(self.units, -1), intrinsics, self.pose @ TURNED_FROM_CAMERA.T, self.scale)
        return once.turned(turns - 1)


def read_views(work: Path, source: Path, *options: object, every: int = 1) -> Iterator[View]:
    """Depth that is stored as PNG, with poses in a world whose z is up."""
    harness.run_tool("scene-import", "-q", source, *options, "-o", work / "source.h5")
    with h5py.File(work / "source.h5") as file:
        ends = file["depth_offsets"][:]
        for i in range(0, len(ends) - 1, every):
            codec, scale, _ = file["depth_encoding"][i].tolist()
            units = np.asarray(cv2.imdecode(file["depth_bytes"][ends[i] : ends[i + 1]], cv2.IMREAD_UNCHANGED))
            units = units >> 3 | units << 13 if codec == 1 else units
            yield View(
                units, file["depth_camera"][i, 2:].tolist(), file["world_from_cam"][i].reshape(4, 4), scale
            )


def import_views(views: list[View], source_from_world: np.ndarray | None) -> np.ndarray | None:
    """The error of up in each frame that is kept, in degrees; None if the user is asked."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "depth").mkdir()
        for i, view in enumerate(views):
            cv2.imwrite(str(folder / f"depth/{i}.pgm"), np.ascontiguousarray(view.units))
        settings = f"intrinsics: {views[0].intrinsics}\ndepth_scale: {views[0].scale}\n"
        if source_from_world is not None:
            np.savetxt(folder / "poses.txt", [(source_from_world @ view.pose).ravel() for view in views])
            settings += "poses: camera-to-world\ncamera_axes: opencv\n"
        (folder / "capture.yaml").write_text(settings)
        command = [
            harness.BUILD / "bin/scene-import",
            "-q",
            folder,
            "--voxel",
            "0.2",
            "-o",
            folder / "out.h5",
        ]
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
        if done.returncode:
            assert "which way is up" in done.stderr, done.stderr
            return None
        with h5py.File(folder / "out.h5") as file:
            if source_from_world is None:
                ups = np.array([views[int(frame)].pose[2, :3] for frame in file["frames"]])
                cosines = (file["world_from_cam"][:, 8:11] * ups).sum(1)
            else:
                cosines = (file["world_from_source"][:, 8:11] * source_from_world[:3, 2]).sum(1)
        return np.degrees(np.arccos(np.minimum(cosines, 1)))


def bench_parts(captures: list[list[View]]) -> None:
    random = np.random.default_rng(0)
    for length in LENGTHS:
        counts: Counter[str] = Counter(right=0, asked=0, wrong=0)
        for views in captures:
            for trial in range(TRIALS):
                first, source_from_world = random.integers(len(views) - length + 1), np.eye(4)
                source_from_world[:3, :3] = Rotation.from_quat(random.normal(size=4)).as_matrix()
                errors = import_views(
                    [v.turned(trial % 4) for v in views[first : first + length]], source_from_world
                )
                counts["asked" if errors is None else "right" if errors[0] < RIGHT_DEGREES else "wrong"] += 1
        print(f"up, {length} frames with poses:", ", ".join(f"{n} {what}" for what, n in counts.items()))


def bench_frames(views: list[View]) -> None:
    errors = import_views(views, None)
    assert errors is not None
    print(
        f"up, {len(views)} frames without poses: {len(views) - len(errors)} skipped, "
        f"{(errors > RIGHT_DEGREES).sum()} over {RIGHT_DEGREES} degrees off, the worst by {errors.max():.1f}"
    )


def main(samples: Path, work: Path) -> None:
    (work / "tum.yaml").write_text(TUM)
    bench_parts(
        [
            list(read_views(work, samples / "scannet/scans/scene0378_00")),
            list(read_views(work, samples / "captures/hololens")),
            list(read_views(work, samples / "captures/tum-cabinet", "--capture", work / "tum.yaml")),
        ]
    )
    root = samples / "sunrgbd"
    bench_frames(list(read_views(work, root, "--split", root / "val.txt")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(harness.need_samples(), Path(temporary))
