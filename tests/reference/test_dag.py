"""A seeded walk through settings, goals, edits, dry runs and failures in one OUT, against fresh OUTs
and a model of what each file depends on. WALKS and WALK_STEPS in the environment make it longer."""

import hashlib
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD

BIN = BUILD / "bin"

# Each choice is a value of the variable, and what it means. Choices with one meaning must give one result.
CHOICES = {
    "METHOD": [("", "default"), ("default", "default"), ("2d", "2d")],
    "SEED": [("", 0), ("0", 0), ("1", 1)],
    "LOSS": [("", "lgha"), ("plain", "plain")],
    "ANNOTATION": [("", "base"), ("none", "none")],
    "PROPOSALS": [("", "geometry"), ("scratch", "scratch"), ("rooms/boxes.csv", "file")],
    "CLASSES": [("", "all"), ("chair, bed, sofa, desk", "few"), ("chair;bed; sofa,desk,", "few")],
    "CONFIG": [("quick.yaml", "quick"), ("threads.yaml", "quick"), ("strict.yaml", "strict")],
    "CACHE": [("", None), ("cache", None)],
}
CONFIGS = {
    "quick.yaml": "train3d: {epochs: 1, width: 8}",
    "threads.yaml": "train3d: {threads: 1, width: 8, epochs: 1.0}\nbackproject: {min-score: 0}",
    "strict.yaml": "train3d: {epochs: 1, width: 8}\nbackproject: {min-score: 0.5}",
}
GOALS = {
    "discover": ["labels.h5", "objects.h5", "truth.h5"],
    "train": ["model.h5"],
    "eval": ["predictions.h5", "eval/truth.h5"],
    "view": ["view.html"],
    "lifted.h5": ["lifted.h5"],
}
EDITABLE = ["proposals.h5", "lifted.h5", "labels.h5"]


def dependencies(meant):
    """For each file, the settings and the files that decide it."""
    lifting = [meant["METHOD"], meant["CONFIG"]]
    return {
        "vocab.yaml": ([meant["CLASSES"]], []),
        "scenes.h5": ([], []),
        "eval/scenes.h5": ([], []),
        "truth.h5": ([], ["scenes.h5"]),
        "eval/truth.h5": ([], ["eval/scenes.h5"]),
        "classes.h5": ([], ["vocab.yaml"]),
        "base.h5": ([meant["ANNOTATION"]], ["truth.h5", "vocab.yaml"]),
        "detections.h5": ([], ["scenes.h5", "vocab.yaml"]),
        "priors.h5": (lifting, ["detections.h5", "base.h5", "vocab.yaml"]),
        "lifted.h5": (lifting, ["detections.h5", "priors.h5", "vocab.yaml"]),
        "agnostic.h5": ([meant["SEED"]], ["scenes.h5", "base.h5"]),
        "proposals.h5": (
            [meant["PROPOSALS"]],
            ["scenes.h5"] + ["agnostic.h5"] * (meant["PROPOSALS"] == "scratch"),
        ),
        "labels.h5": ([meant["METHOD"]], ["lifted.h5", "proposals.h5", "base.h5", "vocab.yaml"]),
        "objects.h5": ([meant["METHOD"]], ["labels.h5", "proposals.h5", "base.h5", "vocab.yaml"]),
        "model.h5": ([meant["SEED"], meant["LOSS"], meant["METHOD"]], ["labels.h5", "base.h5", "classes.h5"]),
        "predictions.h5": ([], ["model.h5", "eval/scenes.h5"]),
        "view.html": (
            [],
            ["lifted.h5", "proposals.h5", "labels.h5", "objects.h5", "detections.h5", "truth.h5"],
        ),
    }


def closure(files, graph):
    found = []
    for file in files:
        found += [each for each in closure(graph[file][1], graph) + [file] if each not in found]
    return found


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, digest(path)) for path in folder.rglob("*") if path.is_file()}


class Walk:
    def __init__(self, folder, seed):
        self.folder, self.out, self.random = folder, folder / "out", random.Random(seed)
        self.chosen = {name: choices[0] for name, choices in CHOICES.items()}
        self.made_from = {}  # for each file, its settings and inputs when it was last made
        self.edits = {}  # the edits that are in place
        self.precious = set()  # digests of every edit and every trained model
        self.tool("scene-synth", "--rooms=5", "--frames=2", "--width=64", "-o", "rooms")
        for name, text in CONFIGS.items():
            (folder / name).write_text(text)
        (folder / "launcher").write_text('#!/bin/bash\n[[ $2 != "$FAILING" ]] && exec "${@:2}"\n')
        (folder / "launcher").chmod(0o755)

    def tool(self, name, *words, check=True, env=None):
        done = subprocess.run([BIN / name, *words], cwd=self.folder, capture_output=True, text=True, env=env)
        assert not check or done.returncode == 0, done.stderr
        return done

    def ov3d(self, *words, **options):
        variables = [f"{name}={value}" for name, (value, _) in self.chosen.items()]
        return self.tool("ov3d", "DATASET=synthetic", "DATA=rooms", "OUT=out", *variables, *words, **options)

    def graph(self):
        return dependencies({name: meaning for name, (_, meaning) in self.chosen.items()})

    def key(self, file):
        settings, inputs = self.graph()[file]
        return settings, [digest(self.out / each) for each in inputs]

    def run_and_check(self, goal, *words, **options):
        """Runs, and checks that only what was out of date was made."""
        files = closure(GOALS[goal], self.graph())
        before = snapshot(self.out)
        done = self.ov3d(goal, *words, **options)
        after = snapshot(self.out)
        for file in self.graph():
            path = self.out / file
            stale = path not in before or self.made_from.get(file) != self.key(file)
            if after.get(path) != before.get(path):
                assert stale and file in files + ["vocab.yaml"], f"{file} was made needlessly\n{done.stderr}"
                self.made_from[file] = self.key(file)
                self.edits.pop(file, None)
            elif done.returncode == 0 and file in files:
                assert not stale, f"{file} was not made again\n{done.stderr}"
        self.precious |= {digest(self.out / "model.h5"), digest(self.out / "agnostic.h5")} - {None}
        assert self.precious <= {content for _, content in after.values()}
        return done, files

    def run(self):
        goal = self.random.choice(list(GOALS))
        before = snapshot(self.out)
        up_to_date = self.ov3d("-q", goal, check=False).returncode == 0
        self.ov3d("-n", goal)
        assert snapshot(self.out) == before
        done, files = self.run_and_check(goal, self.random.choice(["-j1", "-j2"]))
        assert not up_to_date or "\n+ " not in "\n" + done.stderr
        assert self.ov3d("-q", goal, check=False).returncode == 0

        fresh = self.folder / "fresh"
        shutil.rmtree(fresh, ignore_errors=True)
        for file in (file for file in files if file in self.edits):
            self.ov3d(file, "OUT=fresh", "CACHE=")
            (fresh / file).write_bytes(self.edits[file])
        assert self.ov3d(goal, "OUT=fresh", "CACHE=", "CONFIG=" + self.plain_config()).stdout == done.stdout
        assert [file for file in files if digest(fresh / file) != digest(self.out / file)] == []

    def plain_config(self):
        return self.chosen["CONFIG"][1] + ".yaml"

    def change(self):
        name = self.random.choice(list(CHOICES))
        self.chosen[name] = self.random.choice(
            [choice for choice in CHOICES[name] if choice != self.chosen[name]]
        )

    def edit(self):
        file = self.random.choice(EDITABLE)
        if (self.out / file).exists() and file not in self.edits:
            self.tool("box-cat", f"out/{file}", f"--top={self.random.randint(3, 9)}", "-o", f"out/{file}")
            self.edits[file] = (self.out / file).read_bytes()
            self.precious.add(digest(self.out / file))

    def delete(self):
        file = self.random.choice(
            [file for file in self.graph() if file not in ("model.h5", "agnostic.h5", *self.edits)]
        )
        (self.out / file).unlink(missing_ok=True)

    def fail(self):
        failing = self.random.choice(["backproject", "cagnostic3d", "hungarian-match", "train3d", "detect3d"])
        self.run_and_check("eval", "LAUNCH=launcher", check=False, env=os.environ | {"FAILING": failing})

    def refuse(self):
        before = snapshot(self.out)
        wrong = self.random.choice(["SPLIT=nowhere", "EVAL_SPLIT=train", "CONFIG=launcher", "ROUNDS=3"])
        assert self.ov3d("eval", wrong, check=False).returncode == 2
        assert snapshot(self.out) == before


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", 2))))
def test_an_outs_history_never_shows_and_nothing_is_lost(tmp_path: Path, seed):
    walk = Walk(tmp_path, seed)
    for _ in range(int(os.environ.get("WALK_STEPS", 6))):
        for event in walk.random.choices(
            [walk.change, walk.edit, walk.delete, walk.fail, walk.refuse], [6, 3, 1, 2, 1], k=3
        ):
            event()
        walk.run()
