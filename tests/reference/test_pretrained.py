"""The pretrained models, through llm-hier and ov2d-detect, against transformers."""

import ctypes
import json
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from pretrained import Reference, save_random
from safetensors.torch import load_file, save_file

NAMES = ["chair", "night stand", "sofa"]
VOCAB = "[chair, {name: bedside, prompt: night stand}, sofa]"
ALL_PATCHES = ["--min-score", 0, "--nms-iou", 1, "--max-detections", 9999]
WALL_M, FOCAL = 2.0, 50.0


def read(path):
    with h5py.File(path) as file:
        return {name: data[:] for name, data in file.items() if isinstance(data, h5py.Dataset)}


def same(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    (folder / "vocab.yaml").write_text(VOCAB)
    return folder


@pytest.fixture(scope="module")
def models(home):
    return {family: save_random(home / family, family) for family in ["clip", "owlvit", "owlv2"]}


@pytest.fixture(scope="module")
def real(lib):
    """The default model's folder; it is fetched if need be."""
    lib.ov_hub_folder.restype = ctypes.c_char_p
    folder = lib.ov_hub_folder(b"google/owlvit-base-patch32", b"merges.txt", None)
    if not folder:
        pytest.skip("google/owlvit-base-patch32 is not in the cache and cannot be fetched")
    return Path(folder.decode())


@pytest.fixture(scope="module")
def real_reference(real, home):
    from huggingface_hub import hf_hub_download

    folder = home / "real"
    folder.mkdir()
    (folder / "vocab.json").symlink_to(
        hf_hub_download("google/owlvit-base-patch32", "vocab.json", revision=real.name)
    )
    for name in ["config.json", "merges.txt", "model.safetensors"]:
        (folder / name).symlink_to(real / name)
    return Reference(folder)


def make_scenes(run, folder, size, count=1):
    """A scene for each of `count` textured images, taken level, of a wall at WALL_M."""
    rng = np.random.default_rng(0)
    width, height = size
    images = []
    for part in ["images", "depth"]:
        (folder / "capture" / part).mkdir(parents=True)
    for i in range(count):
        blotches = Image.fromarray(rng.integers(0, 256, (5, 6, 3), np.uint8)).resize(size, Image.BILINEAR)
        images.append(
            Image.fromarray(np.asarray(blotches) ^ rng.integers(0, 64, (height, width, 3), np.uint8))
        )
        images[-1].save(folder / f"capture/images/{i}.png")
        Image.fromarray(np.full((height, width), WALL_M * 1000, np.uint16)).save(
            folder / f"capture/depth/{i}.png"
        )
    intrinsics = [FOCAL, FOCAL, (width - 1) / 2, (height - 1) / 2]
    (folder / "capture/capture.yaml").write_text(f"intrinsics: {intrinsics}\ndepth_scale: 1000\nup: -y\n")
    run("scene-import", folder / "capture", "-o", folder / "scenes.h5")
    return folder / "scenes.h5", images


@pytest.fixture(scope="module")
def five(run, home):
    return make_scenes(run, home, (64, 48), 5)[0]


@pytest.fixture
def detect(run, home, tmp_path):
    def call(scenes, model, *options, vocab=home / "vocab.yaml", out="out.h5"):
        done = run("ov2d-detect", scenes, "--model", model, "--vocab", vocab, "-o", tmp_path / out, *options)
        call.notes = done.stderr
        return read(tmp_path / out)

    return call


def visible(boxes, scores, size):
    """Those whose centre is in the image, clipped to it."""
    inside = (boxes[:, :2] + boxes[:, 2:] < 2 * np.array(size)).all(1)
    return boxes[inside].clip(0, size * 2), scores[inside]


def assert_agrees(found, boxes, scores, pixels, score):
    assert len(found["box"]) == len(boxes) > 0
    nearest = np.abs(found["box"][:, None] - boxes).max(2).argmin(1)
    assert np.abs(found["box"] - boxes[nearest]).max() < pixels
    assert np.abs(found["class_scores"] - scores[nearest]).max() < score


@pytest.mark.parametrize("family", ["clip", "owlvit", "owlv2"])
def test_text_vectors(run, models, home, tmp_path, family):
    run("llm-hier", home / "vocab.yaml", "--encoder", models[family], "-o", tmp_path / "classes.h5")
    reference = Reference(models[family])
    with h5py.File(tmp_path / "classes.h5") as file:
        assert np.abs(file["vectors"][:] - reference.text_vectors(NAMES)).max() < 1e-5
        top = list(file["top/names"].asstr())
        assert np.abs(file["top/vectors"][:] - reference.text_vectors(top)).max() < 1e-5


def test_prompts_that_begin_alike_keep_their_own_vectors(run, models, tmp_path):
    """More than one batch, with prompts that repeat, continue or cut short the one before."""
    rng = random.Random(0)
    prompts = [" ".join(rng.choices(["chair", "a", "of"], k=rng.randint(1, 4))) for _ in range(150)]
    entries = [{"name": f"c{i}", "prompt": words, "mid": "a", "top": "a"} for i, words in enumerate(prompts)]
    (tmp_path / "vocab.yaml").write_text(json.dumps(entries))
    run("llm-hier", tmp_path / "vocab.yaml", "--encoder", models["owlvit"], "-o", tmp_path / "classes.h5")
    expected = Reference(models["owlvit"]).text_vectors(prompts)
    assert np.abs(read(tmp_path / "classes.h5")["vectors"] - expected).max() < 1e-5


@pytest.mark.parametrize("size", [(160, 90), (90, 160), (40, 30)])
@pytest.mark.parametrize("family", ["owlvit", "owlv2"])
def test_boxes_and_scores_at_any_shape(run, detect, models, tmp_path, family, size):
    scenes, [image] = make_scenes(run, tmp_path, size)
    found = detect(scenes, models[family], "--exact", *ALL_PATCHES)
    # The resized images differ by rounding, which random weights amplify.
    assert_agrees(found, *visible(*Reference(models[family]).detect(image, NAMES), size), 1, 0.01)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_files_and_exact_gelu(run, detect, tmp_path, dtype):
    model = save_random(tmp_path / "model", "owlvit", hidden_act="gelu")
    weights = model / "model.safetensors"
    save_file({name: values.to(dtype) for name, values in load_file(weights).items()}, weights)
    scenes, [image] = make_scenes(run, tmp_path, (64, 48))
    found = detect(scenes, model, "--exact", *ALL_PATCHES)
    assert_agrees(found, *visible(*Reference(model).detect(image, NAMES), image.size), 0.5, 0.01)


def test_fewer_patches_are_the_padded_image_without_its_padding(run, detect, models, tmp_path):
    scenes, [image] = make_scenes(run, tmp_path, (80, 60))
    found = detect(scenes, models["owlvit"], "--exact", "--patches", 13, *ALL_PATCHES)
    reference = Reference(models["owlvit"])
    kept = (torch.arange(3)[:, None] * 6 + torch.arange(4)).flatten()
    model = reference.model
    model.owlvit.vision_model.embeddings.register_forward_hook(lambda _, __, x: x[:, [0, *(kept + 1)]])
    padded = Image.new("RGB", (48, 48))
    padded.paste(image.resize((32, 24), Image.BICUBIC))
    model.num_patches_height, model.num_patches_width, model.box_bias = 3, 4, model.box_bias[kept]
    boxes, scores = reference.detect(padded, NAMES)
    assert_agrees(found, *visible(boxes * 2.5, scores, image.size), 0.5, 0.01)


def iou(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def test_threshold_suppression_and_vectors(run, detect, models, tmp_path):
    scenes, _ = make_scenes(run, tmp_path, (64, 48))
    every = detect(scenes, models["owlvit"], *ALL_PATCHES, "--vectors")
    assert np.array_equal(every["label"], every["class_scores"].argmax(1))
    assert np.allclose(np.linalg.norm(every["vector"], axis=1), 1, atol=0.01)
    threshold, kept = float(every["score"][-5]), []
    for i, box in enumerate(every["box"][:-5]):
        if all(every["label"][i] != every["label"][k] or iou(box, every["box"][k]) <= 0.02 for k in kept):
            kept.append(i)
    found = detect(scenes, models["owlvit"], "--min-score", threshold, "--nms-iou", 0.02, "--vectors")
    assert len(kept) < len(every["box"]) - 5
    assert np.array_equal(found["box"], every["box"][kept]) and np.array_equal(
        found["vector"], every["vector"][kept]
    )


def test_many_classes_keep_their_best_scores_in_a_small_file(run, detect, models, five, tmp_path):
    names = tmp_path / "names.txt"
    names.write_text("\n".join(f"chair {i}" for i in range(1000)))
    every = detect(five, models["owlvit"], *ALL_PATCHES, "--class-scores", 1000, vocab=names, out="every.h5")
    best = detect(five, models["owlvit"], *ALL_PATCHES, vocab=names, out="best.h5")
    kept, scores = best["class_scores"] > 0, every["class_scores"]
    assert (scores > 0).all() and (kept.sum(1) == 10).all()
    assert same(best, every | {"class_scores": scores * kept})
    assert np.array_equal(np.sort(best["class_scores"])[:, -10:], np.sort(scores)[:, -10:])

    run("ov2d-import", five, tmp_path / "best.h5", "-o", tmp_path / "joined.h5")
    with h5py.File(tmp_path / "joined.h5") as file:
        assert np.array_equal(file["class_scores"][:], best["class_scores"])
        assert file["class_scores"].id.get_storage_size() < 100 * len(scores)


def test_regions_keep_their_scores_for_any_name(run, detect, models, five, home, tmp_path):
    every = detect(five, models["owlvit"], *ALL_PATCHES, "--regions", tmp_path / "regions.h5")
    assert same(every, detect(five, models["owlvit"], *ALL_PATCHES))
    run("llm-hier", home / "vocab.yaml", "--encoder", models["owlvit"], "-o", tmp_path / "classes.h5")
    regions, texts = read(tmp_path / "regions.h5"), read(tmp_path / "classes.h5")["vectors"]
    vector, shift, scale = np.split(regions["vector"], [-2, -1], axis=1)
    rows = [np.flatnonzero((every["box"] == box).all(1))[0] for box in regions["box"]]
    scores = 1 / (1 + np.exp(-(vector @ texts.T + shift) * scale))
    assert rows and np.allclose(scores, every["class_scores"][rows], atol=1e-4)


def test_threads_shards_and_a_classes_file_change_nothing(run, detect, models, five, home, tmp_path):
    whole = detect(five, models["owlvit"], "--threads", 1)
    assert same(whole, detect(five, models["owlvit"], "--threads", 3))
    parts = [detect(five, models["owlvit"], "--shard", f"{i}/7", "--threads", 2) for i in range(7)]
    assert np.array_equal(np.concatenate([part["box"] for part in parts]), whole["box"])
    run("llm-hier", home / "vocab.yaml", "--encoder", models["owlvit"], "-o", tmp_path / "own.h5")
    run("llm-hier", home / "vocab.yaml", "--encoder", models["owlv2"], "-o", tmp_path / "other.h5")
    for classes in ["own.h5", "other.h5"]:
        assert same(whole, detect(five, models["owlvit"], vocab=tmp_path / classes))


def test_cache_serves_new_names_but_no_other_model(detect, models, five, tmp_path):
    cache, names = ["--cache", tmp_path / "cache"], tmp_path / "names.txt"
    names.write_text("sofa\nlamp\n")
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda i: detect(five, models["owlvit"], *cache, out=f"{i}.h5"), range(3)))
    assert all(same(one, detect(five, models["owlvit"])) for one in runs)
    copy = shutil.copytree(models["owlvit"], tmp_path / "copy")
    cached = detect(five, copy, *cache, vocab=names)
    assert "ran on 0 images" in detect.notes
    assert same(cached, detect(five, copy, vocab=names))

    entry = next((tmp_path / "cache").glob("owlvit*/*/*.h5"))
    entry.write_bytes(entry.read_bytes()[:900])
    assert same(cached, detect(five, copy, *cache, vocab=names)) and "1 entries" in detect.notes
    for other in [[save_random(tmp_path / "other", "owlvit", seed=1)], [copy, "--patches", 12]]:
        detect(five, *other, *cache)
        assert "ran on 5 images" in detect.notes


def wall_proposals(scenes, folder):
    """A patch of the wall; the same behind the wall, behind the camera, and in the empty air before it."""
    with h5py.File(scenes) as file:
        scene = file["scenes"].asstr()[0]
        pose = file["world_from_cam"][0].reshape(-1, 4)[:3]
    size = np.abs(pose[:, :3]) @ [1.2, 0.8, 0.002]
    rows = [[*(pose @ [0.21, 0.11, depth, 1]), *size, 0, 0.5] for depth in [WALL_M, 4, -2, 1]]
    lines = [f"{scene},," + ",".join(map(str, row)) for row in rows]
    (folder / "proposals.csv").write_text("\n".join(["scene,class,x,y,z,l,w,h,yaw,score", *lines]))
    outline = np.array([0.21 - 0.6, 0.11 - 0.4, 0.21 + 0.6, 0.11 + 0.4]) * FOCAL / WALL_M + [40, 30, 40, 30]
    return folder / "proposals.csv", outline


def test_clip_names_the_crop_of_a_visible_proposal(run, detect, models, tmp_path):
    scenes, [image] = make_scenes(run, tmp_path, (80, 60))
    proposals, outline = wall_proposals(scenes, tmp_path)
    named = detect(scenes, models["clip"], "--name", proposals, "--exact")
    crop = image.crop([*np.floor(outline[:2]), *np.ceil(outline[2:])])
    expected = Reference(models["clip"]).classify(crop, NAMES)
    assert named["label"].tolist() == [expected.argmax()] and "named 1 of 4" in detect.notes
    assert np.abs(named["class_scores"][0] - expected).max() < 0.01
    assert named["score"][0] == pytest.approx(0.5 * expected.max(), abs=0.01)


def test_owl_names_a_proposal_by_the_regions_that_overlap_it(run, detect, models, tmp_path):
    scenes, [image] = make_scenes(run, tmp_path, (80, 60))
    proposals, outline = wall_proposals(scenes, tmp_path)
    named = detect(scenes, models["owlvit"], "--name", proposals, "--exact")
    boxes, scores = visible(*Reference(models["owlvit"]).detect(image, NAMES), image.size)
    overlaps = np.array([iou(box, outline) for box in boxes])
    expected = (scores * (overlaps * (overlaps >= 0.3))[:, None]).max(0)
    assert len(named["box"]) == 1 and np.abs(named["class_scores"][0] - expected).max() < 0.01


def edit_weights(change):
    def edit(folder):
        weights = load_file(folder / "model.safetensors")
        change(weights)
        save_file(weights, folder / "model.safetensors")

    return edit


def edit_config(**changes):
    def edit(folder):
        (folder / "config.json").write_text(
            json.dumps(json.loads((folder / "config.json").read_text()) | changes)
        )

    return edit


def cut(name, size):
    return lambda folder: subprocess.run(["truncate", "-s", size, folder / name], check=True)


@pytest.mark.parametrize(
    "damage, message",
    [
        (cut("model.safetensors", "-10"), "truncated"),
        (cut("model.safetensors", "100"), "no whole header"),
        (cut("model.safetensors", "0"), "only 0 bytes"),
        (cut("merges.txt", "<23"), "merges for the model's"),
        (cut("config.json", "20"), "config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (edit_config(model_type="bert"), "found bert"),
        (edit_config(vision_config={"num_attention_heads": 5}), "5 heads"),
        (edit_weights(lambda w: w.pop("box_head.dense1.bias")), "box_head.dense1.bias"),
        (edit_weights(lambda w: w.update({"layer_norm.bias": torch.zeros(7)})), "expected 1 x 48"),
        (edit_weights(lambda w: w["class_head.logit_shift.bias"].fill_(torch.nan)), "not finite"),
    ],
)
def test_damaged_models_are_refused(run, models, five, home, tmp_path, damage, message):
    model = shutil.copytree(models["owlvit"], tmp_path / "model")
    damage(model)
    options = ["--model", model, "--vocab", home / "vocab.yaml", "-o", tmp_path / "out.h5"]
    done = run("ov2d-detect", five, *options, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_wrong_inputs_are_refused(run, models, five, home, tmp_path):
    run("scene-cat", five, "--no-color", "-o", tmp_path / "blind.h5")
    (tmp_path / "elsewhere.csv").write_text("scene,class,x,y,z,l,w,h,yaw\nelsewhere,,0,0,0,1,1,1,0\n")
    for arguments, message in [
        ([five, "--model", models["clip"]], "CLIP finds no boxes"),
        ([tmp_path / "blind.h5"], "frames with colour"),
        ([five, "--name", tmp_path / "elsewhere.csv"], "none of its scenes"),
        ([five, "--model", "../no/such/folder"], "a model's folder"),
        ([five, "--template", "a photo"], "where the name goes"),
    ]:
        done = run(
            "ov2d-detect", *arguments, "--vocab", home / "vocab.yaml", "-o", tmp_path / "out.h5", check=False
        )
        assert done.stderr.count("\n") == 1 and message in done.stderr and not (tmp_path / "out.h5").exists()


def test_real_tokenizer(lib, real, real_reference):
    class Array(ctypes.Structure):
        _fields_ = [("data", ctypes.POINTER(ctypes.c_int32)), ("length", ctypes.c_uint)]

    lib.ov_tokenizer_read.restype, lib.ov_tokenize.restype = ctypes.c_void_p, ctypes.POINTER(Array)
    tokenizer = ctypes.c_void_p(lib.ov_tokenizer_read(bytes(real / "merges.txt"), None))
    pieces = [*"aaeeinost  '-_.!1290ÄéßЖ椅子🪑\t", "'s", "'ll", "Chair", "stand", "night", "e\u0301"]
    rng = random.Random(0)
    for text in [
        "",
        "night_stand",
        *("".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(500)),
    ]:
        ids = lib.ov_tokenize(tokenizer, text.encode()).contents
        assert ids.data[: ids.length] == real_reference.tokenizer(text).input_ids, text


def test_real_text_vectors(run, real_reference, home, tmp_path):
    run("llm-hier", home / "vocab.yaml", "-o", tmp_path / "classes.h5")
    with h5py.File(tmp_path / "classes.h5") as file:
        vectors = np.concatenate([file[level + "vectors"][:] for level in ["", "mid/", "top/"]])
        names = [*NAMES, *file["mid/names"].asstr(), *file["top/names"].asstr()]
    assert (vectors * real_reference.text_vectors(names)).sum(1).min() > 0.99999


def test_real_frame(run, detect, real, real_reference, samples, tmp_path):
    (tmp_path / "list.txt").write_text("kv1/NYUdata/NYU0003\n")
    run("scene-import", samples / "sunrgbd", "--split", tmp_path / "list.txt", "-o", tmp_path / "scenes.h5")
    image = Image.open(samples / "sunrgbd/SUNRGBD/kv1/NYUdata/NYU0003/image/NYU0003.jpg")
    found = detect(tmp_path / "scenes.h5", real, "--exact", *ALL_PATCHES)
    assert_agrees(found, *visible(*real_reference.detect(image, NAMES), image.size), 2, 0.02)

    quick = detect(tmp_path / "scenes.h5", real, *ALL_PATCHES)
    assert len(quick["box"]) == len(found["box"])
    for box, label, score in zip(found["box"][:5], found["label"], found["score"], strict=False):
        twin = np.argmax([iou(box, other) for other in quick["box"]])
        assert iou(box, quick["box"][twin]) > 0.85 and abs(quick["class_scores"][twin, label] - score) < 0.05
