"""Sparse convolution: sets of voxels, tables of neighbours, and two ways of multiplying over a table."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

SPAN = 1 << 16  # of a coordinate in a key


def keys_of(cells: Tensor) -> Tensor:
    """`cells` is (..., 4): scene, z, y, x."""
    scene, z, y, x = cells.unbind(-1)
    return ((scene * SPAN + z + SPAN // 2) * SPAN + y + SPAN // 2) * SPAN + x + SPAN // 2


def taps_of(kernel: int, like: Tensor) -> Tensor:
    return like.new_tensor([(0, *tap) for tap in itertools.product(range(kernel), repeat=3)])


class Sites:
    """The distinct cells of a batch, in order. `of_input` is the site of each cell that was given."""

    def __init__(self, cells: Tensor, scenes: int):
        self.keys, self.of_input = torch.unique(keys_of(cells), return_inverse=True)
        self.cells = cells.new_empty(len(self.keys), 4)
        self.cells[self.of_input] = cells
        self.scene = self.cells[:, 0]
        self.counts: list[int] = torch.bincount(self.scene, minlength=scenes).tolist()

    def mean(self, values: Tensor) -> Tensor:
        sums = values.new_zeros(len(self.keys), values.shape[1]).index_add_(0, self.of_input, values)
        return sums / torch.bincount(self.of_input)[:, None]

    def parents(self) -> "Sites":
        return Sites(self.cells // self.cells.new_tensor([1, 2, 2, 2]), len(self.counts))

    def reached(self, pad: tuple[int, ...], size: list[int]) -> "Sites":
        """What a 3 x 3 x 3 convolution of stride 2 writes; `pad` and `size` are z, y, x."""
        twice = self.cells[:, None] + self.cells.new_tensor([0, *pad]) - taps_of(3, self.cells)
        place = twice[..., 1:]
        inside = ((place % 2 == 0) & (place >= 0) & (place // 2 < place.new_tensor(size))).all(-1)
        return Sites(twice[inside] // self.cells.new_tensor([1, 2, 2, 2]), len(self.counts))


@dataclass
class Table:
    """For each output row and tap, its input row, and the reverse. The number of rows stands for none."""

    inputs: Tensor
    outputs: Tensor

    @staticmethod
    def between(fine: Sites, coarse: Sites, kernel: int, stride: int, pad: tuple[int, ...]) -> "Table":
        cells = coarse.cells
        corner = cells * cells.new_tensor([1, stride, stride, stride]) - cells.new_tensor([0, *pad])
        wanted = keys_of(corner[:, None] + taps_of(kernel, cells))
        found = torch.searchsorted(fine.keys, wanted).clamp(max=len(fine.keys) - 1)
        present = fine.keys[found] == wanted
        row, tap = present.nonzero(as_tuple=True)
        outputs = cells.new_full((len(fine.keys), kernel**3), len(cells))
        outputs[found[row, tap], tap] = row
        return Table(torch.where(present, found, len(fine.keys)), outputs)

    @staticmethod
    def within(sites: Sites) -> "Table":
        return Table.between(sites, sites, 3, 1, (1, 1, 1))

    def transposed(self) -> "Table":
        return Table(self.outputs, self.inputs)

    @cached_property
    def pairs(self) -> list[tuple[Tensor, Tensor]]:
        """The input and the output rows of each tap."""
        rows = [(column < len(self.outputs)).nonzero()[:, 0] for column in self.inputs.T]
        return [(self.inputs[out, tap], out) for tap, out in enumerate(rows)]


def gather(x: Tensor, table: Tensor) -> Tensor:
    if x.is_cuda and x.shape[1] * x.element_size() % 16 == 0:
        # index_select gives each row a whole block of threads, which is far slower for rows this short.
        # Rows of an odd number of 8-byte words get a thread for each word.
        words = torch.nn.functional.pad(x.contiguous().view(torch.int64), (0, 1, 0, 1))[:, :-1]
        return words[table].view(len(table), -1).view(x.dtype)
    padded = torch.cat([x, x.new_zeros(1, x.shape[1])])
    return padded.index_select(0, table.flatten()).view(len(table), -1)


class Gathered(torch.autograd.Function):
    """One large product over all taps. The backward pass gathers too, so it needs no scattered sums."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, table: Table) -> Tensor:
        ctx.table = table
        ctx.save_for_backward(x, weight)
        return gather(x, table.inputs) @ weight.T

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor, None]:
        x, weight = ctx.saved_tensors
        out, taps = len(weight), ctx.table.inputs.shape[1]
        spread = gather(dy, ctx.table.outputs)
        d_weight = (spread.T @ x).view(taps, out, -1).transpose(0, 1).reshape(out, -1)
        if not ctx.needs_input_grad[0]:
            return None, d_weight, None
        return spread @ weight.view(out, taps, -1).transpose(0, 1).flatten(0, 1), d_weight, None


class PerOffset(torch.autograd.Function):
    """A product for each tap, over the pairs that exist."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, table: Table) -> Tensor:
        ctx.table = table
        ctx.save_for_backward(x, weight)
        y = x.new_zeros(len(table.inputs), len(weight))
        for (source, target), part in zip(table.pairs, weight.split(x.shape[1], 1), strict=True):
            y.index_add_(0, target, x.index_select(0, source) @ part.T)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        dx, d_weight = torch.zeros_like(x), []
        for (source, target), part in zip(ctx.table.pairs, weight.split(x.shape[1], 1), strict=True):
            picked = dy.index_select(0, target)
            d_weight.append(picked.T @ x.index_select(0, source))
            if ctx.needs_input_grad[0]:
                dx.index_add_(0, source, picked @ part)
        return dx, torch.cat(d_weight, 1), None


WAYS: dict[str, Any] = {"gathered": Gathered, "per-offset": PerOffset}
