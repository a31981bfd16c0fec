//! Runs the real binary in a scratch directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub type Row = HashMap<String, String>;

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A scratch directory that holds `spec` as study.yaml, whose results go to results/study.
    pub fn with_spec(spec: &str) -> Self {
        let scratch = Self::new();
        scratch.write("study.yaml", spec);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn read_csv(&self, name: &str) -> Vec<Row> {
        parse_csv(&self.read(name))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_foldwise"));
        command.args(arguments).current_dir(self.0.path());
        command
    }

    pub fn foldwise(&self, arguments: &[&str]) -> Output {
        Output::from_command(&mut self.command(arguments))
    }

    /// Runs study.yaml, which must succeed.
    pub fn run(&self) -> Output {
        self.foldwise(&["run", "study.yaml"]).expect(0)
    }
}

impl Output {
    pub fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output contains each of `phrases`.
    #[track_caller]
    pub fn expect_stdout(self, phrases: &[&str]) -> Self {
        self.assert_contains(&self.stdout, phrases);
        self
    }

    /// Asserts that standard error contains each of `phrases`.
    #[track_caller]
    pub fn expect_stderr(self, phrases: &[&str]) -> Self {
        self.assert_contains(&self.stderr, phrases);
        self
    }

    #[track_caller]
    fn assert_contains(&self, stream: &str, phrases: &[&str]) {
        for phrase in phrases {
            let Self { stdout, stderr, .. } = self;
            assert!(stream.contains(phrase), "the stream lacks `{phrase}`\nstdout:\n{stdout}\nstderr:\n{stderr}");
        }
    }
}

pub fn parse_csv(csv: &str) -> Vec<Row> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// The path of `name` in the directory of real data sets that FOLDWISE_DATA names.
pub fn get_real_data_path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("FOLDWISE_DATA").expect("FOLDWISE_DATA names the directory of real data sets"))
        .join(name)
}

/// A CSV of four noise columns, a `group` column and a random class; each row stands `copies` times.
pub fn generate_noise_csv(rows: usize, copies: usize, seed: u64) -> String {
    let mut rng = foldwise::random::Stream::new(seed).to_rng();
    let line = |group| {
        let cells: Vec<String> = (0..4).map(|_| format!("{:.4}", rng.next_normal())).collect();
        format!("{},{group},{}\n", cells.join(","), ["no", "yes"][rng.next_below(2)]).repeat(copies)
    };
    format!("a,b,c,d,group,class\n{}", (0..rows).map(line).collect::<String>())
}

/// The `estimate` of summary.csv in the result directory results/study.
pub fn read_estimate(scratch: &Scratch, learner: &str, metric: &str) -> f64 {
    let summary = scratch.read_csv("results/study/summary.csv");
    summary.iter().find(|row| row["learner"] == learner && row["metric"] == metric).unwrap()["estimate"]
        .parse()
        .unwrap()
}

/// Runs study.yaml at each SIMD level that the CPU offers, and compares the predictions on `datasets`.
pub fn assert_identical_at_every_simd_level(scratch: &Scratch, datasets: &[&str]) {
    let run_at_level = |level: &str| {
        let run = Output::from_command(scratch.command(&["run", "study.yaml", "--fresh"]).env("FOLDWISE_SIMD", level));
        if run.stderr.contains("which this CPU does not offer") {
            return None;
        }
        run.expect(0);
        let read_predictions =
            |name| scratch.foldwise(&["predictions", "results/study", "--dataset", name]).expect(0).stdout;
        Some(datasets.iter().copied().map(read_predictions).collect::<Vec<_>>())
    };
    let portable = run_at_level("portable").unwrap();
    for level in ["avx2", "avx512"] {
        assert!(run_at_level(level).is_none_or(|predictions| predictions == portable), "{level}");
    }
}

/// The three score tables of a result directory.
pub fn read_score_tables(scratch: &Scratch, directory: &str) -> [String; 3] {
    ["scores.csv", "summary.csv", "comparisons.csv"].map(|name| scratch.read(&format!("{directory}/{name}")))
}
