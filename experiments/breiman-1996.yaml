# The protocol of Leo Breiman's "Bagging Predictors" (1996): a tree pruned by 10-fold
# cross-validation against a plurality vote of 50 trees, over 100 random splits.
datasets:
  - generate: waveform
    rows: 1800
    # 300 rows to train on and 1,500 to test on.
    resampling: {method: holdout, test_fraction: 0.8333, repeats: 100, stratify: false}
  # The paper splits rows at random, so equal rows may fall on both sides.
  - {builtin: breast_w, duplicates: independent}
  - {builtin: ionosphere, duplicates: independent}
  - {builtin: glass, duplicates: independent}
resampling: {method: holdout, test_fraction: 0.1, repeats: 100, stratify: false}
learners:
  tree: {type: tree, prune: cost_complexity}
  bagged: {type: bagging, members: 50, vote: hard}
metrics: [error]
