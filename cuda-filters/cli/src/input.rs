//! Opens the input that `-i` names, as the flags ask.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use cuda_filters::{FrameDesc, Ratio};
use media::{Source, SourceOptions};
use same_file::Handle;

use crate::args::Args;
use crate::identity::Identity;
use crate::report::wrong_call;
use crate::{listing, messages};

/// How long one frame of the test card lasts.
const CARD_FRAME: Duration = Duration::from_millis(40);

pub struct Input {
    /// What messages call it.
    pub name: String,
    /// The files or the pipe that are read, which no output may be.
    pub identities: HashSet<Identity>,
    pub source: Source,
    pub is_test_card: bool,
}

/// The pictures that `-i` stands for, unless it is one input.
pub fn pictures(path: &Path, args: &Args) -> Result<Option<Vec<PathBuf>>> {
    match local_path(path) {
        Some(path) if args.in_format.is_none() => listing::pictures(path),
        _ => Ok(None),
    }
}

/// `None` for standard input, the test card, and a URL that is no local file.
pub fn local_path(path: &Path) -> Option<&Path> {
    let path = without_file_scheme(path);
    let name = path.to_string_lossy();
    let is_local = name != "-" && !name.starts_with("pattern:") && !is_url(&name);
    is_local.then_some(path)
}

fn without_file_scheme(path: &Path) -> &Path {
    let file_url = path.to_str().and_then(|url| url.strip_prefix("file://"));
    file_url.map_or(path, Path::new)
}

impl Input {
    /// Adds what the flags say of the input to `options`. `pictures` are those that `path` stands for.
    pub fn open(
        path: &Path,
        pictures: Option<Vec<PathBuf>>,
        args: &Args,
        options: SourceOptions<'_>,
    ) -> Result<Self> {
        let path = without_file_scheme(path);
        let mut name = path.display().to_string();
        let mut options = options
            .with_rate(args.in_rate)
            .with_start(args.seek)
            .with_duration(args.duration)
            .with_decoder_limits(args.decoder_limits());
        if args.frames == Some(1) {
            options = options.without_frame_count();
        }
        let mut identities = HashSet::new();
        let input = if let Some(paths) = pictures {
            identities.extend(
                paths
                    .iter()
                    .filter_map(|path| Identity::of_input_path(path)),
            );
            media::Input::Pictures(paths)
        } else if let Some(size) = name.strip_prefix("pattern:") {
            // With --frames, the outputs end it.
            if args.frames.is_none() && args.duration.is_none() {
                options = options.with_duration(Some(CARD_FRAME));
            }
            media::Input::TestCard(card(size, args)?)
        } else {
            options = options.with_raw_frames(args.raw_frames()?);
            if name == "-" {
                name = "standard input".to_owned();
                let file = Handle::stdin()?.as_file().try_clone()?;
                identities.extend(Identity::of_input_file(&file));
                file.into()
            } else if is_url(&name) {
                media::Input::Url(name.clone())
            } else {
                identities.extend(Identity::of_input_path(path));
                path.into()
            }
        };
        let is_test_card = matches!(input, media::Input::TestCard(_));
        let source =
            Source::open(input, &options).map_err(|error| messages::of_opening(error, &name))?;
        let has_no_times =
            args.in_size.is_some() || source.is_pictures() && !source.has_own_times();
        if args.in_rate.is_some() && !has_no_times {
            return Err(wrong_call(format_args!(
                "{name} has a rate of its own, and --in-rate is for pictures and raw frames: the filter fps changes a rate"
            )));
        }
        Ok(Self {
            name,
            identities,
            source,
            is_test_card,
        })
    }
}

fn card(size: &str, args: &Args) -> Result<FrameDesc> {
    if args.in_size.is_some() {
        return Err(wrong_call(
            "the test card takes its size from pattern:WxH, not from --in-size",
        ));
    }
    let format = args.in_format.as_deref().unwrap_or("yuv420p");
    let desc = FrameDesc::from_names(format, size).map_err(wrong_call)?;
    Ok(desc.with_sample_aspect(Some(Ratio::ONE)))
}

/// Whether a name starts with a scheme and `://`. One letter would be a drive on Windows.
pub fn is_url(name: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.len() > 1
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    name.split_once("://")
        .is_some_and(|(scheme, _)| is_scheme(scheme))
}
