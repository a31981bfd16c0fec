//! Control characters in names, data and arguments never reach a terminal.

use crate::common::{Scratch, parse_csv};
use serde_json::{Value, json};
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::null_mut;

/// The style that conceals text, a C1 control, a bell, a carriage return, a bidirectional override and a line feed.
const SUFFIX: &str = "\x1b[8m\u{9b}\x07\r\u{202e}\nforged";

/// What `arguments` write to a pseudoterminal, on both streams.
fn run_on_terminal(scratch: &Scratch, arguments: &[&str], expected_status: i32) -> String {
    let (mut controller, mut terminal) = (0, 0);
    // SAFETY: the pointers are valid or null, and on success both descriptors are open and have no other owner.
    let (controller, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut controller, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        (OwnedFd::from_raw_fd(controller), OwnedFd::from_raw_fd(terminal))
    };
    // Reading ends once no process has the terminal open, so the processes of other tests must not inherit it.
    rustix::io::fcntl_setfd(&terminal, rustix::io::FdFlags::CLOEXEC).unwrap();
    let mut command = scratch.command(arguments);
    command.env("CLICOLOR_FORCE", "1").env("TERM", "dumb").stdout(terminal.try_clone().unwrap()).stderr(terminal);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut bytes = Vec::new();
    // Linux reports the end of a pseudoterminal as an error.
    _ = std::fs::File::from(controller).read_to_end(&mut bytes);
    let text = String::from_utf8(bytes).unwrap().replace("\r\n", "\n");
    assert_eq!(child.wait().unwrap().code(), Some(expected_status), "{arguments:?}: {text}");
    text
}

#[test]
fn no_command_prints_a_control_character_of_its_input() {
    let add_suffix = |name: &str| format!("{name}{SUFFIX}");
    let format_row = |row: usize| {
        let [level, class] = [row % 5 % 2, row % 2].map(|index| add_suffix(&format!("v{index}")));
        json!({add_suffix("a"): row % 2 * 3 + row % 7, add_suffix("b"): level, add_suffix("y"): class}).to_string()
            + "\n"
    };
    let scratch = Scratch::new();
    scratch.write("d.jsonl", (0..30).map(format_row).collect::<String>());
    let [tree, logistic, unknown] = ["tree", "logistic", "unknown"].map(add_suffix);
    for (file, tree_type) in [("study.yaml", "tree"), ("worse.yaml", "majority")] {
        let spec = json!({
            "name": add_suffix("study"),
            "datasets": [{"path": "d.jsonl", "name": add_suffix("d")}],
            "resampling": {"folds": 2},
            "learners": {&tree: tree_type, &logistic: "logistic"},
        });
        scratch.write(file, spec.to_string().replace('\u{9b}', r"\u009b"));
    }
    scratch.foldwise(&["run", "worse.yaml", "--out", "new"]).expect(0);
    let predictions = scratch.foldwise(&["predictions", "new"]).expect(0).stdout;
    assert_eq!(parse_csv(&predictions)[0]["learner"], tree, "a pipe gets the data unmodified");
    scratch.write("predictions.csv", predictions);
    let overview: Value =
        serde_json::from_str(&scratch.foldwise(&["check", "study.yaml", "--json"]).expect(0).stdout).unwrap();
    assert_eq!(overview["datasets"][0]["name"], add_suffix("d"));

    let text_commands: [(&[&str], i32); 17] = [
        (&["run", "study.yaml", "--out", "old"], 0),
        (&["check", "study.yaml"], 0),
        (&["check", "d.jsonl", "--json"], 0),
        (&["init", "d.jsonl"], 0),
        (&["report", "old"], 0),
        (&["explain", "study.yaml", "--learner", &tree], 0),
        (&["explain", "study.yaml", "--learner", &tree, "--dot"], 0),
        (&["explain", "study.yaml", "--learner", &logistic], 0),
        (&["explain", "study.yaml", "--learner", &unknown], 2),
        (&["score", "predictions.csv"], 0),
        (&["compare", "old", "new"], 1),
        (&["compare", "old", "new", "--markdown"], 1),
        (&["compare", "old", "new", "--json"], 1),
        (&["bench", "study.yaml", "--rounds", "1", "--learner", &tree], 0),
        (&["history", "new", "--commit", &unknown], 0),
        (&["verify", &unknown], 2),
        (&[&unknown], 2),
    ];
    // A line feed in a quoted field is part of the CSV format.
    let csv_commands: [&[&str]; 3] =
        [&["splits", "study.yaml"], &["predictions", "old"], &["predict", "study.yaml", "d.jsonl", "--learner", &tree]];
    let runs = text_commands.map(|(arguments, status)| (arguments, status, false));
    for (arguments, status, is_csv) in runs.into_iter().chain(csv_commands.map(|arguments| (arguments, 0, true))) {
        let text = run_on_terminal(&scratch, arguments, status);
        let has_control = text.contains("\x1b[8m") || text.contains(['\u{9b}', '\x07', '\r', '\u{202e}']);
        assert!(!has_control && text.contains("forged"), "{arguments:?}: {text:?}");
        assert!(is_csv || !text.contains("202e}\nforged"), "{arguments:?}: {text}");
    }
}
