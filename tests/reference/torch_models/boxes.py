"""The IoU of upright boxes (x y z l w h yaw), pair by pair."""

import torch
from torch import Tensor


def corners(box: Tensor) -> Tensor:
    """(n, 4, 2), counter-clockwise."""
    cos, sin = box[:, 6].cos(), box[:, 6].sin()
    along, across = (
        torch.stack([cos, sin], 1) * box[:, 3:4] / 2,
        torch.stack([-sin, cos], 1) * box[:, 4:5] / 2,
    )
    return box[:, None, :2] + torch.stack(
        [along + across, across - along, -along - across, along - across], 1
    )


def cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def swept_inside(polygon: Tensor, other: Tensor) -> Tensor:
    """Green's area integral along those parts of `polygon`'s edges that lie inside `other`."""
    edge, wall = polygon.roll(-1, 1) - polygon, other.roll(-1, 1) - other
    depth = cross(wall[:, None], polygon[:, :, None] - other[:, None])
    slope = cross(wall[:, None], edge[:, :, None])
    crossing = -depth / slope
    start = (
        torch.where(slope > 0, crossing, ((slope == 0) & (depth < 0)).to(depth.dtype)).amax(2).clamp(min=0)
    )
    end = torch.where(slope < 0, crossing, 1).amin(2).clamp(max=1)
    return (cross(polygon, edge) * (end - start).clamp(min=0)).sum(1) / 2


@torch.no_grad()
def rotated_iou(a: Tensor, b: Tensor) -> Tensor:
    """For boxes in general position: no edge of one lies on an edge of the other."""
    first, second = corners(a) - a[:, None, :2], corners(b) - a[:, None, :2]
    area = swept_inside(first, second) + swept_inside(second, first)
    top = torch.minimum(a[:, 2] + a[:, 5] / 2, b[:, 2] + b[:, 5] / 2)
    bottom = torch.maximum(a[:, 2] - a[:, 5] / 2, b[:, 2] - b[:, 5] / 2)
    shared = area * (top - bottom).clamp(min=0)
    return shared / (a[:, 3:6].prod(1) + b[:, 3:6].prod(1) - shared)
