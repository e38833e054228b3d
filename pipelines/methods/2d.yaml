# The paper's 2D baseline: the literal cuboids are the labels.
backproject: {method: paper}
hungarian-match: {method: 2d}
