# What do tuning and ensembling add to each learner's defaults? These are the three rows that TabArena reports.
name: tuned-baselines
# Testing twelve learners against the first needs at least nine data sets.
datasets:
  - sonar
  - ionosphere
  - wdbc
  - breast_w
  - vote
  - wine
  - glass
  - vehicle
  - iris
  - {generate: twonorm, rows: 300}
  - {generate: ringnorm, rows: 300}
resampling: {folds: 5}
learners:
  boosting: {type: gradient_boosting}
  boosting-tuned: {type: gradient_boosting, tune: auto}
  boosting-ensembled: {type: gradient_boosting, tune: auto, tuning: {ensemble: 8}}
  forest: {type: forest}
  forest-tuned: {type: forest, tune: auto}
  forest-ensembled: {type: forest, tune: auto, tuning: {ensemble: 8}}
  svm: {type: svm, probability: true}
  svm-tuned: {type: svm, probability: true, tune: auto}
  svm-ensembled: {type: svm, probability: true, tune: auto, tuning: {ensemble: 8}}
  logistic: {type: logistic}
  logistic-tuned: {type: logistic, tune: auto}
  logistic-ensembled: {type: logistic, tune: auto, tuning: {ensemble: 8}}
  stack: {type: stacking, of: [gradient_boosting, forest, svm, logistic]}
metrics: [log_loss, auc, accuracy]
