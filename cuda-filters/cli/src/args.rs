//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use av::{Audio, Settings};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, ValueEnum, value_parser};
use cuda_filters::{FrameDesc, Ratio};
use media::{DecoderLimits, Filters, Fps, Kind};

use crate::messages;
use crate::report::wrong_call;

const EXAMPLES: &str = "\
Examples:
  cuframe -i in.mp4 --vf scale=-2:720 -o out.mp4
  cuframe -i in.mkv --vf scale=-2:720 -o 720.mp4 --vf scale=-2:360 -o 360.webm
  cuframe -i in.mkv --seek 60 --duration 30 --vf fps=1,scale=320:-2 -o thumb%03d.jpg
  cuframe -i in.mkv --vf fps=1/10,scale=320:-2,tile=10x10 -o sheet%03d.jpg
  cuframe -i in.ts --vf bwdif,overlay=file=logo.png:x=W-w-16:y=16 -o out.mp4
  cuframe -i photos/ --vf scale=320:-2 -o 'thumbs/{name}.jpg'
  cuframe -i img%04d.png --in-rate 30 -o out.mp4
  cuframe -i pattern:1920x1080 --vf scale_cuda=640:-2,transpose_cuda=clock -o card.png";

/// Crops, scales, turns and converts video and pictures, on the GPU or the CPU.
#[derive(Debug, Parser)]
#[command(name = "cuframe", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// A video, a picture or raw frames: a file, a URL, - for standard input, or pattern:WxH for a test card.
    /// Or many pictures: a folder, a glob in quotes, or a name with %d or %04d in it
    #[arg(short, long, value_name = "IN", required_unless_present = "bench")]
    pub input: Option<PathBuf>,

    /// An .mp4, .mov, .mkv, .webm, .ts, .y4m, .png, .jpg, .npy, .raw or .yuv file, or - for standard
    /// output; %d or %03d in a picture's name numbers the frames; {name} is each input's own stem;
    /// may be repeated
    #[arg(short, long, value_name = "OUT", required_unless_present_any = ["bench", "explain"])]
    output: Vec<PathBuf>,

    /// Filters for the next -o, in FFmpeg's syntax: scale_cuda, transpose_cuda, crop, pad_cuda,
    /// hflip, vflip, format, tonemap_cuda, deinterlace, flatten, standardize, setparams, setfield,
    /// setsar, setdar, fps, overlay, tile, bwdif, yadif, null
    #[arg(long, value_name = "CHAIN")]
    vf: Vec<String>,

    /// Where to filter
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,

    /// Which GPU to use, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub device: usize,

    /// The most decoders that work on a video at once; by default it follows the GPU's NVDEC units
    #[arg(long, value_name = "N")]
    decoders: Option<NonZero<usize>>,

    /// The most memory for those decoders and the frames that wait, in MiB; by default a quarter of
    /// the GPU's free memory up to 16384, or 4096 on the CPU
    #[arg(long, value_name = "MIB")]
    decoder_memory: Option<usize>,

    /// The pixel format of raw input or of the test card, by FFmpeg's name
    #[arg(long, value_name = "FMT")]
    pub in_format: Option<String>,

    /// The size of raw input
    #[arg(long, value_name = "WxH", requires = "in_format")]
    pub in_size: Option<String>,

    /// The frames a second of pictures or raw frames, such as 30 or 30000/1001; by default 25
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub in_rate: Option<Ratio>,

    /// Stop after this many frames; the test card has one unless this is given
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub frames: Option<u64>,

    /// Start at this time: seconds, MM:SS or HH:MM:SS, perhaps with a fraction
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub seek: Option<Duration>,

    /// Stop after this much of the input
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub duration: Option<Duration>,

    /// One of FFmpeg's encoders, such as libx265; once for all videos, or once for each
    #[arg(long, value_name = "NAME")]
    codec: Vec<String>,

    /// An option of the encoder, such as crf=20; each key once for all videos, or once for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    codec_option: Vec<(String, String)>,

    /// What becomes of the sound: copy, none, or one of FFmpeg's encoders, such as flac. By default it
    /// is copied if it then plays, and else encoded. Once for all videos, or once for each
    #[arg(long, value_name = "copy|none|ENCODER")]
    audio: Vec<String>,

    /// How much metadata a video keeps. By default it is all but where the clip was shot. Once for all
    /// videos, or once for each
    #[arg(long, value_enum)]
    metadata: Vec<Metadata>,

    /// The quality of JPEG outputs, from 1 to 100
    #[arg(long, value_name = "N", default_value_t = 90, value_parser = value_parser!(u8).range(1..=100))]
    pub quality: u8,

    /// Print the plan: decoder, passes, kernels, taps, assumed tags and encoder; with no -o, do nothing else
    #[arg(long)]
    pub explain: bool,

    /// Time the chain on frames that stay on the GPU, in microseconds a frame
    #[arg(long, requires = "in_size", conflicts_with_all = ["input", "output", "frames", "seek", "duration", "in_rate"])]
    pub bench: bool,

    /// Each chain with its output: at least one.
    #[arg(skip)]
    pub rungs: Vec<Rung>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Backend {
    /// The GPU, or the CPU if there is none or the job is small
    #[default]
    Auto,
    /// The GPU, or else fail
    Cuda,
    /// All cores of the CPU
    Cpu,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Metadata {
    /// Where it was shot too
    All,
    /// No tags, timecode, chapters or cover art
    None,
}

#[derive(Debug)]
pub struct Rung {
    pub filters: Filters,
    /// Missing only where nothing is written: `--explain` alone, and `--bench`.
    pub output: Option<PathBuf>,
    /// For an output that is encoded.
    pub settings: Settings,
    /// The encoder that those name.
    pub codec: Option<String>,
}

impl Args {
    /// The files that the chains' overlays were read from.
    pub fn overlay_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.rungs.iter().flat_map(|rung| rung.filters.files())
    }

    pub fn decoder_limits(&self) -> DecoderLimits {
        let bytes = self.decoder_memory.map(|mib| mib.saturating_mul(1 << 20));
        DecoderLimits::default()
            .with_decoders(self.decoders)
            .with_memory_bytes(bytes)
    }

    /// Exits, as clap does, for `--help` and for flags that do not parse.
    pub fn read_command_line() -> Result<ArgMatches> {
        match Self::command().try_get_matches() {
            Ok(matches) => Ok(matches),
            Err(_) if std::env::args_os().any(|word| word == "-vf") => {
                Err(wrong_call("FFmpeg's -vf is --vf here, with two dashes"))
            }
            Err(error) => error.exit(),
        }
    }

    /// Parses the chains too, which decodes the overlays' pictures.
    pub fn new(matches: &ArgMatches) -> Result<Self> {
        let mut args = Self::from_arg_matches(matches)?;
        let chains = args.chain_of_each_output(matches)?;
        for (index, chain) in chains.into_iter().enumerate() {
            let chain = chain.map_or("", |chain| &args.vf[chain]);
            args.rungs.push(Rung {
                filters: chain.parse().map_err(messages::of_planning)?,
                output: args.output.get(index).cloned(),
                settings: Settings::default(),
                codec: None,
            });
        }
        args.share_out_settings()?;
        Ok(args)
    }

    /// Gives each encoded output its `--codec`, `--codec-option`s, `--audio` and `--metadata`.
    fn share_out_settings(&mut self) -> Result<()> {
        let is_encoded = |&index: &usize| {
            self.rungs[index]
                .output
                .as_deref()
                .and_then(Kind::from_path)
                .is_some_and(Kind::is_video)
        };
        let videos = Vec::from_iter((0..self.rungs.len()).filter(is_encoded));
        let given =
            self.codec.len() + self.codec_option.len() + self.audio.len() + self.metadata.len();
        if videos.is_empty() && given > 0 {
            return Err(wrong_call(
                "--codec and --codec-option are for .mp4, .mov, .mkv, .webm and .ts outputs, and so are --audio and --metadata",
            ));
        }
        for (index, &rung) in videos.iter().enumerate() {
            self.rungs[rung].settings = self.settings_of(index, videos.len())?;
            self.rungs[rung].codec =
                own_value("--codec", &self.codec, index, videos.len())?.cloned();
        }
        Ok(())
    }

    /// The settings of encoded output `index` of `count`.
    fn settings_of(&self, index: usize, count: usize) -> Result<Settings> {
        let mut settings = Settings::default();
        if count > 1 {
            settings = settings.with_aligned_key_frames();
        }
        if let Some(name) = own_value("--codec", &self.codec, index, count)? {
            settings = settings.with_encoder(name);
        }
        for (key, _) in &self.codec_option {
            let same_key =
                Vec::from_iter(self.codec_option.iter().filter(|option| option.0 == *key));
            if let Some((_, value)) =
                own_value(&format!("--codec-option {key}"), &same_key, index, count)?
            {
                settings = settings.with_option(key, value);
            }
        }
        let audio = match own_value("--audio", &self.audio, index, count)?.map(String::as_str) {
            None => Audio::Auto,
            Some("copy") => Audio::Copy,
            Some("none") => Audio::None,
            Some(name) => Audio::Encoder(name.to_owned()),
        };
        let metadata = match own_value("--metadata", &self.metadata, index, count)? {
            None => av::Metadata::NoLocation,
            Some(Metadata::All) => av::Metadata::All,
            Some(Metadata::None) => av::Metadata::None,
        };
        Ok(settings.with_audio(audio).with_metadata(metadata))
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

/// The value of a flag for encoded output `index` of `count`.
fn own_value<'a, T>(
    flag: &str,
    values: &'a [T],
    index: usize,
    count: usize,
) -> Result<Option<&'a T>> {
    match values.len() {
        0 | 1 => Ok(values.first()),
        given if given == count => Ok(values.get(index)),
        given => Err(wrong_call(format_args!(
            "{flag} is given {given} times: give it once, or once for each encoded output, which is {count}"
        ))),
    }
}

/// Seconds, perhaps after minutes and hours.
fn time(text: &str) -> Result<Duration, &'static str> {
    let parts = text
        .split(':')
        .map(|part| part.parse::<f64>().ok().filter(|part| *part >= 0.0));
    let parts: Option<Vec<f64>> = parts.collect();
    let seconds = parts
        .filter(|parts| parts.len() <= 3)
        .map(|parts| parts.iter().fold(0.0, |sum, part| sum * 60.0 + part));
    // A float is a little off, so it goes to the microsecond: a frame at just that time must count.
    let microseconds = seconds
        .filter(|seconds| *seconds < 1e9)
        .map(|seconds| (seconds * 1e6).round() as u64);
    microseconds
        .map(Duration::from_micros)
        .ok_or("write seconds, such as 12.5, or [HH:]MM:SS")
}

fn rate(text: &str) -> Result<Ratio, &'static str> {
    Fps::parse_rate(text).ok_or("write frames a second, such as 30, 0.5, 30000/1001 or ntsc")
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write KEY=VALUE, such as crf=20")?;
    Ok((key.to_owned(), value.to_owned()))
}
