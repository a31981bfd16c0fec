//! How near the SVM's kernel matrix and SMO loop come to one core's arithmetic and memory limits.

use fearless_simd::{dispatch, prelude::*};
use foldwise::bench_support::{InnerLoop, get_simd_level, measure_inner_loop};
use foldwise::data::{Dataset, FeatureColumn};
use foldwise::learn::{FitContext, View};
use foldwise::random::Stream;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The vector operations that turn a dot product into an RBF value and add it to a sum.
const RBF_OPERATION_COUNT: usize = 16;

/// An inner loop on random data of one shape, with its cost per unit of work.
struct Workload {
    name: String,
    inner_loop: InnerLoop,
    row_count: usize,
    column_count: usize,
    operation_count: usize,
    loaded_bytes: usize,
}

fn list_workloads() -> Vec<Workload> {
    let computed = [10, 60, 1000].map(|column_count| Workload {
        name: format!("A kernel entry, computed from {column_count} features"),
        inner_loop: InnerLoop::ComputedSums,
        row_count: 2048,
        column_count,
        operation_count: column_count + RBF_OPERATION_COUNT,
        loaded_bytes: 0,
    });
    let cached = Workload {
        name: "A kernel entry, read from a matrix of 256 MiB".to_owned(),
        inner_loop: InnerLoop::CachedSums,
        row_count: 8192,
        column_count: 60,
        operation_count: 1,
        loaded_bytes: 4,
    };
    // The cost is that of SMO's two scans.
    let smo = Workload {
        name: "A row of an SMO step".to_owned(),
        inner_loop: InnerLoop::SmoSteps,
        row_count: 4096,
        column_count: 10,
        operation_count: 18,
        loaded_bytes: 40,
    };
    computed.into_iter().chain([cached, smo]).collect()
}

/// The highest rate of `work` in units per second, over at least two calls that take `duration` in total.
fn measure_peak_rate(duration: Duration, mut work: impl FnMut() -> usize) -> f64 {
    let start = Instant::now();
    let mut peak_rate = 0.0;
    for call in 0.. {
        if call >= 2 && start.elapsed() > duration {
            break;
        }
        let call_start = Instant::now();
        peak_rate = f64::max(peak_rate, work() as f64 / call_start.elapsed().as_secs_f64());
    }
    peak_rate
}

/// Runs independent multiply-adds, and returns their number over all lanes.
#[inline(always)]
fn run_multiply_adds<S: Simd>(simd: S) -> usize {
    const ROUND_COUNT: usize = 100_000;
    let factor = S::f32s::splat(simd, black_box(0.5));
    let mut sums = black_box([S::f32s::splat(simd, 1.0); 12]);
    for _ in 0..ROUND_COUNT {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, factor);
        }
    }
    black_box(sums).len() * ROUND_COUNT * S::f32s::LEN
}

/// Reads eight segments of `values` interleaved, `pass_count` times, and returns the number of bytes read.
#[inline(always)]
fn read_segments<S: Simd>(simd: S, values: &[f32], pass_count: usize) -> usize {
    let length = values.len() / 8;
    let mut maxima = [S::f32s::splat(simd, 0.0); 16];
    for _ in 0..pass_count {
        let segments: [&[f32]; 8] = std::array::from_fn(|index| &black_box(values)[index * length..][..length]);
        for start in (0..length).step_by(64) {
            for segment in segments {
                for (max, vector) in maxima.iter_mut().zip(segment[start..start + 64].chunks_exact(S::f32s::LEN)) {
                    *max = max.max(S::f32s::from_slice(simd, vector));
                }
            }
        }
    }
    black_box(maxima);
    pass_count * size_of_val(values)
}

fn generate_noise(row_count: usize, column_count: usize) -> View {
    let mut rng = Stream::new(0).to_rng();
    let generate_column =
        |column: usize| FeatureColumn::from_numbers(column.to_string(), (0..row_count).map(|_| rng.next_normal()));
    let data = Dataset::new((0..column_count).map(generate_column).collect(), (0..row_count).map(|row| row % 2));
    View::from_dataset(Arc::new(data.expect("columns of equal length")))
}

fn main() {
    // `cargo test` only checks that it runs.
    let is_timed = std::env::args().any(|argument| argument == "--bench");
    let duration = if is_timed { Duration::from_secs(1) } else { Duration::ZERO };
    let size_divisor = if is_timed { 1 } else { 8 };

    let multiply_add_rate =
        measure_peak_rate(duration, || dispatch!(get_simd_level(), simd => run_multiply_adds(simd)));
    let [l1_rate, l2_rate, memory_rate] = [16 << 10, 256 << 10, (256 << 20) / size_divisor].map(|bytes: usize| {
        let values = vec![1.0; bytes / 4];
        let pass_count = (1usize << 24).div_ceil(bytes);
        measure_peak_rate(duration, || dispatch!(get_simd_level(), simd => read_segments(simd, &values, pass_count)))
            / 1e9
    });
    println!("One core: {:.0} billion multiply-adds a second.", multiply_add_rate / 1e9);
    println!("It reads {l1_rate:.0} GB/s of 16 KiB, {l2_rate:.0} of 256 KiB and {memory_rate:.0} of main memory.\n");

    println!("| Loop | Nanoseconds | Operations, of the multiply-add rate | GB/s |\n| --- | --: | --: | --: |");
    for workload in list_workloads() {
        let train = generate_noise(workload.row_count / size_divisor, workload.column_count);
        let rate = measure_inner_loop(workload.inner_loop, &train, &FitContext::new(Stream::new(0)), |run| {
            measure_peak_rate(duration, || run().expect("a run of the loop"))
        })
        .expect("an encoded data set");
        let percent = 100.0 * rate * workload.operation_count as f64 / multiply_add_rate;
        let bandwidth = match workload.loaded_bytes {
            0 => String::new(),
            bytes => format!("{:.0}", rate * bytes as f64 / 1e9),
        };
        println!("| {} | {:.2} | {percent:.0}% | {bandwidth} |", workload.name, 1e9 / rate);
    }
}
