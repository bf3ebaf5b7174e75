//! The `run` command.

use std::time::Instant;

use batchwell::{ByteSize, ResidentMemory, printable};
use serde_json::{Value, json};

use batchwell::IntoSource;

use crate::args::Run;
use crate::console::{say, say_or_stop};
use crate::loading::build;
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::overwrites::{checkpoint_path, refuse_inputs};
use crate::source;
use crate::walk::Walk;

pub fn run(Run { epochs, span, load }: &Run) -> Outcome {
    let notes = Notes::default();
    let opened = source::open(load, &notes, |_| {})?;
    refuse_inputs(&opened, load, checkpoint_path(span, load)?)?;
    let loader = build(opened.into_source(), load, |builder| builder)?;
    let (mut walk, mut reports) = (Walk::new(&loader, span, *epochs, &load.loader)?, Vec::new());
    if !load.json {
        say(format_args!("plan:    {}", loader.memory_plan()))?;
    }
    let walked = time_epochs(&mut walk, load.json, &mut reports);
    walk.save_checkpoint()?;
    walked?;
    drop(walk);
    let (stats, peak) = (loader.stats(), ResidentMemory::measure().unwrap_or_default().peak);
    notes.add_after_loading(&loader, load, !span.resume.is_empty());
    if !load.json {
        stats.to_string().lines().try_for_each(|line| say(printable(line)))?;
        return say(format_args!("peak:    {} resident", ByteSize(peak)));
    }
    let times = [
        ("waited", stats.waited),
        ("busy", stats.busy),
        ("read", stats.read),
        ("decode", stats.decode),
        ("transform", stats.transform),
    ];
    let seconds: serde_json::Map<_, _> = times
        .into_iter()
        .map(|(name, time)| (name.to_owned(), time.as_secs_f64().into()))
        .collect();
    let planned_bytes = loader.memory_plan().total_bytes();
    notes.say_with(
        json!({"threads": stats.threads, "planned_bytes": planned_bytes, "peak_rss_bytes": peak, "epochs": reports,
               "budget_bytes": stats.budget_bytes, "budget_peak_bytes": stats.budget_peak_bytes,
               "stage_seconds": seconds, "verdict": stats.verdict()}),
    )
}

fn time_epochs(walk: &mut Walk, is_quiet: bool, reports: &mut Vec<Value>) -> Outcome {
    loop {
        let (start, mut samples, mut batches, mut skipped) = (Instant::now(), 0, 0u64, 0);
        let counted = walk.next_epoch(|batch| {
            (samples, batches, skipped) =
                (samples + batch.len(), batches + 1, skipped + batch.bad_samples().len());
            Ok(())
        });
        let Some(epoch) = counted? else { return Ok(()) };
        let (seconds, resident) =
            (start.elapsed().as_secs_f64(), ResidentMemory::measure().unwrap_or_default().now);
        let rate = samples as f64 / seconds.max(1e-9);
        // A checkpoint at an epoch's very end leaves nothing of that epoch to report.
        if batches == 0 {
            continue;
        } else if is_quiet {
            reports.push(json!({"epoch": epoch, "samples": samples, "batches": batches, "skipped": skipped,
                                "seconds": seconds, "samples_per_second": rate, "rss_bytes": resident}));
        } else {
            say_or_stop(format_args!(
                "epoch {epoch}: {samples} samples in {seconds:.2} s, {rate:.0} a second, {} resident",
                ByteSize(resident)
            ))?;
        }
    }
}
