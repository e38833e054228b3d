"""The dense products of the three pretrained models, beside PyTorch's copy of oneDNN.

A core runs one image's products, so each side has one thread, and is timed by that thread's own clock.
Both pack the weights beforehand, read float32, add a bias and write float32. In int8 both times include
quantising the input. ov3d finds a scale for every 64 values. oneDNN has one scale, and is charged only for
the least that this takes in PyTorch: finding the range, and converting to bytes.
"""

import argparse
import re
import time
from collections.abc import Callable
from typing import Any

import torch
from harness import RUNS, Timing, peak_flops, report, run_tool

TRIES = 4 * RUNS


def layers(rows: int, width: int, count: int) -> dict[tuple[int, int, int], int]:
    """How often `count` transformer layers multiply (rows, in) by (in, out)."""
    return {
        (rows, width, 3 * width): count,
        (rows, width, width): count,
        (rows, width, 4 * width): count,
        (rows, 4 * width, width): count,
    }


# The first layer of each of SAM's stages is counted like the rest.
MODELS = {
    "OWL-ViT's layers, a frame": layers(577, 768, 12),
    "SAM's image encoder, a frame": layers(128**2, 96, 1)
    | layers(64**2, 192, 2)
    | layers(32**2, 384, 7)
    | layers(16**2, 768, 2),
    "SigLIP's layers, 8 crops": layers(8 * 100, 768, 12),
}


def our_seconds(shape: tuple[int, int, int]) -> dict[str, float]:
    options = "--threads", 1, "--device", "cpu", "--precision", "float32", "--tries", TRIES
    table = run_tool("nn-speed", "--product", ",".join(map(str, shape)), *options).stdout
    ms = dict(re.findall(r"^(frozen|int8) +([\d.]+)", table, re.M))
    return {"float32": float(ms["frozen"]) / 1000, "int8": float(ms["int8"]) / 1000}


def best_seconds(work: Callable[[], Any], expected: Any = None) -> float:
    best = float("inf")
    for _ in range(TRIES):
        start = time.thread_time()
        found = work()
        best = min(best, time.thread_time() - start)
    assert expected is None or torch.allclose(found[: len(expected)], expected, rtol=1e-3, atol=1)
    return best


def onednn_seconds(shape: tuple[int, int, int]) -> dict[str, float]:
    """The values are whole and within 7 bits, beyond which oneDNN's sums saturate on a CPU without VNNI."""
    rows, depth, out = shape
    x, weight = torch.randint(128, (rows, depth)).byte(), torch.randint(-127, 128, (out, depth)).char()
    floats, bias, scales, zeros = x.float(), torch.randn(out), torch.ones(out), torch.zeros(out).long()
    expected = floats[:8] @ weight.float().T + bias
    plain, quantised = torch.ops.mkldnn, torch.ops.onednn
    packed = plain._reorder_linear_weight(weight.float(), rows)
    given = x, 1.0, 0, quantised.qlinear_prepack(weight, x.shape), scales, zeros, bias, 1.0, 0, torch.float32
    quantising = best_seconds(lambda: (torch.aminmax(floats), floats.char()))
    in_floats = best_seconds(lambda: plain._linear_pointwise(floats, packed, bias, "none", [], ""), expected)
    in_bytes = best_seconds(lambda: quantised.qlinear_pointwise(*given, "none", [], ""), expected)
    return {"float32": in_floats, "int8": quantising + in_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", action="store_true", help="also print each shape's rates")
    show_shapes = parser.parse_args().shapes
    torch.set_num_threads(1)
    peer = re.search(r"(?:MKL-DNN|oneDNN) v([\d.]+)", torch.__config__.show())
    assert peer, "this PyTorch has no oneDNN"
    for model, counts in MODELS.items():
        times = {shape: (our_seconds(shape), onednn_seconds(shape)) for shape in counts}
        flops = {shape: 2 * shape[0] * shape[1] * shape[2] for shape in counts}
        for precision in "float32", "int8":
            for shape in counts if show_shapes else ():
                rates = (f"{flops[shape] / side[precision] / 1e9:.0f}" for side in times[shape])
                print(f"{shape} in {precision}: {' against '.join(rates)} GFLOP/s")
            ours, theirs = (
                Timing(sum(n * times[s][side][precision] for s, n in counts.items()), precision=precision)
                for side in (0, 1)
            )
            rate = sum(n * flops[shape] for shape, n in counts.items()) / ours.seconds
            share = f"{rate / peak_flops(1)[precision]:.0%}"
            outputs = "oneDNN's input has one scale" if precision == "int8" else ""
            report(f"The products of {model}, one thread", ours, f"oneDNN {peer[1]}", theirs, outputs, share)


if __name__ == "__main__":
    main()
