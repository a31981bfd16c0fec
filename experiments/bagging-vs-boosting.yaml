# Ensembles of trees as they grow. Each grid over `members` costs one fit.
datasets:
  - wdbc
  - breast_w
  - ionosphere
  - glass
  - sonar
  - vehicle
  - vote
  - {generate: twonorm, rows: 500}
  - {generate: threenorm, rows: 500}
  - {generate: ringnorm, rows: 500}
learners:
  tree: {type: tree}
  bagging: {type: bagging, grid: {members: &sizes [10, 30, 100]}}
  forest: {type: forest, grid: {members: *sizes}}
  adaboost: {type: adaboost, base: {type: tree, max_depth: 3}, grid: {members: *sizes}}
  gradient-boosting: {type: gradient_boosting, preset: lightgbm, grid: {members: *sizes}}
metrics: [f1, auc, error]
