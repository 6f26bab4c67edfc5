//! What the user is told on standard error.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use media::Warning;

/// Further damage is only counted.
pub const MOST_DAMAGE_WARNINGS: u64 = 100;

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

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// A bar that shows only on a terminal, and the warnings that come while it runs.
pub struct Progress {
    pub bar: ProgressBar,
    damaged_places: Cell<u64>,
    last_warning: Cell<Option<Warning>>,
}

impl Progress {
    pub fn new(frames: Option<u64>) -> anyhow::Result<Self> {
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
        Ok(Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            damaged_places: Cell::new(0),
            last_warning: Cell::new(None),
        })
    }

    /// A video's length is an estimate, so the bar grows if there are more frames.
    pub fn count_frames(&self, frames: u64) {
        let position = self.bar.position().saturating_add(frames);
        if self.bar.length().is_some_and(|length| length < position) {
            self.bar.set_length(position);
        }
        self.bar.inc(frames);
    }

    pub fn warn(&self, input: &str, warning: &Warning) {
        if self.last_warning.replace(Some(warning.clone())).as_ref() == Some(warning) {
            return;
        }
        let is_damage = matches!(
            warning,
            Warning::Video(av::Warning::Damage { .. } | av::Warning::Jump { .. })
        );
        self.damaged_places
            .set(self.damaged_places.get() + u64::from(is_damage));
        self.bar.suspend(|| match warning {
            Warning::Video(av::Warning::SoftwareDecoding { .. }) | Warning::LeftOut { .. } => {
                say(warning)
            }
            Warning::PictureFile { .. } => warn(warning),
            _ if is_damage && self.damaged_places.get() > MOST_DAMAGE_WARNINGS => {}
            _ => say(format_args!("warning: {input}: {warning}")),
        });
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
        if let untold @ 1.. = self
            .damaged_places
            .get()
            .saturating_sub(MOST_DAMAGE_WARNINGS)
        {
            say(format_args!(
                "warning: there was damage in {untold} more places"
            ));
        }
    }
}

/// A number with its noun, such as "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn frame_count(frames: u64) -> String {
    count(frames as usize, "frame")
}

/// The last message of a job that has named some of its pictures as failures.
pub fn failed_pictures(failures: usize) -> anyhow::Error {
    anyhow::anyhow!("{} failed", count(failures, "picture"))
}

pub fn closing_line(frames: u64, elapsed: Duration, backend: &str) {
    let count = frame_count(frames);
    let rate = frames as f64 / elapsed.as_secs_f64();
    say(format_args!(
        "{count}, {rate:.1} frames a second, {backend}"
    ));
}
