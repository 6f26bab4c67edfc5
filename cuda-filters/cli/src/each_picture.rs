//! A job in which each of many pictures has outputs of its own. Each core takes a picture at a time,
//! and one that fails does not stop the others.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use cuda_core::Context;
use indicatif::ProgressBar;
use media::{Converted, Kind, PictureConverter};

use crate::args::{Args, Backend};
use crate::backend::{self, BackendChoice};
use crate::numbered::Numbered;
use crate::output::{self, NamedOutputs, template};
use crate::report::{self, Progress, say, warn, wrong_call};
use crate::{messages, signals};

struct Job<'a> {
    args: &'a Args,
    outputs: NamedOutputs,
    converter: PictureConverter,
    /// The CPU's converter, for a picture that fails on a GPU which `--backend auto` has chosen.
    fallback: Option<PictureConverter>,
    has_fallen_back: Once,
    backend_name: String,
    bar: ProgressBar,
}

pub fn run(args: &Args, templates: &[&Path], pictures: &[PathBuf]) -> Result<()> {
    let kinds = kinds_of(args, templates)?;
    let new_converter = |gpu: Option<&Context>| {
        let chains = args.rungs.iter().map(|rung| rung.filters.clone());
        PictureConverter::new(kinds.iter().copied().zip(chains), gpu)
    };
    let outputs = NamedOutputs::new(templates, pictures, args.overlay_files())?;
    let is_small = backend::are_few_jpegs(pictures);
    let (converter, gpu) =
        BackendChoice::new(args).set_up(is_small, |gpu| Ok((new_converter(gpu)?, gpu.cloned())))?;
    let may_fall_back = gpu.is_some() && args.backend == Backend::Auto;
    args.rungs
        .iter()
        .flat_map(|rung| rung.filters.warnings())
        .for_each(warn);

    let progress = Progress::new(Some(pictures.len() as u64))?;
    signals::clear_at_end(progress.bar.clone());
    let job = Job {
        args,
        outputs,
        converter,
        fallback: may_fall_back.then(|| new_converter(None)).transpose()?,
        has_fallen_back: Once::new(),
        backend_name: backend::name(gpu.as_ref())?,
        bar: progress.bar.clone(),
    };
    let start = Instant::now();
    let failures = job.make_all(pictures);
    progress.finish();
    signals::settle(|| ());
    let made = (pictures.len() - failures) as u64;
    report::closing_line(made, start.elapsed(), &job.backend_name);
    match failures {
        0 => Ok(()),
        _ => Err(report::failed_pictures(failures)),
    }
}

/// Refuses the flags and the outputs that need more than one frame.
fn kinds_of(args: &Args, templates: &[&Path]) -> Result<Vec<Kind>> {
    let gathers_frames = args.rungs.iter().any(|rung| rung.filters.gathers_frames());
    let has_part = args.seek.or(args.duration).is_some() || args.frames > Some(1);
    if gathers_frames || has_part || args.in_rate.is_some() {
        return Err(wrong_call(
            "with {name}, each picture is one frame, so --in-rate, --seek, --duration, --frames, tile and fps do not apply",
        ));
    }
    let kinds = templates.iter().map(|path| {
        let kind = output::kind_of(path, Kind::Raw)?;
        let fault = if !template::has_name(path) {
            "either every output has {name}, or none"
        } else if !PictureConverter::can_write(kind) || Numbered::of(path, kind).is_some() {
            "with {name}, each picture becomes one .jpg, .png, .npy or .raw file"
        } else {
            return Ok(kind);
        };
        Err(wrong_call(format_args!(
            "cannot write {}: {fault}",
            path.display()
        )))
    });
    kinds.collect()
}

impl Job<'_> {
    /// Names each picture that fails, and counts those.
    fn make_all(&self, pictures: &[PathBuf]) -> usize {
        let next = AtomicUsize::new(0);
        // With a parallel iterator, a thread that waits in a filter could start on further pictures,
        // and memory would have no bound.
        let failures = rayon::broadcast(|_| {
            let mut failures = 0;
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(picture) = pictures.get(index) else {
                    return failures;
                };
                if let Err(error) = self.make(index, picture) {
                    self.say(format!("{}: {error:#}", picture.display()));
                    failures += 1;
                }
                self.bar.inc(1);
            }
        });
        failures.into_iter().sum()
    }

    fn make(&self, index: usize, picture: &Path) -> Result<()> {
        let paths = self.outputs.of(index)?;
        let converted = self.convert(&media::read_picture_file(picture)?)?;
        for warning in converted.warnings {
            self.say(format!("warning: {}: {warning}", picture.display()));
        }
        for (path, (route, frame)) in paths.iter().zip(&converted.outputs) {
            let name = output::name(path);
            if self.args.explain && index == 0 {
                self.say(format!(
                    "the plan of {name} is:\n{route}\nback end: {}",
                    self.backend_name
                ));
            }
            for line in messages::of_route(route, &name)? {
                self.say(line);
            }
            self.outputs
                .write(path, route, frame.as_bytes(), self.args.quality)?;
        }
        Ok(())
    }

    fn convert(&self, file: &[u8]) -> media::Result<Converted> {
        match (self.converter.convert(file), &self.fallback) {
            (Err(media::Error::Filters(cause)), Some(on_cpu)) => {
                // If the CPU fails too, the GPU was not the cause.
                let converted = on_cpu.convert(file)?;
                self.has_fallen_back
                    .call_once(|| self.say(format!("using the CPU where the GPU fails: {cause}")));
                Ok(converted)
            }
            (outcome, _) => outcome,
        }
    }

    fn say(&self, message: String) {
        self.bar.suspend(|| say(message));
    }
}
