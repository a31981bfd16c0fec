# Does the split criterion matter, and does pruning?
datasets: [iris, wine, wdbc, breast_w, ionosphere, glass, sonar, vehicle, soybean, vote]
resampling: {method: cv, folds: 10, repeats: 3}
learners:
  tree:
    type: tree
    grid:
      criterion: [gini, entropy, gain_ratio]
      prune: [none, cost_complexity, pessimistic]
metrics: [f1, auc]
