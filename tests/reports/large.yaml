# 30 data sets by 12 learners, with 10 by 10 folds. .ci/reports appends 20 generated data sets.
resampling: {method: cv, folds: 10, repeats: 10}
learners:
  cart: {type: tree}
  majority: {type: majority}
  entropy-tree: {type: tree, criterion: entropy}
  depth: {type: tree, grid: {max_depth: [2, 4]}}
  svm: {type: svm, grid: {c: [1, 10], gamma: [0.01, 0.1]}}
  forest: {type: forest, members: 10}
  bagged-trees: {type: bagging, members: 5}
  adaboost: {type: adaboost, members: 10}
datasets:
  - letters.csv
  - iris
  - wine
  - wdbc
  - breast_w
  - ionosphere
  - glass
  - sonar
  - soybean
  - vote
