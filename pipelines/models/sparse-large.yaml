# The default network at about TR3D's size, for a GPU and a full dataset. Its accuracy has not been measured.
train3d: {voxel: 0.02, width: 64, depth: 2}
