//! Downloads what CI's tasks would each fetch for themselves, so that the downloads can run beside a build.

use anyhow::Result;
use xshell::Shell;

use crate::ffmpeg::{self, Extent};
use crate::{filters, python, wheel};

pub fn run(shell: &Shell) -> Result<()> {
    for wheel in [wheel::RUNTIME, wheel::NVRTC, wheel::OLDEST_NVRTC] {
        wheel.fetch(shell)?;
    }
    for (_, release) in ffmpeg::RELEASES {
        ffmpeg::fetch(shell, release, Extent::Headers)?;
    }
    let [(_, oldest), .., (_, newest)] = ffmpeg::RELEASES;
    for release in [oldest, newest] {
        ffmpeg::fetch(shell, release, Extent::Whole)?;
    }
    filters::fetch_sources(shell)?;
    python::environment(shell)?;
    Ok(())
}
