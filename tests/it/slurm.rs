//! `submit` and the limits of an allocation, against fakes of Slurm's commands. `.ci/slurm` uses the real ones.

use crate::common::{Output, Scratch};

/// A study beside links to `programs/slurm.sh`, which shadow all of Slurm's commands that foldwise runs.
struct FakeCluster(Scratch);

impl FakeCluster {
    fn new() -> Self {
        let scratch = Scratch::with_spec("datasets: [iris]\nresampling: {folds: 2}\nlearners: {a: tree}");
        std::fs::create_dir(scratch.path("slurm")).unwrap();
        for name in ["sbatch", "squeue", "scancel", "scontrol"] {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs/slurm.sh");
            std::os::unix::fs::symlink(script, scratch.path("slurm").join(name)).unwrap();
        }
        Self(scratch)
    }

    /// Runs foldwise with the space-separated `arguments`, and only the space-separated assignments in `variables`.
    fn run_foldwise(&self, arguments: &str, variables: &str) -> Output {
        let mut command = self.0.command(&arguments.split(' ').collect::<Vec<_>>());
        let path = format!("{}:{}", self.0.path("slurm").display(), std::env::var("PATH").unwrap());
        command.env_clear().env("PATH", path);
        Output::from_command(command.envs(variables.split(' ').filter_map(|assignment| assignment.split_once('='))))
    }

    fn submit_and_wait(&self, variables: &str) -> Output {
        self.run_foldwise("submit study.yaml --shards 2 --wait", variables)
    }
}

#[test]
fn options_are_on_the_command_line_where_they_override_sbatch_variables() {
    let cluster = FakeCluster::new();
    let arguments = "submit study.yaml --shards 2 --partition main --account lab --time 5 --memory 1G --cpus 2 \
                     -- --qos long --dependency=afterok:3 --clusters=east,west";
    let removed =
        "SBATCH_ARRAY_INX=5 SBATCH_WAIT=1 SLURM_MEM_PER_NODE=1000 SLURM_MEM_PER_CPU=900 SLURM_CPUS_PER_TASK=9";
    cluster
        .run_foldwise(arguments, &format!("{removed} SBATCH_RESERVATION=course"))
        .expect(0)
        .expect_stderr(&["as job 11 on cluster east", "merge as job 12 on cluster east"]);
    for job in ["array", "merge"] {
        let arguments = cluster.0.read(&format!("slurm/{job}.arguments"));
        let options = "--partition=main\n--account=lab\n--time=5\n--mem=1G\n--cpus-per-task=2\n--qos\nlong\n";
        assert!([options, "--output=", "--error="].iter().all(|option| arguments.contains(option)), "{arguments}");
        assert_eq!(arguments.contains("--array=0-1\n"), job == "array");
        assert_eq!(arguments.ends_with("--dependency=afterany:11\n--clusters=east\n"), job == "merge");
        let environment = cluster.0.read(&format!("slurm/{job}.environment"));
        assert!(removed.split(' ').all(|assignment| !environment.contains(assignment)), "{environment}");
        assert!(environment.contains("SBATCH_RESERVATION=course"));
    }
    cluster.run_foldwise("submit study.yaml --shards 2 -- --array=0-9", "").expect(2).expect_stderr(&["--shards"]);
}

#[test]
fn wait_follows_jobs_on_another_cluster_despite_squeue_variables_and_chdir() {
    let cluster = FakeCluster::new();
    cluster
        .submit_and_wait("SQUEUE_STATES=FAILED SQUEUE_PARTITION=other SQUEUE_FORMAT2=jobid")
        .expect(0)
        .expect_stdout(&["iris"])
        .expect_stderr(&["shards: 0 ended, 1 running, 1 waiting"]);
    assert_eq!(cluster.0.path("slurm/elsewhere").read_dir().unwrap().count(), 0);
}

#[test]
fn a_failure_of_squeue_does_not_end_the_wait() {
    let output = FakeCluster::new().submit_and_wait("FAILED_POLL_COUNT=12").expect(0).expect_stdout(&["iris"]);
    assert_eq!(output.stderr.matches("Socket timed out on send/recv operation; retrying").count(), 1);
}

#[test]
fn the_result_is_read_even_if_squeue_never_recovers() {
    let cluster = FakeCluster::new();
    cluster.0.write("slurm/always-fail", "");
    cluster.submit_and_wait("").expect(0).expect_stdout(&["iris"]);
}

#[test]
fn a_cancelled_merge_job_is_an_error() {
    let cluster = FakeCluster::new();
    cluster.0.write("slurm/cancel-merge", "");
    cluster.submit_and_wait("").expect(2).expect_stderr(&["merge job 12 on cluster east ended without a result"]);
}

#[test]
fn the_array_is_cancelled_if_the_merge_job_is_rejected() {
    let cluster = FakeCluster::new();
    cluster.0.write("slurm/merge.error", "sbatch: error: QOSMaxSubmitJobPerUserLimit");
    cluster.submit_and_wait("SCANCEL_STATE=RUNNING").expect(2).expect_stderr(&["QOSMaxSubmitJobPerUserLimit"]);
    assert_eq!(cluster.0.read("slurm/cancelled"), "--clusters=east 11\n");
}

#[test]
fn a_rejected_array_names_the_limit_of_the_cluster() {
    let cluster = FakeCluster::new();
    cluster.0.write("slurm/array.error", "sbatch: error: Batch job submission failed: Invalid job array specification");
    let submit = || cluster.run_foldwise("submit study.yaml --shards 2000", "").expect(2);
    submit().expect_stderr(&["--shards is 2000", "MaxArraySize (1001 by default)"]);
    for (configuration, help) in [
        ("MaxArraySize            = 1001\nMaxJobCount = 9\n", "MaxArraySize is 1001; pass --shards 1001 or fewer"),
        ("MaxArraySize = 9001\nSchedulerParameters = max_array_tasks=500,defer\n", "max_array_tasks is 500"),
        ("MaxArraySize = 0\n", "disables job arrays"),
    ] {
        cluster.0.write("slurm/config.record", configuration);
        submit().expect_stderr(&[help]);
    }
}

#[test]
fn the_memory_limit_is_that_of_the_current_job() {
    let cluster = FakeCluster::new();
    cluster.0.write("study.yaml", "datasets: [{generate: waveform, rows: 2000000}]\nlearners: {a: tree}");
    let assert_allocation = |variables: &str, mebibytes: u64| {
        let message = format!("`limits.memory` is {}.0 MiB", mebibytes / 5 * 4);
        cluster.run_foldwise("check study.yaml", variables).expect(2).expect_stderr(&[&message]);
    };
    assert_allocation("SLURM_MEM_PER_NODE=150", 150);
    assert_allocation("SLURM_MEM_PER_CPU=50 SLURM_CPUS_ON_NODE=2", 100);
    assert_allocation("SLURM_MEM_PER_CPU=50 SLURM_CPUS_ON_NODE=2 SLURM_CPUS_PER_TASK=64", 100);
    assert_allocation("SLURM_MEM_PER_GPU=25 SLURM_GPUS_ON_NODE=3", 75);
    let per_cpu = "SLURM_JOB_ID=4 SLURM_MEM_PER_CPU=50 SLURM_CPUS_ON_NODE=2";
    // Without a record of the job, the lower limit is the safe one.
    assert_allocation(&format!("{per_cpu} SLURM_MEM_PER_NODE=175"), 100);
    assert_allocation(&format!("{per_cpu} SLURM_MEM_PER_NODE=50"), 50);
    cluster.0.write("slurm/job.record", "JobId=4\n   MinCPUsNode=2 MinMemoryCPU=50M MinTmpDiskNode=0\n");
    assert_allocation(&format!("{per_cpu} SLURM_MEM_PER_NODE=50"), 100);
    cluster.0.write("slurm/job.record", "JobId=4\n   MinCPUsNode=2 MinMemoryNode=175M MinTmpDiskNode=0\n");
    assert_allocation(&format!("{per_cpu} SLURM_MEM_PER_NODE=175"), 175);
}
