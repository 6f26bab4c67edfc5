//! Runs the program in a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::TempDir;

/// A header for frames of [`FRAME_BYTES`].
pub const PLAIN: &str = "W16 H16 F25:1 Ip A1:1 C420mpeg2 XCOLORRANGE=LIMITED";
pub const FRAME_BYTES: usize = 384;

pub fn program() -> PathBuf {
    let path = env::var_os("CARGO_BIN_EXE_cuframe");
    path.expect("CARGO_BIN_EXE_cuframe names the program")
        .into()
}

pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn clip<F: AsRef<[u8]>>(header: &str, frames: impl IntoIterator<Item = F>) -> Vec<u8> {
    let mut file = format!("YUV4MPEG2 {header}\n").into_bytes();
    for frame in frames {
        file.extend(b"FRAME\n");
        file.extend(frame.as_ref());
    }
    file
}

/// A clip of noise under the [`PLAIN`] header.
pub fn plain_clip(frames: u64) -> Vec<u8> {
    clip(PLAIN, (0..frames).map(|seed| noise(seed, FRAME_BYTES)))
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn assert_failed(output: &Output, status: i32, words: &str) {
    let message = stderr(output);
    assert_eq!(output.status.code(), Some(status), "{message}");
    assert!(message.contains(words), "{words:?} is not in {message:?}");
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, bytes);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    #[cfg(target_os = "linux")]
    pub fn make_fifo(&self, name: &str) {
        let made = Command::new("mkfifo").arg(self.path(name)).status();
        assert!(made.unwrap().success());
    }

    /// The names of the files, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// The program with these arguments, split at spaces, on the CPU unless they name a back end.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(program());
        command.current_dir(&self.0).args(arguments.split(' '));
        if !arguments.contains("--backend") {
            command.args(["--backend", "cpu"]);
        }
        command
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", stderr(&output));
        output
    }

    #[track_caller]
    pub fn fail(&self, arguments: &str, status: i32, words: &str) {
        assert_failed(&self.command(arguments).output().unwrap(), status, words);
    }
}
