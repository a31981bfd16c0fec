# scikit-learn's estimators beside foldwise's forest. `python3` must have scikit-learn.
#   foldwise run examples/estimators.yaml
datasets: [wine, vote]
resampling: {method: cv, folds: 5}
learners:
  forest: {type: forest}
  extra-trees:
    type: python
    estimator: sklearn.ensemble.ExtraTreesClassifier
    params: {n_estimators: 50}
    repeatable: true
    grid: {params.min_samples_leaf: [1, 5]}
  ridge:
    type: python
    estimator: sklearn.linear_model.RidgeClassifier
    repeatable: true
    tune: {params.alpha: [0.1, 1, 10]}
