# The paper's co-distillation: the literal cuboid, then Eq. 1 and 2.
backproject: {method: paper}
hungarian-match: {method: paper}
ov2d-detect: {min-novelty: 0, min-repeat-score: 0} # literal cuboids are poorer without masks
