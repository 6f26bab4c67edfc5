//! Opens the input that `-i` names, as the flags ask.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cuda_filters::{FrameDesc, Ratio};
use media::{Source, SourceOptions};
use same_file::Handle;

use crate::args::Args;
use crate::identity::Identity;
use crate::messages;
use crate::report::wrong_call;

/// How long one frame of the test card lasts.
const CARD_FRAME: Duration = Duration::from_millis(40);

pub struct Input {
    /// What messages call it.
    pub name: String,
    /// The file or pipe that is read, which no output may be.
    pub identity: Option<Identity>,
    pub source: Source,
    pub is_test_card: bool,
}

impl Input {
    /// Adds what the flags say of the input to `options`.
    pub fn open(path: &Path, args: &Args, options: SourceOptions<'_>) -> Result<Self> {
        let file_url = path.to_str().and_then(|url| url.strip_prefix("file://"));
        let path = file_url.map_or(path, Path::new);
        let mut name = path.display().to_string();
        let mut options = options
            .with_start(args.seek)
            .with_duration(args.duration)
            .with_decoder_limits(args.decoder_limits());
        if args.frames == Some(1) {
            options = options.without_frame_count();
        }
        let mut identity = None;
        let input = if let Some(size) = name.strip_prefix("pattern:") {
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
                identity = Identity::of_input_file(&file);
                file.into()
            } else if is_url(&name) {
                media::Input::Url(name.clone())
            } else {
                identity = Identity::of_input_path(path);
                path.into()
            }
        };
        let is_test_card = matches!(input, media::Input::TestCard(_));
        match Source::open(input, &options) {
            Ok(source) => Ok(Self {
                name,
                identity,
                source,
                is_test_card,
            }),
            Err(error) => Err(messages::of_opening(error, &name)),
        }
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
fn is_url(name: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.len() > 1
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    name.split_once("://")
        .is_some_and(|(scheme, _)| is_scheme(scheme))
}
