# OpenML-CC18 (Bischl et al., 2021): 72 classification tasks with their official 10-fold splits.
# `foldwise check` downloads them into the cache; after that, `--offline` needs no network.
# The image sets are large, so an SVM may reach the time limit there. `foldwise submit` spreads
# the study over a Slurm cluster.
name: openml-cc18
datasets:
  - {openml_suite: 99}
learners:
  tree: {type: tree}
  forest: {type: forest}
  linear-svm: {type: linear_svm}
  svm: {type: svm}
  majority: {type: majority}
metrics: [f1, auc, accuracy]
limits: {timeout: 1h}
