"""Regions, masks and distractors of ov2d-detect, against transformers and brute force."""

import ctypes
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from pretrained import sam_masks, save_random, save_random_sam
from pycocotools import mask as coco
from test_pretrained import ALL_PATCHES, cut, edit_config, edit_weights, iou, make_scenes, read, same

TABLE = Path(__file__).resolve().parents[2] / "data" / "indoor-classes.yaml"
SIZE = (96, 64)
BOXES = [[10, 8, 40, 30], [0, 0, 96, 64], [70.5, 40.25, 96, 64], [50, 2, 51, 3]]


@pytest.fixture(scope="module")
def home(run, tmp_path_factory):
    """Two scenes of one frame, small random models, and two vocabularies."""
    folder = tmp_path_factory.mktemp("masks")
    make_scenes(run, folder, SIZE, 2)
    save_random(folder / "owl", "owlvit")
    save_random_sam(folder / "sam")
    (folder / "chair.txt").write_text("chair\n")
    (folder / "three.txt").write_text("chair\nlamp\nsofa\n")
    return folder


@pytest.fixture
def detect(run, home, tmp_path):
    def call(*options, scenes=home / "scenes.h5", sam=home / "sam", out="out.h5"):
        models = ["--model", home / "owl", "--mask-model", sam]
        call.notes = run("ov2d-detect", scenes, *models, *options, "-o", tmp_path / out).stderr
        return read(tmp_path / out)

    return call


def write_detections(path, scenes, boxes, mask=None):
    """The boxes are in the first frame, and no other is listed. `mask` is the first box's."""
    with h5py.File(scenes) as source, h5py.File(path, "w") as file:
        file["scenes"], file["frames"] = source["scenes"][:1], source["frames"][:1]
        file["classes"] = ["chair"]
        file["frame_offsets"], file["offsets"] = [0, 1], [0, len(boxes)]
        file["box"], file["label"], file["score"] = boxes, [0] * len(boxes), np.linspace(0.2, 0.9, len(boxes))
        if mask is not None:
            rle = coco.encode(np.asfortranarray(mask, np.uint8))["counts"]
            file["mask_rle"] = np.frombuffer(rle, np.uint8)
            file["mask_offsets"] = [0] + [len(rle)] * len(boxes)
            file["mask_size"] = [mask.shape[::-1]] + [(0, 0)] * (len(boxes) - 1)
    return path


def strings(found):
    return [part.tobytes() for part in np.split(found["mask_rle"], found["mask_offsets"][1:-1])]


def masks(found):
    sizes = found["mask_size"][:, ::-1].tolist()
    return np.array(
        [coco.decode({"size": s, "counts": c}) for s, c in zip(sizes, strings(found), strict=True)], bool
    )


def mask_iou(a, b):
    return (a & b).sum((1, 2)) / (a | b).sum((1, 2))


def test_random_sam_agrees_with_transformers(detect, home, tmp_path):
    found = detect("--segment", write_detections(tmp_path / "in.h5", home / "scenes.h5", BOXES), "--exact")
    expected, quality = sam_masks(home / "sam", Image.open(home / "capture/images/0.png"), BOXES)
    assert 0.05 < expected.mean() < 0.95
    assert (masks(found) != expected).mean((1, 2)).max() < 0.005
    assert np.abs(found["quality"] - quality).max() < 1e-3


def test_real_sam_agrees_with_transformers(run, lib, detect, samples, tmp_path):
    lib.ov_hub_folder.restype = ctypes.c_char_p
    if not (folder := lib.ov_hub_folder(b"facebook/sam2.1-hiera-tiny", None, None)):
        pytest.skip("facebook/sam2.1-hiera-tiny is not in the cache and cannot be fetched")
    real, scenes = Path(folder.decode()), tmp_path / "scenes.h5"
    (tmp_path / "list.txt").write_text("kv1/NYUdata/NYU0003\n")
    run("scene-import", samples / "sunrgbd", "--split", tmp_path / "list.txt", "-o", scenes)
    boxes = [[272, 303, 337, 341], [411, 304, 561, 427]]
    segment = ["--segment", write_detections(tmp_path / "in.h5", scenes, boxes)]
    image = Image.open(samples / "sunrgbd/SUNRGBD/kv1/NYUdata/NYU0003/image/NYU0003.jpg")
    expected, quality = sam_masks(real, image, boxes)
    exact, quick = (detect(*segment, *more, scenes=scenes, sam=real) for more in (["--exact"], []))
    assert mask_iou(masks(exact), expected).min() > 0.995 and np.abs(exact["quality"] - quality).max() < 0.005
    assert mask_iou(masks(quick), expected).min() > 0.9 and np.abs(quick["quality"] - quality).max() < 0.1


def test_a_mask_depends_on_its_own_box_alone_and_given_masks_stay(detect, home, tmp_path):
    scenes, own = home / "scenes.h5", np.eye(6, 9, dtype=bool)
    boxes = BOXES + [[5 * i, 3 * i, 5 * i + 20, 3 * i + 15] for i in range(7)]  # more than one batch
    every = detect("--segment", write_detections(tmp_path / "every.h5", scenes, boxes), "--threads", 3)
    given = write_detections(tmp_path / "some.h5", scenes, [boxes[1], boxes[-1], boxes[0]], own)
    some = detect("--segment", given, "--threads", 1)
    assert strings(some) == [read(given)["mask_rle"].tobytes(), strings(every)[-1], strings(every)[0]]
    assert some["quality"].tolist() == [1, every["quality"][-1], every["quality"][0]]
    assert all(
        np.array_equal(some[name], read(given)[name].astype(some[name].dtype))
        for name in ["box", "score", "offsets"]
    )
    rows, cols = masks(every)[0].nonzero()  # it reaches under two cells, of 3 x 2 pixels, past its box
    assert 10 - 6 <= cols.min() <= cols.max() < 40 + 6 and 8 - 4 <= rows.min() <= rows.max() < 30 + 4


def test_detections_take_their_regions_masks_whatever_the_cache_holds(run, detect, home, tmp_path):
    cache = ["--masks", "--cache", tmp_path / "cache"]
    regions = detect("--unnamed", *cache, out="regions.h5")
    named = detect("--vocab", home / "three.txt", *ALL_PATCHES, *cache, out="named.h5")
    assert detect.notes.count("ran on 0 images") == 2
    assert same(named, detect("--vocab", home / "three.txt", *ALL_PATCHES, "--masks", "--threads", 3))

    in_first = slice(0, regions["offsets"][1])
    for row in range(named["offsets"][1]):
        overlaps = [iou(named["box"][row], box) for box in regions["box"][in_first]]
        best = int(np.argmax(overlaps))
        expected = (strings(regions)[best], regions["quality"][best]) if overlaps[best] > 0.5 else (b"", 0)
        assert (strings(named)[row], named["quality"][row]) == expected
        assert overlaps[best] <= 0.5 or overlaps[best] == pytest.approx(1)
    assert named["quality"].any()

    for entry in [next((tmp_path / "cache").glob(kind + "*/*/*.h5")) for kind in ["sam2", "objectness"]]:
        entry.write_bytes(entry.read_bytes()[:900])
    assert same(regions, detect("--unnamed", *cache)) and "1 entries" in detect.notes
    run("ov2d-import", home / "scenes.h5", tmp_path / "named.h5", "-o", tmp_path / "joined.h5")
    joined = read(tmp_path / "joined.h5")
    assert all(
        np.array_equal(joined[name], named[name])
        for name in ["mask_rle", "quality", "objectness", "distractor_score"]
    )


def test_regions_are_the_most_object_like_boxes_without_duplicates(detect, home, tmp_path):
    every = detect(
        "--vocab", home / "chair.txt", *ALL_PATCHES, "--shard", "0/2", "--regions", tmp_path / "few.h5"
    )
    kept = []
    for i in np.argsort(-every["objectness"], kind="stable"):
        if every["objectness"][i] > 0.04 and all(iou(every["box"][i], every["box"][k]) <= 0.6 for k in kept):
            kept.append(i)
    regions = detect("--unnamed", "--shard", "0/2")
    assert np.array_equal(regions["box"], every["box"][kept]) and len(kept) > 20
    assert np.array_equal(regions["score"], every["objectness"][kept])
    assert np.array_equal(read(tmp_path / "few.h5")["box"], regions["box"][:20])


def test_a_distractor_is_a_soft_maximum_of_unrelated_names_whatever_else_is_asked(detect, home, tmp_path):
    def by_box(vocab):
        found = detect("--vocab", vocab, *ALL_PATCHES, "--class-scores", 1000)
        order = np.lexsort(found["box"].T)
        return {
            name: values[order] if len(values) == len(order) else values for name, values in found.items()
        }

    alone, among = by_box(home / "chair.txt"), by_box(home / "three.txt")
    chairs = among["label"] == 0
    assert chairs.any() and np.array_equal(
        alone["distractor_score"][chairs], among["distractor_score"][chairs]
    )

    table, background = by_box(TABLE), by_box(TABLE.with_name("indoor-background.yaml"))
    names = np.concatenate([table["classes"], background["classes"]]).astype(str)
    scores = np.hstack([table["class_scores"], background["class_scores"]])
    kinds = ["chair", "office chair", "armchair", "recliner", "rocking chair", "high chair", "object"]
    odds = np.linalg.norm((scores / (1 - scores))[:, ~np.isin(names, kinds)], axis=1)
    assert np.allclose(alone["distractor_score"], odds / (1 + odds), atol=1e-4)


def test_with_masks_a_class_is_detected_alike_whatever_else_is_asked(detect, home):
    alone, among = (
        detect("--vocab", home / name, "--masks", "--max-detections", 9999)
        for name in ["chair.txt", "three.txt"]
    )
    chairs = among["label"] == 0
    assert chairs.any() and not chairs.all()
    for column in "box", "score", "distractor_score", "quality":
        assert np.allclose(alone[column], among[column][chairs], atol=1e-6)


def edit_backbone(**changes):
    def edit(folder):
        vision = json.loads((folder / "config.json").read_text())["vision_config"]
        vision["backbone_config"] |= changes
        edit_config(vision_config=vision)(folder)

    return edit


@pytest.mark.parametrize(
    "damage, message",
    [
        (cut("model.safetensors", "-10"), "truncated"),
        (edit_config(model_type="sam"), "found sam"),
        (edit_backbone(blocks_per_stage=[1, 0, 3, 2]), "blocks_per_stage"),
        (edit_backbone(window_size_per_stage=[8, 3, 14, 7]), "stage 2"),
        (edit_backbone(embed_dim_per_stage=[8, 16, 24, 64]), "expected 192 x 24"),
        (edit_weights(lambda w: w.pop("mask_decoder.conv_s0.bias")), "mask_decoder.conv_s0.bias"),
        (edit_weights(lambda w: w["mask_decoder.conv_s0.bias"].fill_(torch.nan)), "not finite"),
    ],
)
def test_damaged_models_are_refused(run, home, tmp_path, damage, message):
    model = shutil.copytree(home / "sam", tmp_path / "model")
    damage(model)
    segment = ["--segment", write_detections(tmp_path / "in.h5", home / "scenes.h5", BOXES[:1])]
    done = run(
        "ov2d-detect",
        home / "scenes.h5",
        *segment,
        "--mask-model",
        model,
        "-o",
        tmp_path / "out.h5",
        check=False,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and message in done.stderr
    assert not (tmp_path / "out.h5").exists()


@pytest.mark.parametrize("dataset, message", [("scenes", "none of its scenes"), ("frames", "found 'other'")])
def test_detections_of_other_data_are_refused(run, home, tmp_path, dataset, message):
    boxes = write_detections(tmp_path / "in.h5", home / "scenes.h5", BOXES)
    with h5py.File(boxes, "r+") as file:
        del file[dataset]
        file[dataset] = ["other"]
    options = ["--segment", boxes, "--mask-model", home / "sam", "-o", tmp_path / "out.h5"]
    done = run("ov2d-detect", home / "scenes.h5", *options, check=False)
    assert done.returncode == 1 and message in done.stderr and not (tmp_path / "out.h5").exists()
