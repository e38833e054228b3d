"""What skipping frames, regions and crops saves in ScanNet's rooms, and what it costs in accuracy.

python tests/bench/accuracy_skipping.py --work runs/bench
"""

import argparse
import tempfile
from pathlib import Path

import h5py
from accuracy_discovery import ALL_FRAMES, ALL_REGIONS, ROOMS, accuracy, row
from accuracy_objects import Ablation, measure
from discovery_tasks import DEFAULT, SCANNET60, UNLISTED, Variant, Work
from harness import need_samples

VARIANTS = {
    "Nothing skipped": Variant(masks=ALL_FRAMES + ALL_REGIONS, embed=("--crops", "6")),
    "Crops": Variant(masks=ALL_FRAMES + ALL_REGIONS),
    "Crops and regions": Variant(masks=ALL_FRAMES),
    "Default: crops, regions and frames": DEFAULT,
    "--min-novelty 0.2": Variant(masks=("--min-novelty", "0.2")),
}


def model_work(work: Work, scan: str, variant: Variant) -> str:
    """Frames, regions and crops."""
    with (
        h5py.File(work.model(scan, "--unnamed", "--masks", *variant.masks)) as regions,
        h5py.File(work.proposals(scan, UNLISTED, variant)) as named,
    ):
        return f"{len(regions['frames'])}, {len(regions['score'])}, {named['crops'][:].sum()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="keeps the models' output")
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    need_samples()
    with tempfile.TemporaryDirectory() as scratch:
        work = Work(options.work, Path(scratch), options.threads)
        row("Skipped", *(f"{scan}: frames, regions, crops | F1" for scan in ROOMS), "F1", "Novel AP25 / AP50")
        for name, variant in VARIANTS.items():
            cells = [
                cell
                for scan in ROOMS
                for cell in (
                    model_work(work, scan, variant),
                    measure(work, [scan], UNLISTED, Ablation(variant)),
                )
            ]
            both = measure(work, ROOMS, UNLISTED, Ablation(variant))
            row(name, *cells, both, accuracy(work, ROOMS, SCANNET60, variant))


if __name__ == "__main__":
    main()
