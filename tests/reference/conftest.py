"""Fixtures shared by the reference tests."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from browser import browser, tab  # noqa: F401
from mixed_rooms import mixed_rooms  # noqa: F401
from rgbd import Importer

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OV3D_BUILD", ROOT / "build"))
SAMPLES = Path(os.environ.get("OV3D_SAMPLES", ROOT.parent / "shared" / "data"))


@pytest.fixture(scope="session")
def run():
    """run("eval-ap", a, b) runs a tool or a test driver; with check=False it may fail."""

    def call(name, *args, check=True, **options):
        program = BUILD / "bin" / name
        if not program.exists():
            program = BUILD / "tests" / name
        options.setdefault("text", True)
        done = subprocess.run([program, *map(str, args)], capture_output=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def lib():
    return ctypes.CDLL(str(BUILD / "lib" / "libov3d.so"))


@pytest.fixture(scope="session")
def samples():
    if not SAMPLES.is_dir():
        pytest.skip(f"no real samples at {SAMPLES}")
    return SAMPLES


@pytest.fixture
def importer(run, tmp_path):
    return Importer(run, tmp_path / "imported")
