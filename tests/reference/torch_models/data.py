"""Scenes and their objects, and what a network predicts of them."""

from dataclasses import dataclass, field

from torch import Tensor


@dataclass
class Settings:
    voxel: float
    width: int
    depth: int
    queries: int = 0
    range: tuple[float, ...] = ()
    axis_aligned: bool = False
    colour: bool = False
    moments: bool = False
    bare_cosine: bool = False


@dataclass
class Batch:
    xyz: list[Tensor]  # of each scene
    rgb: list[Tensor] | None
    floor_z: Tensor
    # The objects of all scenes, scene by scene.
    scene: Tensor
    box: Tensor
    label: Tensor
    annotated: Tensor
    weight: Tensor
    secondary_label: Tensor  # (objects, 2): other names that each may have
    secondary_weight: Tensor
    complete: Tensor | None = None  # (scenes, classes): whether what is not labelled so is background


@dataclass
class Layer:
    """One prediction layer; a row is a site or a query."""

    scene: Tensor
    code: Tensor
    logits: list[Tensor]  # bottom level first
    log_sigma: Tensor | None = None
    iou_logit: Tensor | None = None


@dataclass
class Matches:
    row: Tensor
    object: Tensor
    code: Tensor  # the target
    quality: Tensor  # the focal loss's target; it may carry a gradient
    terms: dict[str, Tensor] = field(default_factory=dict)  # the preset's own losses, for each match
