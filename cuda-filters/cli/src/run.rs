//! One call of the program: plans every output, and only then opens and writes any.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use av::{Encoder, Ffmpeg};
use cuda_core::{Context, Stream};
use media::{Kind, Route, Source, SourceOptions, Transcoder};

use crate::args::{Args, Rung};
use crate::backend::{self, BackendChoice};
use crate::identity::Identity;
use crate::input::{self, Input};
use crate::output::{self, Claims, Output, template};
use crate::report::{say, warn};
use crate::{bench, each_picture, messages, stream};

/// An open input, and the route to each output.
struct Job {
    input: Input,
    routes: Vec<Route>,
    /// How many frames will be read, if that is known.
    frame_count: Option<u64>,
}

/// All that a job needs on its back end, made before any output is opened.
struct Setup {
    transcoder: Transcoder,
    encoders: Vec<Option<Encoder>>,
    backend_name: String,
}

pub fn run(args: &Args) -> Result<()> {
    let Some(path) = &args.input else {
        return bench::run(args);
    };
    let outputs = Vec::from_iter(args.rungs.iter().filter_map(|rung| rung.output.as_deref()));
    outputs.iter().try_for_each(|it| output::refuse_url(it))?;
    match input::pictures(path, args)? {
        Some(pictures) if outputs.iter().any(|output| template::has_name(output)) => {
            each_picture::run(args, &outputs, &pictures)
        }
        pictures => {
            let fill = |output| template::for_one_input(output, input::local_path(path));
            let outputs: Vec<_> = outputs.into_iter().map(fill).collect::<Result<_>>()?;
            let outputs = Vec::from_iter(outputs.iter().map(PathBuf::as_path));
            transcode(args, path, pictures, &outputs)
        }
    }
}

/// Takes the frames of the input at `path`, or the `pictures` that it stands for, to the outputs at `paths`.
fn transcode(
    args: &Args,
    path: &Path,
    pictures: Option<Vec<PathBuf>>,
    paths: &[&Path],
) -> Result<()> {
    let kind_of_pipes = match args.in_size {
        Some(_) => Kind::Raw,
        None => Kind::Y4m,
    };
    let kinds = paths
        .iter()
        .map(|path| output::kind_of(path, kind_of_pipes));
    let kinds: Vec<Kind> = kinds.collect::<Result<_>>()?;
    let is_encoded = kinds.iter().any(|kind| kind.is_video());
    let limits = Vec::from_iter((0..args.rungs.len()).map(|index| {
        let output = paths.get(index).zip(kinds.get(index));
        let takes_one = output.is_none_or(|(path, &kind)| output::is_one_picture(path, kind));
        if takes_one { Some(1) } else { args.frames }
    }));
    // Reading goes on until the longest output is full. With `fps` or `tile`, that takes an unknown number of frames.
    let gathers_frames = args.rungs.iter().any(|rung| rung.filters.gathers_frames());
    let longest = limits
        .iter()
        .try_fold(0, |most, limit| limit.map(|limit| limit.max(most)));
    let most_frames_read = longest.filter(|_| !gathers_frames);
    // `--explain` alone shows what a long job would use.
    let is_plain = !is_encoded && !paths.is_empty();
    // A video's decoder is chosen before anything is known of its frames.
    let is_one_frame = is_plain && most_frames_read == Some(1);

    let choice = BackendChoice::new(args);
    let plan = |decodes_on_cpu: bool| -> Result<Job> {
        let mut options =
            SourceOptions::default().with_gpu_from(|| choice.decoder_stream(decodes_on_cpu));
        if is_encoded {
            options = options.with_other_streams();
        }
        let input = Input::open(path, pictures.clone(), args, options)?;
        Job::new(input, args, &kinds, &limits, most_frames_read)
    };
    let (job, is_short) = if is_encoded && backend::may_be_short_clip(args, path, &kinds) {
        plan_clip(args, &kinds, plan)?
    } else {
        (plan(is_one_frame)?, false)
    };
    let Job {
        input,
        routes,
        frame_count,
    } = job;
    let source = &input.source;
    let mut read_files = input.identities.clone();
    let overlays = args.overlay_files();
    read_files.extend(overlays.filter_map(|path| Identity::of_input_path(path)));
    output::make_numbered_folders(paths, &kinds)?;
    let claims = Arc::new(Claims::new(paths, &kinds, read_files)?);

    let is_small = is_one_frame || is_short || is_plain && backend::is_small(&routes, frame_count);
    let setup = choice.set_up(is_small, |gpu| {
        Setup::new(source, &routes, &args.rungs, gpu)
    })?;
    setup.say_fallbacks();
    if args.explain {
        let text = setup.explain(source)?;
        if paths.is_empty() {
            return Ok(io::stdout().write_all(text.as_bytes())?);
        }
        say(format_args!("the plan is:\n{}", text.trim_end()));
    }

    let mut outputs = Vec::new();
    for (index, encoder) in setup.encoders.into_iter().enumerate() {
        let route = &setup.transcoder.routes()[index];
        describe(args, &args.rungs[index], paths[index], route, source)?;
        outputs.push(Output::create(
            paths[index],
            route,
            encoder,
            source,
            args.quality,
            &claims,
        )?);
    }
    stream::run(
        setup.transcoder,
        input,
        &outputs,
        frame_count,
        &setup.backend_name,
    )
}

/// Plans a job that may be a short clip, and says whether it is one. `plan` opens the input, and is
/// told whether to decode it on the CPU.
fn plan_clip(
    args: &Args,
    kinds: &[Kind],
    plan: impl Fn(bool) -> Result<Job>,
) -> Result<(Job, bool)> {
    // Asking the GPU is slow, so FFmpeg is loaded and the file is opened meanwhile.
    let mut may_get_nvenc = false;
    let on_cpu = rayon::in_place_scope(|scope| {
        scope.spawn(|_| may_get_nvenc = backend::may_get_nvenc(args, kinds));
        plan(true)
    });
    if may_get_nvenc {
        drop(on_cpu);
    } else {
        let job = on_cpu?;
        let is_short = backend::is_short_clip(&job.input.source, &job.routes, job.frame_count);
        if is_short || job.input.source.video_reader().is_none() {
            return Ok((job, is_short));
        }
    }
    // The file is opened again, for NVDEC.
    Ok((plan(false)?, false))
}

impl Job {
    fn new(
        input: Input,
        args: &Args,
        kinds: &[Kind],
        limits: &[Option<u64>],
        most_frames_read: Option<u64>,
    ) -> Result<Self> {
        let mut routes = Vec::new();
        for (index, rung) in args.rungs.iter().enumerate() {
            let kind = kinds.get(index).copied().unwrap_or(Kind::Raw);
            let route = Route::new(&input.source, kind, rung.filters.clone());
            let route = route.map_err(messages::of_planning)?;
            routes.push(route.with_frame_limit(limits[index]));
        }
        let card_frames = args.frames.filter(|_| input.is_test_card);
        let bounds = [input.source.frame_count(), most_frames_read, card_frames];
        Ok(Self {
            input,
            routes,
            frame_count: bounds.into_iter().flatten().min(),
        })
    }
}

impl Setup {
    fn new(
        source: &Source,
        routes: &[Route],
        rungs: &[Rung],
        gpu: Option<&Context>,
    ) -> Result<Self> {
        let mut routes = routes.to_vec();
        let mut encoders = Vec::new();
        for (route, rung) in routes.iter_mut().zip(rungs) {
            let mut settings = rung.settings.clone();
            // With a stream of its own, no encoder waits for another output's work.
            if let Some(context) = gpu.filter(|_| route.kind().is_video()) {
                settings = settings.with_gpu(&Stream::new(context)?);
            }
            let encoder = route.open_encoder(source, &settings);
            let failure =
                |error| messages::of_encoder(error, route.plan().output(), rung.codec.as_deref());
            encoders.push(encoder.map_err(failure)?);
        }
        Ok(Self {
            transcoder: Transcoder::new(source, routes, gpu)?,
            encoders,
            backend_name: backend::name(gpu)?,
        })
    }

    fn say_fallbacks(&self) {
        let encoders = self.encoders.iter().flatten();
        encoders.filter_map(Encoder::warning).for_each(say);
        if let Some(cause) = self.transcoder.missing_compiler() {
            say(format_args!("using a slower kernel: {cause}"));
        }
    }

    /// The decoder, and each plan with the kernels that really run it and its encoder.
    fn explain(&self, source: &Source) -> Result<String> {
        let mut parts = Vec::new();
        if let Some(decoder) = source.video_reader().and_then(av::Reader::decoder) {
            parts.push(format!("decoder: {decoder}, of {}\n", Ffmpeg::load()?));
        }
        for (index, route) in self.transcoder.routes().iter().enumerate() {
            let kernels = self.transcoder.kernels(index).iter();
            let kernels = String::from_iter(kernels.map(|kernel| format!(", {kernel}")));
            let mut part = format!("{route}\nback end: {}{kernels}\n", self.backend_name);
            if let Some(encoder) = &self.encoders[index] {
                part += &format!("encoder: {}, of {}\n", encoder.name(), Ffmpeg::load()?);
            }
            parts.push(part);
        }
        Ok(parts.join("\n"))
    }
}

/// Says where an output will differ from what its chain alone would give.
fn describe(args: &Args, rung: &Rung, path: &Path, route: &Route, source: &Source) -> Result<()> {
    let name = output::name(path);
    rung.filters.warnings().iter().for_each(warn);
    route.warnings().iter().for_each(warn);
    messages::of_route(route, &name)?.iter().for_each(say);
    let (what, has_more) = match route.tile() {
        Some(tile) => {
            let filled = source.frame_count().map(|frames| {
                let seconds = frames as f64 / source.rate().value();
                seconds * route.rate().value() * f64::from(tile.frames_per_sheet())
            });
            let room = f64::from(tile.cells - tile.init_padding);
            ("sheet", filled.is_none_or(|cells| cells.round() > room))
        }
        None => ("frame", source.frame_count() != Some(1)),
    };
    if output::is_one_picture(path, route.kind()) && has_more && args.frames != Some(1) {
        say(format_args!(
            "{name} holds one picture, and gets the first {what}"
        ));
    }
    Ok(())
}
