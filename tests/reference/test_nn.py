"""Every op case of lib/nn/cases.c, and its gradients, against PyTorch in float64."""

import itertools
import json
import math
from types import SimpleNamespace

import numpy as np
import torch
import torch.nn.functional as F

ACTS = {
    "none": lambda x: x,
    "relu": F.relu,
    "elu": F.elu,
    "gelu": F.gelu,
    "tanh_gelu": lambda x: F.gelu(x, approximate="tanh"),
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
    "sigmoid": torch.sigmoid,
}
SCENES = 2  # of grids, and for dropout
NORM_EPS = 1e-3


def linear(c, x, weight, bias, other):
    return ACTS[c.act](F.linear(x, weight, bias[0])) + (other if c.residual else 0)


def volume(c, x):
    return x.reshape(SCENES, *c.size[::-1], -1).permute(0, 4, 1, 2, 3)


def places(c, name):
    """Each site's scene, z, y and x."""
    scenes = np.diff(c.load(name + "_offsets", np.int32))
    cells = c.load(name, np.int32).reshape(-1, 3)[:, ::-1]
    return torch.tensor(np.column_stack([np.repeat(np.arange(len(scenes)), scenes), cells]))


def sparse_conv(c, x, kernel):
    """A dense convolution over a grid that is zero but at the sites, read at the output's sites."""
    inputs, outputs = places(c, "sites"), places(c, "out_sites")
    stride, pad = c.stride[0], c.pad[0]
    origin = 2 * (int(inputs[:, 1:].abs().max() if len(inputs) else 0) // 2 + 2)
    grid = x.new_zeros(4, *[2 * origin] * 3, x.shape[1])
    shift = torch.tensor([0, 1, 1, 1])
    grid = grid.index_put(tuple((inputs + origin * shift).T), x).permute(0, 4, 1, 2, 3)
    if c.to == "children":
        dense = F.conv_transpose3d(grid, kernel.transpose(0, 1), stride=stride, padding=pad)
        outputs = outputs + origin * stride * shift
    else:
        dense = F.conv3d(grid, kernel, stride=stride, padding=pad)
        outputs = outputs + origin // stride * shift
    dense = dense.permute(0, 2, 3, 4, 1)
    if c.to in ("reached", "children"):
        assert dense.abs().sum(-1).nonzero().tolist() == outputs.tolist()
    if c.to == "parents":
        parents = {(s, z // 2, y // 2, x // 2) for s, z, y, x in inputs.tolist()}
        assert sorted(map(list, parents)) == places(c, "out_sites").tolist()
    return dense[tuple(outputs.T)]


def conv(c, x, weight):
    # In float32, which PyTorch convolves many times faster.
    x, kernel = x.float(), weight.float().reshape(c.out, *c.kernel[::-1], -1).permute(0, 4, 1, 2, 3)
    if c.to != "grid":
        return sparse_conv(c, x, kernel)
    y = F.conv3d(volume(c, x), kernel, stride=c.stride[::-1], padding=c.pad[::-1])
    return y.permute(0, 2, 3, 4, 1).reshape(-1, c.out)


def scene_norm(c, x, weight, bias, other):
    scenes = [x[first:end] for first, end in itertools.pairwise(c.load("offsets", np.int32))]
    y = torch.cat([F.layer_norm(s.T, [len(s)], eps=NORM_EPS).T if len(s) else s for s in scenes])
    return ACTS[c.act](y * weight + bias + (other if c.residual else 0))


def layer_norm(c, x, weight, bias, other):
    return ACTS[c.act](
        F.layer_norm(x + other if c.residual else x, x.shape[1:], weight[0], bias[0], NORM_EPS)
    )


def mix(x):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ x >> shift) * factor % 2**64
    return (x ^ x >> 31) % 2**32


def dropout_mask(c, keys, count):
    """The factors of the step's first dropout, from the hash that every device must use."""
    key = np.array([(key + mix(1)) % 2**32 for key in keys], np.uint32)[:, None]
    h = (np.arange(count, dtype=np.uint32) ^ key) * np.uint32(0x9E3779B1) + key
    h = (h ^ h >> 16) * np.uint32(0x7FEB352D)
    h = (h ^ h >> 15) * np.uint32(0x846CA68B)
    kept = h >> 8 >= int(np.float32(c.dropout) * 2**24)
    assert abs(kept.mean() - (1 - c.dropout)) < 0.03
    return torch.tensor(kept / (1 - c.dropout))


def attention(c, x):
    sequences, width = len(x) // c.length, x.shape[1] // 3 // c.heads
    q, k, v = x.reshape(sequences, c.length, 3, c.heads, width).permute(2, 0, 3, 1, 4)
    if c.dropout:
        weights = (q @ k.mT / math.sqrt(width)).softmax(-1)
        keys = [mix(mix(scene + 1) << 32 | i) for scene in range(SCENES) for i in range(sequences // SCENES)]
        y = weights * dropout_mask(c, keys, weights[0].numel()).reshape(weights.shape) @ v
    else:
        y = F.scaled_dot_product_attention(q, k, v, is_causal=bool(c.causal))
    return y.transpose(1, 2).reshape(c.shape)


def cross_attention(c, x, other):
    keys = len(other)
    sizes = np.diff([0, keys * 2 // 5, keys // 2, keys - 1, keys]).tolist()
    parts = []
    for q, kv in zip(x.split(np.diff(c.load("offsets", np.int32)).tolist()), other.split(sizes), strict=True):
        heads = (m.unflatten(1, (c.heads, -1)).transpose(0, 1) for m in (q, *kv.chunk(2, 1)))
        parts.append(F.scaled_dot_product_attention(*heads).transpose(0, 1).flatten(1))
    return torch.cat(parts)


def sample(c, x, other):
    at = (other + 0.503).reshape(SCENES, 1, 1, len(other) // SCENES, 3)
    return (
        F.grid_sample(volume(c, x), 2 * at - 1, align_corners=False).permute(0, 2, 3, 4, 1).reshape(c.shape)
    )


def sine_code(c, x):
    angles = 2 * math.pi * x[..., None] / 10000 ** (torch.arange(0, c.out, 2).double() / c.out)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def muon_step(momentum):
    """Newton-Schulz on the matrix itself, as published."""
    x = momentum / momentum.norm()
    for _ in range(4):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return 0.2 * max(x.shape) ** 0.5 * x


def adamw(c, x, bias):
    optimiser = torch.optim.AdamW(
        [{"params": [x]}, {"params": [bias], "weight_decay": 0}], 0.5, (0.9, 0.99), 1e-3, 0.5
    )
    average, index = x.detach().clone(), torch.arange(x.numel()).double().reshape(x.shape)
    state = optimiser.state[x]
    for step in (0, 2):  # the step between has a NaN
        x.grad = (index * (index % 7 + step + 1)).sin() / (1 + 50 * step)
        bias.grad = (torch.arange(bias.numel()).double() + step).cos()[None]
        before, direction = x.detach().clone(), muon_step(0.81 * state.get("exp_avg", 0) + 0.19 * x.grad)
        torch.nn.utils.clip_grad_norm_([x, bias], 5)
        optimiser.step()
        if c.name == "Muon":
            x.data, state["exp_avg_sq"] = 0.75 * before - 0.5 * direction, direction
        average.lerp_(x.detach(), 0.25)
    return torch.cat([bias, x, x, 0 * x, state["exp_avg"], state["exp_avg_sq"], average])


OPS = {f.__name__: f for f in (linear, conv, scene_norm, layer_norm, attention, sample, sine_code, adamw)} | {
    "dot_rows": lambda _, x, other: x @ other.T,
    "unit_rows": lambda _, x: x / (x.norm(dim=1, keepdim=True) + 0.5),
    "add": lambda _, x, other: x + other,
    "mul": lambda _, x, other: x * other,
    "max": lambda _, x, other: torch.maximum(x, other),
    "cross_attention": cross_attention,
    "activate": lambda c, x: ACTS[c.act](x),
    "dropout": lambda c, x: x * dropout_mask(c, [mix(1), mix(2)], x.numel() // SCENES).reshape(x.shape),
    "gather": lambda c, x: F.pad(x, (0, 0, 0, 1))[torch.tensor(c.load("index", np.int32)).long()],
    "rearrange": lambda _, x: torch.cat([torch.cat([x[:, 3:-2], x[:, :5]], 1), x])[:, 2:11].reshape(-1, 3),
}


def assert_close(found, expected, what):
    expected = expected.detach().numpy().ravel()
    typical = np.sqrt(np.mean(expected**2)) if len(expected) else 0
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5 * typical + 2e-6, err_msg=what)


def check(c):
    spans = {name: slice(first, first + rows * cols) for name, (first, rows, cols) in c.inputs.items()}
    values, gradients = c.load("values"), c.load("gradients")
    inputs = {
        name: torch.tensor(values[span]).double().reshape(c.inputs[name][1:]).requires_grad_()
        for name, span in spans.items()
    }
    y = OPS[c.op](c, **inputs)
    assert list(y.shape) == c.shape, c.name
    assert_close(c.load("output"), y, c.name)
    if c.gradients:
        # A case runs its op twice.
        (2 * y.flatten() * torch.tensor(c.load("seed"))).sum().backward()
        for name, x in inputs.items():
            assert_close(gradients[spans[name]], 0 * x if x.grad is None else x.grad, f"{c.name}: {name}")


def test_op_cases(run, tmp_path):
    cases = [SimpleNamespace(**json.loads(line)) for line in run("nn-cases", tmp_path).stdout.splitlines()]
    assert {c.op for c in cases} == set(OPS)
    for number, c in enumerate(cases):
        c.load = lambda name, dtype=np.float32, number=number: np.fromfile(
            tmp_path / f"{number}.{name}", dtype
        )
        check(c)
