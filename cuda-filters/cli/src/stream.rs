//! Streams the input to the outputs, and ends them well whatever happens.

use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;
use media::{Destination, Event, Route, Sink, Summary, Transcoder, Warning};

use crate::input::Input;
use crate::messages;
use crate::output::{SharedOutput, lock};
use crate::report::{self, Progress, say};
use crate::signals::{self, Abandon};

/// `frame_count` is how many frames will be read, if that is known.
pub fn run(
    mut transcoder: Transcoder,
    mut input: Input,
    outputs: &[SharedOutput],
    frame_count: Option<u64>,
    backend_name: &str,
) -> Result<()> {
    let progress = Progress::new(frame_count)?;
    signals::clear_at_end(progress.bar.clone());

    let start = Instant::now();
    let bar = &progress.bar;
    let destinations = outputs.iter().map(|output| Reporting { output, bar });
    let mut left_out = 0;
    let summary = transcoder.run(&mut input.source, destinations, |event| match event {
        Event::Warning(warning) => {
            left_out += usize::from(matches!(warning, Warning::LeftOut { .. }));
            progress.warn(&input.name, &warning);
        }
        Event::Frame => progress.count_frames(1),
        Event::Skipped(frames) => progress.count_frames(frames),
        _ => {}
    });
    progress.finish();
    // Closing a URL can block, so it is done while a signal still ends the program.
    drop(input.source);

    let finished = summary.and_then(|summary| finish(summary, &input.name, outputs));
    let summary = signals::settle(|| {
        if finished.is_err() {
            let messages = outputs.iter().filter_map(|output| lock(output).abandon());
            // All are abandoned first, as printing may block.
            Vec::from_iter(messages).iter().for_each(say);
        }
        finished.and_then(|summary| publish(outputs).map(|()| summary))
    })?;
    report::closing_line(summary.frames, start.elapsed(), backend_name);
    match summary.source_error {
        Some(error) => Err(messages::of_reading(error, &input.name)),
        None if left_out > 0 => Err(report::failed_pictures(left_out)),
        None => Ok(()),
    }
}

/// An output whose warnings are printed as they come.
struct Reporting<'a> {
    output: &'a SharedOutput,
    bar: &'a ProgressBar,
}

impl Destination for Reporting<'_> {
    type Error = anyhow::Error;

    fn with_sink(
        &mut self,
        route: &Route,
        work: impl FnOnce(&mut Sink) -> media::Result<()>,
    ) -> Result<()> {
        let warnings = lock(self.output).with_sink(route, work)?;
        for warning in warnings {
            self.bar.suspend(|| report::warn(warning));
        }
        Ok(())
    }
}

/// Finishes the outputs, if they have all that the input has. The frames before a cut are that too.
fn finish(mut summary: Summary, input_name: &str, outputs: &[SharedOutput]) -> Result<Summary> {
    let has_frames = summary.frames > 0;
    if let Some(error) = (summary.source_error).take_if(|error| !(has_frames && error.is_cut_off()))
    {
        return Err(messages::of_reading(error, input_name));
    }
    for output in outputs {
        let warnings = lock(output).finish()?;
        warnings.iter().for_each(report::warn);
    }
    Ok(summary)
}

/// Puts every output in its place, even after one has failed.
fn publish(outputs: &[SharedOutput]) -> Result<()> {
    let outcomes = outputs.iter().map(|output| lock(output).publish());
    let mut faults = Vec::from_iter(outcomes.filter_map(Result::err));
    let last = faults.pop();
    faults
        .iter()
        .for_each(|fault| say(format_args!("{fault:#}")));
    last.map_or(Ok(()), Err)
}
