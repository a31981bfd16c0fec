# Each of foldwise's learners beside its linfa counterpart, with matched settings.
datasets: [iris, wine, wdbc, breast_w, ionosphere, glass, sonar, vehicle, vote]
learners:
  linfa-tree: {type: linfa_tree}
  tree: {type: tree}
  linfa-svm: {type: linfa_svm}
  svm: {type: svm}
  linfa-bagging: {type: linfa_bagging}
  bagging: {type: bagging}
  linfa-adaboost: {type: linfa_adaboost}
  adaboost: {type: adaboost}
  linfa-logistic: {type: linfa_logistic}
  linear-svm: {type: linear_svm}
  linfa-bayes: {type: linfa_bayes}
metrics: [f1, auc]
baseline: linfa-tree
