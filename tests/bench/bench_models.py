"""The three pretrained models in ov2d-detect, beside PyTorch and ONNX Runtime, from JPEG to results.

Both sides get the same frames of the SUN RGB-D sample and the same boxes, and give each core its own frame.
Neither pays for loading the model: ov3d's time is that of a run with one more frame a core, less that of a
run on only those. Each peer first has a trial, whose results are compared with PyTorch's in float32. The
default is then timed against the fastest peer whose error is under twice its own, and the fastest of all;
`--exact` against the fastest in float32. The first run exports the models, which takes two minutes.
"""

import argparse
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from harness import (
    CORES,
    Timing,
    duration,
    has_bfloat16,
    import_frames,
    on_all_cores,
    peak_flops,
    report,
    run_tool,
    time_peer,
    time_tool,
)
from owl_peers import CONFIDENT, NAMES, Owl, jpegs, read_detections, same_object, take
from PIL import Image
from pycocotools import mask as coco
from runtimes import REFERENCE, Setting, decode, settings
from sam_peers import Sam
from siglip_peers import SIDE, Siglip

MIN_SCORE = 0.03
ALLOWED_ERROR = 2  # times ov3d's

# From an image and its boxes to the model's results.
Peer = Callable[[Image.Image, Any], Any]


def layer_flops(layers: int, tokens: int, width: int, window: int) -> Any:
    """A transformer's: in its products with weights, which can be in int8, and in attention."""
    return layers * tokens * width * np.array([24.0 * width, 4 * window])


class Model(ABC):
    error_name: str

    def __init__(self, boxes: int = 0) -> None:
        self.boxes = boxes  # a frame

    @abstractmethod
    def work(self) -> str: ...

    @abstractmethod
    def flops(self, exact: bool) -> Any:
        """Of a frame, in the parts that layer_flops() has. None if they depend on the frame."""

    @abstractmethod
    def options(self, given: Path, scenes: h5py.File, boxes: Any) -> list[object]:
        """For ov2d-detect. This writes its input to `given`; `boxes` is (frames, self.boxes, 4)."""

    @abstractmethod
    def read(self, output: Path) -> list[Any]:
        """Each frame's results, as the peer gives them."""

    @abstractmethod
    def peer(self, setting: Setting) -> Peer: ...

    @abstractmethod
    def errors(self, found: Any, expected: Any) -> Any:
        """Of each of a frame's results."""


class Detection(Model):
    error_name = "Error of the scores"

    def work(self) -> str:
        return "OWL-ViT, a frame"

    def flops(self, exact: bool) -> Any:
        stem_and_heads = 2 * 576 * 768 * (3 * 32**2 + 2 * 768 + 512)
        return layer_flops(12, 577, 768, 577) + [0, stem_and_heads]

    def options(self, given: Path, scenes: h5py.File, boxes: Any) -> list[object]:
        given.with_suffix(".txt").write_text("\n".join(NAMES))
        return ["--vocab", given.with_suffix(".txt"), "--min-score", MIN_SCORE]

    def read(self, output: Path) -> list[Any]:
        return read_detections(output)

    def peer(self, setting: Setting) -> Peer:
        owl = Owl(setting)
        return lambda image, _: owl.detect(image, MIN_SCORE)

    def errors(self, found: Any, expected: Any) -> Any:
        confident = take(expected, expected.score > CONFIDENT)
        return abs((same_object(confident, found) * found.score).max(1, initial=0) / confident.score - 1)


class Masks(Model):
    error_name = "1 - IoU of the masks"

    def work(self) -> str:
        return f"SAM, a frame with {self.boxes} box{'es' * (self.boxes > 1)}"

    def flops(self, exact: bool) -> Any:
        """The default decodes only the image near each box, which matters little if there is one box."""
        stages = (1, 128**2, 96, 64), (2, 64**2, 192, 16), (7, 32**2, 384, 196), (2, 16**2, 768, 49)
        encoder = np.sum([layer_flops(*stage) for stage in stages], 0)
        # A stage's first layer projects four times the tokens from half the width, and so does its shortcut.
        encoder[0] += sum(10 * tokens * width**2 for _, tokens, width, _ in stages[1:])
        global_attention, stem = 3 * 4 * 32**2 * 384 * (32**2 - 196), 2 * 128**2 * 96 * 3 * 7**2
        neck = 2 * (128**2 * 96 * 32 + 64**2 * 192 * 64 + 32**2 * 384 * 256 + 16**2 * 768 * 256)
        decoder = 2 * 32**2 * (7 * 256 * 128 + 256 * 256 + 4 * 64 * 128)
        total = encoder + [self.boxes * decoder, global_attention + stem + neck]
        return total if exact or self.boxes == 1 else None

    def options(self, given: Path, scenes: h5py.File, boxes: Any) -> list[object]:
        with h5py.File(given, "w") as file:
            file.update({name: scenes[name][:] for name in ("scenes", "frames", "frame_offsets")})
            file["box"], file["offsets"] = boxes.reshape(-1, 4), np.arange(len(boxes) + 1) * self.boxes
            file["label"], file["score"] = np.zeros(len(file["box"]), int), np.ones(len(file["box"]))
            file["classes"] = ["object"]
        return ["--segment", given]

    def read(self, output: Path) -> list[Any]:
        with h5py.File(output) as file:
            strings = np.split(file["mask_rle"][:], file["mask_offsets"][1:-1])
            sizes = file["mask_size"][:].tolist()
        masks = [
            {"size": size[::-1], "counts": rle.tobytes()} for size, rle in zip(sizes, strings, strict=True)
        ]
        return [masks[first : first + self.boxes] for first in range(0, len(masks), self.boxes)]

    def peer(self, setting: Setting) -> Peer:
        sam = Sam(setting)
        return lambda image, boxes: [
            coco.encode(np.asfortranarray(mask.view(np.uint8)))
            for mask in sam.masks(image, boxes, image.size)
        ]

    def errors(self, found: Any, expected: Any) -> Any:
        return 1 - np.diag(coco.iou(found, expected, [0] * len(expected)))


class Crops(Model):
    error_name = "1 - cosine of the vectors"

    def work(self) -> str:
        return f"SigLIP, a frame with {self.boxes} crops"

    def flops(self, exact: bool) -> Any:
        tokens = (SIDE // 16) ** 2
        return self.boxes * (layer_flops(12, tokens, 768, tokens) + [0, 2 * tokens * 768 * 3 * 16**2])

    def options(self, given: Path, scenes: h5py.File, boxes: Any) -> list[object]:
        """Each box is the one view of a proposal."""
        count = len(boxes) * self.boxes
        with h5py.File(given, "w") as file:
            file["scenes"], file["classes"] = scenes["scenes"][:], np.array([], "S1")
            file["offsets"], file["label"] = np.arange(len(boxes) + 1) * self.boxes, [-1] * count
            file["box"], file["view_frames"] = [[0, 0, 0, 1, 1, 1, 0]] * count, [[0, -1, -1, -1]] * count
            file["view_boxes"] = np.tile(boxes.reshape(-1, 4), 4)
        return ["--embed", given, "--crops", self.boxes, "--crop-size", SIDE]

    def read(self, output: Path) -> list[Any]:
        with h5py.File(output) as file:
            assert (file["crops"][:] == 1).all()
            return list(np.split(file["vector"][:], file["offsets"][1:-1]))

    def peer(self, setting: Setting) -> Peer:
        return Siglip(setting).vectors

    def errors(self, found: Any, expected: Any) -> Any:
        return (1 - (found * expected).sum(1) / np.linalg.norm(found, axis=1)).clip(0)


class Trial(NamedTuple):
    seconds: float
    error: float
    setting: Setting


class Frames:
    """`count` frames to time, after CORES of them whose time stands for ov3d's start-up."""

    def __init__(self, folder: Path, count: int) -> None:
        self.folder, self.count, self.output = folder, count, folder / "out.h5"
        self.few = import_frames(folder / "few.h5", CORES)
        self.all = import_frames(folder / "all.h5", CORES + count)
        run_tool("ov2d-detect", "-q", self.all, "--unnamed", "--device", "cpu", "-o", self.output)
        self.files, self.regions = jpegs(self.all)[CORES:], read_detections(self.output)

    def boxes(self, model: Model) -> Any:
        return np.array([np.resize(frame.box, (model.boxes, 4)) for frame in self.regions])

    def time_ours(self, model: Model, exact: bool) -> tuple[Timing, list[Any]]:
        timings = []
        for path in self.few, self.all:
            with h5py.File(path) as scenes:
                boxes = self.boxes(model)[: len(scenes["frames"])]
                options = model.options(self.folder / "given.h5", scenes, boxes) + ["--exact"] * exact
            timings.append(
                time_tool("ov2d-detect", "-q", path, "--device", "cpu", *options, "-o", self.output)
            )
        seconds, precision = timings[1].seconds - timings[0].seconds, "float32" if exact else "int8"
        assert seconds > 0, "the start-up varies more than the frames take: the machine is busy"
        timing = replace(timings[1], seconds=seconds / self.count, precision=precision)
        return timing, model.read(self.output)[CORES:]

    def run_peer(self, model: Model, peer: Peer) -> list[Any]:
        return on_all_cores(lambda file, own: peer(decode(file), own), self.files, self.boxes(model)[CORES:])


def share_of_limit(flops: Any, ours: Timing) -> str:
    if flops is None:
        return ""
    peak = peak_flops()
    rates = (
        peak[ours.precision],
        peak["default" if ours.precision == "int8" and has_bfloat16() else "float32"],
    )
    return f"{sum(flops / rates) / ours.seconds:.0%}"


class Comparison:
    def __init__(self, model: Model, frames: Frames) -> None:
        self.model, self.frames, self.trials = model, frames, []
        self.timings: dict[tuple[Model, Setting], Timing] = {}
        self.peers = {setting: model.peer(setting) for setting in settings()}
        for setting, peer in self.peers.items():
            timing, found = time_peer(partial(frames.run_peer, model, peer), runs=1)
            if setting == REFERENCE:
                self.expected = found
            self.trials.append(Trial(timing.seconds / frames.count, self.error(found), setting))
            seconds, error, _ = self.trials[-1]
            print(
                f"{model.work()}, {', '.join(setting)}: {duration(seconds)}, error {error:.3%}",
                file=sys.stderr,
            )

    def error(self, found: list[Any]) -> float:
        return float(np.concatenate(list(map(self.model.errors, found, self.expected))).mean())

    def report(self, model: Model, ours: Timing, setting: Setting, outputs: str) -> None:
        if (model, setting) not in self.timings:
            timing, _ = time_peer(partial(self.frames.run_peer, model, self.peers[setting]))
            self.timings[model, setting] = replace(timing.per(self.frames.count), precision=setting.precision)
        theirs, exact = self.timings[model, setting], ours.precision == "float32"
        work = model.work() + ", `--exact`" * exact
        report(work, ours, setting.runtime, theirs, outputs, share_of_limit(model.flops(exact), ours))

    def compare(self, exact: bool) -> Setting:
        ours, found = self.frames.time_ours(self.model, exact)
        error = self.error(found)
        allowed = 0 if exact else ALLOWED_ERROR * error
        best = min(t for t in self.trials if t.setting.precision == "float32" or t.error < allowed)
        for trial in sorted({best} if exact else {best, min(self.trials)}, reverse=True):
            outputs = f"{self.model.error_name}: {error:.2%} against {trial.error:.2%}"
            self.report(self.model, ours, trial.setting, outputs + ", which is too much" * (trial != best))
        return best.setting


def main() -> None:
    models = {"owlvit": Detection(), "sam": Masks(boxes=32), "siglip": Crops(boxes=8)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=models, action="append")
    parser.add_argument("--frames-a-core", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        frames = Frames(Path(folder), CORES * options.frames_a_core)
        for name in options.only or models:
            comparison = Comparison(models[name], frames)
            best = comparison.compare(exact=False)
            if name == "sam":
                encoder = Masks(boxes=1)
                comparison.report(
                    encoder, frames.time_ours(encoder, False)[0], best, "Nearly all is the encoder"
                )
            comparison.compare(exact=True)


if __name__ == "__main__":
    main()
