"""The page's inventory in headless Chromium, from clicks to a rebuilt result; and box-edit's matching."""

import csv
import io
import re
import shutil

import h5py
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from scipy.spatial.transform import Rotation

HOSTILE = [
    '</script><img src=x onerror="alert(1)"> $& \'<!--',
    "=cmd|' /C calc'!A0",
    'a, "b"; c',
    "__proto__",
    "čaša 杯子 ☕",
]
SCENE, OTHER = "scene0000_00", "scene0001_00"
HEADER = "edit,scene,class,x,y,z,l,w,h,yaw,new_class,new_x,new_y,new_z,new_l,new_w,new_h,new_yaw,note\n"


def write_boxes(path, scenes, ids=True):
    """`scenes` maps a name to its rows of (class, box). Scores fall along the rows."""
    rows = [row for each in scenes.values() for row in each]
    classes = list(dict.fromkeys(name for name, _ in rows))
    with h5py.File(path, "w") as file:
        file["scenes"], file["classes"] = list(scenes), classes
        file["offsets"] = np.cumsum([0, *map(len, scenes.values())])
        file["box"] = np.float32([box for _, box in rows])
        file["label"] = np.int32([classes.index(name) for name, _ in rows])
        file["score"] = np.linspace(0.9, 0.4, len(rows), dtype=np.float32)
        if ids:
            file["id"] = np.concatenate([np.arange(len(each), dtype=np.int32) for each in scenes.values()])


def read_boxes(path, scene=SCENE):
    with h5py.File(path) as file:
        s = list(file["scenes"].asstr()).index(scene)
        rows = slice(*file["offsets"][s : s + 2])
        return list(zip(file["classes"].asstr()[:][file["label"][rows]], file["box"][rows], strict=True))


def names_in(path, scene=SCENE):
    return [name for name, _ in read_boxes(path, scene)]


@pytest.fixture(scope="module")
def rooms(run, tmp_path_factory):
    """A run on two generated rooms."""
    folder = tmp_path_factory.mktemp("correcting")
    run("scene-synth", "-o", "rooms", "--rooms", 2, "--frames", 6, "--width", 96, cwd=folder)
    make(run, folder, "view")
    return folder


def make(run, folder, *words, check=True):
    return run(
        "ov3d", "DATASET=synthetic", "DATA=rooms", "SPLIT=all", "OUT=out", *words, cwd=folder, check=check
    )


@pytest.fixture
def work(rooms, tmp_path):
    return shutil.copytree(rooms, tmp_path / "work", symlinks=True)


@pytest.fixture
def apply(run, work):
    """Applies rows of corrections to boxes. Gives the result's rows and the messages."""

    def call(edits, found, ids=True, header=HEADER, check=True):
        write_boxes(work / "found.h5", {SCENE: found}, ids)
        (work / "edits.csv").write_text(header + edits.replace("@", SCENE))
        done = run(
            "box-edit", "out/scenes.h5", "found.h5", "edits.csv", "-o", "new.h5", cwd=work, check=check
        )
        return read_boxes(work / "new.h5") if done.returncode == 0 else None, done.stderr

    return call


def open_objects(run, tab, work, *words):
    run("scene-view", "out/scenes.h5", *words, "-o", "page.html", cwd=work)
    tab.goto((work / "page.html").as_uri())


def save(tab, path):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path)
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def drag(tab, handle, across, down):
    place = tab.locator(handle).first.bounding_box()
    x, y = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + across, y + down)
    tab.mouse.up()


def shown_box(tab):
    names = ["x", "y", "z", "length", "width", "height", "yaw"]
    values = tab.evaluate("names => names.map((name) => byId(`measure-${name}`).valueAsNumber)", names)
    return np.array(values) * [1, 1, 1, 1, 1, 1, np.pi / 180]


def reload_warns(tab):
    """Reloads the page, in spite of any warning."""
    dialogs = []
    tab.once("dialog", lambda dialog: dialogs.append(dialog.type))
    tab.reload()
    return dialogs == ["beforeunload"]


def test_clicks_reach_the_objects_the_labels_and_the_next_page(run, tab, work):
    found = read_boxes(work / "out/objects.h5")
    tab.goto((work / "out/view.html").as_uri())
    rows = tab.get_by_role("option").filter(has=tab.locator(".photo"))
    assert tab.inner_text("#count") == f"{len(found)} objects"
    assert rows.first.inner_text().split("\n")[0] == found[0][0]
    assert rows.first.locator("img, svg").count() == 1

    rows.nth(0).click()
    tab.click("#delete")
    tab.click("#undo")
    tab.fill("#name", HOSTILE[0])
    rows.nth(1).click()  # leaving the field renames the first, not this one
    tab.keyboard.press("c")
    tab.keyboard.press("Delete")
    tab.click("#merge")
    rows.nth(3).click()
    rows.nth(3).click()
    before = shown_box(tab)
    tab.click("#adjust")
    for handle, across, down, changed in [
        (".height", 0, -25, [2, 5]),
        (".move", 20, 5, [0, 1]),
        (".turn", 30, 0, [6]),
    ]:
        drag(tab, f".handle{handle}", across, down)
        before, previous = shown_box(tab), before
        assert set() < set(np.flatnonzero(before != previous)) <= set(changed)
    saved = save(tab, work / "edits.csv")
    assert [row["edit"] for row in saved] == [
        "origin",
        "rename",
        "confirm",
        "delete",
        "merge",
        "merge",
        "move",
    ]

    told = make(run, work, "view", "EDITS=edits.csv").stderr
    assert "5 of 5 corrections fit" in told
    objects = read_boxes(work / "out/objects.h5")
    kept = [name for name, _ in found]
    assert [name for name, _ in objects] == [HOSTILE[0], kept[1], kept[3], *kept[5:]]
    assert objects[3][1] == pytest.approx(before, abs=0.01)
    assert objects[2][1][3:6].prod() > found[3][1][3:6].prod() + found[4][1][3:6].prod() / 2
    assert names_in(work / "out/labels.h5")[:4] == [name for name, _ in objects[:4]]

    assert not reload_warns(tab)
    assert tab.inner_text("#saved") == "5 corrections, saved"
    assert save(tab, work / "again.csv") == saved
    tab.locator(".correction", has_text="Deleted").get_by_text("revert").click()
    assert tab.inner_text("#count") == f"{len(found) - 1} objects"
    tab.click("#show-stages")
    assert tab.locator(".layer", has_text="lifted").is_visible()


def test_a_missed_object_is_added_by_clicking_its_points(run, tab, work):
    """A cube of 0.4 m on a floor, beside a wall; the click takes neither."""
    side, floor = np.linspace(0, 0.4, 21), np.linspace(-1, 1, 81)
    u, v = (axis.ravel() for axis in np.meshgrid(side, side))
    faces = [np.roll([u, v, np.full_like(u, end)], k, 0).T for k in range(3) for end in (0, 0.4)]
    a, b = (axis.ravel() for axis in np.meshgrid(floor, floor))
    points = np.concatenate([*faces, np.c_[a, b, 0 * a], np.c_[0 * a + 0.43, a, 0.3 * (b + 1)]])
    head = f"ply\nformat ascii 1.0\ncomment up +z\nelement vertex {len(points)}\n"
    head += "".join(f"property float {axis}\n" for axis in "xyz") + "end_header"
    np.savetxt(work / "cube.ply", points, "%.4f", header=head, comments="")
    run("scene-import", "cube.ply", "-o", "out/scenes.h5", cwd=work)
    with h5py.File(work / "out/scenes.h5") as scenes:
        centre, top = (
            scenes["world_from_source"][0].reshape(4, 4)[:3] @ [0.2, 0.2, z, 1] for z in (0.2, 0.4)
        )
    write_boxes(work / "found.h5", {"cube": [("rug", [-0.5, -0.5, 0, 0.5, 0.5, 0.02, 0])]})
    open_objects(run, tab, work, "found.h5")
    tab.click("#add")
    tab.fill("#reach", "0.55")
    x, y = tab.evaluate("at => space.project(new THREE.Vector3(...at)).toArray()", list(top))
    tab.click("canvas", position={"x": x, "y": y})
    tab.fill("#new-name", "crate")
    tab.click("#finish")
    save(tab, work / "edits.csv")
    run("box-edit", "out/scenes.h5", "found.h5", "edits.csv", "-o", "new.h5", cwd=work)
    (name, box), _ = read_boxes(work / "new.h5", "cube")
    assert name == "crate"
    assert box[:6] == pytest.approx([*centre, 0.4, 0.4, 0.4], abs=0.045)
    with h5py.File(work / "new.h5") as new:
        assert list(new["id"]) == [1, 0] and list(new["confirmed"]) == [1, 0]
        assert new["point_offsets"][1] > 500


def test_5000_objects_with_hostile_names_and_earlier_corrections(run, tab, work):
    cells = np.indices((25, 20, 10)).reshape(3, -1).T * 0.12
    names = HOSTILE + [f"thing {i % 50}" for i in range(len(HOSTILE), 4999)] + ["needle"]
    write_boxes(
        work / "many.h5",
        {SCENE: [(name, [*at, 0.1, 0.1, 0.1, 0]) for name, at in zip(names, cells, strict=True)]},
    )
    earlier = f"delete,{OTHER},bed,1,1,1,1,1,1,0,,,,,,,,,why\ndelete,{SCENE},ghost,90,0,0,1,1,1,0\n"
    (work / "old.csv").write_text(HEADER + earlier)
    open_objects(run, tab, work, "many.h5", "--edits", "old.csv", "--scene", SCENE)
    rows = tab.locator(".row")
    assert tab.inner_text("#count") == "5,000 objects" and rows.count() < 30
    assert rows.locator("b").all_inner_texts()[:5] == HOSTILE
    assert "No such object" in tab.locator(".correction", has_text="ghost").inner_text()
    rows.nth(0).click()
    rows.nth(4).click(modifiers=["Shift"])
    tab.click("#confirm")
    tab.select_option("#sort", "Worst first")
    assert rows.first.locator("b").inner_text() == "needle"
    tab.fill("#search", "NEED, thing_49")
    assert tab.inner_text("#count") == "100 of 5,000 objects"
    rows.first.click()
    tab.click("#delete")

    assert reload_warns(tab)
    assert tab.inner_text("#saved") == "8 corrections, not saved"
    saved = save(tab, work / "old.csv")
    assert [row["note"] for row in saved if row["scene"] == OTHER] == ["why"]
    assert not any(row["class"].startswith("=") for row in saved)
    told = run("box-edit", "out/scenes.h5", "many.h5", "old.csv", "-o", "new.h5", cwd=work).stderr
    assert names_in(work / "new.h5") == names[:-1]
    assert "6 of 8 corrections fit" in told and "'ghost'" in told and "no such scene" in told


def test_corrected_objects_without_their_corrections_cannot_be_corrected(run, tab, work, apply):
    apply("confirm,@,chair,1,1,0.5,1,1,1,0\n", [("chair", [1, 1, 0.5, 1, 1, 1, 0])])
    open_objects(run, tab, work, "new.h5")
    assert tab.is_visible("#locked") and not tab.is_visible("#save")


def cube(x, side=1.0):
    return [x, 1, 0.5, side, side, side, 0]


@pytest.mark.parametrize(
    "edits, found, names, message",
    [
        # IoUs: a shift of 0.2 gives 0.67, one of 0.5 gives 0.33, and one of 0.7 gives 0.18.
        ("delete,@,piano,1,1,.5,1,1,1,0", [("desk", cube(1.2)), ("cup", cube(1, 0.1))], ["cup"], "1 of 1"),
        ("delete,@,piano,1,1,.5,1,1,1,0", [("Piano", cube(1.5))], [], "1 of 1"),
        ("delete,@,piano,1,1,.5,1,1,1,0", [("desk", cube(1.5))], ["desk"], "nothing is deleted"),
        ("delete,@,mat,1,1,0,1,1,.01,0", [("mat", [1, 1, 0.02, 1, 1, 0.01, 0])], [], "1 of 1"),
        ("delete,@,a,1,1,.5,1,1,1,0\n" * 2, [("a", cube(1.5)), ("a", cube(1))], ["a"], "1 of 1"),
        ("rename,@,a,1,1,.5,1,1,1,0,B_c", [("z", cube(1.5)), ("b c", cube(3))], ["b c", "b c"], "1 of 1"),
        ("confirm,@,a,1,1,.5,1,1,1,0", [("a", cube(1.7))], ["a", "a"], "line 2: confirm 'a' .* it is added"),
        ("confirm,@,a,90,1,.5,1,1,1,0", [("b", cube(1))], ["b"], "nothing was scanned there"),
        ("move,@,a,1,1,.5,1,1,1,0,b,2", [("c", cube(2))], ["b"], "1 of 1"),
        ("move,@,a,1,1,.5,1,1,1,0,,2", [("c", cube(2)), ("a", cube(1))], ["a", "c"], "1 of 1"),
        ("add,@,a,1,1,.5,1,1,1,0", [("b", cube(1.2))], ["a"], "replaces an object"),
        ("add,@,a,1,1,.5,1,1,1,0", [("b", cube(1.5))], ["a", "b"], "1 of 1"),
    ],
)
def test_a_correction_finds_its_object_by_place(apply, edits, found, names, message):
    rows, told = apply(edits, found)
    assert [name for name, _ in rows] == names
    assert re.search(message, told)


def test_every_pseudo_label_of_a_corrected_object_goes(apply):
    labels = [
        ("desk", cube(1)),
        ("table", cube(1.2)),
        ("shelf", cube(1.5)),
        ("chair", cube(1.7)),
        ("bed", cube(3)),
    ]
    rows, _ = apply("rename,@,desk,1,1,.5,1,1,1,0,bench\ndelete,@,bed,3,1,.5,1,1,1,0", labels, ids=False)
    assert [name for name, _ in rows] == ["bench", "chair"]


@pytest.mark.parametrize("turn, far", [("z", 0), ("x", 0), ("z", 5e6)])
def test_corrections_follow_the_capture_into_other_world_coordinates(run, apply, work, turn, far):
    """They were made in a world that was shifted and turned: about the vertical, or onto its side."""
    run("scene-cat", "out/scenes.h5", "-o", "whole.h5", cwd=work)
    with h5py.File((work / "whole.h5").replace(work / "out/scenes.h5"), "r+") as f:
        source_from_new = np.eye(4)
        source_from_new[:3, :3] = Rotation.from_euler("xyz", [0.3, 0.2, 0.1]).as_matrix()
        source_from_new[:3, 3] = far, 2 * far, 1
        f["world_from_source"][0] = np.linalg.inv(source_from_new).ravel()
    new_from_old = np.eye(4)
    new_from_old[:3, :3] = Rotation.from_euler(turn, 90 if turn == "x" else 30, degrees=True).as_matrix()
    new_from_old[:3, 3] = 3, -2, 0.5
    pose = source_from_new @ new_from_old
    x, y, z, _ = np.linalg.inv(new_from_old) @ [1, 1, 0.5, 1]
    sides, yaw = ("1,.6,.3", -np.pi / 6) if turn == "z" else ("1,.3,.6", 0)
    origin = ",".join(map(str, [*pose[:3, 3], "", "", "", "", *Rotation.from_matrix(pose[:3, :3]).as_quat()]))
    rows, told = apply(
        f"confirm,@,a,{x},{y},{z},{sides},{yaw}\norigin,@,,{origin}",
        [("b", [1, 1, 0.5, 1, 0.6, 0.3, 0])],
        header="edit,scene,class,x,y,z,l,w,h,yaw,qx,qy,qz,qw\n",
    )
    [(name, box)] = rows
    extent = np.abs(Rotation.from_euler("z", box[6]).as_matrix()) @ box[3:6]
    assert name == "a" and [*box[:3], *extent] == pytest.approx([1, 1, 0.5, 1, 0.6, 0.3], abs=1e-3)


def test_a_file_from_a_spreadsheet_reads_the_same(apply):
    header = "\ufeffMy corrections\r\n\r\nScene;Edit;New Class;Class;X;Y;Z;L;W;H;Yaw;Who\r\n"
    rows, _ = apply("# why\r\n@;Rename;b;a;1;1;0,5;1;1;1;0;me\r\n;;;;\r\n", [("a", cube(1))], header=header)
    assert [(name, list(box)) for name, box in rows] == [("b", cube(1))]


@pytest.mark.parametrize(
    "edits, message",
    [
        ("remove,@,a,1,1,1,1,1,1,0", "line 2: edit: expected confirm, .* found 'remove'"),
        ("rename,@,a,1,1,1,1,1,1,0", "line 2: new_class: expected the new name"),
        ("move,@,a,1,1,1,1,1,1,0,b", "line 2: new_x to new_yaw"),
        ("confirm,@,a,1,1,1,1,1,1,0,0.93", "line 2: confirm takes no new_class"),
        ("add,@,a,1,1,nan,1,1,1,0", "line 2: z: expected a number"),
        ("add,@,a,1,1,1,1,0,1,0", "line 2: expected positive sizes"),
        ("confirm,@,a,1,1,1,1,1,1,0\ndelete,@,a,1,1,1,1,1,1,0", "line 3: line 2 corrects the same object"),
        ("merge,@,a,1,1,1,1,1,1,0,a,2\nmerge,@,b,3,1,1,1,1,1,0,b,2", "line 3: new_class: expected 'a'"),
        ('add,@,"a,1,1,1,1,1,1,0', "line 2: a quote is never closed"),
        ("add,hall,a,1,1,1,1,1,1,0", "none of its scenes"),
    ],
)
def test_a_wrong_row_is_refused_with_its_line(apply, work, edits, message):
    rows, told = apply(edits, [("a", cube(1))], check=False)
    assert rows is None and not (work / "new.h5").exists()
    assert re.fullmatch(f"box-edit: edits.csv: {message}.*\n", told)


def test_the_manuals_example_is_read(apply):
    example = (ROOT / "docs/correcting.md").read_text().split("```csv\n")[1].split("```")[0]
    found = [(row[2], [*map(float, row[3:10])]) for row in csv.reader(example.splitlines()[2:-1])]
    lines = [
        line for line in example.replace("office", "@").splitlines(True) if not line.startswith("origin")
    ]
    rows, _ = apply("".join(lines), [*found, ("cup", [3.3, 0.5, 0.85, 0.1, 0.08, 0.1, 0])], header="")
    assert [name for name, _ in rows] == ["chair", "desk", "lamp", "sofa", "mug"]
    assert rows[2][1] == pytest.approx([3, 0.4, 1.05, 0.2, 0.2, 0.4, 0])


def test_training_takes_confirmed_objects_as_ground_truth(run, work):
    """One is new, and one is a ground-truth box again. Neither changes how the other labels are weighted."""
    (work / "quick.yaml").write_text(
        "train3d: {epochs: 1, width: 8}\nhungarian-match: {labels.h5: {max-per-frame: 1}}\n"
    )

    def counts(*words):
        told = make(run, work, "train", "CONFIG=quick.yaml", *words).stderr
        assert re.search("hungarian-match .*--max-per-frame.1 .*labels.h5", told)
        return [*map(int, re.search(r"(\d+) ground-truth boxes and (\d+) pseudo", told).groups())]

    truth, labels = counts()
    name, box = read_boxes(work / "out/base.h5")[0]
    numbers = ",".join(map(str, box))
    small = ",".join(map(str, [*box[:2], box[2] + box[5] / 2, 0.1, 0.1, 0.1, 0]))
    (work / "edits.csv").write_text(f"{HEADER}confirm,{SCENE},{name},{numbers}\nadd,{SCENE},{name},{small}\n")
    assert counts("EDITS=edits.csv") == [truth + 1, labels]


def test_edits_go_with_the_other_variables(run, work):
    (work / "edits.csv").write_text(HEADER)
    plan = make(run, work, "-n", "train", "ROUNDS=2", "EDITS=edits.csv").stdout
    assert re.findall(r"^box-edit scenes.h5 (\S+) .* -o (\S+)$", plan, re.M) == [
        ("uncorrected-labels.h5", "labels.h5"),
        ("uncorrected-revised.h5", "revised.h5"),
    ]
    (work / "my.mk").write_text("labels.h5: lifted.h5\n\t$(call run,box-cat $< -o $@)\n")
    for word, message in [("RULES=my.mk", "make uncorrected-labels.h5"), ("WEIGHTS=my.mk", "WEIGHTS")]:
        assert message in make(run, work, "view", "EDITS=edits.csv", word, check=False).stderr

    make(run, work, "discover", "EDITS=edits.csv")
    for locked in ("false", "true"):
        run("ov3d", "view", "OUT=out", cwd=work)
        assert f'"locked":{locked}' in (work / "out/view.html").read_text()
        (work / "edits.csv").unlink(missing_ok=True)


def test_a_video_has_every_frame_with_the_objects_that_it_sees(run, work):
    run("scene-view", "out/scenes.h5", "-o", "bare/", cwd=work)
    run("scene-view", "out/scenes.h5", "out/objects.h5", "-o", "video/", cwd=work)
    names = sorted(path.name for path in (work / "video").iterdir())
    assert names == [f"{i:06}.jpg" for i in range(6)]
    bare, drawn = (
        np.array([Image.open(work / folder / name) for name in names], int) for folder in ("bare", "video")
    )
    assert drawn.shape == (6, 480, 640, 3)
    changed = (np.abs(drawn - bare).max(-1) > 40).mean((1, 2))
    assert changed.max() < 0.2 and (changed > 0.002).sum() >= 4
    assert run("scene-view", "out/scenes.h5", "-o", "video/", cwd=work, check=False).returncode == 1
