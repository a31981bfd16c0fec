# Needs the learner in custom_learner.rs:
#   cargo run --release --example custom_learner -- run examples/custom_learner.yaml
datasets: [wine, sonar, vote]
learners:
  knn: {type: knn}
  centroid: {type: nearest_centroid}
  tuned-centroid: {type: nearest_centroid, tune: {p: [1, 2, 4]}}
  bagged-centroid: {type: bagging, members: 10, base: {type: nearest_centroid, p: 1}}
