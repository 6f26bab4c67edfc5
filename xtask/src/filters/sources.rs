//! The source archives of FFmpeg and of NVIDIA's codec headers, at pinned versions.
//!
//! They are the makers' own archives, as Debian keeps them. They come through apt, from the Debian
//! mirror that the machine already uses, and are kept under `target/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use xshell::{Shell, cmd};

pub struct Archive {
    /// Its place in Debian's pool.
    path: &'static str,
    sha256: &'static str,
}

/// They serve drivers from 530 on.
pub const CODEC_HEADERS: Archive = Archive {
    path: "n/nv-codec-headers/nv-codec-headers_12.1.14.0.orig.tar.xz",
    sha256: "0ca1a0c85b149646fa6ce4d600584507fdccf5a23d58e668d8701e89cee0c3fb",
};

/// The releases of FFmpeg that there is a patch for.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Series {
    #[value(name = "7.1")]
    Seven,
    #[value(name = "9")]
    Nine,
}

impl Series {
    pub fn name(self) -> &'static str {
        match self {
            Self::Seven => "7.1",
            Self::Nine => "9",
        }
    }

    pub fn archive(self) -> Archive {
        match self {
            Self::Seven => Archive {
                path: "f/ffmpeg/ffmpeg_7.1.5.orig.tar.xz",
                sha256: "de668509caf9e35e3cd162473441fdb29538c6d96ed080292b3cf9e6fc5d558f",
            },
            Self::Nine => Archive {
                path: "f/ffmpeg/ffmpeg_9.0.2.orig.tar.xz",
                sha256: "8c3850283eb25fa026482078a04051e0be17347b09ef81a0849bec15a96e002e",
            },
        }
    }

    pub fn of_tree(shell: &Shell, tree: &Path) -> Result<Self> {
        let release = shell.read_file(tree.join("RELEASE"));
        let release =
            release.with_context(|| format!("{} is not FFmpeg's source", tree.display()))?;
        let release = release.trim();
        let is_it =
            |series: &Self| format!("{release}.").starts_with(&format!("{}.", series.name()));
        let series = Self::value_variants().iter().copied().find(is_it);
        series.with_context(|| format!("the patches are for FFmpeg 7.1 and 9, not {release}"))
    }
}

impl Archive {
    pub fn name(&self) -> &'static str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// Unpacks it as `folder`, fetching it the first time.
    pub fn unpack(&self, shell: &Shell, folder: &Path) -> Result<()> {
        let file = self.fetch(shell)?;
        shell.create_dir(folder)?;
        Ok(cmd!(shell, "tar -xJf {file} -C {folder} --strip-components=1").run()?)
    }

    pub fn fetch(&self, shell: &Shell) -> Result<PathBuf> {
        let file = shell.create_dir("target/ffmpeg-sources")?.join(self.name());
        if file.exists() {
            return Ok(file);
        }
        let advice = || {
            format!(
                "cannot fetch {} through apt: get it from its makers, and see docs/ffmpeg-filters.md",
                self.name()
            )
        };
        let format = "$(REPO_URI)";
        let known = cmd!(
            shell,
            "apt-get indextargets --no-release-info --format {format}"
        );
        let known = known.read().with_context(advice)?;
        let is_debian = |uri: &&str| uri.ends_with("/debian/");
        let mirror = known.lines().find(is_debian).with_context(advice)?;
        // A file gets its name only once it is whole, and has the right sum.
        let partial = file.with_extension("partial");
        let Self { path, sha256 } = self;
        shell.remove_path(&partial)?;
        cmd!(
            shell,
            "/usr/lib/apt/apt-helper download-file {mirror}pool/main/{path} {partial} SHA256:{sha256}"
        )
        .run()
        .with_context(advice)?;
        std::fs::rename(partial, &file)?;
        Ok(file)
    }
}
