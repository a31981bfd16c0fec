# Fits that fail always, fail in some folds, or do not converge.
datasets: [wdbc, iris, wine]
resampling: {method: cv, folds: 5}
learners:
  tree: {type: tree}
  broken: {type: command, run: [sh, -c, "echo 'ModuleNotFoundError: No module named boosting' >&2; exit 1"]}
  flaky: {type: command, run: [sh, flaky.sh], repeatable: true}
  unscaled-svm: {type: linear_svm, c: 1000, loss: hinge, scale: none}
  majority: {type: majority}
