//! Builds FFmpeg's program with cuframe's filters in it, and tests them there.

mod sources;

use std::path::{Path, PathBuf};
use std::{env, thread};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use xshell::{Shell, cmd};

pub use self::sources::Series;
use crate::c::{Built, Libraries};
use crate::ffmpeg::{self, Extent};

const FOLDER: &str = "integrations/ffmpeg";

/// With nothing found by chance, the program needs only libc and libgcc, and the driver for CUDA. The
/// linker leaves out the parts of libcuframe that the filters never call.
const ALWAYS: &str = "--enable-libcuframe --disable-autodetect --disable-doc --disable-debug \
    --enable-ffnvcodec --enable-cuda --enable-nvdec --extra-ldflags=-Wl,--gc-sections";

/// All of FFmpeg's own codecs, formats and filters come with these.
const WHOLE: &str = "--enable-cuvid --enable-nvenc";

/// Enough to decode and filter, and for the tests. It is optimised less, so that it builds sooner.
const MINIMAL: &str = "--disable-everything --disable-avdevice --disable-swresample --disable-network \
    --disable-ffprobe --disable-asm --optflags=-O1 --enable-protocol=file,pipe,fd \
    --enable-demuxer=h264,hevc,matroska,mov,rawvideo,yuv4mpegpipe --enable-parser=h264,hevc \
    --enable-decoder=h264,hevc,rawvideo --enable-hwaccel=h264_nvdec,hevc_nvdec \
    --enable-encoder=rawvideo,wrapped_avframe --enable-muxer=framecrc,matroska,null,rawvideo,yuv4mpegpipe \
    --enable-filter=cuframe,bwdif_cuframe,overlay_cuframe,scale_cuframe \
    --enable-filter=addroi,hwdownload,hwupload,hwupload_cuda,scale,setparams,showinfo,split";

#[derive(Args)]
pub struct Request {
    /// Where bin/ffmpeg goes
    folder: PathBuf,
    /// The release to fetch
    #[arg(long, default_value = "9", conflicts_with = "source")]
    release: Series,
    /// Build a copy of this source tree, in place of a fetched one
    #[arg(long)]
    source: Option<PathBuf>,
    /// Build only the filters, NVDEC, the H.264 and HEVC decoders and a few formats
    #[arg(long)]
    minimal: bool,
    /// Passed on to FFmpeg's configure, such as --enable-gpl --enable-libx264
    #[arg(last = true)]
    configure: Vec<String>,
}

pub fn build(shell: &Shell, mut request: Request) -> Result<()> {
    if let Some(source) = &mut request.source {
        *source = std::path::absolute(&source)?;
        request.release = Series::of_tree(shell, source)?;
    }
    let tree = request.make(shell, &Built::release(shell)?)?;
    let bin = shell.create_dir(std::path::absolute(request.folder)?.join("bin"))?;
    for program in ["ffmpeg", "ffprobe"].map(|name| tree.join(name)) {
        if program.exists() {
            cmd!(shell, "install {program} {bin}").run()?;
        }
    }
    Ok(())
}

/// Downloads the source of every release that there is a patch for.
pub fn fetch_sources(shell: &Shell) -> Result<()> {
    for release in Series::value_variants() {
        release.archive().fetch(shell)?;
    }
    Ok(())
}

/// Runs the tests that need no GPU in a minimal build of each of `releases`, or else of all.
pub fn test(shell: &Shell, releases: &[Series]) -> Result<()> {
    let built = Built::for_tests(shell)?;
    let program = crate::test::build_program(shell)?;
    let all = Series::value_variants();
    // A stock FFmpeg makes the clips, and its libraries read them for the program.
    let [.., (_, newest)] = ffmpeg::RELEASES;
    let stock = ffmpeg::fetch(shell, newest, Extent::Whole)?;
    for &release in if releases.is_empty() { all } else { releases } {
        let request = Request {
            folder: PathBuf::new(),
            release,
            source: None,
            minimal: true,
            configure: Vec::new(),
        };
        let tree = request.make(shell, &built)?;
        // FFmpeg's own files have warnings, so ours is compiled once more to deny them.
        let object = "libavfilter/vf_cuframe.o";
        let strict = "ECFLAGS=-Werror";
        let changed = "--assume-new=libavfilter/vf_cuframe.c";
        cmd!(shell, "make --silent -C {tree} {changed} {strict} {object}").run()?;
        cmd!(
            shell,
            "cargo test --package=cuframe-ffmpeg --package=cuframe --test=pipelines -- --ignored --skip on_gpu"
        )
        .env("PATH", before(shell, "PATH", stock.join("bin"))?)
        .env("CUFRAME_FFMPEG", stock.join("lib"))
        .env("PATCHED_FFMPEG", tree.join("ffmpeg"))
        .env("CUFRAME_PROGRAM", &program)
        .run()?;
    }
    Ok(())
}

impl Request {
    /// Builds under `target/`, and returns the tree that has the programs.
    fn make(&self, shell: &Shell, library: &Built) -> Result<PathBuf> {
        let series = self.release.name();
        let extent = if self.minimal { "minimal" } else { "whole" };
        let work = shell.create_dir(format!("target/ffmpeg-filters/{series}-{extent}"))?;
        let tree = work.join("tree");
        let prefix = work.join("prefix");
        let mark = work.join("made-from");
        library.install(shell, &prefix, Libraries::Static)?;

        let patch = shell.current_dir().join(FOLDER);
        let patch = patch.join(format!("ffmpeg-{series}.patch"));
        let arguments = self.arguments(shell);
        let archive = self.release.archive();
        let made_from = format!(
            "{} {arguments:?}\n{}",
            archive.name(),
            shell.read_file(&patch)?
        );
        // A given tree may have changed in any way, so only a fetched one is used again.
        if self.source.is_some() || shell.read_file(&mark).ok().as_ref() != Some(&made_from) {
            shell.remove_path(&mark)?;
            shell.remove_path(&tree)?;
            match &self.source {
                Some(source) => cmd!(shell, "cp -R {source}/. {tree}").run()?,
                None => archive.unpack(shell, &tree)?,
            }
            install_codec_headers(shell, &work, &prefix)?;
            let _inside = shell.push_dir(&tree);
            cmd!(shell, "patch --quiet --forward -p1 --input={patch}").run()?;
            let packages = before(shell, "PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))?;
            cmd!(shell, "./configure --quiet {arguments...}")
                .env("PKG_CONFIG_PATH", packages)
                .run()
                .with_context(|| format!("see {}/ffbuild/config.log", tree.display()))?;
            if self.source.is_none() {
                shell.write_file(mark, made_from)?;
            }
        }
        cmd!(
            shell,
            "install --compare --mode=644 {FOLDER}/vf_cuframe.c {tree}/libavfilter"
        )
        .run()?;
        // Make does not know that the programs depend on libcuframe.
        for program in ["ffmpeg_g", "ffprobe_g"] {
            shell.remove_path(tree.join(program))?;
        }
        let jobs = thread::available_parallelism()?.to_string();
        cmd!(shell, "make --silent -C {tree} --jobs={jobs}").run()?;
        Ok(tree)
    }

    fn arguments(&self, shell: &Shell) -> Vec<&str> {
        let mut words = vec![ALWAYS, if self.minimal { MINIMAL } else { WHOLE }];
        let lacks_nasm = || cmd!(shell, "nasm -v").output().is_err();
        if !self.minimal && cfg!(target_arch = "x86_64") && lacks_nasm() {
            eprintln!("nasm is missing, so FFmpeg's software codecs will be slow");
            words.push("--disable-x86asm");
        }
        let own = words.into_iter().flat_map(str::split_whitespace);
        own.chain(self.configure.iter().map(String::as_str))
            .collect()
    }
}

/// Puts NVIDIA's codec headers into `prefix`, unless the machine has recent ones.
fn install_codec_headers(shell: &Shell, work: &Path, prefix: &Path) -> Result<()> {
    shell.remove_path(prefix.join("include/ffnvcodec"))?;
    shell.remove_path(prefix.join("lib/pkgconfig/ffnvcodec.pc"))?;
    let installed = cmd!(shell, "pkg-config --atleast-version=12.1.14 ffnvcodec");
    if installed.output().is_err() {
        let folder = work.join("codec-headers");
        sources::CODEC_HEADERS.unpack(shell, &folder)?;
        cmd!(shell, "make --silent -C {folder} PREFIX={prefix} install").run()?;
    }
    Ok(())
}

/// The search path in `variable`, with `folder` in front.
fn before(shell: &Shell, variable: &str, folder: PathBuf) -> Result<std::ffi::OsString> {
    let inherited = shell.var_os(variable);
    let rest = inherited.iter().flat_map(env::split_paths);
    Ok(env::join_paths(std::iter::once(folder).chain(rest))?)
}
