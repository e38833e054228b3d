"""Training and inference of both presets beside the same networks in PyTorch, with the same random weights.

Both sides repeat one batch of generated 640 x 480 frames, whose voxels, tables and query points are ready.
  A training step    network, matching, losses, backward pass, clipping and AdamW.
  Inference          network, and its outputs brought to the host.
ov3d also sends the batch to the GPU at every step; PyTorch keeps it there. PyTorch uses batch norm, which is
faster for it than a norm for each scene, and its time is the best of its ways of multiplying and precisions.
On a CPU, spconv is one more way for inference, and a second pair of rows has both sides in float32.
Each side warms up, then repeats equally often: its time is the best repeat on a CPU, and the mean on a GPU.
FLOPs are those of plain convolutions, so Winograd's, which needs fewer, may pass 100% of the limit.
The row for `train3d` adds all the rest: reading, augmenting and tables. Its limit is the step's rate.
"""

import argparse
import json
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
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import torch
from harness import BUILD, CORES, ROOT, Timing, duration, figure, has_bfloat16, peak_flops, print_row, report

sys.path.insert(0, str(ROOT / "tests" / "reference"))
from torch_models.network import Network  # noqa: E402
from torch_models.sites import WAYS, Table  # noqa: E402
from torch_models.step import Step, read_step  # noqa: E402


@dataclass
class Case:
    preset: str
    options: str
    batch: int
    steps: int  # that each side is timed over
    epochs: int  # of the whole of train3d
    ways: tuple[str, ...] = ("gathered", "per-offset", "spconv")  # that PyTorch tries


CASES = {
    "cpu": {
        "sparse": Case("sparse", "--no-muon", 4, 5, 16),
        "narrow": Case("uni3detr", "--width 128 --voxel 0.04 --queries 100", 1, 4, 0),
        "uni3detr": Case("uni3detr", "", 1, 1, 0, ("per-offset",)),  # nearly all of it is dense
    },
    "cuda": {
        "sparse": Case("sparse", "--no-muon", 16, 100, 64, tuple(WAYS)),
        "uni3detr": Case("uni3detr", "", 8, 20, 12, tuple(WAYS)),
    },
}
DEFAULT_CASES = {"cpu": ["sparse", "narrow"], "cuda": ["sparse", "uni3detr"]}
LOSS_TOLERANCE = 0.03  # ov3d may multiply in bfloat16
SAMPLED_BATCHES = 4  # for the step's rate, since batches differ in size


class Spconv:
    """spconv's convolution, over pairs that are ready as its own layers keep them."""

    def __init__(self) -> None:
        self.rules: dict[int, tuple[Table, torch.Tensor, torch.Tensor, bool]] = {}

    @staticmethod
    def rules_of(table: Table) -> tuple[Table, torch.Tensor, torch.Tensor, bool]:
        rows = max(len(table.inputs), len(table.outputs))
        pairs = torch.full((2, len(table.pairs), rows), -1, dtype=torch.int32)
        for tap, pair in enumerate(table.pairs):
            pairs[:, tap, : len(pair[0])] = torch.stack(pair)
        counts = torch.tensor([len(source) for source, _ in table.pairs], dtype=torch.int32)
        return table, pairs, counts, torch.equal(table.inputs, table.outputs.flip(1))

    def apply(self, x: torch.Tensor, weight: torch.Tensor, table: Table) -> torch.Tensor:
        from spconv.pytorch.ops import indice_conv

        if id(table) not in self.rules:
            self.rules[id(table)] = self.rules_of(table)
        _, pairs, counts, submanifold = self.rules[id(table)]
        kernel = weight.detach().view(len(weight), -1, x.shape[1])
        return indice_conv(x, kernel, pairs, counts, len(table.inputs), subm=submanifold)


WAYS["spconv"] = Spconv()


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

    def seconds(self, work: Callable[[], None], repeats: int) -> float:
        """A GPU overlaps repeats, so there it is their mean."""
        for _ in range(3 if self.device == "cuda" else 1):
            work()
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        wait()
        marks = [time.perf_counter()]
        for _ in range(repeats):
            work()
            marks.append(time.perf_counter())
        if self.device == "cpu":
            return min(end - start for start, end in pairwise(marks))
        wait()
        return (time.perf_counter() - marks[0]) / (len(marks) - 1)

    def settings(self, ways: tuple[str, ...], compiled: bool) -> Iterator[str]:
        """Switches to each in turn, and names it."""
        for bfloat16 in [True] if self.device == "cuda" else [False, True] if has_bfloat16() else [False]:
            for way in ways:
                if way != "spconv" or not bfloat16:
                    self.bfloat16, self.network.way = bfloat16, way
                    yield f"{'bfloat16' if bfloat16 else 'float32'}, {way}"
        if compiled and type(self.network).compile is not Network.compile:
            self.network.way = "gathered"
            self.network.compile()
            yield f"{'bfloat16' if self.bfloat16 else 'float32'}, gathered, compiled"


def check_loss(peer: Peer, case: Case, dump: Path) -> str:
    with h5py.File(dump) as file, torch.no_grad():
        ours, losses = file["terms"][:].sum(), []
        for way in case.ways:
            peer.network.way = way
            losses.append(peer.total_loss().item())
    worst = max(losses, key=lambda loss: abs(loss - ours))
    assert abs(worst - ours) < LOSS_TOLERANCE * ours, f"loss {ours} against {losses}"
    return f"Loss {ours:.4f} against {worst:.4f}"


def time_peer(peer: Peer, case: Case, compiled: bool, failures: list[str]) -> dict[str, dict[str, float]]:
    """The seconds of each work in each setting."""
    peer.network.dropout = peer.network.norm_whole_batch = True
    works = {"training step": peer.train, "inference": peer.infer}
    times: dict[str, dict[str, float]] = {name: {} for name in works}
    for setting in peer.settings(case.ways, compiled):
        for name, work in works.items():
            if peer.network.way != "spconv" or name == "inference":
                with surviving(failures, f"{case.preset} {name} in PyTorch ({setting})"):
                    times[name][setting] = peer.seconds(work, case.steps)
    return times


def precision_of(ours: dict[str, Any]) -> str:
    return str(ours["device"].rpartition(", ")[2])


def compare(label: str, ours: dict[str, Any], times: dict[str, dict[str, float]], agreement: str) -> None:
    """On a CPU, ov3d in float32 meets only the settings in float32."""
    precision = precision_of(ours)
    for name, by_setting in times.items():
        seconds, flops = ours[name]["seconds"], ours[name]["flops"]
        allowed = [one for one in by_setting if not flops or precision != "float32" or precision in one]
        best = min(allowed, key=by_setting.__getitem__)
        their_precision, _, way = best.partition(", ")
        limit = "float32" if precision == "float32" else "default"
        share = f"{flops / seconds / peak_flops()[limit]:.0%}" if flops else ""
        work, mine = f"`{label}`, {name}, batch of {ours['scenes']}", Timing(seconds, precision=precision)
        theirs = Timing(by_setting[best], precision=their_precision)
        report(work, mine, f"PyTorch, {way}", theirs, agreement, share)


def time_tools(label: str, options: list[object], case: Case, folder: Path, device: str) -> None:
    model, scenes = folder / "model.h5", options[0]
    steps = [
        json.loads(tool("train_step", *options, "--after", batch, "--time", case.steps).stdout)
        for batch in range(SAMPLED_BATCHES)
    ]
    step_rate = sum(step["scenes"] for step in steps) / sum(
        step["training step"]["seconds"] for step in steps
    )
    log = tool("train3d", *options, "--epochs", case.epochs, "-o", model).stderr
    rate = float(re.findall(r"([\d.]+) scenes/s", log)[-1])
    work, share = f"`{label}`, all of `train3d`", f"{rate / step_rate:.0%} of its step's {figure(step_rate)}"
    print_row(work, f"{figure(rate)} scenes/s", precision_of(steps[0]), share, *[""] * 5)
    count, start = len(tool("scene-cat", scenes).stdout.splitlines()) - 1, time.perf_counter()
    tool("detect3d", model, scenes, "--device", device, "-o", folder / "found.h5")
    print(
        f"{label}: detect3d takes {duration(time.perf_counter() - start)} for {count} frames", file=sys.stderr
    )


def run_case(
    name: str, inputs: list[object], folder: Path, args: argparse.Namespace, failures: list[str]
) -> None:
    case, dump = CASES[args.device][name], folder / f"{name}.h5"
    label = " ".join(f"{case.preset} {case.options} {args.options}".split())
    options = [*inputs, "--preset", *shlex.split(label), "--device", args.device]
    options += ["--batch", args.batch or case.batch]
    for exact in (False, True) if args.device == "cpu" else (False,):
        with surviving(failures, f"{label} beside PyTorch"):
            wanted = ["--precision", "float32"] * exact + ([] if args.no_peer else ["-o", dump])
            ours = json.loads(tool("train_step", *options, "--time", case.steps, *wanted).stdout)
            works = ("training step", "inference", "loading")
            rates = "; ".join(f"{work} {figure(ours['scenes'] / ours[work]['seconds'])}" for work in works)
            print(f"{label} on {ours['device']}, in scenes/s: {rates}", file=sys.stderr)
            if args.no_peer:
                continue
            peer = Peer(read_step(dump, case.preset, args.device), args.device)
            agreement = check_loss(peer, case, dump)
            if not exact:
                times = time_peer(peer, case, args.compile, failures)
                print(f"{label} in PyTorch, in seconds: {times}", file=sys.stderr)
            compare(label, ours, times, agreement)
    if case.epochs and not args.no_tools:
        with surviving(failures, f"{label} tools"):
            time_tools(label, options, case, folder, args.device)


def main(*arguments: str) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=CASES, default="cpu")
    parser.add_argument("--preset", choices=CASES["cpu"], action="append", help="narrow: a small uni3detr")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--options", default="", help="more of train3d's options, as --options='--width 64'")
    parser.add_argument("--frame-width", type=int, default=640)
    parser.add_argument("--compile", action="store_true", help="also try torch.compile, which takes minutes")
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch")
    parser.add_argument("--no-tools", action="store_true", help="leave out the whole of train3d and detect3d")
    args = parser.parse_args([*arguments, *sys.argv[1:]])

    torch.set_num_threads(CORES)
    torch.backends.cudnn.benchmark = True
    if args.device == "cuda":
        torch.set_float32_matmul_precision("high")
    else:
        print(f"PyTorch uses {torch.backends.cpu.get_cpu_capability()}", file=sys.stderr)
    failures: list[str] = []
    with tempfile.TemporaryDirectory() as name:
        inputs = generate(Path(name), 16 if args.device == "cuda" else 4, args.frame_width)
        for preset in args.preset or DEFAULT_CASES[args.device]:
            run_case(preset, inputs, Path(name), args, failures)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
