"""eval-ap's tables of several results and IoUs."""

import csv
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import markdown
import pytest

ODD = ["=1+1", "a|b *c* <b>", "[x](y) `z` &amp;", "50% $_#{}^~\\end", "*--é"]


@pytest.fixture
def files(tmp_path):
    """Unit cubes. `near` is off by 0.4, an IoU of 0.43; `half` has every other one, exactly."""
    for name, shift, step in [("truth", 0, 1), ("near", 0.4, 1), ("half", 0, 2)]:
        rows = [["room", label, 10 * i + shift, 0, 0, 1, 1, 1, 0] for i, label in enumerate(ODD)][::step]
        with open(tmp_path / f"{name}.csv", "w") as file:
            csv.writer(file).writerows([["scene", "class", *"xyzlwh", "yaw"], *rows])
    return [tmp_path / f"{name}.csv" for name in ("truth", "near", "half")]


def test_a_row_for_each_result(run, files, tmp_path):
    run("eval-ap", *files, "--iou", "0.25,0.5", "-o", tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "result,mean AP25,mean AR25,mean AP50,mean AR50",
        "near,100.00,100.00,0.00,0.00",
        "half,60.00,60.00,60.00,60.00",
    ]
    assert re.search(
        r"\nhalf( +60.00){4}\nprotocol: .*IoU > 0.25, 0.5;",
        run("eval-ap", *files, "--iou=0.25", "--iou=.5").stdout,
    )


def test_json_lists_the_single_scores(run, files):
    singles = [
        json.loads(run("eval-ap", files[0], result, "--iou", iou, "--json").stdout) | {"result": result.stem}
        for result in files[1:]
        for iou in (0.5, 0.25)
    ]
    assert json.loads(run("eval-ap", *files, "--iou", "0.5,0.25", "--format", "json").stdout) == singles


def test_a_flag_overrides_the_settings_iou(run, files, tmp_path):
    (tmp_path / "a.yaml").write_text("eval-ap: {iou: 0.5}")
    for flags, iou in [([], 0.5), (["--iou", 0.1], 0.1)]:
        scores = json.loads(
            run("eval-ap", *files[:2], "--config", tmp_path / "a.yaml", *flags, "--json").stdout
        )
        assert scores["protocol"]["iou"] == iou


def test_names_stay_text_in_csv_and_markdown(run, files):
    options = [*files, "--per-class", "--name", ODD[1], "--name", "two\nlines", "--format"]
    rows = list(csv.reader(run("eval-ap", *options, "csv").stdout.splitlines(keepends=True)))
    assert [row[0] for row in rows] == ["class", "'=1+1", *ODD[1:], "mean"]
    assert rows[0][1::2] == [f"{ODD[1]} AP25", "two\nlines AP25"]
    page = markdown.markdown(run("eval-ap", *options, "markdown").stdout, extensions=["tables"])
    table = ElementTree.fromstring(f"<p>{page}</p>").find("table")
    cells = [[cell.text for cell in row] for row in table.iter("tr")]
    assert [row[0] for row in cells] == ["class", *ODD, "mean"] and cells[0][3] == "two lines AP25"
    assert [bold.text for bold in table.iter("strong")] == ["100.00"] * 6


def test_names_stay_text_in_latex(run, files, tmp_path):
    run("eval-ap", *files[:2], "-o", tmp_path / "table.tex")
    rows = [line.split(" & ")[0].strip() for line in (tmp_path / "table.tex").read_text().splitlines()]
    assert rows[1:5] == [r"\begin{tabular}{lrr}", r"\toprule", "class", r"\midrule"]
    assert rows[5:10] == [
        "=1+1",
        r"a\textbar{}b {*}c{*} \textless{}b\textgreater{}",
        r"{[}x]{(}y) \textasciigrave{}z\textasciigrave{} \&amp;",
        r"50\% \$\_\#\{\}\textasciicircum{}\textasciitilde{}\textbackslash{}end",
        "{*}-{}-é",
    ]
    if shutil.which("pdflatex"):
        source = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", source], cwd=tmp_path, capture_output=True, check=True)
