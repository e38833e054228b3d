"""A PyTorch module as a function of NumPy arrays, in PyTorch or in ONNX Runtime, at each precision.

A call uses one thread. Callers give each core its own image, which is faster than sharing one between them.
"""

import hashlib
import io
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from harness import KEPT, cpu_has, has_bfloat16
from PIL import Image

Network = Callable[..., list[Any]]

HAS_VNNI = cpu_has("avx512_vnni", "avx_vnni")
# The second layer of each MLP has outliers in its input, and so suffers most from one scale for all of it.
SECOND_MLP_LAYERS = "mlp/fc2", "mlp/proj_out"
BLOCK = 128


class Setting(NamedTuple):
    runtime: str
    precision: str


PYTORCH, ONNX = "PyTorch", "ONNX Runtime"
ONNX_PRECISIONS = ["float32", "int8", "mixed-int8", "block-int8"]
REFERENCE = Setting(PYTORCH, "float32")


def settings() -> list[Setting]:
    """Without their instructions, bfloat16 and int8 in blocks are slower than float32."""
    found = [
        REFERENCE,
        *(Setting(ONNX, name) for name in ONNX_PRECISIONS if HAS_VNNI or name != "block-int8"),
    ]
    return found + [Setting(PYTORCH, "bfloat16")] * has_bfloat16()


@dataclass
class Graph:
    name: str
    module: Callable[[], Any]
    inputs: dict[str, tuple[int, ...]]  # their shapes
    batched: str = ""  # the input whose first axis varies


def hub_folder(name: str) -> Path:
    """Of a model that `ov2d-detect --fetch` has fetched."""
    from huggingface_hub import scan_cache_dir

    repo = next(repo for repo in scan_cache_dir().repos if repo.repo_id == name)
    return Path(max(repo.revisions, key=lambda revision: revision.size_on_disk).snapshot_path)


def kept_file(name: str, write: Callable[[Path], object]) -> Path:
    path = (
        KEPT / "-".join(f"{package}-{version(package)}" for package in ("transformers", "onnxruntime")) / name
    )
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            write(Path(folder, name))
            Path(folder, name).rename(path)
    return path


def kept_texts(model: str, names: list[str], embed: Callable[[list[str]], Any]) -> Any:
    digest = hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]
    return np.load(kept_file(f"{model}-texts-{digest}.npy", lambda path: np.save(path, embed(names))))


def quantise_in_blocks(plain: Path, path: Path) -> None:
    """MatMulNBits, which like ov3d has a scale for each block of both operands."""
    import onnx
    from onnx.numpy_helper import from_array, to_array

    model = onnx.load(plain)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            weight = to_array(weights[node.input[1]]).T
            out, depth = weight.shape
            blocks = np.pad(weight, ((0, 0), (0, -depth % BLOCK))).reshape(out, -1, BLOCK)
            scales = np.abs(blocks).max(2).clip(1e-12) / 127
            values = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
            inputs = [node.input[0], f"{node.name}/values", f"{node.name}/scales"]
            model.graph.initializer.extend(map(from_array, (values, scales), inputs[1:]))
            sizes: Any = {"K": depth, "N": out, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
            node.CopyFrom(
                onnx.helper.make_node("MatMulNBits", inputs, node.output, domain="com.microsoft", **sizes)
            )
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)


def write_onnx(graph: Graph, precision: str, path: Path) -> None:
    """The int8 settings are those that ONNX Runtime advises for transformers."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    if precision == "float32":
        example = tuple(map(torch.rand, graph.inputs.values()))
        varying = {graph.batched: [0]} if graph.batched else None
        with torch.no_grad():
            torch.onnx.export(
                graph.module(),
                example,
                path,
                input_names=list(graph.inputs),
                dynamic_axes=varying,
                dynamo=False,
            )
    elif precision == "block-int8":
        quantise_in_blocks(onnx_file(graph, "float32"), path)
    else:
        model, spared = (
            onnx.load(onnx_file(graph, "float32")),
            SECOND_MLP_LAYERS * (precision == "mixed-int8"),
        )
        quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[node.name for node in model.graph.node if any(s in node.name for s in spared)],
            per_channel=True,
            reduce_range=not HAS_VNNI,
        )


def onnx_file(graph: Graph, precision: str) -> Path:
    name = f"{graph.name}-{precision}{'-vnni' * (HAS_VNNI and precision != 'float32')}.onnx"
    return kept_file(name, lambda path: write_onnx(graph, precision, path))


def in_onnx_runtime(graph: Graph, precision: str) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(onnx_file(graph, precision), options)
    return lambda *arrays: list(session.run(None, dict(zip(graph.inputs, arrays, strict=True))))


def in_pytorch(graph: Graph, precision: str) -> Network:
    module, bfloat16 = graph.module(), precision == "bfloat16"
    for layer in module.modules():
        if bfloat16 and isinstance(layer, torch.nn.Linear):
            layer.bfloat16()
    torch.set_num_threads(1)

    def run(*arrays: Any) -> list[Any]:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            return [output.float().numpy() for output in module(*map(torch.from_numpy, arrays))]

    return run


def load(graph: Graph, setting: Setting) -> Network:
    return (in_onnx_runtime if setting.runtime == ONNX else in_pytorch)(graph, setting.precision)


def decode(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file)).convert("RGB")


def pixels(image: Image.Image, side: int, filter: Image.Resampling, mean: Any, deviation: Any) -> Any:
    """(1, 3, side, side), in fewer steps than transformers' processors take."""
    values = np.asarray(image.resize((side, side), filter)).transpose(2, 0, 1).astype(np.float32, order="C")
    values -= 255 * np.reshape(mean, (-1, 1, 1)).astype(np.float32)
    values /= 255 * np.reshape(deviation, (-1, 1, 1)).astype(np.float32)
    return values[None]
