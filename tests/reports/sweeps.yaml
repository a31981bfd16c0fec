# Parameter grids, hyperparameter search, training scores and learning curves.
datasets: [sonar]
resampling: {method: cv, folds: 5}
training_scores: true
learning_curve: [0.1, 0.25, 0.5, 0.75]
learners:
  tuned-svm: {type: svm, tune: {c: [0.1, 1, 10], gamma: [0.001, 0.01, 0.1]}}
  svm: {type: svm, grid: {c: [0.1, 1, 10], gamma: [0.001, 0.01, 0.1]}}
  depth: {type: tree, grid: {max_depth: [1, 2, 4, null]}}
  bag: {type: bagging, oob: true, grid: {members: [1, 5, 25]}}
  boost: {type: adaboost, grid: {members: [1, 5, 25]}}
