//! All that one output's chain asks for, with the pictures of its overlays.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use cuda_filters::pipeline::StagedChain;
use cuda_filters::{Backend, Chain, Converter, HostFrame};

use crate::error::{Error, Result, unsupported};
use crate::pacer::Fps;
use crate::source::{Item, Source, SourceOptions};

/// A chain in the syntax of FFmpeg's `-vf`, with `fps`, `overlay`, `tile`, `bwdif` and `yadif` besides
/// a converter's filters. Threads may share it.
///
/// Parsing reads each overlay's file, and so blocks. Parse a [`Chain`] if the text must open no file.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    pub(crate) chain: StagedChain,
    pub(crate) fps: Option<Fps>,
    /// Whether `fps` stands before the deinterlacer, and so chooses frames and not fields.
    pub(crate) fps_comes_first: bool,
    files: Vec<PathBuf>,
    file_warnings: Vec<String>,
}

impl Filters {
    /// All but `fps`.
    pub fn chain(&self) -> &StagedChain {
        &self.chain
    }

    /// Whether it has `fps` or `tile`, so that one frame of the output may take any number of the source's.
    pub fn gathers_frames(&self) -> bool {
        self.fps.is_some() || self.chain.tile().is_some()
    }

    /// The overlays' files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The options that are only approximated, and the damage in the overlays' files. Each is one line.
    pub fn warnings(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.chain.warnings().iter().map(ToString::to_string));
        lines.extend_from_slice(&self.file_warnings);
        lines
    }
}

impl From<Chain> for Filters {
    fn from(chain: Chain) -> Self {
        Self {
            chain: chain.into(),
            ..Self::default()
        }
    }
}

impl FromStr for Filters {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut fps = Ok(None);
        let mut follows_deinterlacer = false;
        let take_fps = |name: &str, arguments: &[(Option<&str>, &str)], before: &StagedChain| {
            if name != "fps" {
                return false;
            }
            follows_deinterlacer = before.bwdif().is_some();
            fps = match fps {
                Ok(None) if before.tile().is_some() => Err("fps must come before tile".to_owned()),
                Ok(None) => Fps::parse(arguments).map(Some),
                _ => Err("a chain can have only one fps".to_owned()),
            };
            true
        };
        let mut files = Vec::new();
        let mut file_warnings = Vec::new();
        let read_file = |name: &str| {
            let path = PathBuf::from(name);
            files.push(path.clone());
            read_overlay(&path, &mut file_warnings).map_err(|cause| Error::Overlay {
                path,
                cause: Box::new(cause),
            })
        };
        let chain =
            StagedChain::parse_with(text, take_fps, read_file).map_err(|error| match error {
                Error::Filters(fault) => Error::Chain(fault),
                error => error,
            });
        match (chain, fps) {
            (Ok(chain), Ok(fps)) => Ok(Self {
                chain,
                fps,
                fps_comes_first: fps.is_some() && !follows_deinterlacer,
                files,
                file_warnings,
            }),
            (Err(Error::Chain(rest)), Err(fault)) => Err(Error::Fps {
                fault,
                rest: Some(Box::new(rest)),
            }),
            (_, Err(fault)) => Err(Error::Fps { fault, rest: None }),
            (Err(error), Ok(_)) => Err(error),
        }
    }
}

/// The one picture in a file: upright, and with any ICC profile applied.
fn read_overlay(path: &Path, warnings: &mut Vec<String>) -> Result<HostFrame> {
    let mut picture = None;
    for item in Source::open(path, &SourceOptions::default())? {
        match item? {
            Item::Frame(_) if picture.is_some() => {
                return Err(unsupported!(
                    "it has several frames, and overlay takes a still picture"
                ));
            }
            Item::Frame(frame) => picture = Some(*frame),
            Item::Warning(warning) => warnings.push(format!("{}: {warning}", path.display())),
            Item::Packet(_) => {}
        }
    }
    let mut picture = picture.ok_or(Error::NoFrames)?;
    let info = picture.info();
    let tags = info.desc.tags();
    let is_tagged = tags.primaries.is_some() && tags.transfer.is_some();
    if info.metadata.has_unusual_colors() && !is_tagged {
        picture = picture.to_srgb()?;
    }
    Ok(Converter::new(&[], Backend::Cpu).convert(picture.view()?)?)
}
