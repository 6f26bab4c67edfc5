//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, ValueEnum, value_parser};
use cuda_filters::{Chain, FrameDesc};

use crate::report::wrong_call;

const EXAMPLES: &str = "\
Examples:
  cuframe -i pattern:1920x1080 --vf scale_cuda=640:-2,transpose_cuda=clock -o card.png
  cuframe -i in.y4m --vf scale=-2:720 -o 720.y4m --vf scale=-2:360 -o 360.y4m
  ffmpeg -i in.mp4 -f yuv4mpegpipe -strict -1 - | cuframe -i - --vf hflip -o - | ffmpeg -i - out.mp4";

/// Crops, scales, turns and converts video and pictures, on the GPU or the CPU.
#[derive(Debug, Parser)]
#[command(name = "cuframe", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// A y4m, PNG, JPEG or raw file, - for standard input, or pattern:WxH for a test card
    #[arg(short, long, value_name = "IN", required_unless_present = "bench")]
    pub input: Option<PathBuf>,

    /// A .y4m, .png, .jpg, .npy, .raw or .yuv file, or - for standard output; may be repeated
    #[arg(short, long, value_name = "OUT", required_unless_present_any = ["bench", "explain"])]
    output: Vec<PathBuf>,

    /// Filters for the next -o, in FFmpeg's syntax: scale_cuda, transpose_cuda, crop, pad_cuda,
    /// hflip, vflip, format, standardize, null
    #[arg(long, value_name = "CHAIN")]
    vf: Vec<String>,

    /// Where to filter
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,

    /// Which GPU to use, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub device: usize,

    /// The pixel format of raw input or of the test card, by FFmpeg's name
    #[arg(long, value_name = "FMT")]
    pub in_format: Option<String>,

    /// The size of raw input
    #[arg(long, value_name = "WxH", requires = "in_format")]
    pub in_size: Option<String>,

    /// Stop after this many frames; the test card has one unless this is given
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub frames: Option<u64>,

    /// Print the plan: passes, kernels, taps and assumed tags; with no -o, do nothing else
    #[arg(long)]
    pub explain: bool,

    /// Time the chain on frames that stay on the GPU, in microseconds a frame
    #[arg(long, requires = "in_size", conflicts_with_all = ["input", "output", "frames"])]
    pub bench: bool,

    /// Each chain with its output: at least one.
    #[arg(skip)]
    pub rungs: Vec<Rung>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Backend {
    /// The GPU, or else the CPU
    #[default]
    Auto,
    /// The GPU, or else fail
    Cuda,
    /// All cores of the CPU
    Cpu,
}

#[derive(Debug)]
pub struct Rung {
    pub chain: Chain,
    /// Missing only where nothing is written: `--explain` alone, and `--bench`.
    pub output: Option<PathBuf>,
}

impl Args {
    /// Exits, as clap does, for `--help` and for flags that do not parse.
    pub fn from_command_line() -> Result<Self> {
        let matches = match Self::command().try_get_matches() {
            Ok(matches) => matches,
            Err(_) if std::env::args_os().any(|word| word == "-vf") => {
                return Err(wrong_call("FFmpeg's -vf is --vf here, with two dashes"));
            }
            Err(error) => error.exit(),
        };
        let mut args = Self::from_arg_matches(&matches)?;
        let chains = args.chain_of_each_output(&matches)?;
        for (index, chain) in chains.into_iter().enumerate() {
            let chain = chain.map_or("", |chain| &args.vf[chain]);
            let chain = chain.parse().map_err(wrong_call)?;
            let output = args.output.get(index).cloned();
            args.rungs.push(Rung { chain, output });
        }
        Ok(args)
    }

    /// What `--in-format` and `--in-size` describe, if they were given.
    pub fn raw_frames(&self) -> Result<Option<FrameDesc>> {
        match (&self.in_format, &self.in_size) {
            (Some(format), Some(size)) => Ok(Some(
                FrameDesc::from_names(format, size).map_err(wrong_call)?,
            )),
            (Some(_), None) => Err(wrong_call("raw input needs --in-size WxH too")),
            (None, _) => Ok(None),
        }
    }

    /// As many chains as outputs pair off in order. Otherwise a chain goes with the next output.
    fn chain_of_each_output(&self, matches: &ArgMatches) -> Result<Vec<Option<usize>>> {
        let [chains, outputs] = ["vf", "output"]
            .map(|flag| Vec::from_iter(matches.indices_of(flag).into_iter().flatten()));
        if !chains.is_empty() && (outputs.is_empty() || outputs.len() == chains.len()) {
            return Ok((0..chains.len()).map(Some).collect());
        }
        let mut chosen = vec![None; outputs.len().max(1)];
        for (chain, position) in chains.iter().enumerate() {
            match outputs.iter().position(|output| output > position) {
                Some(next) if chosen[next].is_none() => chosen[next] = Some(chain),
                _ => {
                    return Err(wrong_call(format_args!(
                        "--vf {} has no output of its own: write --vf CHAIN -o OUT for each \
                         output, with commas between the filters of a chain",
                        self.vf[chain]
                    )));
                }
            }
        }
        Ok(chosen)
    }
}
