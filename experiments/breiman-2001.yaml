# The protocol of Table 2 in Leo Breiman's "Random Forests" (2001): a plurality vote of 100
# trees that draw one feature at each node, over 100 random splits.
datasets:
  # The paper splits rows at random, so equal rows may fall on both sides.
  - {builtin: glass, duplicates: independent}
  - {builtin: breast_w, duplicates: independent}
  - {builtin: sonar, duplicates: independent}
  - {builtin: ionosphere, duplicates: independent}
  - {builtin: vehicle, duplicates: independent}
  - {builtin: vote, duplicates: independent}
resampling: {method: holdout, test_fraction: 0.1, repeats: 100, stratify: false}
learners:
  forest: {type: forest, members: 100, max_features: 1, vote: hard}
metrics: [error]
