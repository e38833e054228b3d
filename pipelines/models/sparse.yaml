# The fully sparse detector: train3d as it is.
