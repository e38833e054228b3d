"""SigLIP, through ov2d-detect --embed and --name, against transformers."""

import ctypes
import json
import random
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import tokenizers
import torch
import transformers
import yaml
from PIL import Image
from pretrained import save_random_siglip
from test_pretrained import make_scenes, read, same, wall_proposals

DATA = Path(__file__).parents[2] / "data"
THINGS, BACKGROUND = (
    yaml.safe_load((DATA / f"indoor-{p}.yaml").read_text()) for p in ["classes", "background"]
)
TABLE = [row["name"] for row in THINGS + BACKGROUND]
WORDS = [row.get("prompt", row["name"]) for row in THINGS + BACKGROUND]
CROP_SCALE = 1.3
# Three proposals, as (score, boxes of the views), in a frame of 80 x 60.
VIEWS = [(0.3, [[10, 10, 51, 30]]), (0.9, [[30.5, 5, 79, 58], [2, 20, 9, 41]]), (0.2, [[40, 30, 61, 50]])]


class Siglip:
    def __init__(self, folder):
        self.folder = folder
        self.model = transformers.SiglipModel.from_pretrained(folder).eval().requires_grad_(False)
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    def texts(self, words):
        length = self.model.config.text_config.max_position_embeddings
        ids = [self.tokenizer.encode(f"a photo of a {word}").ids for word in words]
        padded = torch.tensor([one + [1] * (length - len(one)) for one in ids])
        return torch.nn.functional.normalize(self.model.text_model(padded).pooler_output).numpy()

    def crop(self, image, box, side):
        low, high = np.reshape(box, (2, 2))
        margin = (CROP_SCALE * np.sqrt((high - low) * max(high - low)) - (high - low)) / 2
        part = image.crop([*np.floor(low - margin).clip(0), *np.minimum(np.ceil(high + margin), image.size)])
        pixels = torch.tensor(np.array(part.resize((side, side), Image.BICUBIC))).permute(2, 0, 1) / 127.5 - 1
        pooled = self.model.vision_model(pixels[None], interpolate_pos_encoding=True).pooler_output
        return torch.nn.functional.normalize(pooled)[0].numpy()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Siglip(save_random_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.fixture(scope="module")
def real(lib):
    lib.ov_hub_folder.restype = ctypes.c_char_p
    folder = lib.ov_hub_folder(b"google/siglip-base-patch16-224", b"tokenizer.json", None)
    if not folder:
        pytest.skip("google/siglip-base-patch16-224 is not in the cache and cannot be fetched")
    return Siglip(Path(folder.decode()))


def write_proposals(path, scenes, views=VIEWS, frame=0):
    """The same ones in every scene."""
    names = list(read(scenes)["scenes"])
    rows = views * len(names)
    with h5py.File(path, "w") as file:
        file["scenes"], file["classes"] = names, np.array([], "S1")
        file["offsets"] = np.arange(len(names) + 1) * len(views)
        file["box"], file["label"] = [[0, 0, 0, 1, 1, 1, 0]] * len(rows), [-1] * len(rows)
        file["score"] = [score for score, _ in rows]
        file["view_frames"] = [[frame] * len(boxes) + [-1] * (4 - len(boxes)) for _, boxes in rows]
        file["view_boxes"] = np.float32([np.resize(boxes, 16) for _, boxes in rows])
    return path


@pytest.fixture(scope="module")
def capture(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    scenes, images = make_scenes(run, folder, (80, 60), 3)
    return scenes, images, write_proposals(folder / "proposals.h5", scenes)


@pytest.fixture
def embed(run, capture, small, tmp_path):
    def call(*options, model=small, proposals=capture[2]):
        out = tmp_path / "embedded.h5"
        size = ["--crop-size", 40] if model is small else []
        done = run(
            "ov2d-detect",
            capture[0],
            "--embed",
            proposals,
            "--siglip",
            model.folder,
            *size,
            *options,
            "-o",
            out,
        )
        call.notes = done.stderr
        return read(out)

    return call


@pytest.fixture
def name(run, capture, small, tmp_path):
    def call(words, *options, model=small.folder, check=True):
        arguments = ["--name", tmp_path / "embedded.h5", "--vocab", "-", "--siglip", model, *options]
        done = run(
            "ov2d-detect",
            capture[0],
            *arguments,
            "-o",
            tmp_path / "named.h5",
            input=json.dumps(words),
            check=check,
        )
        return read(tmp_path / "named.h5") if check else done

    return call


@pytest.mark.parametrize("side", [40, 48, 64])
def test_a_vector_is_the_mean_over_the_views(embed, capture, small, side):
    embedded = embed("--crop-size", side, "--exact")
    expected = [
        np.mean([small.crop(image, box, side) for box in boxes], 0)
        for image in capture[1]
        for _, boxes in VIEWS
    ]
    assert embedded["crops"].tolist() == [1, 2, 1] * 3
    assert np.abs(embedded["vector"] - expected).max() < 0.003


def test_crops_go_to_the_best_proposals(embed, name):
    assert embed("--crops", 3)["crops"].tolist() == [1, 2, 0] * 3
    named = name(["sofa"])
    assert named["label"].tolist() == [0, 0, -1] * 3 and not named["class_scores"][2].any()
    assert (
        np.allclose(named["score"][:3], [0.3, 0.9, 0.2]) and "view_boxes" in named and "vector" not in named
    )


def test_unlikely_proposals_from_masks_get_no_crop(run, small, tmp_path):
    scenes = make_scenes(run, tmp_path, (80, 60), 8)[0]
    with h5py.File(scenes, "r+") as file:  # one scene of all frames, with a budget of 48 crops
        for name in "scenes", "world_from_source", "frame_offsets", "point_offsets":
            values = file.pop(name)[:]
            file[name] = values[[0, -1]] if name.endswith("offsets") else values[:1]

    def crops(scores, *options, from_masks=True):
        proposals = write_proposals(tmp_path / "in.h5", scenes, [(s, [[1, 1, 9, 9]] * 2) for s in scores])
        with h5py.File(proposals, "r+") as file:
            file["views" if from_masks else "other"] = [2] * len(scores)
        model = "--siglip", small.folder, "--crop-size", 40
        run("ov2d-detect", scenes, "--embed", proposals, *model, *options, "-o", tmp_path / "out.h5")
        return read(tmp_path / "out.h5")["crops"].tolist()

    scores = [0.4] * 20 + [0.2, 0.06, 0.04]
    assert crops(scores) == [2] * 20 + [1, 1, 0]
    assert crops(scores, "--crops", 6) == crops(scores, from_masks=False) == [2] * 23
    assert crops([0.03] * 40) == [1] * 30 + [0] * 10


def test_proposals_without_views_are_projected(embed, capture, small, tmp_path):
    proposals, outline = wall_proposals(capture[0], tmp_path)
    embedded = embed("--exact", proposals=proposals)
    assert embedded["crops"].tolist() == [1, 0, 0, 0]
    assert np.abs(embedded["vector"][0] - small.crop(capture[1][0], outline, 40)).max() < 0.003


def test_threads_shards_and_the_cache_change_nothing(embed, tmp_path):
    whole, cache = embed("--threads", 1), ["--cache", tmp_path / "cache"]
    assert same(whole, embed("--threads", 3))
    parts = [embed("--shard", f"{i}/4")["vector"] for i in range(4)]
    assert np.array_equal(np.concatenate(parts), whole["vector"])
    embed("--crops", 1, *cache)
    assert same(whole, embed(*cache)) and "ran on 9 images" in embed.notes
    entry = next((tmp_path / "cache").rglob("*.h5"))
    entry.write_bytes(entry.read_bytes()[:900])
    assert same(whole, embed(*cache)) and "ran on 4 images" in embed.notes
    embed("--crop-size", 48, *cache)
    assert "ran on 12 images" in embed.notes


def test_a_shard_reads_only_its_own_proposals(embed, capture, tmp_path):
    damaged = write_proposals(tmp_path / "damaged.h5", capture[0])
    with h5py.File(damaged, "a") as file:
        file["box"][-1, 3] = -1
    assert same(embed("--shard", "0/3"), embed("--shard", "0/3", proposals=damaged))


def test_a_class_competes_with_its_distractors_alone(embed, name, small, tmp_path):
    vectors, cache = embed()["vector"], ["--cache", tmp_path / "cache"]
    e = np.exp(vectors @ small.texts([*WORDS, "couch", "zebra"]).T.astype(float) * np.exp(4))
    sofas = [TABLE.index(kind) for kind in ["sofa", "loveseat", "futon"]]
    table, couch, zebra = e[:, : len(TABLE) - 1], e[:, -2], e[:, -1]
    others = np.delete(table, sofas, 1)
    expected = np.stack([couch / (couch + others.sum(1)), zebra / (zebra + table.sum(1))], 1)

    named = name(["couch", "zebra"], *cache)
    assert np.allclose(named["class_scores"], expected, rtol=1e-3)
    assert np.array_equal(named["label"], expected.argmax(1))
    assert np.allclose(named["background_score"], table[:, len(THINGS) :].sum(1) / table.sum(1), rtol=1e-3)
    best = others[:, : len(THINGS) - len(sofas)].max(1)
    assert np.allclose(named["other_score"], best / table.sum(1), rtol=1e-3)
    assert np.array_equal(table[np.arange(len(table)), named["other_class"]], best)

    more = name(["sofa", "gizmo", "zebra", "chair", "couch"], *cache)
    assert np.array_equal(more["class_scores"][:, [4, 2]], named["class_scores"])
    assert same(named, name(["couch", "zebra"]))
    texts = next((tmp_path / "cache").glob("texts-*"))
    texts.write_bytes(texts.read_bytes()[:900])
    assert same(named, name(["couch", "zebra"], *cache))


def test_what_does_not_belong_together_is_refused(run, embed, name, capture, small, tmp_path):
    embed()
    other = shutil.copytree(small.folder, tmp_path / "other")
    (other / "tokenizer.json").write_text('{"model": {"vocab": {"a": 1}}}')
    assert "tokenizer.json: token" in name(["sofa"], model=other, check=False).stderr
    model = transformers.SiglipModel(small.model.config)
    model.save_pretrained(other)
    assert "embedded.h5: expected vectors from" in name(["sofa"], model=other, check=False).stderr
    for views, frame in [(VIEWS, 1), ([(0.5, [[90, 10, 99, 20]])], 0)]:
        proposals = write_proposals(tmp_path / "foreign.h5", capture[0], views, frame)
        done = run(
            "ov2d-detect",
            capture[0],
            "--embed",
            proposals,
            "--siglip",
            other,
            "-o",
            tmp_path / "no.h5",
            check=False,
        )
        assert done.returncode == 1 and "view lies in none of" in done.stderr
    done = run("llm-hier", "-", "--encoder", other, "-o", tmp_path / "no.h5", input="sofa", check=False)
    assert "found siglip" in done.stderr and not (tmp_path / "no.h5").exists()


def test_the_real_tokenizer(real, lib):
    class Array(ctypes.Structure):
        _fields_ = [("ids", ctypes.POINTER(ctypes.c_int32)), ("n", ctypes.c_uint)]

    lib.ov_unigram_read.restype, lib.ov_unigram_tokenize.restype = ctypes.c_void_p, ctypes.POINTER(Array)
    unigram = ctypes.c_void_p(lib.ov_unigram_read(bytes(real.folder / "tokenizer.json"), None))
    rng = random.Random(0)
    noise = ["".join(rng.choices("abcehinorstu  AB19'.,(éß椅🙂", k=rng.randint(1, 30))) for _ in range(300)]
    for text in [*WORDS, *noise, "Crème  Brûlée", "ﬁle ｃabinet", "x-ray", "night_stand"]:
        found = lib.ov_unigram_tokenize(unigram, text.encode()).contents
        expected = real.tokenizer.encode(text.replace("-", " ").replace("_", " ")).ids
        assert found.ids[: found.n] == expected, text


def test_the_real_model(real, embed, name, capture, tmp_path):
    """Its vectors of a crop, of a new word, and of a sample of the shipped prompts."""
    (shipped,) = DATA.glob("texts-siglip-*.h5")
    stored = read(shipped)
    assert [prompt.decode() for prompt in stored["prompts"]] == [f"a photo of a {word}" for word in WORDS]
    texts = real.texts([WORDS[0], WORDS[-2], "telly"])
    least, step = stored["ranges"].T
    assert np.abs(least + step * stored["vectors"][[0, -2]] - texts[:2]).max() < step.max()

    one = write_proposals(tmp_path / "one.h5", capture[0], VIEWS[:1])
    expected = real.crop(capture[1][0], VIEWS[0][1][0], 160)
    assert embed("--shard", "0/3", "--exact", model=real, proposals=one)["vector"][0] @ expected > 0.999
    vector = embed("--shard", "0/3", model=real, proposals=one)["vector"][0]
    assert vector @ expected > 0.97  # in int8, crops of this noise range from 0.98 to 0.998
    named = name(["chair", "telly"], "--cache", tmp_path / "cache", model=real.folder)
    computed = read(tmp_path / "cache" / shipped.name)
    assert len(computed["prompts"]) == 1 and np.abs(computed["vectors"] - texts[2]).max() < 1e-5

    table = least + step * stored["vectors"][:-1]
    distractors = np.delete(table / np.linalg.norm(table, axis=1)[:, None], TABLE.index("tv"), 0)
    e = np.exp(np.vstack([texts[2], distractors]) @ vector * real.model.logit_scale.exp().item())
    assert named["class_scores"][0, 1] == pytest.approx(e[0] / e.sum(), rel=1e-4)
