"""Training and inference of both presets beside the same networks in PyTorch, with the same random weights.

Both sides repeat one batch of generated 640 x 480 frames, whose voxels, tables and query points are ready.
  A training step    network, matching, losses, backward pass, clipping and AdamW.
  Inference          network, and its outputs brought to the host.
ov3d also sends the batch to the GPU at every step; PyTorch keeps it there. PyTorch uses batch norm, which is
faster for it than a norm for each scene, and its time is the best of its ways of multiplying and precisions.
The rows for `train3d` and `detect3d` add all the rest: reading, augmenting, tables, and suppression.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import torch
from harness import BUILD, ROOT, Timing, report

sys.path.insert(0, str(ROOT / "tests" / "reference"))
from torch_models.network import Network  # noqa: E402
from torch_models.sites import WAYS  # noqa: E402
from torch_models.step import Step, read_step  # noqa: E402


@dataclass
class Case:
    options: str
    batch: int
    steps: int  # that ov3d is timed over
    epochs: int  # of the whole of train3d


CASES = {
    "cpu": {
        "sparse": Case("", 4, 10, 2),
        "uni3detr": Case("--width 128 --voxel 0.04 --queries 100", 1, 3, 0),
    },
    "cuda": {"sparse": Case("", 16, 100, 64), "uni3detr": Case("", 8, 20, 12)},
}
PEER_SECONDS = 0.7  # for each of its settings, after warming up


def tool(name: str, *args: object) -> subprocess.CompletedProcess[str]:
    program = next(path for path in (BUILD / "bin" / name, BUILD / "tests" / name) if path.exists())
    done = subprocess.run([str(program), *map(str, args)], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{name} exited with {done.returncode}: {done.stderr[-500:]}")
    return done


def generate(folder: Path, rooms: int, width: int) -> list[object]:
    """Returns the inputs of training. The novel classes' truth stands in for discovered labels."""
    source, scenes, truth = folder / "rooms", folder / "scenes.h5", folder / "truth.h5"
    vocab = source / "vocab.yaml"
    tool("scene-synth", "-o", source, "--rooms", rooms, "--frames", 4, "--width", width, "--no-masks")
    tool("scene-import", source, "--protocol", "frame", "-o", scenes, "--truth", truth)
    tool("llm-hier", vocab, "--encoder", "none", "--device", "cpu", "-o", folder / "classes.h5")
    for kind in ("base", "novel"):
        tool("box-cat", truth, "--vocab", vocab, "--truth", "--only", kind, "-o", folder / f"{kind}.h5")
    return [scenes, *(f"--{name}={folder / name}.h5" for name in ("base", "novel", "classes"))]


@contextmanager
def surviving(failures: list[str], what: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        print(f"{what} failed: {traceback.format_exc(limit=-3)}", file=sys.stderr, flush=True)
        failures.append(what)


class Peer:
    def __init__(self, step: Step, device: str):
        self.network, self.batch, self.loss, self.device = step.network, step.batch, step.loss, device
        self.inputs = self.network.prepare(self.batch)
        self.params = list(self.network.params.values())
        self.optimiser = torch.optim.AdamW(self.params, lr=1e-4, fused=True)
        self.bfloat16 = device == "cuda"

    def forward(self, training: bool) -> Any:
        self.network.training = training
        with torch.autocast(self.device, torch.bfloat16, enabled=self.bfloat16):
            return self.network.forward(self.inputs)

    def total_loss(self) -> torch.Tensor:
        layers = self.forward(training=True)
        return sum(
            self.loss(self.batch, layers, self.network.match(self.inputs, self.batch, layers)).values()
        )

    def train(self) -> None:
        self.total_loss().backward()
        torch.nn.utils.clip_grad_norm_(self.params, 10, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()

    def infer(self) -> None:
        with torch.inference_mode():
            for layer in self.forward(training=False):
                layer.code.cpu(), layer.logits[0].cpu()

    def seconds(self, work: Callable[[], None]) -> float:
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        for _ in range(3 if self.device == "cuda" else 1):
            work()
        wait()
        start, count = time.perf_counter(), 0
        while count < 2 or time.perf_counter() - start < PEER_SECONDS:
            work()
            count += 1
        wait()
        return (time.perf_counter() - start) / count

    def settings(self, compiled: bool) -> Iterator[str]:
        """Switches to each in turn, and names it."""
        native_bfloat16 = re.search("avx512_bf16|amx_bf16| bf16", Path("/proc/cpuinfo").read_text())
        for bfloat16 in [True] if self.device == "cuda" else [False, True] if native_bfloat16 else [False]:
            for way in WAYS:
                self.bfloat16, self.network.way = bfloat16, way
                yield f"{'bfloat16' if bfloat16 else 'float32'}, {way}"
        if compiled and type(self.network).compile is not Network.compile:
            self.network.way = "gathered"
            self.network.compile()
            yield f"{'bfloat16' if self.bfloat16 else 'float32'}, gathered, compiled"


def compare(
    preset: str, ours: dict[str, Any], dump: Path, args: argparse.Namespace, failures: list[str]
) -> None:
    peer = Peer(read_step(dump, preset, args.device), args.device)
    with h5py.File(dump) as file, torch.no_grad():
        agreement = f"loss {file['terms'][:].sum():.4f} against {peer.total_loss().item():.4f}"
    peer.network.dropout = peer.network.norm_whole_batch = True

    works = {"training step": (peer.train, "train_s"), "inference": (peer.infer, "infer_s")}
    times: dict[str, dict[str, float]] = {name: {} for name in works}
    for setting in peer.settings(args.compile):
        for name, (work, _) in works.items():
            with surviving(failures, f"{preset} {name} in PyTorch ({setting})"):
                times[name][setting] = peer.seconds(work)

    batch = len(peer.batch.xyz)
    for name, (_, key) in works.items():
        seconds = ours[key] * batch / ours["scenes"]
        (best, fastest), *rest = sorted(times[name].items(), key=lambda item: item[1])
        others = "; ".join(f"{setting} {value:.3g} s" for setting, value in rest)
        note = f"{batch / seconds:.4g} against {batch / fastest:.4g} scenes/s; {agreement}; {others}"
        report(f"{preset} {name}, batch {batch}", Timing(seconds), f"PyTorch ({best})", Timing(fastest), note)


def time_tools(preset: str, options: list[object], epochs: int, folder: Path, device: str) -> None:
    model, scenes = folder / "model.h5", options[0]
    rate = re.findall(r"[\d.]+ scenes/s", tool("train3d", *options, "--epochs", epochs, "-o", model).stderr)[
        -1
    ]
    print(
        f"| {preset} train3d, {epochs} epochs | {rate} | | | | from its first step to its last |", flush=True
    )
    count, start = len(tool("scene-cat", scenes).stdout.splitlines()) - 1, time.perf_counter()
    tool("detect3d", model, scenes, "--device", device, "-o", folder / "found.h5")
    seconds = time.perf_counter() - start
    print(f"| {preset} detect3d, {count} frames | {seconds:.3g} s | | | | with its start-up |")


def run_case(
    preset: str, inputs: list[object], folder: Path, args: argparse.Namespace, failures: list[str]
) -> None:
    case, dump = CASES[args.device][preset], folder / f"{preset}.h5"
    options = [*inputs, "--preset", preset, "--device", args.device, "--batch", args.batch or case.batch]
    options += shlex.split(f"{case.options} {args.options}")
    with surviving(failures, f"{preset} beside PyTorch"):
        wanted = [] if args.no_peer else ["-o", dump]
        ours = json.loads(tool("train_step", *options, "--time", case.steps, *wanted).stdout)
        rates = (f"{key[:-2]} {ours['scenes'] / ours[key]:.4g}" for key in ("train_s", "infer_s", "load_s"))
        print(
            f"{preset} {case.options} {args.options} on {ours['device']}; scenes/s: {', '.join(rates)}",
            flush=True,
        )
        if not args.no_peer:
            compare(preset, ours, dump, args, failures)
    if case.epochs and not args.no_tools:
        with surviving(failures, f"{preset} tools"):
            time_tools(preset, options, case.epochs, folder, args.device)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=CASES, default="cpu")
    parser.add_argument("--preset", choices=CASES["cpu"], action="append", help="default: both")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--options", default="", help="more of train3d's options, as --options='--width 64'")
    parser.add_argument("--frame-width", type=int, default=640)
    parser.add_argument("--compile", action="store_true", help="also try torch.compile, which takes minutes")
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch")
    parser.add_argument("--no-tools", action="store_true", help="leave out the whole of train3d and detect3d")
    args = parser.parse_args()

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.backends.cudnn.benchmark = True
    if args.device == "cuda":
        torch.set_float32_matmul_precision("high")
    failures: list[str] = []
    with tempfile.TemporaryDirectory() as name:
        inputs = generate(Path(name), 16 if args.device == "cuda" else 4, args.frame_width)
        for preset in args.preset or CASES[args.device]:
            run_case(preset, inputs, Path(name), args, failures)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
