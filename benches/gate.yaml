# What benches/gate times: each of foldwise's hot paths, on continuous and on categorical data.
datasets: [{generate: waveform, rows: 3000}, soybean]
learners:
  tree: tree
  pruned: {type: tree, criterion: entropy, prune: cost_complexity}
  forest: {type: forest, members: 20}
  adaboost: adaboost
  svm: svm
  linear-svm: linear_svm
