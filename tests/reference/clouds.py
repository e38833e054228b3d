"""PLY clouds in NumPy, and the programs that docs/exports.md shows."""

import re
from pathlib import Path

import numpy as np

TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1", "int": "<i4"}


def read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The points as doubles, and all of their properties."""
    header, data = path.read_bytes().split(b"end_header\n", 1)
    properties = re.findall(r"property (\w+) (\w+)\n", header.decode())
    rows = np.frombuffer(data, [(name, TYPES[kind]) for kind, name in properties])
    assert f"element vertex {len(rows)}\n" in header.decode()
    return np.stack([rows[axis] for axis in "xyz"], -1).astype(float), rows


def ply(
    xyz: np.ndarray,
    *comments: str,
    kind: str = "float",
    text: bool = False,
    faces: int = 0,
    rgb: np.ndarray | None = None,
) -> bytes:
    rgb = np.zeros((len(xyz), 0), "u1") if rgb is None else rgb
    lines = ["ply", f"format {'ascii' if text else 'binary_little_endian'} 1.0"]
    lines += [f"comment {comment}" for comment in comments]
    lines += [f"element vertex {len(xyz)}", *(f"property {kind} {axis}" for axis in "xyz")]
    lines += [f"property uchar {channel}" for channel in ("red", "green", "blue")[: rgb.shape[1]]]
    lines += [f"element face {faces}", "property list uchar int vertex_indices"] if faces else []
    header = "\n".join([*lines, "end_header\n"]).encode()
    if text:
        rows = [" ".join(map(repr, a + b)) for a, b in zip(xyz.tolist(), rgb.tolist(), strict=True)]
        rows += ["3 0 1 2"] * faces
        return header + "".join(row + "\n" for row in rows).encode()
    vertices = np.hstack([np.ascontiguousarray(xyz, TYPES[kind]).view("u1"), rgb])
    return header + vertices.tobytes() + (b"\3" + bytes(12)) * faces


def example(heading: str) -> str:
    """The first Python program under this heading."""
    page = (Path(__file__).resolve().parents[2] / "docs/exports.md").read_text()
    return page.split(f"# {heading}\n", 1)[1].split("```python\n", 1)[1].split("```", 1)[0]
