//! One call of the program: plans every output, and only then opens and writes any.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use av::{Encoder, Ffmpeg};
use cuda_filters::{KernelKind, Transfer};

use crate::args::Args;
use crate::backend::{self, Site, warn_of_slower_kernel};
use crate::bench;
use crate::fps::Fps;
use crate::input::Input;
use crate::lanes::Lane;
use crate::output::{self, Claims, Kind, Output};
use crate::report::say;
use crate::route::Route;
use crate::signals;
use crate::stream::{self, Engine};

pub fn run(args: &Args) -> Result<()> {
    let Some(path) = &args.input else {
        return bench::run(args);
    };
    let streamed = if args.in_size.is_some() {
        Kind::Raw
    } else {
        Kind::Y4m
    };
    let paths = Vec::from_iter(args.rungs.iter().filter_map(|rung| rung.output.as_deref()));
    let kinds: Vec<Kind> = paths
        .iter()
        .map(|path| Kind::of(path, streamed))
        .collect::<Result<_>>()?;
    let (mut site, is_encoded) = (
        Site::new(args),
        kinds.iter().any(|kind| matches!(kind, Kind::Video(_))),
    );
    let limits = Vec::from_iter((0..args.rungs.len()).map(|index| {
        let output = paths.get(index).zip(kinds.get(index));
        let takes_one = output.is_none_or(|(path, &kind)| output::is_one_picture(path, kind));
        if takes_one { Some(1) } else { args.frames }
    }));
    let has_fps = args.rungs.iter().any(|rung| rung.fps.is_some());
    // Reading goes on until the longest output is full. `None` is no limit.
    let limit = limits
        .iter()
        .copied()
        .max_by_key(|limit| limit.unwrap_or(u64::MAX))
        .flatten();
    // An encoder gains from a GPU too, and `--explain` alone shows what a long job would use.
    let may_be_small = !is_encoded && !paths.is_empty();
    // A video's decoder is chosen before anything is known of its frames.
    site.is_job_small = may_be_small && limit == Some(1) && !has_fps;
    let input = Input::open(path, args, &site, is_encoded)?;
    let claims = Arc::new(Claims::new(&paths, &kinds, input.identity.clone())?);

    let (mut routes, mut encoders) = (Vec::new(), Vec::new());
    for (index, rung) in args.rungs.iter().enumerate() {
        let kind = kinds.get(index).copied().unwrap_or(Kind::Raw);
        let (route, encoder) = Route::new(&input, rung, kind, &site)?;
        encoder.iter().filter_map(Encoder::warning).for_each(say);
        routes.push(route);
        encoders.push(encoder);
    }
    let length = input.length_within(limit.filter(|_| !has_fps));
    site.is_job_small |= may_be_small && backend::is_small(&routes, length);
    let (engine, kernels) = if input.is_packed() && !is_encoded && !has_fps {
        let (pipeline, kernels) = site.pipeline(&routes, length)?;
        (Engine::Pipeline(pipeline, limit), kernels)
    } else {
        lanes(args, &input, &routes, &limits, &site)?
    };
    if args.explain {
        let text = explain(&input, &routes, &encoders, &kernels, &site.name()?)?;
        if paths.is_empty() {
            return Ok(io::stdout().write_all(text.as_bytes())?);
        }
        say(format_args!("the plan is:\n{}", text.trim_end()));
    }
    let mut outputs = Vec::new();
    for (((path, kind), route), encoder) in paths.iter().zip(kinds).zip(&routes).zip(encoders) {
        warn(args, &input, path, route);
        let create = || {
            let output = Output::create(path, kind, route, encoder, &input, args.quality, &claims)?;
            Ok(Arc::new(Mutex::new(output)))
        };
        // Opening a pipe may block for good, and no signal must wait for that.
        outputs.push(if output::is_one_file(path, kind) {
            signals::guard(create)?
        } else {
            create()?
        });
    }
    stream::run(engine, input, &outputs, length, &site.name()?)
}

/// A lane for each route, and its kernels.
fn lanes(
    args: &Args,
    input: &Input,
    routes: &[Route],
    limits: &[Option<u64>],
    site: &Site<'_>,
) -> Result<(Engine, Vec<Vec<KernelKind>>)> {
    let mut lanes = Vec::new();
    for ((route, rung), &limit) in routes.iter().zip(&args.rungs).zip(limits) {
        // y4m has one rate, and the frames of a video or an animation may come at any times.
        let even = (route.kind == Kind::Y4m && input.has_own_times()).then_some(Fps::EVEN);
        lanes.push(Lane::new(
            route.clone(),
            rung.fps.or(even),
            limit,
            site.gpu()?,
        ));
    }
    let kernels = lanes.iter().map(Lane::prepare).collect::<Result<_>>()?;
    warn_of_slower_kernel(lanes.iter().find_map(Lane::missing_compiler));
    Ok((Engine::Lanes(lanes), kernels))
}

/// The decoder, and each plan with the kernels that really run it and its encoder.
fn explain(
    input: &Input,
    routes: &[Route],
    encoders: &[Option<Encoder>],
    kernels: &[Vec<KernelKind>],
    site: &str,
) -> Result<String> {
    let mut parts = Vec::new();
    if let Some(decoder) = input.decoder() {
        parts.push(format!("decoder: {decoder}, of {}\n", Ffmpeg::load()?));
    }
    for (index, (route, encoder)) in routes.iter().zip(encoders).enumerate() {
        let kernels = kernels.get(index).into_iter().flatten();
        let kernels = String::from_iter(kernels.map(|kernel| format!(", {kernel}")));
        let mut part = format!("{}\nback end: {site}{kernels}\n", route.plan);
        if let Some(encoder) = encoder {
            part += &format!("encoder: {}, of {}\n", encoder.name(), Ffmpeg::load()?);
        }
        parts.push(part);
    }
    Ok(parts.join("\n"))
}

fn warn(args: &Args, input: &Input, path: &Path, route: &Route) {
    let kind = route.kind;
    for warning in [route.chain.warnings(), route.plan.warnings()].concat() {
        say(format_args!("warning: {warning}"));
    }
    if route.adds_tone_map {
        let is_srgb = route.plan.output().tags().transfer == Some(Transfer::SRGB);
        let space = if is_srgb { "sRGB" } else { "BT.709" };
        say(format_args!(
            "{} cannot hold HDR, so it is tone mapped to {space}: tonemap_cuda has the choices",
            path.display()
        ));
    }
    if let Some(matrix) = route.added_matrix {
        say(format_args!(
            "warning: y4m has no tag for the matrix, so {} is converted to {}, which readers assume at its \
             size: scale's out_color_matrix names another",
            path.display(),
            format!("{matrix:?}").to_lowercase()
        ));
    }
    if route.adds_deinterlace {
        say(format_args!(
            "{} cannot flag fields, so it is deinterlaced",
            path.display()
        ));
    }
    if output::is_one_picture(path, kind) && input.length != Some(1) && args.frames != Some(1) {
        say(format_args!(
            "{} holds one picture, and gets the first frame",
            path.display()
        ));
    }
}
