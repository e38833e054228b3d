"""train3d under mpirun, with every rank on this machine."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BUILD

pytestmark = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BUILD / "lib" / "ov3d-mpi.so").exists()), reason="no MPI"
)

# Shared memory between the ranks, and loopback to their launcher.
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader".split()
)
MPIRUN += "--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0".split()
NETWORKS = {
    "sparse": ["--width", 8],
    "uni3detr": ["--preset", "uni3detr", "--width", 32, "--voxel", 0.2, "--queries", 16],
}


def command(mixed_rooms, model, *options):
    line = [BUILD / "bin" / "train3d", *mixed_rooms.training, "--loss", "both", "-o", model, *options]
    return list(map(str, line))


def train(ranks, mixed_rooms, model, *options):
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    return subprocess.run(
        launcher + command(mixed_rooms, model, *options), capture_output=True, text=True, timeout=120
    )


def assert_same_run(model, log, expected_model, expected_log):
    found, expected = (np.genfromtxt(path, delimiter=",", skip_header=1) for path in (log, expected_log))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5)
    with h5py.File(model) as ours, h5py.File(expected_model) as theirs:
        gaps = np.concatenate(
            [(ours["weights"][name][:] - value).ravel() for name, value in theirs["weights"].items()]
        )
    # AdamW turns a gradient that is all rounding into a whole step, which a few weights take.
    assert np.quantile(np.abs(gaps), 0.99) < 2e-5


@pytest.mark.parametrize("preset", NETWORKS)
def test_ranks_equal_one_and_resume_on_another_number(mixed_rooms, tmp_path, preset):
    """Two ranks split the three scenes unequally; of three, one has no annotated box."""
    paths = {name: (tmp_path / f"{name}.h5", tmp_path / f"{name}.csv") for name in ("alone", "shared")}

    def run(ranks, name, *more):
        return train(
            ranks,
            mixed_rooms,
            paths[name][0],
            *NETWORKS[preset],
            "--epochs",
            3,
            "--log",
            paths[name][1],
            *more,
        )

    assert run(1, "alone").returncode == 0
    stopped = run(2, "shared", "--stop-after", 2)
    assert stopped.returncode != 0 and "stopped after step 2 of 3" in stopped.stderr
    resumed = run(3, "shared")
    assert resumed.returncode == 0 and resumed.stderr.count("resuming from step 2") == 1
    assert_same_run(*paths["shared"], *paths["alone"])
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "alone.csv",
        "alone.h5",
        "shared.csv",
        "shared.h5",
    ]


@pytest.mark.parametrize(
    ("fate", "message"),
    [
        (signal.SIGKILL, ""),
        (signal.SIGSTOP, "no answer from the other ranks in 2 s"),
        (signal.SIGUSR1, "stopped after"),
    ],
)
def test_one_rank_ends_the_job(mixed_rooms, tmp_path, fate, message):
    model, checkpoint = tmp_path / "model.h5", tmp_path / "model.h5.checkpoint"
    options = ["--width", 8, "--epochs", 100000, "--rank-timeout", 2, "--checkpoint-seconds", 0.05]
    job = subprocess.Popen(
        [*MPIRUN, "-n", "2", *command(mixed_rooms, model, *options)], stderr=subprocess.PIPE, text=True
    )
    try:
        while not checkpoint.exists():
            assert job.poll() is None
            time.sleep(0.02)
        ranks = " ".join(
            path.read_text() for path in Path(f"/proc/{job.pid}/task").glob("*/children")
        ).split()
        os.kill(int(ranks[-1]), fate)
        said = job.communicate(timeout=60)[1]
    finally:
        job.terminate()
    assert job.returncode != 0 and message in said and not model.exists()


def test_ranks_that_differ_are_refused(mixed_rooms, tmp_path):
    first, second = (
        ["-n", "1", *command(mixed_rooms, tmp_path / "model.h5", "--seed", seed)] for seed in (1, 2)
    )
    done = subprocess.run([*MPIRUN, *first, ":", *second], capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and "expected the same inputs and settings on all 2 ranks" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_rank_without_a_scene_is_refused(mixed_rooms, tmp_path):
    done = train(2, mixed_rooms, tmp_path / "model.h5", "--batch", 1)
    assert done.returncode != 0 and "a scene or more for each of 2 ranks" in done.stderr
