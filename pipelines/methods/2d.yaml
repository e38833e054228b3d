# The paper's 2D baseline: the literal cuboids are the labels.
backproject: {method: paper}
hungarian-match: {method: 2d}
ov2d-detect: {min-novelty: 0, min-repeat-score: 0} # literal cuboids are poorer without masks
