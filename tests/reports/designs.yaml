# Every kind of estimate, with and without a valid test.
datasets:
  - {builtin: wine, resampling: loo}
  - {builtin: glass, resampling: {method: cv, folds: 10}}
  - {builtin: sonar, resampling: {method: bootstrap, samples: 20}}
  - {builtin: vote, resampling: holdout}
  - {builtin: soybean, resampling: {method: holdout, repeats: 5}}
metrics: [f1, auc, error, log_loss]
learners:
  majority: {type: majority}
  tree: {type: tree}
  svm: {type: svm}
