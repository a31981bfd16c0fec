# Made the folder format-1 beside it, which holds every kind of stored record. Never rewrite that folder.
datasets:
  - {generate: twonorm, rows: 40}
  - {generate: waveform, rows: 45, resampling: {method: bootstrap, samples: 2}}
resampling: {folds: 2}
training_scores: true
learning_curve: [0.5]
learners:
  tuned: {type: tree, tune: {max_depth: [1, 2, 3]}}
  svm: {type: svm, grid: {c: [1, 10]}}
  forest: {type: forest, members: 3, oob: true}
  broken: {type: command, run: ['false']}
