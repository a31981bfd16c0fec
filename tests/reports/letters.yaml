# 26 classes. .ci/reports writes the data.
datasets: [letters.csv]
resampling: {method: cv, folds: 5}
learners:
  tree: {type: tree}
  svm: {type: svm}
  forest: {type: forest, members: 20}
