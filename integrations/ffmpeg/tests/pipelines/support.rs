//! A scratch folder, and the three programs that work in it.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use tempfile::TempDir;

pub const H264: &str = "-c:v libx264 -preset veryfast -pix_fmt yuv420p";
pub const HDR10: &str = "-vf setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084 \
    -c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -x265-params log-level=0:max-cll=4000,300:\
    master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(20000000,50)";

/// A program that hangs is killed, and so fails its test.
const TIME_LIMIT: [&str; 2] = ["--signal=KILL", "120"];

/// Each command is given as words between spaces. No shell reads them, so a quote reaches the program.
pub struct Folder {
    folder: TempDir,
    has_gpu: bool,
}

impl Folder {
    /// Its programs find no driver, so the tests give the same bytes on a machine that has one.
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            has_gpu: false,
        }
    }

    pub fn with_gpu() -> Self {
        Self {
            has_gpu: true,
            ..Self::new()
        }
    }

    /// Encodes some frames of a test card with the stock FFmpeg.
    pub fn clip(&self, name: &str, size: &str, frames: u32, options: &str) {
        let card = format!("-f lavfi -i testsrc2=s={size}:r=25 -frames:v {frames}");
        self.stock(&format!("{card} {options} {name}"));
    }

    /// What the stock FFmpeg writes to standard output.
    #[track_caller]
    pub fn stock(&self, words: &str) -> Vec<u8> {
        let words = format!("-v error -y {words}");
        succeed(self.command(&["ffmpeg".into()], &words)).stdout
    }

    /// Makes a raw H.264 stream whose parts have these sizes and encoder's options, `times` over.
    pub fn changing_clip(&self, name: &str, parts: &[(&str, &str)], frames: u32, times: usize) {
        let mut stream = Vec::new();
        for (size, options) in parts {
            self.clip("part.h264", size, frames, &format!("{H264} {options}"));
            stream.extend(self.read("part.h264"));
        }
        self.write(name, &stream.repeat(times));
    }

    /// What the program writes as raw frames.
    pub fn expected(&self, input: &str, chain: &str) -> Vec<u8> {
        let backend = if self.has_gpu { "cuda" } else { "cpu" };
        let words = format!("--backend {backend} {input} --vf {chain} -o expected.raw");
        succeed(self.command(&[variable("CUFRAME_PROGRAM")], &words));
        self.read("expected.raw")
    }

    /// The patched FFmpeg, perhaps under another program, with a log that tells of each link.
    pub fn patched_under(&self, wrapper: &[&str], words: &str) -> Command {
        let mut program = Vec::from_iter(wrapper.iter().map(OsString::from));
        program.push(variable("PATCHED_FFMPEG"));
        self.command(
            &program,
            &format!("-hide_banner -nostats -y -v verbose {words}"),
        )
    }

    pub fn patched(&self, words: &str) -> Command {
        self.patched_under(&[], words)
    }

    pub fn has_ffmpeg_7(&self) -> bool {
        let version = succeed(self.patched("-version")).stdout;
        version.starts_with(b"ffmpeg version 7.")
    }

    /// What the patched FFmpeg writes as raw frames, and its log.
    pub fn filtered(&self, input: &str, graph: &str) -> (Vec<u8>, String) {
        let output = succeed(self.patched(&raw_frames(input, graph)));
        let log = log_of(&output);
        (output.stdout, log)
    }

    /// Holds a graph of FFmpeg's against a chain of the program's, and returns FFmpeg's log.
    #[track_caller]
    pub fn check(&self, input: &str, graph: &str, chain: &str) -> String {
        let name = input.rsplit(' ').next().unwrap();
        let (made, log) = self.filtered(input, graph);
        assert_same(&made, &self.expected(&format!("-i {name}"), chain), graph);
        log
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path().join(name), bytes).unwrap();
    }

    fn command(&self, program: &[OsString], words: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(TIME_LIMIT).args(program);
        command.args(words.split_whitespace());
        command.current_dir(self.path()).stdin(Stdio::null());
        if !self.has_gpu {
            command.env("CUFRAME_DRIVER", "no-driver.so");
        }
        command
    }
}

/// The words that write each frame of `input` once, to standard output. A graph with labels may
/// have several inputs.
pub fn raw_frames(input: &str, graph: &str) -> String {
    format!("{} -f rawvideo -", filtering(input, graph))
}

/// The words that list each frame's time and duration in milliseconds, its length and its checksum.
pub fn listed_frames(input: &str, graph: &str) -> String {
    let filtering = filtering(input, graph);
    format!("{filtering} -enc_time_base 1/1000 -f framecrc -")
}

/// The first `columns` of each frame in such a list.
pub fn rows_of(list: &[u8], columns: usize) -> Vec<String> {
    let list = String::from_utf8_lossy(list);
    let rows = list.lines().filter(|line| !line.starts_with('#'));
    let rows = rows.map(|row| String::from_iter(row.split(',').skip(2).take(columns)));
    rows.collect()
}

fn filtering(input: &str, graph: &str) -> String {
    let option = match graph.starts_with('[') {
        true => "-filter_complex",
        false => "-vf",
    };
    format!("{input} {option} {graph} -fps_mode passthrough")
}

/// The filter `cuframe` with this chain.
pub fn cuframe(chain: &str) -> String {
    format!("cuframe=chain='{}'", chain.replace(':', r"\:"))
}

#[track_caller]
pub fn succeed(mut command: Command) -> Output {
    let output = command.output().unwrap();
    let status = output.status;
    let log = log_of(&output);
    assert!(status.success(), "{command:?}: {status}\n{log}");
    output
}

pub fn log_of(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn assert_same(made: &[u8], expected: &[u8], what: &str) {
    assert!(!expected.is_empty(), "{what}: there is nothing to compare");
    assert_eq!(made.len(), expected.len(), "{what}: the lengths differ");
    let differences = made.iter().zip(expected).map(|(a, b)| a.abs_diff(*b));
    if let Some(first) = differences.clone().position(|difference| difference > 0) {
        let count = differences.clone().filter(|&by| by > 0).count();
        let most = differences.max();
        panic!(
            "{what}: {count} of {} bytes differ, from byte {first} on, by up to {most:?}",
            made.len()
        );
    }
}

fn variable(name: &str) -> OsString {
    let path = env::var_os(name).unwrap_or_else(|| panic!("{name} must name a program"));
    std::path::absolute(path).unwrap().into()
}
