# The classification tasks of TabArena v0.1 (OpenML suite 457), with their official splits. Its regression
# tasks are skipped with a warning. This spec was checked against the tests' mock server only, never against OpenML.
# It runs every repeat of a task with untuned learners, whereas TabArena's leaderboard uses fewer repeats from
# 2,500 rows, so the scores are not those of the leaderboard.
# `foldwise check` downloads the tasks into the cache, and `foldwise submit` spreads the study over a Slurm cluster.
name: tabarena
datasets:
  - {openml_suite: 457}
learners:
  boosting: {type: gradient_boosting}
  extra-trees: {type: extra_trees}
  forest: {type: forest}
  knn: {type: knn}
  logistic: {type: logistic}
  majority: {type: majority}
metrics: [auc, log_loss, accuracy]
limits: {timeout: 1h}
