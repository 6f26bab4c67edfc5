//! The `cuframe` program: files, pipes and progress round the `media` and `cuda_filters` libraries.

mod args;
mod backend;
mod bench;
mod each_picture;
mod identity;
mod input;
mod listing;
mod messages;
mod numbered;
mod nvenc;
mod output;
mod report;
mod run;
mod signals;
mod stream;

use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::args::Args;
use crate::report::{WrongCall, say};

fn main() -> ExitCode {
    cuda_core::set_user_disk_cache();
    av::Ffmpeg::capture_log();
    match start() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A signal that reaches a whole pipeline also breaks its pipes.
            signals::end_if_caught();
            say(format_args!("{error:#}"));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}

fn start() -> Result<()> {
    let matches = Args::read_command_line()?;
    signals::watch()?;
    // Left to start at its first use, rayon's pool panics if it gets no threads.
    rayon::ThreadPoolBuilder::new()
        .build_global()
        .map_err(|error| {
            anyhow!("cannot start a thread for each core: {error}; RAYON_NUM_THREADS sets fewer")
        })?;
    run::run(&Args::new(&matches)?)
}
