"""ov2d-import against pycocotools and known answers."""

import json

import h5py
import numpy as np
import pytest
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 80, 60


class Case:
    def __init__(self, run, scenes, folder):
        self.run, self.scenes, self.folder = run, scenes, folder
        with h5py.File(scenes) as file:
            self.paths = list(file["frame_paths"].asstr())
        self.vocab = self.save("vocab.yaml", "[monitor, {name: couch, aliases: [settee]}]")

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def index(self, scale=1, **changes):
        size = {"width": WIDTH * scale, "height": HEIGHT * scale}
        images = [
            {"id": 10 + i, "coco_url": f"/data/{path}", **size} for i, path in enumerate(self.paths[:3])
        ]
        categories = [
            {"id": 7, "name": "monitor_(computer_equipment)"},
            {"id": 3, "name": "lounge", "synonyms": ["settee"]},
            {"id": 90, "name": "zebra"},
        ]
        return self.save("index.json", {"images": images, "categories": categories, **changes})

    def load(self, *args):
        self.run("ov2d-import", self.scenes, *args, "--vocab", self.vocab, "-o", self.folder / "out.h5")
        with h5py.File(self.folder / "out.h5") as file:
            return {name: file[name][:] for name in file}

    def refusal(self, *args):
        out = self.folder / "refused.h5"
        done = self.run("ov2d-import", self.scenes, *args, "--vocab", self.vocab, "-o", out, check=False)
        assert done.returncode in (1, 2) and done.stderr.count("\n") == 1
        assert not out.exists() and not list(self.folder.glob(".ov3d*"))
        return done.stderr


@pytest.fixture(scope="module")
def scenes(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    run("scene-synth", "-o", folder / "data", "--rooms", 2, "--frames", 2, "--width", WIDTH)
    run("scene-import", folder / "data", "-o", folder / "scenes.h5")
    return folder / "scenes.h5"


@pytest.fixture
def case(run, scenes, tmp_path):
    return Case(run, scenes, tmp_path)


def result(**changes):
    return {"image_id": 10, "category_id": 7, "score": 0.5, "bbox": [10, 20, 30, 40], **changes}


def encode(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def mask_of(file, row):
    counts = file["mask_rle"][file["mask_offsets"][row] : file["mask_offsets"][row + 1]].tobytes()
    return coco_mask.decode({"size": file["mask_size"][row][::-1].tolist(), "counts": counts})


def test_results_in_any_order_are_named_rescaled_and_grouped(case):
    results = [
        result(image_id=12, score=1e-1),
        result(category_id=3, score=0.2),
        result(category_id=90),
        result(image_id="12", score=0.3, bbox=[-8, 100, 50, 50]),
        result(score=0.4, extra={"score": 9, "bbox": [1]}),
    ]
    out = case.load(case.save("results.json", results), "--index", case.index(scale=2))
    assert out["offsets"].tolist() == [0, 2, 2, 4]  # the second frame has none; the fourth was not looked at
    assert out["frame_offsets"].tolist() == [0, 2, 3]
    assert out["label"].tolist() == [1, 0, 0, 0]
    assert np.allclose(out["score"], [0.2, 0.4, 0.1, 0.3])
    assert np.allclose(out["box"][[0, 3]], [[5, 10, 20, 30], [0, 50, 21, 60]])


def test_rle_masks_and_their_bounds_equal_pycocotools(case):
    rng = np.random.default_rng(0)
    masks = [rng.random((HEIGHT, WIDTH)) < share for share in [0.002, 0.01, 0.5, 0.99, 1.0] * 4]
    results = [result(segmentation=encode(mask), bbox=None) for mask in masks]
    results.append(result(segmentation={"size": [4, 4], "counts": [5, 2, 2, 2, 5]}, bbox=None))
    out = case.load(case.save("results.json", results), "--index", case.index())
    for row, mask in enumerate(masks):
        x, y, w, h = coco_mask.toBbox(encode(mask))
        assert np.array_equal(mask_of(out, row), mask)
        assert np.allclose(out["box"][row], [x, y, x + w, y + h])
    assert out["box"][-1].tolist() == [20, 15, 60, 45]


def test_polygons_fill_as_in_pycocotools(case):
    rng = np.random.default_rng(1)
    shapes = [(rng.random((2, 10)) * 100 - 10).tolist() for _ in range(20)]
    out = case.load(case.save("r.json", [result(segmentation=s) for s in shapes]), "--index", case.index())
    for row, polygons in enumerate(shapes):
        expected = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, HEIGHT, WIDTH)))
        assert (mask_of(out, row) != expected).mean() < 0.01


def test_category_positions_are_never_guessed(case):
    args = case.save("results.json", [result(category_id=1)]), "--index", case.index()
    assert "--categories" in case.refusal(*args)
    assert case.load(*args, "--categories", "from-0")["label"].tolist() == [1]
    assert case.load(*args, "--categories", "from-1")["label"].tolist() == [0]


@pytest.mark.parametrize(
    "results, message",
    [
        ("", "empty"),
        ("// results\n[]", "comment"),
        (json.dumps([result()])[:-5], "invalid JSON"),
        ([result(), result(score=float("nan"))], "invalid JSON"),
        ([result(), result(score=85)], "record 2: expected a score from 0 to 1"),
        ([result(score=None)], "expected a score"),
        ({"results": [result()]}, "expected a list of results"),
        ([result(image_id=5)], "image_id"),
        ([result(bbox=[1, 2, 3])], "bbox"),
        ([result(bbox=[900, 700, 30, 40])], "leave their 80x60 image"),
        ([result(segmentation={"size": [4, 5], "counts": "52203"})], "runs that fill"),
        ([result(segmentation={"size": [4, 4], "counts": "5~"})], "RLE"),
    ],
)
def test_bad_results_are_refused(case, results, message):
    said = case.refusal(case.save("results.json", results), "--index", case.index())
    assert "results.json" in said and message in said


@pytest.mark.parametrize("results", [[], [result(category_id=90)]])
def test_finding_nothing_is_a_result(case, results):
    assert len(case.load(case.save("results.json", results), "--index", case.index())["label"]) == 0


def test_an_index_of_other_images_is_refused(case):
    results = case.save("results.json", [result()])
    other = {"id": 10, "file_name": "scans/elsewhere/color/0.jpg"}
    turned = {"id": 10, "file_name": case.paths[0], "width": HEIGHT, "height": WIDTH}
    assert "elsewhere" in case.refusal(results, "--index", case.index(images=[other]))
    assert "turned" in case.refusal(results, "--index", case.index(images=[turned]))
    assert "--index" in case.refusal(results)


def test_grounded_sam_in_both_versions(case):
    mask = np.zeros((HEIGHT, WIDTH))
    mask[5:9, 3:7] = 1
    found = {"class_name": "Settee", "bbox": [2, 4, 20, 40], "segmentation": encode(mask), "score": [0.75]}
    second = {"image_path": case.paths[0], "annotations": [found], "img_width": 160, "img_height": 120}
    first = [
        {"value": 0, "label": "background"},
        {"value": 1, "label": "monitor", "logit": 0.5, "box": [1, 2, 3, 4]},
    ]
    single = case.save("sam/anything.json", second)
    case.save(f"sam/{case.paths[1][:-4]}/mask.json", first)
    out = case.load(case.folder / "sam")
    assert out["box"].tolist() == [[1, 2, 10, 20], [1, 2, 3, 4]]
    assert out["label"].tolist() == [1, 0] and out["score"].tolist() == [0.75, 0.5]
    assert np.array_equal(mask_of(out, 0), mask)
    assert len(case.load(single)["box"]) == 1


def test_yolo_boxes_polygons_scores_and_tracks(case):
    lines = ["1 0.5 0.5 0.25 5e-1", "0 0.5 0.5 1 1 0.25 17", "1 0.25 0.5 0.5 0.5 0.5 1 0.25 1 0.75"]
    case.save(f"labels/{case.paths[1][:-4]}.txt", "\r\n".join(lines + [""] + lines))
    assert "--names" in case.refusal(case.folder / "labels")
    out = case.load(
        case.folder / "labels", "--names", case.save("data.yaml", "names: {0: couch, 1: monitor}")
    )
    assert out["offsets"].tolist() == [0, 0, 3, 3, 3]
    assert out["box"].tolist() == [[30, 15, 50, 45], [0, 0, 80, 60], [20, 30, 40, 60]]
    assert out["label"].tolist() == [0, 1, 0] and out["score"].tolist() == [1, 0.25, 0.75]
    assert mask_of(out, 2).sum() == 20 * 30


def test_yolo_passes_over_what_is_no_detection(case):
    lines = ["1 0.31", "0", "1 0.5 0.5 0.9", "0 0.1 0.1 0.2 0.2 0.8", "1 0.25 0.5 0.5 0.5 0.5 1 0.25 1 0.75"]
    case.save(f"labels/{case.paths[1][:-4]}.txt", "\n".join(lines))
    case.save("labels/classes.txt", "1 monitor\n0 couch\n")
    case.save("labels/notes.json", {"info": "mine"})
    said = case.run("ov2d-import", case.scenes, case.folder / "labels", "-o", case.folder / "all.h5").stderr
    assert "skipped 2 files" in said and "skipped 4 lines" in said
    out = case.load(case.folder / "labels")
    assert out["box"].tolist() == [[20, 30, 40, 60]] and out["label"].tolist() == [0]
    assert case.load(case.folder / "labels", "--bbox", "cxcywh")["box"].tolist()[0] == [0, 0, 16, 12]
    names = case.save("names.txt", "1: couch\n2: monitor\n")
    assert "numbered from 0" in case.refusal(case.folder / "labels", "--names", names)


def random_corners(n, seed):
    """As a detector's: some are cut by the image's edges."""
    rng = np.random.default_rng(seed)
    centre, size = rng.random((n, 2)), rng.uniform(0.1, 0.5, (n, 2))
    return np.clip(np.c_[centre - size / 2, centre + size / 2], 0, 1) * ([WIDTH, HEIGHT] * 2)


FORMS = {
    "xywh": lambda c: np.c_[c[:, :2], c[:, 2:] - c[:, :2]],
    "xyxy": lambda c: c,
    "cxcywh": lambda c: np.c_[(c[:, :2] + c[:, 2:]) / 2, c[:, 2:] - c[:, :2]],
    "yxyx": lambda c: c[:, [1, 0, 3, 2]],
}
SCALES = {"pixels": [WIDTH, HEIGHT], "fractions": [1, 1], "1000x1000": [1000, 1000]}


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_boxes_of_any_form_are_right_or_refused_with_their_options(case, kind, form, scale):
    corners = random_corners(40, seed=len(form + scale))
    boxes = FORMS[form](corners / ([WIDTH, HEIGHT] * 2) * (SCALES[scale] * 2)).tolist()
    if kind == "coco":
        usual = "xywh", "pixels"
        args = case.save("r.json", [result(bbox=box) for box in boxes]), "--index", case.index()
    else:
        usual = "cxcywh", "fractions"
        case.save(f"labels/{case.paths[0][:-4]}.txt", "\n".join("0 {} {} {} {}".format(*b) for b in boxes))
        args = case.folder / "labels", "--names", case.save("names.txt", "monitor")
    options = ["--bbox", form] + ["--bbox-scale", scale] * (scale != usual[1])
    if (form, scale) == usual:
        options = []
    else:
        assert " ".join(options) + " (" in case.refusal(*args)
    np.testing.assert_allclose(case.load(*args, *options)["box"], corners, atol=1e-4)


@pytest.mark.parametrize("size", [(10, 10), (128, 128), (80, 45)])
def test_boxes_of_a_resized_or_padded_image(run, tmp_path, size):
    run("scene-synth", "-o", tmp_path / "data", "--rooms", 1, "--frames", 6, "--width", WIDTH)
    run("scene-import", tmp_path / "data", "-o", tmp_path / "scenes.h5")
    case = Case(run, tmp_path / "scenes.h5", tmp_path)
    index = case.index(images=[{"id": i, "file_name": path} for i, path in enumerate(case.paths)])
    corners = random_corners(180, seed=0)
    boxes = FORMS["xywh"](corners / ([WIDTH, HEIGHT] * 2) * (size * 2)).tolist()
    args = (
        case.save("r.json", [result(bbox=b, image_id=i // 30) for i, b in enumerate(boxes)]),
        "--index",
        index,
    )
    scale = "{}x{}".format(*size)
    assert f"--bbox-scale {scale}" in case.refusal(*args)
    np.testing.assert_allclose(case.load(*args, "--bbox-scale", scale)["box"], corners, atol=1e-4)


def test_ordinary_boxes_are_not_refused(case):
    for seed, n in enumerate([1, 2, 3, 5, 8, 20, 200] * 2):
        corners = random_corners(n, seed)
        grown = corners + np.tile(corners[:, 2:] - corners[:, :2], 2) * [-0.1, -0.1, 0.1, 0.1] * (seed % 2)
        results = [result(bbox=box) for box in FORMS["xywh"](grown).tolist()] + [result(bbox=[0] * 4)] * 9
        assert len(case.load(case.save("r.json", results), "--index", case.index())["box"]) == n


def test_classes_that_the_detector_lacks_are_named(case):
    args = case.save("r.json", [result()]), "--index", case.index(), "-o", case.folder / "out.h5"
    vocab = case.save("more.txt", "monitor, lamp, zebra, mug")
    said = case.run("ov2d-import", case.scenes, *args, "--vocab", vocab).stderr
    assert "2 of the vocabulary's 4 classes were never looked for" in said and ": lamp, mug\n" in said
    assert "never" not in case.run("ov2d-import", case.scenes, *args, "--vocab", case.vocab).stderr


def test_joining_keeps_every_column(case):
    results = [result(segmentation=encode(np.eye(HEIGHT, WIDTH))), result(image_id=12)]
    case.load(case.save("results.json", results), "--index", case.index())
    own = (case.folder / "out.h5").rename(case.folder / "own.h5")
    with h5py.File(own, "r+") as file:
        file["class_scores"], file["vector"] = [[0.5, 0.25], [0.125, 0]], [[1, 2, 3], [4, 5, 6]]
        expected = {name: file[name][:] for name in file}
    for name, values in case.load(own).items():
        assert np.array_equal(values, expected.pop(name)), name
    assert not expected


def test_a_long_file_keeps_its_order_and_names_its_first_fault(case):
    scores = np.random.default_rng(0).random(6000)
    results = [result(score=score, image_id=[10, 12][i % 2]) for i, score in enumerate(scores)]
    options = "--index", case.index()
    out = case.load(case.save("results.json", results), *options)
    np.testing.assert_equal(out["score"], np.r_[scores[::2], scores[1::2]].astype(np.float32))
    results[5000]["score"] = results[5500]["score"] = 2
    assert "record 5001:" in case.refusal(case.save("results.json", json.dumps(results)[:-9]), *options)


def test_records_longer_than_a_block_after_a_byte_order_mark(case):
    scores = np.random.default_rng(0).random(4000)
    results = [result(score=score) for score in scores]
    for record in results[2000::500]:
        record["extra"] = ["x" * 70_000, {"score": 7}]
    text = "\ufeff" + json.dumps(results, indent=1)
    out = case.load(case.save("results.json", text), "--index", case.index())
    np.testing.assert_equal(out["score"], scores.astype(np.float32))
    assert f"byte {len(text.encode()) - 1}:" in case.refusal(
        case.save("results.json", text[:-1]), "--index", case.index()
    )
