# The paper's 2D baseline: the literal cuboids are the labels.
backproject: {method: paper}
hungarian-match: {method: 2d}
ov2d-detect: {min-novelty: 0, min-repeat-score: 0} # a literal cuboid needs its mask, and fuses no views
