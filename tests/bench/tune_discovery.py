"""Tunes discovery's constants on the training frames and the training room, and prints them as a config file.

    python tests/bench/tune_discovery.py --work runs/bench score-energy mask-rim-rad

It is a coordinate search, over all the constants unless some are named. All classes share them,
and a step is taken only if it helps on both halves of the frames.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from discovery_tasks import EVERYDAY_THINGS, FURNITURE, SCANNET60, Task, Variant, Work, novel_ap
from harness import need_samples, run_tool

TOOLS = "backproject", "hungarian-match"
# The room has about one object a class, so its AP is noisy.
TASKS = {
    "everyday": ("train", EVERYDAY_THINGS, 1.0),
    "furniture": ("train", FURNITURE, 0.7),
    "room": ("room0", SCANNET60, 0.15),
}
AP50_WEIGHT = 0.5
LEAST_GAIN = 0.1  # in weighted points of AP
MOST_STEPS = 3


@dataclass
class Constant:
    value: float
    low: float
    high: float
    tools: list[str]


def read_constants() -> dict[str, Constant]:
    constants: dict[str, Constant] = {}
    for tool in TOOLS:
        table = run_tool(tool, "--show-constants").stdout
        for name, *numbers in re.findall(r"^  (\S+): (\S+) .*\((\S+) to (\S+)\)$", table, re.MULTILINE):
            value, low, high = map(float, numbers)
            constants.setdefault(name, Constant(value, low, high, [])).tools.append(tool)
    return constants


def halve_truth(task: Task, folder: Path) -> list[Path]:
    """Runs of ten scenes go to each half in turn, since neighbouring frames show one room."""
    header, *rows = task.truth.read_text().splitlines(keepends=True)
    scenes = {name: i for i, name in enumerate(dict.fromkeys(row.split(",")[0] for row in rows))}
    paths = [folder / f"{task.name}-{half}.csv" for half in range(2)]
    for half, path in enumerate(paths):
        path.write_text(header + "".join(row for row in rows if scenes[row.split(",")[0]] // 10 % 2 == half))
    return paths


class Search:
    def __init__(self, work: Work, tasks: list[str]) -> None:
        self.work, self.tasks, self.constants = work, [TASKS[name] for name in tasks], read_constants()
        self.truths = {
            task: halve_truth(task, work.scratch) if scan == "train" else [task.truth] * 2
            for scan, task, _ in self.tasks
        }
        self.chosen: dict[str, float] = {}
        self.best = self.objective({})

    def options(self, values: dict[str, float], tool: str) -> tuple[str, ...]:
        return tuple(
            f"--{name}={value:g}" for name, value in values.items() if tool in self.constants[name].tools
        )

    def objective(self, values: dict[str, float]) -> list[float]:
        """On each half."""
        variant, sums = Variant(self.options(values, TOOLS[0]), self.options(values, TOOLS[1])), [0.0, 0.0]
        for scan, task, weight in self.tasks:
            labels = self.work.labels(scan, task, variant)
            for half, truth in enumerate(self.truths[task]):
                ap25, ap50 = novel_ap(truth, labels, task)
                sums[half] += weight * (ap25 + AP50_WEIGHT * ap50)
        return sums

    def step(self, name: str, factor: float) -> bool:
        constant = self.constants[name]
        value = float(f"{self.chosen.get(name, constant.value) * factor:.2g}")
        if not constant.low <= value <= constant.high:
            return False
        reached = self.objective(self.chosen | {name: value})
        gains = [new - old for new, old in zip(reached, self.best, strict=True)]
        print(f"{name} {value:g}: {gains[0]:+.2f} {gains[1]:+.2f}", file=sys.stderr, flush=True)
        if min(gains) <= 0 or mean(gains) < LEAST_GAIN:
            return False
        self.chosen[name], self.best = value, reached
        return True

    def tune(self, name: str, factor: float) -> None:
        for way in factor, 1 / factor:
            steps = 0
            while steps < MOST_STEPS and self.step(name, way):
                steps += 1
            if steps > 0:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="constants, as --show-constants prints them")
    parser.add_argument("--work", type=Path, required=True, help="keeps the models' output")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--factor", type=float, default=1.5, help="of one step")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    need_samples()
    if unknown := set(args.names) - set(read_constants()):
        parser.error(f"no such constant: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        search = Search(Work(args.work, Path(scratch), args.threads), args.tasks)
        for name in args.names or search.constants:
            search.tune(name, args.factor)
    for tool in TOOLS:
        pairs = (
            option.removeprefix("--").replace("=", ": ") for option in search.options(search.chosen, tool)
        )
        print(f"{tool}: {{{', '.join(pairs)}}}")


if __name__ == "__main__":
    main()
