# Each of linfa's classifiers, on continuous and categorical data, for gating a change to linfa: see docs/linfa-gate.md.
datasets: [wine, wdbc, vote]
resampling: {folds: 5}
learners:
  tree: linfa_tree
  bagging: {type: linfa_bagging, members: 10}
  adaboost: {type: linfa_adaboost, members: 10}
  svm: linfa_svm
  logistic: linfa_logistic
  ftrl: linfa_ftrl
  gaussian-bayes: linfa_bayes
  multinomial-bayes: {type: linfa_bayes, distribution: multinomial}
  bernoulli-bayes: {type: linfa_bayes, distribution: bernoulli}
metrics: [f1, auc]
