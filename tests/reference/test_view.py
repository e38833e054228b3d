"""scene-view and eval-report on generated rooms; the pages are used in headless Chromium."""

import io
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

ODD_CLASS = '</script><img src=x onerror="alert(1)"> $& \'<!--'
ODD_FILE = "<b>$labels'"


@pytest.fixture(scope="module")
def files(run, tmp_path_factory):
    """Two rooms, and labels that are their truth but for a misnamed first box and a weak second one."""
    folder = tmp_path_factory.mktemp("view")
    for command in (
        "scene-synth -o rooms --rooms 2 --frames 6 --width 128",
        "scene-import rooms -o scenes.h5 --truth truth.h5",
        "ov2d-import scenes.h5 rooms/results.json --index rooms/index.json -o detections.h5",
    ):
        run(*command.split(), cwd=folder)
    with h5py.File(shutil.copy(folder / "truth.h5", folder / f"{ODD_FILE}.h5"), "r+") as labels:
        names, boxes = list(labels.pop("classes").asstr()), labels["box"][:]
        labels["classes"] = [*names, ODD_CLASS]
        labels["label"][0] = len(names)
        labels["score"][:] = [0.9, 0.4, *[0.8] * (len(boxes) - 2)]
        labels["frame"] = np.full(len(boxes), 3, np.int32)
        labels["box2d"] = np.tile(np.float32([10, 20, 60, 50]), (len(boxes), 1))
        labels["proposal_box"] = boxes + np.float32([0.1, 0, 0, 0, 0, 0, 0])
    return folder


@pytest.fixture
def open_page(tab, run, files):
    def call(*command):
        run(*command, "-o", "page.html", cwd=files)
        tab.goto((files / "page.html").as_uri())
        return tab

    return call


@pytest.fixture
def page(open_page):
    return open_page("scene-view", "scenes.h5", "truth.h5", f"{ODD_FILE}.h5", "--detections", "detections.h5")


def share_of(picture, colour):
    return (np.abs(np.asarray(picture.convert("RGB")) - np.array(colour)) < 16).all(-1).mean()


def first_scene_boxes(files):
    with h5py.File(files / "truth.h5") as truth:
        return truth["box"][: truth["offsets"][1]]


def test_the_page_draws_points_and_evaluates_boxes(page, files):
    count, summary = len(first_scene_boxes(files)), page.locator(".layer", has_text=ODD_FILE)
    assert f"{count - 1} TP, 0 FP, 1 FN" in summary.inner_text()
    summary.get_by_role("slider").fill("0.5")
    assert f"{count - 1} of {count} boxes: {count - 2} TP, 0 FP, 2 FN" in summary.inner_text()

    page.get_by_label("Colour by").select_option("true or false positive")
    page.get_by_label("Names").uncheck()
    picture = Image.open(io.BytesIO(page.locator("canvas").screenshot()))
    assert 0.4 < share_of(picture, (0x20, 0x24, 0x2C)) < 0.9
    assert share_of(picture, (0x3D, 0xDC, 0x84)) > 0.001

    page.keyboard.press("ArrowRight")
    assert page.url.endswith("#scene0001_00")
    assert ", 0 FP, 0 FN" in summary.inner_text()


def test_a_click_shows_where_a_label_came_from(page):
    tag = page.locator(".tag").first
    assert tag.inner_text() == f"{ODD_CLASS} 0.90"
    tag.click()
    assert f"{ODD_CLASS}, in {ODD_FILE}" in page.locator("#details").inner_text()
    assert "3D proposal" in page.locator("#legend").inner_text()
    assert "frame 3" in page.locator("#frame").inner_text()
    rectangle = page.locator("#frame rect")
    assert [rectangle.get_attribute(name) for name in ("x", "y", "width", "height")] == [
        "10",
        "20",
        "50",
        "30",
    ]

    place = tag.bounding_box()
    page.keyboard.press("Escape")
    assert page.locator("#details").inner_text() == ""
    page.mouse.click(place["x"] + place["width"] / 2, place["y"] + place["height"] + 3)
    assert "centre" in page.locator("#details").inner_text()


def test_the_report_has_scores_curves_and_names_as_text(open_page, files):
    rows = "".join(f"{step},{1 / (1 + step)},nan\n" for step in range(1000))
    (files / "log.csv").write_text(f"step,<i>loss,never\n{rows}1000,0.")
    page = open_page("eval-report", f"{ODD_FILE}.h5", "truth.h5", f"{ODD_FILE}.h5", "--log", "log.csv")
    assert page.locator("h2").all_inner_texts() == ["truth", ODD_FILE, "Training"]
    assert page.locator("table").first.locator("tr").last.inner_text().split()[-2:] == ["100.0", "100.0"]
    assert page.locator("figure", has_text=ODD_CLASS).count() == 2
    curve = page.locator("section").last.locator("figure")
    assert curve.locator("figcaption").all_inner_texts() == ["<i>loss"]
    heights = [
        float(point.split(",")[1]) for point in curve.locator("polyline").get_attribute("points").split()
    ]
    assert heights == sorted(heights) and heights[0] < heights[-1]


def test_a_picture_draws_a_box_where_the_camera_sees_it(run, files):
    """A small box two metres along the ray of one pixel must be drawn at that pixel, and only there."""
    run("scene-synth", "-o", "one", "--rooms", 1, "--frames", 1, "--width", 200, cwd=files)
    run("scene-import", "one", "-o", "one.h5", cwd=files)
    sens = (files / "one/scans/scene0000_00/scene0000_00.sens").read_bytes()
    k, pose = (np.frombuffer(sens, "<f4", 16, at + len("generated")).reshape(4, 4) for at in (12, 304))
    centre = (pose @ [2 * (150 - k[0, 2]) / k[0, 0], 2 * (40 - k[1, 2]) / k[1, 1], 2, 1])[:3]
    (files / "small.csv").write_text(
        "scene,class,x,y,z,l,w,h,yaw\nscene0000_00,a,{},{},{},.05,.05,.05,0\n".format(*centre)
    )
    run("scene-view", "one.h5", "-o", "bare.png", cwd=files)
    run("scene-view", "one.h5", "--truth", "small.csv", "-o", "boxed.png", cwd=files)
    bare, boxed = (np.asarray(Image.open(files / name)) for name in ("bare.png", "boxed.png"))
    scale = bare.shape[1] / 200
    rows, columns = np.nonzero((bare != boxed).any(-1))
    assert rows.max() / scale == pytest.approx(43.5, abs=1.5)
    assert (columns.min() + columns.max()) / 2 / scale == pytest.approx(150.5, abs=1.5)


def test_a_mesh_has_closed_bars_along_every_edge(run, files):
    run("scene-view", "scenes.h5", "truth.h5", "--scene", "scene0000_00", "-o", "mesh.ply", cwd=files)
    header, body = (files / "mesh.ply").read_bytes().split(b"end_header\n", 1)
    n_vertices, n_faces = (
        int(line.split()[2]) for line in header.splitlines() if line.startswith(b"element")
    )
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)], n_vertices)
    faces = np.frombuffer(body, [("n", "u1"), ("corners", "<i4", 3)], n_faces, vertices.nbytes)["corners"]
    boxes, thickness = first_scene_boxes(files), 0.015
    volume = np.linalg.det(vertices["xyz"][faces].astype(float)).sum() / 6
    assert volume == pytest.approx(4 * (boxes[:, 3:6] + thickness).sum() * thickness**2, rel=0.01)
    assert faces.min() > 10000
