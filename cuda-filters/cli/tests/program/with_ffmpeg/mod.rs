//! Video files, made and read back by the `ffmpeg` and `ffprobe` on the path.
//! `cargo xtask test-ffmpeg` runs these against each major version.

mod choosing;
mod damage;
mod decoders;
mod faults;
mod formats;
mod hdr;
mod layers;
mod metadata;
mod on_gpu;
mod pictures;
mod random_clips;
mod random_parts;
mod reading;
mod sound;
mod streams;
mod subtitles;
mod times;
mod writing;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Output, Stdio};
use std::thread;

use crate::support::{Folder, stderr};

/// Two seconds of a moving picture, and of a tone.
const CARD: &str = "-f lavfi -i testsrc2=s=160x96:r=25:d=2";
const TONE: &str = "-f lavfi -i sine=d=2";
const H264: &str = "-c:v libx264 -preset veryfast -pix_fmt yuv420p";
const HEVC10: &str = "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -x265-params log-level=0";
const VP9: &str = "-c:v libvpx-vp9 -cpu-used 8";
const AV1: &str = "-c:v libaom-av1 -cpu-used 8 -usage realtime";

/// A small picture and a tone that last so many seconds, with a key frame each second.
fn talkie(seconds: u32) -> String {
    format!(
        "-f lavfi -i testsrc2=s=64x48:r=25:d={seconds} -f lavfi -i sine=d={seconds}:r=48000 {H264} -g 25"
    )
}

/// Eight seconds in which each frame is flat, and its luma is 16 more than its number.
const COUNTER: &str = "-f lavfi -i color=s=32x32:r=25:d=8,format=yuv420p,geq=16+N:128:128";
const COUNTER_BYTES: usize = 32 * 32 * 3 / 2;

impl Folder {
    #[track_caller]
    fn tool(&self, name: &str, arguments: &str) -> Vec<u8> {
        let mut command = Command::new(name);
        command
            .current_dir(self.path("."))
            .args(["-v", "error"])
            .args(arguments.split(' '));
        let output = command
            .output()
            .expect("this test needs FFmpeg's programs on the path");
        assert!(
            output.status.success(),
            "{name} {arguments}: {}",
            stderr(&output)
        );
        output.stdout
    }

    #[track_caller]
    fn ffmpeg(&self, arguments: &str) -> Vec<u8> {
        self.tool("ffmpeg", &format!("-nostdin -y {arguments}"))
    }

    /// The values of ffprobe's `entries` for some `streams`, such as "v" or "a".
    #[track_caller]
    fn probe(&self, name: &str, streams: &str, entries: &str) -> Vec<String> {
        let arguments = format!(
            "-select_streams {streams} -show_entries {entries} -of default=nw=1:nk=1 {name}"
        );
        let text = String::from_utf8(self.tool("ffprobe", &arguments)).unwrap();
        text.lines().map(str::to_owned).collect()
    }

    /// Each frame's time, in milliseconds.
    #[track_caller]
    fn times(&self, name: &str, streams: &str) -> Vec<i64> {
        let seconds = self.probe(name, streams, "frame=best_effort_timestamp_time");
        let seconds = seconds
            .iter()
            .filter_map(|seconds| seconds.parse::<f64>().ok());
        seconds
            .map(|seconds| (seconds * 1000.0).round() as i64)
            .collect()
    }

    /// Each packet's time, in milliseconds and in order.
    #[track_caller]
    fn packet_times(&self, name: &str, streams: &str) -> Vec<i64> {
        let seconds = self.probe(name, streams, "packet=pts_time");
        let seconds = seconds
            .iter()
            .filter_map(|seconds| seconds.parse::<f64>().ok());
        let mut times = Vec::from_iter(seconds.map(|seconds| (seconds * 1000.0).round() as i64));
        times.sort();
        times
    }

    /// How long a file lasts, in seconds.
    #[track_caller]
    fn duration(&self, name: &str) -> f64 {
        self.probe(name, "v", "format=duration")[0].parse().unwrap()
    }

    /// Runs the program with `input` coming down a pipe.
    fn piped(&self, input: &[u8], arguments: &str) -> Output {
        let mut command = self.command(&format!("-i - {arguments}"));
        let mut child = command
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            // The program may stop reading early.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output().unwrap()
        })
    }

    /// Runs the program, which must say nothing but its closing line.
    #[track_caller]
    fn succeed_quietly(&self, arguments: &str) {
        let message = stderr(&self.succeed(arguments));
        assert_eq!(message.lines().count(), 1, "{arguments}: {message}");
    }

    /// All frames as FFmpeg decodes them, after `chain`.
    #[track_caller]
    fn decoded(&self, name: &str, chain: &str) -> Vec<u8> {
        self.ffmpeg(&format!(
            "-i {name} -map 0:v:0 -vf {chain} -fps_mode passthrough -f rawvideo -"
        ))
    }

    /// The numbers of the frames that the program takes from a [`COUNTER`].
    #[track_caller]
    fn counted(&self, arguments: &str) -> Vec<u8> {
        self.succeed(&format!("{arguments} -o counted.raw"));
        numbers(&self.read("counted.raw"))
    }
}

fn numbers(frames: &[u8]) -> Vec<u8> {
    frames
        .chunks(COUNTER_BYTES)
        .map(|frame| frame[0] - 16)
        .collect()
}

/// Where `pattern` first comes in `bytes`, from `start` on.
fn find(bytes: &[u8], pattern: &[u8], start: usize) -> usize {
    start
        + bytes[start..]
            .windows(pattern.len())
            .position(|found| found == pattern)
            .unwrap()
}

fn mean_difference(first: &[u8], second: &[u8]) -> f64 {
    assert_eq!(first.len(), second.len());
    let differences = first
        .iter()
        .zip(second)
        .map(|(a, b)| f64::from(a.abs_diff(*b)));
    differences.sum::<f64>() / first.len() as f64
}

/// Takes one HTTP request, and sends the header of a body of `length` bytes.
fn answer_request(server: &TcpListener, length: usize) -> TcpStream {
    let (mut client, _) = server.accept().unwrap();
    assert!(client.read(&mut [0; 4096]).unwrap() > 0);
    write!(
        client,
        "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    client
}
