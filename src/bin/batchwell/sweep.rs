//! The `sweep` command.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use batchwell::open::Opened;
use batchwell::{AtomicFile, BoxError, ByteSize, Error, ErrorKind, IntoSource, ResidentMemory};
use serde::Deserialize;

use crate::args::{Load, Sweep};
use crate::console::say;
use crate::loading::{build, for_this_rank};
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::overwrites::refuse_inputs;
use crate::plot::Point;
use crate::{plot, source};

/// The fewest threads that reach this share of the best rate are recommended.
const GOOD_ENOUGH: f64 = 0.95;

pub fn sweep(Sweep { out, seconds, measure_threads, load }: &Sweep) -> Outcome {
    if let Some(threads) = *measure_threads {
        end_with_parent();
        let notes = Notes::silent();
        let opened = source::open(load, &notes, |_| {})?;
        refuse_inputs(
            &opened,
            load,
            out.as_ref().map(|path| for_this_rank(path, &load.loader)).transpose()?,
        )?;
        return notes.say_with(serde_json::to_value(measure(opened, load, threads, *seconds)?)?);
    }
    let notes = Notes::default();
    let out = out.as_ref().map(|path| for_this_rank(path, &load.loader)).transpose()?;
    out.iter().try_for_each(|path| AtomicFile::create(path).map(drop))?;
    let cores = std::thread::available_parallelism()?.get();
    let highest = load.loader.threads.unwrap_or(cores.max(64)).max(1);
    let mut counts: Vec<_> = (0..=highest.ilog2())
        .map(|power| 1 << power)
        .chain([cores.min(highest), highest])
        .collect();
    counts.sort_unstable();
    counts.dedup();
    let mut points = Vec::new();
    for threads in counts {
        let point = measure_apart(threads, &notes)?;
        if !load.json {
            if points.is_empty() {
                say("threads  samples a second  peak memory")?;
            }
            say(format_args!(
                "{threads:>7}  {:>16.0}  {:>11}",
                point.samples_per_second,
                ByteSize(point.peak_rss_bytes)
            ))?;
        }
        points.push(point);
    }
    let best = points.iter().map(|point| point.samples_per_second).fold(0.0, f64::max);
    let recommended = points
        .iter()
        .find(|point| point.samples_per_second >= GOOD_ENOUGH * best)
        .map_or(cores, |point| point.threads);
    if let Some(path) = out {
        let mut file = AtomicFile::create(path)?;
        file.write_all(plot::svg(&points, recommended).as_bytes())?;
        file.commit()?;
    }
    match load.json {
        true => notes
            .say_with(serde_json::json!({"points": points, "recommended_threads": recommended})),
        false => say(format_args!(
            "recommended: --threads {recommended}, the fewest within 5% of the best"
        )),
    }
}

/// The parent holds this process's input open for as long as it lives, however it ends.
fn end_with_parent() {
    std::thread::spawn(|| {
        let _until_closed = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(crate::outcome::INTERRUPTED.into());
    });
}

/// What the process of one measurement prints.
#[derive(Deserialize)]
struct Measurement {
    #[serde(flatten)]
    point: Point,
    notes: Vec<String>,
}

/// Runs this very command again, for one thread count.
fn measure_apart(threads: usize, notes: &Notes) -> Result<Point, Error> {
    let fail = |cause: BoxError| Error::at(format_args!("measuring {threads} threads"), cause);
    let mut command = Command::new(std::env::current_exe().map_err(|cause| fail(cause.into()))?);
    command
        .args(["sweep", "--measure-threads", &threads.to_string()])
        .args(std::env::args_os().skip(2));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|cause| fail(cause.into()))?;
    let _kept_open = child.stdin.take();
    let output = child.wait_with_output().map_err(|cause| fail(cause.into()))?;
    let kind = match output.status.code() {
        Some(0) => {
            let measured: Measurement =
                serde_json::from_slice(&output.stdout).map_err(|cause| fail(cause.into()))?;
            measured.notes.iter().for_each(|note| notes.add(note));
            return Ok(measured.point);
        }
        Some(2) => ErrorKind::Config,
        _ => ErrorKind::Data,
    };
    Err(Error::new(
        kind,
        format_args!("the measurement with {threads} threads failed ({})", output.status),
    ))
}

fn measure(opened: Opened, load: &Load, threads: usize, time: Duration) -> Outcome<Point> {
    let loader = build(opened.into_source(), load, |builder| builder.threads(threads))?;
    let mut batches = loader.endless();
    let mut rate_over = |time: Duration| {
        let (start, mut samples) = (Instant::now(), 0);
        for batch in &mut batches {
            samples += batch?.len();
            if start.elapsed() >= time {
                break;
            }
        }
        Ok::<_, Error>(samples as f64 / start.elapsed().as_secs_f64())
    };
    let _warm_up = rate_over(time / 4)?;
    let samples_per_second = rate_over(time)?;
    Ok(Point {
        threads,
        samples_per_second,
        peak_rss_bytes: ResidentMemory::measure().unwrap_or_default().peak,
    })
}
