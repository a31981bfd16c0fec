# Made the tables beside it in format 1, under defaults that have since changed. Never rewrite them.
datasets: [subjects.csv, copies.csv]
resampling: {folds: 5}
learners:
  tree: {type: tree}
  svm: {type: svm, kernel: linear, gamma: 0.5}
metrics: [f1, auc, accuracy, recall, mcc, error]
