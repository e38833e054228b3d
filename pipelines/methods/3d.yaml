# The paper's 3D baseline: proposals named from the images are the labels.
hungarian-match: {method: 3d}
