# scikit-learn's extra trees beside foldwise's forest. `python3` must have scikit-learn.
#   foldwise run examples/sklearn.yaml
datasets: [wine, vote]
resampling: {method: cv, folds: 5}
learners:
  forest: {type: forest}
  extra-trees:
    type: command
    run: [python3, sklearn_model.py]
    params: {n_estimators: 100}
    repeatable: true
    grid: {params.min_samples_leaf: [1, 5]}
