//! Chooses where to filter, as `--backend` and `--device` ask.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;
use av::Container;
use cuda_core::{Context, Device, Stream};
use cuda_filters::FrameDesc;
use media::{Kind, Route, Source};

use crate::args::{Args, Backend, Rung};
use crate::report::{WrongCall, say};
use crate::{input, nvenc};

/// Starting a GPU added over 0.4 s to a job on one photo, on an H100. In that time one core of an
/// EPYC reads and writes 1.4 GB of frames as it scales them. A third of that allows for slower ones.
const SMALL_JOB_BYTES: u64 = 512 << 20;

/// One core of an EPYC makes thumbnails of this much JPEG in 1.8 s, and a GPU takes about 0.5 s to start.
const FEW_JPEG_BYTES_PER_CORE: u64 = 64 << 20;

/// The pixels a second that one core of an EPYC decodes and scales, and that it encodes with x264's defaults.
const DECODED_PIXEL_RATE: f64 = 250e6;
const ENCODED_PIXEL_RATE: f64 = 25e6;

/// A GPU adds about 0.5 s to a job, to start and to open its decoders. If x264 encodes a clip
/// within this time, faster decoding and filtering do not win that back.
const SHORT_CLIP_SECONDS: f64 = 1.5;

/// A larger file is not worth opening in software to see whether its clip is short.
const SHORT_CLIP_BYTES_PER_CORE: u64 = 4 << 20;

/// x264 gains little from more cores than this on a short clip.
const MOST_ENCODING_CORES: usize = 16;

/// The GPU is not opened until a video is opened or the outputs are planned, so that a wrong call is
/// refused at once. Threads may share it.
pub struct BackendChoice {
    asked: Backend,
    device: usize,
    opened: OnceLock<cuda_core::Result<Context>>,
}

impl BackendChoice {
    pub fn new(args: &Args) -> Self {
        Self {
            asked: args.backend,
            device: args.device,
            opened: OnceLock::new(),
        }
    }

    /// The GPU, unless the job is not to have one. Once it is open, a small job takes it too.
    fn gpu(&self, is_small_job: bool) -> Option<&cuda_core::Result<Context>> {
        match self.asked {
            Backend::Cpu => None,
            Backend::Auto if is_small_job => self.opened.get(),
            Backend::Auto | Backend::Cuda => {
                Some((self.opened).get_or_init(|| Context::primary(&Device::new(self.device)?)))
            }
        }
    }

    /// A stream for a video's decoder. If the GPU fails, [`Self::set_up`] says so.
    pub fn decoder_stream(&self, is_small_job: bool) -> Option<Stream> {
        Stream::new(self.gpu(is_small_job)?.as_ref().ok()?).ok()
    }

    /// What `set_up` makes on the GPU, or on the CPU if it is given `None`. Under `--backend auto`,
    /// any failure on the GPU makes it try the CPU.
    pub fn set_up<T>(
        &self,
        is_small_job: bool,
        set_up: impl Fn(Option<&Context>) -> Result<T>,
    ) -> Result<T> {
        let failure = match self.gpu(is_small_job) {
            None if self.asked == Backend::Cpu => return set_up(None),
            None => {
                say("using the CPU: the job is too small to be worth starting a GPU");
                return set_up(None);
            }
            Some(Err(error)) if self.asked == Backend::Auto => {
                say(format_args!("using the CPU: {}", short_form(error)));
                return set_up(None);
            }
            Some(Err(error)) => return Err(error.clone().into()),
            Some(Ok(context)) => match set_up(Some(context)) {
                Err(error) if self.asked == Backend::Auto && !error.is::<WrongCall>() => error,
                outcome => return outcome,
            },
        };
        // If the CPU fails too, the GPU was not the cause.
        let Ok(on_cpu) = set_up(None) else {
            return Err(failure);
        };
        say(format_args!("using the CPU: {failure:#}"));
        Ok(on_cpu)
    }
}

/// The message without the list of paths that were tried and the advice to install a driver.
fn short_form(error: &cuda_core::Error) -> String {
    match error {
        cuda_core::Error::DriverUnavailable(_) => "NVIDIA's driver cannot be loaded".to_owned(),
        error => error.to_string(),
    }
}

/// What messages call the back end.
pub fn name(gpu: Option<&Context>) -> Result<String> {
    Ok(match gpu {
        Some(context) => format!("cuda ({})", context.device().name()?),
        None => "cpu".to_owned(),
    })
}

/// Whether the CPU would filter so many frames before a GPU had started.
pub fn is_small(routes: &[Route], frames: Option<u64>) -> bool {
    let each = routes.iter().map(Route::bytes_per_frame);
    frames.is_some_and(|frames| frames.saturating_mul(each.sum()) <= SMALL_JOB_BYTES)
}

/// Whether the input at `path` is worth opening with no GPU, to see if it [is short](is_short_clip).
/// It must be a file that can be opened again, and every video output must get x264 on the CPU.
pub fn may_be_short_clip(args: &Args, path: &Path, kinds: &[Kind]) -> bool {
    let gets_x264 = |(rung, kind): (&Rung, &Kind)| match (kind, rung.codec.as_deref()) {
        (Kind::Video(_), Some(codec)) => codec == "libx264",
        (Kind::Video(Container::WebM), None) => false,
        _ => true,
    };
    let most_bytes = SHORT_CLIP_BYTES_PER_CORE * encoding_cores() as u64;
    let file = input::local_path(path).and_then(|path| path.metadata().ok());
    args.backend == Backend::Auto
        && file.is_some_and(|file| file.is_file() && file.len() <= most_bytes)
        && args.rungs.iter().zip(kinds).all(gets_x264)
}

/// Whether the GPU may give some output another encoder than the CPU would. A short clip then takes
/// the GPU too, so that its length never decides its encoder. Blocks.
pub fn may_get_nvenc(args: &Args, kinds: &[Kind]) -> bool {
    let mut outputs = args.rungs.iter().zip(kinds);
    outputs.any(|(rung, kind)| kind.is_video() && rung.codec.is_none())
        && nvenc::may_be_on(args.device)
}

/// Whether the CPU would decode, filter and encode so many frames about as soon as a GPU would.
pub fn is_short_clip(source: &Source, routes: &[Route], frames: Option<u64>) -> bool {
    let Some(frames) = frames else {
        return false;
    };
    let pixels = |desc: &FrameDesc| f64::from(desc.size().width) * f64::from(desc.size().height);
    let mut core_seconds_per_frame = 0.0;
    for route in routes {
        let output = route.plan().output();
        // Deeper video goes to x265, which is many times slower.
        if route.kind().is_video() && output.format().depth() > 8 {
            return false;
        }
        let outputs_per_frame = route.rate().value() / source.rate().value();
        core_seconds_per_frame += pixels(route.source()) / DECODED_PIXEL_RATE;
        if route.frame_limit() != Some(1) {
            core_seconds_per_frame += outputs_per_frame * pixels(output) / ENCODED_PIXEL_RATE;
        }
    }
    frames as f64 * core_seconds_per_frame <= SHORT_CLIP_SECONDS * encoding_cores() as f64
}

fn encoding_cores() -> usize {
    rayon::current_num_threads().min(MOST_ENCODING_CORES)
}

/// Whether the CPU would be done with these pictures before a GPU had made up for its start. Decoding
/// is most of the work, and a GPU decodes only JPEGs.
pub fn are_few_jpegs(pictures: &[PathBuf]) -> bool {
    let jpegs = pictures
        .iter()
        .filter(|path| Kind::from_path(path) == Some(Kind::Jpeg));
    let bytes: u64 = jpegs
        .filter_map(|path| Some(path.metadata().ok()?.len()))
        .sum();
    bytes <= FEW_JPEG_BYTES_PER_CORE * rayon::current_num_threads() as u64
}
