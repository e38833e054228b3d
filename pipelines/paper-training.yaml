# With the paper's labels and its network together, every label and class counts alike, as in the paper.
train3d: {sure-score: 0, balance: 0}
