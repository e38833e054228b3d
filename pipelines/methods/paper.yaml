# The paper's co-distillation: the literal cuboid, then Eq. 1 and 2.
backproject: {method: paper}
hungarian-match: {method: paper}
