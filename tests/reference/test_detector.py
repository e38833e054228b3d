"""A whole training step of each preset, and its inference, against the PyTorch models in float64."""

import json

import h5py
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_models.sites import WAYS, Sites, Table
from torch_models.step import TERMS, read_step

# The range holds any generated room, so that the one window is in its middle.
NARROW = {
    "sparse": ["--width", 8, "--voxel", 0.08],
    "uni3detr": ["--width", 64, "--voxel", 0.16, "--range", "10,10,5", "--queries", 24],
}
TOLERANCE = 1e-4
CASES = [
    ("sparse", "gathered", ["--loss", "both", "--depth", 2, "--voxel", 0.16]),
    ("sparse", "per-offset", ["--loss", "plain", "--axis-aligned", "--voxel", 0.05]),
    ("sparse", "gathered", ["--loss", "lgha", "--bare-cosine", "--matched-only", "--no-colour"]),
    ("uni3detr", "gathered", ["--loss", "both", "--colour"]),
    (
        "uni3detr",
        "per-offset",
        ["--loss", "plain", "--axis-aligned", "--width", 32, "--depth", 1, "--queries", 7],
    ),
]

torch.set_num_threads(1)


def error_of(found, expected):
    """Relative to the whole tensor, unless that is zero but for rounding."""
    expected = expected.detach().numpy().ravel()
    return np.linalg.norm(np.ravel(found) - expected) / (np.linalg.norm(expected) + 1e-3)


def check_layer(ours, index, layer, matched):
    group = ours[f"layer{index}"]
    outputs = {"code": layer.code, "log_sigma": layer.log_sigma, "extra": layer.iou_logit}
    outputs |= {f"logits{level}": logits for level, logits in enumerate(layer.logits)}
    for name in set(group) - {"offsets", "matches"}:
        assert error_of(group[name], outputs[name]) < TOLERANCE, f"layer {index} {name}"
    scene, row, thing = group["matches"][:, :3].astype(int).T
    rows, things = group["offsets"][:][scene] + row, ours["object_offsets"][:][scene] + thing
    expected = set(zip(matched.row.tolist(), matched.object.tolist(), strict=True))
    assert expected and set(zip(rows, things, strict=True)) == expected


def check_step(path, preset, way):
    """Checks outputs, matches and losses, and returns the worst gradient's error and name."""
    step = read_step(path, preset, dtype=torch.float64)
    step.network.way = way
    inputs = step.network.prepare(step.batch)
    layers = step.network.forward(inputs)
    matches = step.network.match(inputs, step.batch, layers)
    terms = step.loss(step.batch, layers, matches)
    sum(terms.values()).backward()
    assert len(step.batch.annotated.unique()) == 2 and len(step.batch.weight.unique()) > 2

    with h5py.File(path) as ours:
        for index, (layer, matched) in enumerate(zip(layers, matches, strict=True)):
            check_layer(ours, index, layer, matched)
            if step.loss.uncertainty:
                assert error_of(ours["average_after"][index], step.loss.averages[index]) < TOLERANCE
        expected = {name: terms[name].item() if name in terms else 0 for name in TERMS}
        assert dict(zip(TERMS, ours["terms"], strict=True)) == pytest.approx(expected, TOLERANCE, 1e-6)

        errors = []
        for name, param in step.network.params.items():
            assert param.grad is not None or "sigma" in name, f"{name} is not used"
            gradient = torch.zeros_like(param) if param.grad is None else param.grad
            errors.append((error_of(ours["gradients"][name], gradient), name))
        return max(errors)


@pytest.mark.parametrize(("preset", "way", "options"), CASES, ids=str)
def test_outputs_matches_loss_and_every_gradient(run, mixed_rooms, tmp_path, preset, way, options):
    """Among millions of ReLU inputs one is often so near 0 that float32 and float64 differ on its sign,
    which moves the gradients below it by up to a few percent. So seeds are tried until none is, and
    the deepest case has coarse voxels, for fewer inputs."""
    options = [*mixed_rooms.training, "--preset", preset, *NARROW[preset], *options, "--after", 2]
    for seed in range(12):
        run("train_step", *options, "--seed", seed, "-o", tmp_path / "step.h5")
        error, name = check_step(tmp_path / "step.h5", preset, way)
        if not TOLERANCE < error < 0.2:
            break
    assert error < TOLERANCE, name


@pytest.mark.parametrize("preset", NARROW)
def test_the_best_box_of_inference(run, mixed_rooms, tmp_path, preset):
    """Through the model file and detect3d. With --nms 1 no box is suppressed, or averaged with another."""
    model, path, found = (tmp_path / f"{name}.h5" for name in ("model", "step", "found"))
    run("train3d", *mixed_rooms.training, "--preset", preset, *NARROW[preset], "--epochs", 2, "-o", model)
    run("train_step", *mixed_rooms.training, "--init", model, "--no-augment", "-o", path)
    everything = ["--nms", 1, "--views", 1, "--min-score", 1e-4, "--max-boxes", 1000]
    run(
        "detect3d",
        model,
        mixed_rooms.scenes,
        "-o",
        found,
        "--device",
        "cpu",
        "--precision",
        "float32",
        *everything,
    )
    step = read_step(path, preset, dtype=torch.float64)
    step.network.training = False
    inputs = step.network.prepare(step.batch)
    (layer,) = step.network.forward(inputs)
    scores, boxes = layer.logits[0].detach().sigmoid(), step.network.boxes(inputs, layer).detach()
    if preset == "uni3detr":
        scores.view(3, 4, -1)[:, 3] = 0  # each side draws its own random group

    with h5py.File(found) as file:
        ours = np.column_stack([file["box"], file["score"], file["label"]])
    for scene in range(3):
        row, label = divmod(int((scores * (layer.scene == scene)[:, None]).argmax()), scores.shape[1])
        expected = [*boxes[row], scores[row, label], label]
        assert np.abs(ours - np.array(expected)).max(1).min() < 1e-3


def test_a_narrow_uni3detr_learns_the_rooms_that_it_is_shown(run, mixed_rooms, tmp_path):
    model, found = tmp_path / "model.h5", tmp_path / "found.h5"
    options = ["--preset", "uni3detr", "--width", 32, "--voxel", 0.2, "--range", "6.4,6.4,4", "--queries", 24]
    options += ["--depth", 2, "--batch", 1, "--no-augment"]

    def ap(epochs):
        run("train3d", *mixed_rooms.training, *options, "--epochs", epochs, "-o", model)
        run("detect3d", model, mixed_rooms.scenes, "--device", "cpu", "-o", found)
        scores = run("eval-ap", mixed_rooms.truth, found, "--vocab", mixed_rooms.vocab, "--json").stdout
        return json.loads(scores)["mean"]["ap"]

    before, after = ap(1), ap(100)
    assert before < 0.1 and after > 0.3


@pytest.mark.parametrize("way", WAYS)
def test_the_peers_sparse_convolution_is_conv3d(way):
    torch.manual_seed(0)
    occupied = torch.rand(2, 7, 8, 9) < 0.1
    fine = Sites(occupied.nonzero(), 2)
    coarse = fine.reached((0, 1, 1), [3, 4, 5])
    x = torch.randn(len(fine.keys), 3, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4, 27 * 3, dtype=torch.float64, requires_grad=True)

    found = WAYS[way].apply(x, weight, Table.between(fine, coarse, 3, 2, (0, 1, 1)))
    grid = x.new_zeros(*occupied.shape, 3).index_put((occupied,), x).movedim(-1, 1)
    dense = F.conv3d(grid, weight.view(4, 3, 3, 3, 3).movedim(-1, 1), stride=2, padding=(0, 1, 1)).movedim(
        1, -1
    )
    expected = dense[dense.any(-1)]
    torch.testing.assert_close(found, expected)
    seed = torch.randn_like(found)
    torch.testing.assert_close(*(torch.autograd.grad(y, (x, weight), seed) for y in (found, expected)))
