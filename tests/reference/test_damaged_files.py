"""Each dataset of each kind of file is spoilt in each way, and must be refused with the file's name."""

import gzip
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

STORED = Path(__file__).parents[1] / "stored" / "v1"
SCENES = STORED / "scenes.h5"
LIFT = ["backproject", "--method", "paper", SCENES]
READERS = {
    "boxes": ["box-cat", "bad.h5"],
    "scenes": ["scene-cat", "bad.h5"],
    "index": ["scene-cat", "bad.h5"],
    "detections": [*LIFT, "bad.h5"],
    "owl-detections": [*LIFT, "bad.h5"],
    "priors": [
        "backproject",
        SCENES,
        STORED / "detections.h5",
        "--vocab",
        STORED / "classes.h5",
        "--priors",
        "bad.h5",
    ],
    "classes": ["llm-hier", "bad.h5", "--encoder", "none"],
    "sparse": ["detect3d", "bad.h5", SCENES, "--device", "cpu"],
}
# These leave a good file: a class that no row uses is gone, vectors are longer, or a byte follows the masks.
HARMLESS = {("classes", "a row short"), ("vector", "wider"), ("vectors", "wider"), ("mask_rle", "a row long")}


def with_value(values, index, value):
    changed = values.astype(np.float64)
    changed.flat[index] = value
    return changed


def spoilt(name, values):
    if values.dtype == object:
        yield "numbers", np.ones(len(values))
    else:
        yield "text", np.full(values.shape, b"1")
        yield "NaN", with_value(values, -1, np.nan)
    if values.dtype.kind in "iu":
        yield "a fraction", with_value(values, -1, values.flat[-1] + 0.5)
        yield "out of range", with_value(values, -1, 2.0**70)
    if name.endswith("offsets"):
        yield "falling", with_value(values, 0, values[-1] + 1)
        yield "past the end", with_value(values, -1, values[-1] + 10**6)
    yield "wider", np.stack([values, values], axis=-1)
    yield "a row short", values[:-1]
    yield "a row long", np.concatenate([values, values[-1:]])


def datasets(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        # One loop reads all weights.
        left_out = [name for name in names if name.startswith("weights/")][1:]
        found = {name: file[name] for name in names if name not in left_out}
        return {
            name: data[()] for name, data in found.items() if isinstance(data, h5py.Dataset) and data.size
        }


@pytest.mark.parametrize("kind", READERS)
def test_every_dataset_is_checked(run, tmp_path, kind):
    good, bad = tmp_path / "good.h5", tmp_path / "bad.h5"
    stored = next(STORED.glob(f"{kind}.h5*"))
    good.write_bytes(gzip.decompress(stored.read_bytes()) if stored.suffix == ".gz" else stored.read_bytes())
    shutil.copy(SCENES, tmp_path)
    command = [*READERS[kind], "-q", "--threads", 1, "-o", "/dev/null"]
    shutil.copy(good, bad)
    run(*command, cwd=tmp_path)
    missed = []
    for name, values in datasets(good).items():
        for way, changed in spoilt(name, values):
            if (name, way) in HARMLESS:
                continue
            shutil.copy(good, bad)
            with h5py.File(bad, "r+") as file:
                del file[name]
                file.create_dataset(
                    name, data=changed, dtype=h5py.string_dtype() if changed.dtype == object else None
                )
            done = run(*command, cwd=tmp_path, check=False)
            if done.returncode != 1 or done.stderr.count("\n") != 1 or "bad.h5" not in done.stderr:
                missed.append((name, way, done.returncode, done.stderr))
    assert not missed
