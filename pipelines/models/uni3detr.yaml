# The paper's network, with its published schedule. It needs a GPU for real datasets.
train3d: {preset: uni3detr}
