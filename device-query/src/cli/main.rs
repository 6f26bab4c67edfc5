//! The device-query program.
#![forbid(unsafe_code)]

mod check;
mod survey;
mod text;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use survey::Survey;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// Report on the CUDA devices, or check that CUDA works.
///
/// Exits with 1 if there is no usable driver or device, or if a check fails.
#[derive(Parser)]
#[command(name = "device-query", version)]
struct Arguments {
    /// Only this device, counted from 0
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Print JSON, with raw numbers
    #[arg(long)]
    json: bool,
    /// Try driver, device, NVRTC, compile, launch and copy, and explain the first failure
    #[arg(long, conflicts_with = "json")]
    check: bool,
}

fn run(arguments: &Arguments) -> Result<()> {
    let out = &mut io::stdout().lock();
    if arguments.check {
        return check::run(out, arguments.device);
    }
    let survey = Survey::take(arguments.device)?;
    if arguments.json {
        writeln!(out, "{}", survey.to_json()?)?;
    } else {
        text::write(out, &survey)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let Err(error) = run(&arguments) else {
        return ExitCode::SUCCESS;
    };
    // A reader of the report may stop early. An unfinished check is never a pass.
    let kind = error.downcast_ref().map(io::Error::kind);
    if kind == Some(io::ErrorKind::BrokenPipe) && !arguments.check {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "device-query: {error}");
    ExitCode::FAILURE
}
