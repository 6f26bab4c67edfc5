//! The `cuframe` program: files, pipes and progress round the `cuda_filters` library.

mod args;
mod backend;
mod bench;
mod fps;
mod input;
mod job;
mod lanes;
mod output;
mod report;
mod route;
mod stream;
mod y4m;

use std::process::ExitCode;

use crate::args::Args;
use crate::report::{WrongCall, say};

fn main() -> ExitCode {
    let cache = dirs::cache_dir().map(|folder| folder.join("cuframe"));
    cuda_core::set_disk_cache(cache);
    match Args::from_command_line().and_then(|args| job::run(&args)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}
