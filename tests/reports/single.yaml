# One learner on one data set.
datasets: [iris]
learners:
  tree: {type: tree}
