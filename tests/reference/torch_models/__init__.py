"""Both detector presets and their losses in PyTorch: the tests' reference, and the benchmark's peer.

They share only parameter names and layouts with the C code. Voxels, tables, query points and matches are
made here afresh, and gradients come from autograd.
"""
