"""The MAT reader on files that MATLAB itself wrote, which SciPy ships."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
import scipy.io

DATA = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
CELL, STRUCT = 1, 2


class OvMat(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_int), ("count", ctypes.c_size_t), ("private", ctypes.c_size_t * 5)]


def assert_same(lib, ours, theirs):
    assert ours.count == (len(theirs[0]) if theirs.dtype.kind == "U" and theirs.size else theirs.size)
    if theirs.dtype.names:
        names = (ctypes.c_char_p * 9)(*[name.encode() for name in theirs.dtype.names])
        for record in theirs.ravel("F"):
            fields = (OvMat * 8)()
            assert lib.ov_mat_next_record(fields, names, ctypes.byref(ours))
            for field, value in zip(fields, record, strict=False):
                assert_same(lib, field, value)
    elif theirs.dtype == object:
        for value in theirs.ravel("F"):
            cell = OvMat()
            assert lib.ov_mat_next_cell(ctypes.byref(cell), ctypes.byref(ours))
            assert_same(lib, cell, value)
    elif theirs.dtype.kind == "U":
        assert lib.ov_mat_text(ours).decode() == theirs[0]
    elif theirs.size:
        values = np.zeros(theirs.size)
        assert lib.ov_mat_numbers(values.ctypes, ctypes.c_size_t(theirs.size), ours)
        assert np.array_equal(values, theirs.real.ravel("F"))


@pytest.mark.parametrize("version", ["6.5.1", "7.1", "7.4"])
@pytest.mark.parametrize("name", ["cell", "cellnest", "emptycell", "struct", "structarr", "structnest"])
def test_matlab_files(lib, name, version):
    path, variable, ours = DATA / f"test{name}_{version}_GLNX86.mat", f"test{name}", OvMat()
    if not path.exists():
        pytest.skip("this SciPy has no test data")
    lib.ov_mat_read.restype, lib.ov_mat_text.restype = ctypes.c_void_p, ctypes.c_char_p
    kind = CELL if "cell" in name else STRUCT
    assert lib.ov_mat_read(ctypes.byref(ours), bytes(path), variable.encode(), kind, None)
    assert_same(lib, ours, scipy.io.loadmat(path)[variable])
