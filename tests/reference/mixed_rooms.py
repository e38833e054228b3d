"""The fixture that tests of training share."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def mixed_rooms(run, tmp_path_factory):
    """Three rooms: the last is not annotated, and labels are of every degree of sureness."""
    folder = tmp_path_factory.mktemp("rooms")
    files = SimpleNamespace(**{name: folder / f"{name}.h5" for name in ("scenes", "truth", "classes")})
    vocab, base, novel = folder / "rooms" / "vocab.yaml", folder / "base.csv", folder / "novel.csv"
    run("scene-synth", "-o", vocab.parent, "--rooms", 3, "--frames", 2, "--width", 64)
    run("scene-import", vocab.parent, "-o", files.scenes, "--truth", files.truth)
    run("llm-hier", vocab, "--encoder", "none", "-o", files.classes)

    def rows(only):
        text = run("box-cat", files.truth, "--vocab", vocab, "--truth", "--only", only).stdout
        return [row[:9] for row in csv.reader(io.StringIO(text))]

    header, *annotated = rows("base")
    scores = np.random.default_rng(0).choice([0.1, 0.25, 0.5, 0.9, 0.9], 1000)
    base.write_text("\n".join(map(",".join, [header] + [r for r in annotated if r[0] != annotated[-1][0]])))
    labels = [[*header, "score"]] + [
        [*row, str(score)] for row, score in zip(rows("novel")[1:], scores, strict=False)
    ]
    labels += [[row[0], "sofa", *row[2:9], "0.35"] for row in labels[1::2]]  # second names
    novel.write_text("\n".join(map(",".join, labels)))
    files.vocab = vocab
    files.training = [
        files.scenes,
        "--base",
        base,
        "--novel",
        novel,
        "--classes",
        files.classes,
        "--batch",
        3,
    ]
    files.training += ["--device", "cpu", "--precision", "float32", "--threads", 1, "--learning-rate", 2e-3]
    files.training += ["--ignore-score", 0.4]
    return files
