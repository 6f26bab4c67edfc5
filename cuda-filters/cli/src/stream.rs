//! Streams the input to the outputs, and ends them well whatever happens.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use cuda_filters::Pipeline;

use crate::input::{self, Input};
use crate::lanes::{self, Lane};
use crate::output::Output;
use crate::report::{self, Progress, say};
use crate::signals;

/// An output that is locked while a frame is written, so that a signal finds only whole frames.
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
    outputs: &[Shared],
    length: Option<u64>,
    site: &str,
) -> Result<()> {
    let progress = Progress::new(length)?;
    signals::clear_at_end(progress.bar.clone());

    let start = Instant::now();
    let streamed = match engine {
        Engine::Pipeline(pipeline, limit) => {
            run_pipeline(pipeline, limit, &mut input, outputs, &progress)
        }
        Engine::Lanes(lanes) => lanes::run(&mut input, lanes, outputs, &progress),
    };
    progress.finish();
    // Closing a URL can block, so it is done while a signal still ends the program.
    drop(input);

    let closed = streamed.and_then(
        |Streamed {
             frames,
             input_fault,
         }| match input_fault {
            // The frames before a cut-off one are all that the input has, so the job is done.
            Some(fault) if frames == 0 || !input::is_cut_off(&fault) => Err(fault),
            input_fault => {
                for output in outputs {
                    let warnings = lock(output).finish()?;
                    warnings.iter().for_each(report::warn);
                }
                Ok(Streamed {
                    frames,
                    input_fault,
                })
            }
        },
    );
    let streamed = signals::settle(|| {
        if closed.is_err() {
            let messages = outputs.iter().filter_map(|output| lock(output).abandon());
            // All are abandoned first, as printing may block.
            Vec::from_iter(messages).iter().for_each(say);
        }
        closed.and_then(|streamed| publish(outputs).map(|()| streamed))
    })?;
    report::closing_line(streamed.frames, start.elapsed(), site);
    streamed.input_fault.map_or(Ok(()), Err)
}

/// Puts every output in its place, even after one has failed.
fn publish(outputs: &[Shared]) -> Result<()> {
    let outcomes = outputs.iter().map(|output| lock(output).publish());
    let mut faults = Vec::from_iter(outcomes.filter_map(Result::err));
    let last = faults.pop();
    faults
        .iter()
        .for_each(|fault| say(format_args!("{fault:#}")));
    last.map_or(Ok(()), Err)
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

pub fn lock(output: &Shared) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}
