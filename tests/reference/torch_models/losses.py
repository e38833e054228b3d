"""The losses that the presets share, as the formulas stand in the paper."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from .data import Batch, Layer, Matches


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, target, reduction="none")


@dataclass
class Loss:
    class_weight: float
    box_weight: float
    parent_weight: float
    uncertainty: bool  # Eq. 3 to 5 in place of L1
    matched_only: bool  # Eq. 8 at the bottom level in place of the focal loss
    momentum: float
    parents: list[Tensor]  # each class's row at the levels above the bottom
    emphasis: Tensor  # of each class's positives
    averages: dict[int, Tensor] = field(default_factory=dict)  # of ln sigma by layer; NaN before the first

    def __call__(self, batch: Batch, layers: list[Layer], matches: list[Matches]) -> dict[str, Tensor]:
        """Each term, weighted and summed over the layers."""
        totals: dict[str, Tensor] = defaultdict(float)
        for index, (layer, matched) in enumerate(zip(layers, matches, strict=True)):
            weight, label = batch.weight[matched.object], batch.label[matched.object]
            annotated = batch.annotated[matched.object]
            box = self.box_weight * weight * self.box(index, batch, layer, matched)
            terms = {"box_base": (box * annotated).sum(), "box_novel": (box * ~annotated).sum()}
            terms |= {name: (weight * values).sum() for name, values in matched.terms.items()}
            if self.matched_only:
                terms["class"] = self.alignment(layer.logits[0][matched.row], label, weight)
            else:
                terms["class"] = self.focal(batch, layer, matched)
            if len(layer.logits) > 1:
                terms["parents"] = sum(
                    self.alignment(logits[matched.row], parents[label], weight)
                    for logits, parents in zip(layer.logits[1:], self.parents, strict=True)
                )
            positives = weight.sum().clamp(min=1)
            for name, value in terms.items():
                totals[name] = totals[name] + value / positives
        return totals

    def alignment(self, logits: Tensor, label: Tensor, weight: Tensor) -> Tensor:
        """Eq. 8."""
        target = torch.zeros_like(logits).scatter_(1, label[:, None], 1)
        return self.parent_weight * (cross_entropy(logits, target).sum(1) * weight).sum()

    def focal(self, batch: Batch, layer: Layer, matched: Matches) -> Tensor:
        logits, weight, label = layer.logits[0], batch.weight[matched.object], batch.label[matched.object]
        sure = torch.zeros_like(logits[matched.row]).scatter_(1, label[:, None], weight[:, None])
        sure.scatter_add_(1, batch.secondary_label[matched.object], batch.secondary_weight[matched.object])
        target = torch.zeros_like(logits).index_put((matched.row,), matched.quality[:, None] * sure)
        taught = torch.ones_like(logits) if batch.complete is None else batch.complete[layer.scene].to(logits)
        taught[matched.row] = (weight > 0)[:, None] * torch.where(sure > 0, self.emphasis, 1)
        focal = cross_entropy(logits, target) * (0.75 - 0.5 * target) * (target - logits.sigmoid()).square()
        return self.class_weight * (focal * taught).sum()

    def anchors(self, index: int, batch: Batch, matched: Matches, log_sigma: Tensor) -> Tensor:
        """Eq. 5: each scene's mean ln sigma over its annotated boxes, or else the moving average of those."""
        counted = (batch.annotated & (batch.weight > 0))[matched.object].to(log_sigma)
        scene, zeros = batch.scene[matched.object], log_sigma.new_zeros(len(batch.floor_z))
        means = zeros.index_add(0, scene, log_sigma * counted) / zeros.index_add(0, scene, counted)
        mean = means.nanmean()
        before = self.averages.get(index, mean)
        blend = self.momentum * before + (1 - self.momentum) * mean
        self.averages[index] = torch.where(before.isnan(), mean, torch.where(mean.isnan(), before, blend))
        return torch.where(means.isnan(), self.averages[index], means)[scene]

    def box(self, index: int, batch: Batch, layer: Layer, matched: Matches) -> Tensor:
        error = (layer.code[matched.row] - matched.code).abs().sum(1)
        if not self.uncertainty:
            return error
        assert layer.log_sigma is not None
        log_sigma = layer.log_sigma[matched.row].clamp(-3, 3)
        sigma, anchor = log_sigma.exp(), self.anchors(index, batch, matched, log_sigma.detach())
        scaled = math.sqrt(2) / sigma * error
        base = (sigma.detach() / math.sqrt(2)).sqrt() * (scaled + log_sigma)  # Eq. 3
        novel = scaled + (log_sigma - anchor.nan_to_num()).abs()  # Eq. 4
        return torch.where(anchor.isnan(), error, torch.where(batch.annotated[matched.object], base, novel))
