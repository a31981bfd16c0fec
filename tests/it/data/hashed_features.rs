//! LIBSVM files whose index range is far above the indices that occur.

use crate::common::{Scratch, read_score_tables};
use foldwise::random::Stream;

#[test]
fn scores_equal_those_of_the_renumbered_file_and_a_command_gets_the_original_names() {
    let run_with_stride = |stride: usize| {
        let scratch = Scratch::with_spec(
            "datasets: [d.svm]
resampling: {folds: 2}
learners:
  svm: svm
  forest: {type: forest, members: 5}
  program: {type: command, run: [sh, model.sh]}",
        );
        // The program keeps its task description, and fails.
        scratch.write("model.sh", "cp \"$FOLDWISE_TASK\" task.out\nexit 1\n");
        let mut rng = Stream::new(1).to_rng();
        let make_line = |row: usize| {
            let index = |feature: usize| (feature + 1) * stride;
            format!("{} {}:1 {}:{:.3}\n", row % 2, index(row % 20), index(20 + row % 2), rng.next_normal())
        };
        scratch.write("d.svm", (0..60).map(make_line).collect::<String>());
        scratch.foldwise(&["run", "study.yaml"]).expect(3);
        scratch
    };
    let hashed = run_with_stride(90_000_000);
    assert_eq!(read_score_tables(&hashed, "results/study"), read_score_tables(&run_with_stride(1), "results/study"));
    assert!(hashed.read("task.out").contains("x1980000000"));
}
