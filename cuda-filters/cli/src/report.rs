//! What the user is told on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A fault in the arguments, not in the data or the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(String);

pub fn wrong_call(message: impl Display) -> anyhow::Error {
    WrongCall(message.to_string()).into()
}

/// Prints a message. A closed standard error is no reason to stop, as it is for `eprintln!`.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "cuframe: {message}");
}

/// A bar that shows only on a terminal.
pub fn progress_bar(frames: Option<u64>) -> anyhow::Result<ProgressBar> {
    let (bar, template) = match frames {
        Some(frames) => (
            ProgressBar::new(frames),
            "{wide_bar} {pos}/{len} frames, {per_sec:1}, {eta} left",
        ),
        None => (
            ProgressBar::no_length(),
            "{spinner} {pos} frames, {per_sec:1}",
        ),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

pub fn frame_count(frames: u64) -> String {
    format!("{frames} frame{}", if frames == 1 { "" } else { "s" })
}

pub fn closing_line(frames: u64, elapsed: Duration, backend: &str) {
    let (count, rate) = (frame_count(frames), frames as f64 / elapsed.as_secs_f64());
    say(format_args!(
        "{count}, {rate:.1} frames a second, {backend}"
    ));
}
