# Create the data first:
#   python3 examples/clinical_data.py > examples/clinical.csv
datasets:
  - {path: clinical.csv, target: relapse}
metrics: [auc, recall, specificity]
learners:
  all-genes: {type: svm}
  screened:
    type: svm
    preprocess: [impute, select_features, smote]
    tune: {preprocess.select_features.k: [3, 10, 30, 100]}
    calibrate: sigmoid
    threshold: {min_recall: 0.8}
