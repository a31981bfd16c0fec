# Needs the step in custom_step.rs:
#   cargo run --release --example custom_step -- run examples/custom_step.yaml
datasets: [glass, vote]
learners:
  svm: {type: svm}
  winsorized: {type: svm, preprocess: [winsorize], tune: {preprocess.winsorize.tail: [0.01, 0.1]}}
