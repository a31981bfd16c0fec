//! Makes one call of the library and prints its seconds, for `benches/peers/run paths`.
//!
//! Usage: `calls THREADS run SPEC DIRECTORY`, `calls THREADS read FILE`, `calls THREADS metrics|report DIRECTORY`

use foldwise::bench_support::{parse_file, rebuild_reports, run_spec, score_stored_fits};
use foldwise::error::Result;
use std::path::Path;
use std::time::Instant;

fn dispatch_call(name: &str, paths: &[&Path]) -> Result<()> {
    match (name, paths) {
        ("run", &[spec, directory]) => run_spec(spec, directory),
        ("read", &[file]) => parse_file(file).map(drop),
        ("metrics", &[directory]) => score_stored_fits(directory),
        ("report", &[directory]) => rebuild_reports(directory),
        _ => panic!("see the usage at the top of this file"),
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo bench` runs every target, and passes this one no call.
    let [thread_count, name, paths @ ..] = arguments.as_slice() else { return Ok(()) };
    let Ok(thread_count) = thread_count.parse() else { return Ok(()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().expect("a thread pool");
    let start = Instant::now();
    pool.install(|| dispatch_call(name, &paths.iter().map(Path::new).collect::<Vec<_>>()))?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
