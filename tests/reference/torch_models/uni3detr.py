"""The `uni3detr` preset, with one window in the middle of each scene."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .boxes import rotated_iou
from .data import Batch, Layer, Matches
from .network import Network
from .sites import Sites, Table

BOTTOM = -0.1  # of a window, over the floor
PADS = [(1, 1, 1), (1, 1, 1), (0, 1, 1)]  # z, y, x, of the convolutions between the encoder's stages


@dataclass
class Inputs:
    low: Tensor  # (scenes, 3): the windows' corners
    range: Tensor
    features: Tensor
    sites: list[Sites]
    within: list[Table]
    into: list[Table]
    size: list[int]  # of the dense volume: z, y, x
    cell: Tensor  # each of the last sites' rows in it
    reference: Tensor  # (scenes, 2, queries, 3): the logits of the two farthest-point groups
    objects: list[np.ndarray]  # of each scene, those in its window
    padded: Tensor  # the same as (scenes, the most objects)
    forms: Tensor  # (objects, forms, 8): each box's equivalent codes


def farthest_points(clouds: list[Tensor], count: int) -> Tensor:
    """(clouds, count, 3), by the plain scan."""
    longest = max(len(cloud) for cloud in clouds)
    points = torch.stack(
        [torch.cat([cloud, cloud[:1].expand(longest - len(cloud), 3)]).T for cloud in clouds]
    )
    gaps, chosen = torch.full_like(points[:, 0], math.inf), [points[:, :, :1]]
    while len(chosen) < count:
        x, y, z = (points - chosen[-1]).square().unbind(1)
        gaps = torch.minimum(gaps, x + y + z)
        chosen.append(points.gather(2, gaps.argmax(1)[:, None, None].expand(-1, 3, 1)))
    return torch.cat(chosen, 2).transpose(1, 2)


def equivalent_codes(box: Tensor, low: Tensor, forms: int) -> Tensor:
    codes = []
    for turns in range(forms):
        sizes = box[:, [4, 3, 5] if turns % 2 else [3, 4, 5]]
        yaw = box[:, 6:] + turns * math.pi / 2
        codes.append(torch.cat([box[:, :3] - low, (sizes + 1e-5).log(), yaw.sin(), yaw.cos()], 1))
    return torch.stack(codes, 1)


class Uni3detr(Network):
    def compile(self) -> None:
        for name in ("dense", "decoder_layer"):
            setattr(self, name, torch.compile(getattr(self, name), dynamic=False))

    def windows(self, batch: Batch) -> Tensor:
        middles = torch.stack([(xyz.double().amin(0) + xyz.double().amax(0)) / 2 for xyz in batch.xyz])
        corner = middles[:, :2] - middles.new_tensor(self.settings.range[:2]).float() / 2
        return torch.cat([corner.float(), batch.floor_z.float()[:, None] + BOTTOM], 1)

    def prepare(self, batch: Batch) -> Inputs:
        """Which voxel a point falls in, and which points are farthest, is decided in float32."""
        settings, dtype, low = self.settings, batch.floor_z.dtype, self.windows(batch)
        extent, size = (
            low.new_tensor(settings.range),
            [round(r / settings.voxel) for r in settings.range[::-1]],
        )
        grid = batch.scene.new_tensor(size[::-1])
        shifted = [xyz.float() - corner for xyz, corner in zip(batch.xyz, low, strict=True)]
        inside = [((xyz >= 0) & (xyz < extent)).all(1) for xyz in shifted]
        clouds = [xyz[keep] for xyz, keep in zip(shifted, inside, strict=True)]

        xyz = torch.cat(clouds)
        scene = torch.cat([grid.new_full((len(cloud), 1), s) for s, cloud in enumerate(clouds)])
        cells = (xyz / xyz.new_tensor(settings.voxel)).long().clamp(max=grid - 1)
        sites = [Sites(torch.cat([scene, cells.flip(1)], 1), len(clouds))]
        columns = [xyz - extent / 2, xyz[:, 2:] + BOTTOM]
        if batch.rgb:
            columns.append(torch.cat(batch.rgb)[torch.cat(inside)] / 255 - 0.5)
        features = sites[0].mean(torch.cat(columns, 1).to(dtype))
        features = F.pad(features, (0, 8 - features.shape[1]))

        into = []
        for pad in PADS:
            size = [(cells + 2 * margin - 3) // 2 + 1 for cells, margin in zip(size, pad, strict=True)]
            sites.append(sites[-1].reached(pad, size))
            into.append(Table.between(sites[-2], sites[-1], 3, 2, pad))
        within = [Table.within(stage) for stage in sites]
        s, z, y, x = sites[-1].cells.unbind(1)
        cell = ((s * size[0] + z) * size[1] + y) * size[2] + x

        middles = list((sites[0].cells[:, 1:].flip(1) + 0.5).float().split(sites[0].counts))
        shares = [
            farthest_points(clouds, settings.queries) / extent,
            farthest_points(middles, settings.queries) / grid,
        ]
        reference = torch.stack(shares, 1).to(dtype).logit(1e-5)
        low, extent = low.to(dtype), extent.to(dtype)
        targets = self.targets(batch, low, extent)
        return Inputs(
            low, extent, features, sites, within, [within[0], *into], size, cell, reference, *targets
        )

    def targets(self, batch: Batch, low: Tensor, extent: Tensor) -> tuple[list[np.ndarray], Tensor, Tensor]:
        forms = equivalent_codes(batch.box, low[batch.scene], 1 if self.settings.axis_aligned else 4)
        inside = ((forms[:, 0, :3] >= 0) & (forms[:, 0, :3] < extent)).all(1)
        objects = [(inside & (batch.scene == s)).nonzero()[:, 0] for s in range(len(low))]
        padded = torch.nn.utils.rnn.pad_sequence(objects, batch_first=True)
        return [own.cpu().numpy() for own in objects], padded, forms

    def settle(self, name: str, x: Tensor, counts: list[int], residual: Tensor | None = None) -> Tensor:
        x = self.scene_norm(f"{name}.norm", x, counts, 1e-3)
        return (x if residual is None else x + residual).relu_()

    def encode(self, inputs: Inputs) -> Tensor:
        """The dense volume, as channels-last height slices."""

        def unit(name: str, x: Tensor, table: Table, sites: Sites, residual: Tensor | None = None) -> Tensor:
            return self.settle(name, self.convolve(f"{name}.conv", x, table), sites.counts, residual)

        x = inputs.features
        for stage, (sites, table) in enumerate(zip(inputs.sites, inputs.within, strict=True)):
            x = unit(f"encoder.{stage}.into", x, inputs.into[stage], sites)
            for block in (f"encoder.{stage}.blocks.0", f"encoder.{stage}.blocks.1"):
                x = unit(f"{block}.1", unit(f"{block}.0", x, table, sites), table, sites, x)
        x = self.settle("encoded", self.linear("encoded.conv", x), inputs.sites[-1].counts)
        volume = x.new_zeros(len(inputs.low) * math.prod(inputs.size), x.shape[1]).index_copy_(
            0, inputs.cell, x
        )
        return volume.view(-1, *inputs.size[1:], x.shape[1]).permute(0, 3, 1, 2)

    def kernel(self, name: str, *taps: int) -> Tensor:
        """A view of the weights that is channels-last as it stands."""
        weight = self.params[f"{name}.conv.weight"]
        return weight.view(len(weight), *taps, -1).movedim(-1, 1)

    def dense(self, slices: Tensor, scenes: int) -> Tensor:
        """The backbone and the neck: (scenes, channels, z, y, x)."""
        counts, branches = [len(slices) // scenes] * scenes, []
        for branch, stride in enumerate((1, 2, 4)):
            x = slices
            for index in range(6):
                name = f"backbone.{branch}.{index}"
                x = F.conv2d(x, self.kernel(name, 3, 3), stride=1 if index else stride, padding=1)
                x = self.settle(name, x, counts)
            weight = self.params[f"spread.{branch}.conv.weight"].view(stride, stride, -1, x.shape[1])
            weight = weight.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            branches.append(
                self.settle(f"spread.{branch}", F.conv_transpose2d(x, weight, stride=stride), counts)
            )
        x = (branches[0] + branches[1] + branches[2]).unflatten(0, (scenes, -1)).transpose(1, 2)
        for name in ("neck.0", "neck.1", "neck.2"):
            x = self.settle(name, F.conv3d(x, self.kernel(name, 3, 3, 3), padding=1), [1] * scenes)
        return x

    def mlp(self, name: str, x: Tensor) -> Tensor:
        return self.linear(f"{name}.2", self.linear(f"{name}.1", self.linear(f"{name}.0", x).relu_()).relu_())

    def layer_norm(self, name: str, x: Tensor) -> Tensor:
        gain, bias = self.affine(name)
        return F.layer_norm(x, x.shape[-1:], gain.view(-1), bias)

    def tower(self, name: str, x: Tensor) -> Tensor:
        for index in range(2):
            x = self.layer_norm(f"{name}.norm.{index}", self.linear(f"{name}.linear.{index}", x)).relu()
        return x

    def decoder_layer(self, index: int, x: Tensor, reference: Tensor, volume: Tensor) -> Tensor:
        """`x` and `reference` are (scenes x groups, queries, .)."""
        name, width, rate = f"decoder.{index}", x.shape[2], 0.1 if self.dropout and self.training else 0.0
        at = reference.sigmoid()
        pairs = torch.arange(width // 4, dtype=at.dtype, device=at.device)
        angles = 2 * math.pi * at[..., None] / 10000 ** (pairs / (width // 4))
        position = self.mlp("position", torch.stack([angles.sin(), angles.cos()], -1).flatten(2))
        if index:
            position = position * self.mlp("position_scale", x)

        parts = *self.linear(f"{name}.query_key", x + position).chunk(2, 2), self.linear(f"{name}.value", x)
        q, k, v = (part.unflatten(2, (-1, 32)).transpose(1, 2) for part in parts)
        attended = F.scaled_dot_product_attention(q, k, v, dropout_p=rate).transpose(1, 2).flatten(2)
        x = x + F.dropout(self.linear(f"{name}.attended", attended), rate)
        x = self.layer_norm(f"{name}.attention_norm", x)

        sampled = F.grid_sample(volume, 2 * at.view(len(volume), 1, 1, -1, 3) - 1, align_corners=False)
        sampled = sampled.flatten(2).transpose(1, 2).reshape(x.shape)
        sampled = self.linear(
            f"{name}.sampled", sampled * self.linear(f"{name}.gate", x + position).sigmoid()
        )
        x = x + F.dropout(sampled, rate) + self.tower(f"{name}.place", reference)
        x = self.layer_norm(f"{name}.sample_norm", x)

        wide = F.dropout(self.linear(f"{name}.expand", x).relu(), rate)
        return self.layer_norm(
            f"{name}.forward_norm", x + F.dropout(self.linear(f"{name}.shrink", wide), rate)
        )

    def forward(self, inputs: Inputs) -> list[Layer]:
        """At inference, one layer: the mean of all but the first."""
        scenes, dtype = len(inputs.low), inputs.low.dtype
        volume = self.dense(self.encode(inputs), scenes).to(dtype)
        learnt = self.params["reference"].expand(scenes, 1, -1, 3)
        groups = [learnt, inputs.reference] + ([] if self.training else [torch.rand_like(learnt).logit(1e-5)])
        reference = torch.cat(groups, 1)
        first, rest = self.params["content"].chunk(2)
        x = torch.stack([first] + [rest] * (reference.shape[1] - 1)).repeat(scenes, 1, 1)
        reference = reference.flatten(0, 1)
        scene = torch.arange(len(x) * x.shape[1], device=x.device) // (len(x) * x.shape[1] // scenes)

        layers = []
        for index in range(self.settings.depth):
            x = self.decoder_layer(index, x, reference, volume)
            name, rows = f"decoder.{index}", x.flatten(0, 1)
            raw = self.mlp(f"{name}.box", rows).to(dtype)
            moved = reference.flatten(0, 1) + raw[:, :3]
            reference = moved.detach().view_as(reference)
            if not self.training and index == 0 and self.settings.depth > 1:
                continue
            logits = self.class_logits(f"{name}.classes", self.tower(f"{name}.class_features", rows))
            layer = Layer(scene, torch.cat([moved.sigmoid() * inputs.range, raw[:, 3:]], 1), logits)
            if self.training:
                log_sigma = self.linear(f"{name}.sigma", self.tower(f"{name}.sigma_features", rows))
                layer.log_sigma = log_sigma[:, 0].to(dtype)
                layer.iou_logit = self.mlp(f"{name}.iou", rows)[:, 0].to(dtype)
            layers.append(layer)
        if self.training:
            return layers
        code = torch.stack([layer.code for layer in layers]).mean(0)
        return [Layer(scene, code, [torch.stack([layer.logits[0] for layer in layers]).mean(0)])]

    def box_of(self, code: Tensor) -> Tensor:
        yaw = torch.atan2(code[:, 6:7], code[:, 7:]) * (not self.settings.axis_aligned)
        return torch.cat([code[:, :3], code[:, 3:6].exp(), yaw], 1)

    def boxes(self, inputs: Inputs, layer: Layer) -> Tensor:
        return self.box_of(layer.code) + F.pad(inputs.low[layer.scene], (0, 4))

    def decoupled_ious(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """Of two codes: that of the footprints, each turned to the nearest axis, and that of the heights."""
        sizes = []
        for code in (a, b):
            across = (code[..., 6:7].abs() > code[..., 7:].abs()) & (not self.settings.axis_aligned)
            sides = torch.where(across, code[..., 3:5].flip(-1), code[..., 3:5])
            sizes.append(torch.cat([sides, code[..., 5:6]], -1).exp())
        lows = a[..., :3] - sizes[0] / 2, b[..., :3] - sizes[1] / 2
        highs = a[..., :3] + sizes[0] / 2, b[..., :3] + sizes[1] / 2
        x, y, z = (torch.minimum(*highs) - torch.maximum(*lows)).clamp(min=0).unbind(-1)
        areas = sizes[0][..., 0] * sizes[0][..., 1] + sizes[1][..., 0] * sizes[1][..., 1]
        return x * y / (areas - x * y), z / (torch.maximum(*highs) - torch.minimum(*lows))[..., 2]

    @torch.no_grad()
    def costs(self, inputs: Inputs, batch: Batch, layers: list[Layer]) -> np.ndarray:
        """(layers, scenes, rows of a scene, the most objects), brought to the host at once."""
        scenes, forms = len(inputs.low), inputs.forms[inputs.padded]
        code = torch.stack([layer.code for layer in layers]).unflatten(1, (scenes, -1))
        logits = torch.stack([layer.logits[0] for layer in layers]).unflatten(1, (scenes, -1))
        logits = logits.gather(3, batch.label[inputs.padded][:, None].expand(*logits.shape[:3], -1))
        p = logits.sigmoid()
        focal = 0.75 * p.square() * F.logsigmoid(-logits) - 0.25 * (1 - p).square() * F.logsigmoid(logits)
        distance = (code[:, :, :, None, None] - forms[:, None]).abs().sum(-1).amin(-1)
        footprint = self.decoupled_ious(code[:, :, :, None], forms[:, None, :, 0])[0]
        return (2 * focal + 0.25 * distance + 1.2 * (1 - footprint)).cpu().numpy()

    def match(self, inputs: Inputs, batch: Batch, layers: list[Layer]) -> list[Matches]:
        queries, pairs = self.settings.queries, []
        for costs in self.costs(inputs, batch, layers):
            for group, cost in enumerate(costs.reshape(len(costs) * 3, queries, costs.shape[2])):
                objects = inputs.objects[group // 3]
                query, column = linear_sum_assignment(cost[:, : len(objects)])
                pairs.append([group * queries + query, objects[column]])
        rows, objects = (
            torch.from_numpy(np.concatenate(pairs, 1)).to(inputs.low.device).view(2, len(layers), -1)
        )

        code = torch.cat([layer.code[row] for layer, row in zip(layers, rows, strict=True)])
        logit = torch.cat([layer.iou_logit[row] for layer, row in zip(layers, rows, strict=True)])  # type: ignore[index]
        forms = inputs.forms[objects.flatten()]
        nearest = (code.detach()[:, None] - forms).abs().sum(2).argmin(1)
        target = forms.gather(1, nearest[:, None, None].expand(-1, 1, 8))[:, 0]
        xy, z = self.decoupled_ious(code, target)
        true_iou = rotated_iou(self.box_of(code), self.box_of(target))
        predict = 1.2 * F.binary_cross_entropy_with_logits(logit, true_iou, reduction="none")
        columns = (
            t.unflatten(0, rows.shape) for t in (target, (xy + z) / 2, 1.2 * (1 - xy) + (1 - z), predict)
        )
        return [
            Matches(row, matched, goal, quality, {"iou": overlap, "iou_predict": guess})
            for row, matched, goal, quality, overlap, guess in zip(rows, objects, *columns, strict=True)
        ]
