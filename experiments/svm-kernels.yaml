# Four kernels, each tuned by nested cross-validation, against the untuned default.
datasets: [iris, wine, wdbc, breast_w, ionosphere, glass, sonar, vehicle, vote]
learners:
  default: {type: svm}
  linear: {type: svm, kernel: linear, tune: {c: {from: 0.01, to: 10}}}
  rbf: {type: svm, tune: {c: {from: 0.1, to: 1000}, gamma: {from: 0.001, to: 1}}}
  poly: {type: svm, kernel: poly, coef0: 1, tune: {c: {from: 0.01, to: 100}, degree: [2, 3]}}
  sigmoid: {type: svm, kernel: sigmoid, tune: {c: {from: 0.1, to: 100}, gamma: [0.001, 0.01]}}
metrics: [f1, auc]
