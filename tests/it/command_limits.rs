//! A `command` that misbehaves is killed or limited, and fails only its own fits.
#![cfg(target_os = "linux")]

use crate::common::{Output, Scratch, read_estimate};
use crate::polling::{has_process_exited, wait_until};
use std::process::Stdio;

const PREDICT: &str = r#"sed '1s/.*/predicted/; 2,$s/.*/setosa/' "$2" > "$3""#;

/// Records its id in `pids` and sleeps.
const SLEEPER: &str = "sh -c 'echo $$ >> pids; exec sleep 40'";

fn create_study(script: &str, limits: &str) -> Scratch {
    let learners = "{baseline: majority, mine: {type: command, run: [sh, model.sh]}}";
    let scratch =
        Scratch::with_spec(&format!("datasets: [iris]\nresampling: holdout\nlimits: {limits}\nlearners: {learners}"));
    scratch.write("model.sh", script);
    scratch.write("pids", "");
    scratch
}

#[test]
fn no_descendant_outlives_its_fit_or_foldwise() {
    let start = format!(
        "timeout 40 {SLEEPER} &\nsetsid {SLEEPER} &\n(env -i setsid {SLEEPER} 2>&- &)
        until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done"
    );
    let have_all_exited = |scratch: &Scratch| {
        let pids = scratch.read("pids");
        pids.lines().count() == 3 && pids.lines().all(has_process_exited)
    };
    let finished = create_study(&format!("{start}\n{PREDICT}"), "{}");
    finished.run();
    assert!(have_all_exited(&finished));

    let timed_out = create_study(&format!("{start}\nwait"), "{timeout: 2s}");
    timed_out.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["limits.timeout"]);
    assert!(have_all_exited(&timed_out));

    let killed = create_study(&format!("{start}\nwait"), "{}");
    let mut foldwise = killed.command(&["run", "study.yaml"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the descendants start", || killed.read("pids").lines().count() == 3);
    foldwise.kill().unwrap();
    foldwise.wait().unwrap();
    wait_until("the descendants end", || have_all_exited(&killed));
}

#[test]
fn only_the_tail_of_standard_error_is_stored() {
    let script = "head -c 30000000 /dev/zero >&2; stat -L -c %s /dev/fd/2 > size; echo the cause > /dev/stderr; exit 1";
    let scratch = create_study(script, "{}");
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["the cause"]);
    assert!(scratch.read("size").trim().parse::<u64>().unwrap() <= 1 << 20);
}

#[test]
fn an_oversized_or_special_output_file_fails_only_its_own_fit() {
    for (script, expected_message) in [
        (r#"mkfifo "$3"; (sleep 5; : > "$3") &"#, "other than a regular file"),
        (r#"mkfifo "$3"; timeout 5 tee "$3""#, "other than a regular file"),
        (r#"head -c 100000 /dev/zero > "$3""#, "a line of more than"),
        (r#"head -c 30000000 /dev/zero > "$3"; sleep 5; touch survived"#, "bytes of predictions"),
    ] {
        let scratch = create_study(script, "{}");
        scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&[expected_message]);
        assert!(read_estimate(&scratch, "baseline", "accuracy") > 0.3);
        assert!(!scratch.path("survived").exists());
    }
}

#[test]
fn memory_that_forks_share_counts_once() {
    let allocate = "data=$(head -c 30000000 /dev/zero | tr '\\0' x)";
    let fork = "for fork in 1 2 3 4 5 6 7 8; do (sleep 2; :) & done; wait";
    create_study(&format!("{allocate}\n{fork}\n{PREDICT}"), "{memory: 200MB}").run();
}

#[test]
fn the_memory_of_a_descendant_in_its_own_session_counts() {
    let allocator = r#"awk 'BEGIN { s = "x"; while (i++ < 26) s = s s; system("sleep 10") }'"#;
    let scratch = create_study(&format!("(setsid {allocator} &)\nsleep 10\n{PREDICT}"), "{memory: 64MB}");
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["limits.memory"]);
}

#[test]
fn a_program_keeps_its_environment_and_may_signal_its_group() {
    let scratch = create_study(&format!("trap '' TERM; kill 0\n{PREDICT}"), "{}");
    scratch.run();
    scratch.write("model.sh", "kill -s KILL 0");
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["signal: 9"]);

    scratch.write("study.yaml", scratch.read("study.yaml").replace("[sh,", "[bash,"));
    scratch.write("model.sh", r#"predict "$@""#);
    let function = format!("() {{ {PREDICT}; }}");
    Output::from_command(scratch.command(&["run", "study.yaml"]).env("BASH_FUNC_predict%%", function)).expect(0);
}
