# Trees and SVMs, alone and bagged, beside linfa's, on built-in data.
seed: 42
# Testing every pair of six learners needs at least ten data sets.
datasets:
  - iris
  - wine
  - wdbc
  - breast_w
  - ionosphere
  - sonar
  - vehicle
  - vote
  - {generate: twonorm, rows: 300}
  - {generate: ringnorm, rows: 300}
  - {generate: waveform, rows: 300}
resampling: {method: cv, folds: 10}
learners:
  tree: {type: tree}
  svm: {type: svm}
  bagged-tree: {type: bagging, base: {type: tree}}
  bagged-svm: {type: bagging, members: 25, base: {type: svm}}
  linfa-tree: {type: linfa_tree}
  linfa-svm: {type: linfa_svm}
metrics: [f1, auc]
baseline: linfa-tree
