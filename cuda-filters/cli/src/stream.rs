//! Runs a pipeline from the input to the outputs, and ends them well whatever happens.

use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;

use crate::backend::Engine;
use crate::input::{CutOff, Input};
use crate::output::Output;
use crate::report::{self, say};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// An output that is locked while a frame is written, so that Ctrl-C finds only whole frames.
type Shared = Arc<Mutex<Output>>;

/// Streams the input, as far as `limit` frames.
pub fn run(
    mut engine: Engine,
    mut input: Input,
    outputs: Vec<Output>,
    limit: Option<u64>,
) -> Result<()> {
    let bar = report::progress_bar(input.length_within(limit))?;
    let outputs = Vec::from_iter(
        outputs
            .into_iter()
            .map(|output| Arc::new(Mutex::new(output))),
    );
    end_on_interrupt(&outputs, bar.clone())?;

    let mut input_fault = None;
    let read = |frame: &mut [u8]| {
        if Some(bar.position()) == limit {
            return Ok(false);
        }
        let has_frame = input.read(frame).map_err(|fault| input_fault = Some(fault)) == Ok(true);
        bar.inc(has_frame.into());
        Ok(has_frame)
    };
    let writers = outputs
        .iter()
        .map(|output| |frame: &[u8]| lock(output).write(frame));
    let start = Instant::now();
    let streamed = engine.pipeline.run(read, writers);
    let elapsed = start.elapsed();
    bar.finish_and_clear();

    let finished = streamed.and_then(|frames| {
        // The frames before a cut-off one are all that the input has, so the job is done.
        if input_fault
            .as_ref()
            .is_none_or(|fault| frames > 0 && fault.is::<CutOff>())
        {
            outputs
                .iter()
                .try_for_each(|output| lock(output).finish())?;
            report::closing_line(frames, elapsed, &engine.name);
        }
        input_fault.map_or(Ok(()), Err)
    });
    outputs.iter().for_each(|output| lock(output).abandon());
    finished
}

/// The handler ends the process itself, as the reader or a pipe's writer may be blocked for good.
fn end_on_interrupt(outputs: &[Shared], bar: ProgressBar) -> Result<()> {
    let files = outputs
        .iter()
        .filter(|output| lock(output).is_regular_file());
    let files = Vec::from_iter(files.cloned());
    Ok(ctrlc::set_handler(move || {
        let mut locked = Vec::from_iter(files.iter().map(lock));
        bar.finish_and_clear();
        say("interrupted");
        locked.iter_mut().for_each(|output| output.abandon());
        process::exit(INTERRUPTED);
    })?)
}

fn lock(output: &Shared) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}
