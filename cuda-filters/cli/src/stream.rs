//! Streams the input to the outputs, and ends them well whatever happens.

use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use cuda_filters::Pipeline;
use indicatif::ProgressBar;

use crate::input::{self, Input};
use crate::lanes::{self, Lane};
use crate::output::Output;
use crate::report::{self, Progress, say};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// An output that is locked while a frame is written, so that Ctrl-C finds only whole frames.
pub type Shared = Arc<Mutex<Output>>;

/// What carries the frames.
pub enum Engine {
    /// Packed frames in and out, and each output gets them all, as far as this many. It is the faster
    /// one for those, as it reads into pinned memory and overlaps the copies.
    Pipeline(Pipeline, Option<u64>),
    Lanes(Vec<Lane>),
}

/// How streaming ended, if no output failed.
pub struct Streamed {
    pub frames: u64,
    pub input_fault: Option<anyhow::Error>,
}

/// `length` is how many frames will be read, if that is known, and `site` is where they are filtered.
pub fn run(
    engine: Engine,
    mut input: Input,
    outputs: Vec<Output>,
    length: Option<u64>,
    site: &str,
) -> Result<()> {
    let progress = Progress::new(length)?;
    let outputs = Vec::from_iter(
        outputs
            .into_iter()
            .map(|output| Arc::new(Mutex::new(output))),
    );
    end_on_interrupt(&outputs, progress.bar.clone())?;

    let start = Instant::now();
    let streamed = match engine {
        Engine::Pipeline(pipeline, limit) => {
            run_pipeline(pipeline, limit, &mut input, &outputs, &progress)
        }
        Engine::Lanes(lanes) => lanes::run(&mut input, lanes, &outputs, &progress),
    };
    progress.finish();

    let finished = streamed.and_then(
        |Streamed {
             frames,
             input_fault,
         }| {
            // The frames before a cut-off one are all that the input has, so the job is done.
            if input_fault
                .as_ref()
                .is_none_or(|fault| frames > 0 && input::is_cut_off(fault))
            {
                outputs
                    .iter()
                    .try_for_each(|output| lock(output).finish())?;
                report::closing_line(frames, start.elapsed(), site);
            }
            input_fault.map_or(Ok(()), Err)
        },
    );
    outputs.iter().for_each(|output| lock(output).abandon());
    finished
}

fn run_pipeline(
    mut pipeline: Pipeline,
    limit: Option<u64>,
    input: &mut Input,
    outputs: &[Shared],
    progress: &Progress,
) -> Result<Streamed> {
    let mut input_fault = None;
    let read = |frame: &mut [u8]| {
        if Some(progress.bar.position()) == limit {
            return Ok(false);
        }
        let has_frame = input.read(frame).map_err(|fault| input_fault = Some(fault)) == Ok(true);
        if has_frame {
            progress.count_frame();
        }
        Ok(has_frame)
    };
    let writers = outputs
        .iter()
        .map(|output| |frame: &[u8]| lock(output).write(frame));
    let frames = pipeline.run(read, writers)?;
    Ok(Streamed {
        frames,
        input_fault,
    })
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

pub fn lock(output: &Shared) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}
