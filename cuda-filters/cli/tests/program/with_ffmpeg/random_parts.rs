//! Random parts of random clips, into every kind of output, held against FFmpeg's plain decode.
//!
//! `CUFRAME_TEST_SEEDS=100..200` runs other clips than the usual ones.

use std::ops::Range;
use std::{env, fs};

use fastrand::Rng;
use rayon::prelude::*;

use super::random_clips::{Clip, HEIGHT, SOUND_RATE, WIDTH, number_of};
use crate::support::{Folder, stderr};

const SEEDS: Range<u64> = 0..32;

const VIDEOS: [&str; 5] = ["out.mp4", "out.mov", "out.mkv", "out.webm", "out.ts"];
const OTHERS: [&str; 5] = [
    "out.raw",
    "out.y4m",
    "out.npy",
    "out%03d.png",
    "out%03d.jpg",
];

const PIXELS: usize = WIDTH * HEIGHT;

/// Matroska rounds times to milliseconds, on the way in and on the way out.
const ROUNDING: f64 = 0.0025;

/// Copied sound is cut at whole packets, and those of FLAC are longest.
const PACKET: f64 = 0.11;

/// All of a file, as FFmpeg decodes it. Times are in seconds from the file's start.
struct Decoded {
    times: Vec<f64>,
    numbers: Vec<usize>,
    sound: Vec<f32>,
    sound_start: f64,
}

impl Decoded {
    fn of(folder: &Folder, name: &str) -> Self {
        let entries = "-show_entries format=start_time:frame=media_type,best_effort_timestamp_time -of compact";
        let listing =
            String::from_utf8(folder.tool("ffprobe", &format!("{entries} {name}"))).unwrap();
        let values = |marker: &str| {
            let lines = listing.lines().filter_map(|line| line.split_once(marker));
            Vec::from_iter(lines.map(|(_, rest)| {
                rest.split(['=', '|'])
                    .find_map(|word| word.parse::<f64>().ok())
                    .unwrap()
            }))
        };
        let start = values("format|")[0];
        let sound_start = values("=audio|").first().map(|time| time - start);
        let sound =
            sound_start.map(|_| format!(" -map 0:a -ac 1 -ar {SOUND_RATE} -f f32le sound.f32"));
        let luma = folder.ffmpeg(&format!(
            "-i {name} -map 0:v -fps_mode passthrough -pix_fmt gray -f rawvideo -{}",
            sound.as_deref().unwrap_or("")
        ));
        let sound = sound.map(|_| folder.read("sound.f32")).unwrap_or_default();
        Self {
            times: values("=video|").iter().map(|time| time - start).collect(),
            numbers: luma.chunks(PIXELS).map(number_of).collect(),
            sound: sound
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect(),
            sound_start: sound_start.unwrap_or(0.0),
        }
    }

    fn sound_end(&self) -> f64 {
        self.sound_start + self.sound.len() as f64 / SOUND_RATE as f64
    }

    /// A tenth of a second of sound from `time` on, if it has that.
    fn sound_at(&self, time: f64) -> Option<&[f32]> {
        let first =
            usize::try_from(((time - self.sound_start) * SOUND_RATE as f64).round() as i64).ok()?;
        self.sound.get(first..first + SOUND_RATE / 10)
    }
}

/// A random part, and what the manual says that it holds.
struct Part {
    arguments: String,
    /// The indices of its frames in the plain decode.
    frames: Range<usize>,
    start: f64,
    /// `None` is the end of the input.
    end: Option<f64>,
}

impl Part {
    fn new(rng: &mut Rng, times: &[f64], interval: f64) -> Self {
        let is_held = |index: usize| times[index + 1] - times[index] > 2.0 * interval;
        // Each cut is on a frame, or well inside one.
        let mut cut_in = |range: Range<usize>| {
            let index = rng.usize(range);
            let is_inside = rng.bool();
            (
                index,
                is_inside,
                times[index]
                    + if is_inside {
                        (times[index + 1] - times[index]) * 0.6
                    } else {
                        0.0
                    },
            )
        };
        let (index, is_inside, start) = cut_in(0..times.len() - 12);
        let (last, ends_inside, end) = cut_in(index + 4..times.len().min(index + 70) - 1);
        let (mut arguments, first, start) = match rng.u8(..5) {
            0 => (String::new(), 0, 0.0),
            _ => (
                format!("--seek {start:.6} "),
                index + usize::from(is_inside && !is_held(index)),
                start,
            ),
        };
        let (after, end) = match rng.u8(..5) {
            0 => (times.len(), None),
            1 | 2 => {
                arguments += &format!("--frames {} ", last - first);
                (last, Some(times[last]))
            }
            _ => {
                // A time that is just on a frame may be rounded either way.
                let end = if ends_inside { end } else { end - 0.002 };
                arguments += &format!("--duration {:.6} ", end - start);
                (last + usize::from(ends_inside), Some(end))
            }
        };
        Self {
            arguments,
            frames: first..after,
            start,
            end,
        }
    }
}

fn check_video(input: &Decoded, output: &Decoded, part: &Part, interval: f64) {
    assert_eq!(output.numbers, input.numbers[part.frames.clone()]);
    // A held first frame starts with the part, so the second one tells how the times have moved.
    let times = &input.times[part.frames.clone()];
    let shift = times[1] - output.times[1];
    for (before, after) in times.iter().zip(&output.times) {
        assert!(
            (before.max(part.start) - after - shift).abs() < ROUNDING,
            "the frame at {before} is at {after}, with a shift of {shift}"
        );
    }
    let from = input.sound_start.max(part.start);
    let until = input.sound_end().min(part.end.unwrap_or(f64::MAX));
    if until - from < 4.0 * PACKET {
        return;
    }
    let span = [output.sound_start + shift, output.sound_end() + shift];
    assert!(
        (span[0] - from).abs() < PACKET && (span[1] - until).abs() < PACKET + interval,
        "the sound is from {span:?}, not {from} to {until}"
    );
    for time in [from + 1.5 * PACKET, until - 2.0 * PACKET] {
        let heard = output.sound_at(time - shift).unwrap();
        let likeness = |lag: &f64| {
            let original = input.sound_at(time + lag).unwrap_or_default();
            (original.iter().zip(heard).map(|(a, b)| a * b).sum::<f32>() * 1000.0) as i64
        };
        let lag = (-480..480)
            .map(|samples| f64::from(samples) / SOUND_RATE as f64)
            .max_by_key(likeness)
            .unwrap();
        assert!(
            lag.abs() < ROUNDING,
            "at {time} the sound is {lag} s out of step"
        );
    }
}

fn check_other(
    folder: &Folder,
    clip: &Clip,
    input: &Decoded,
    part: &Part,
    name: &str,
    interval: f64,
) {
    let wanted = &input.numbers[part.frames.clone()];
    if name == "out.raw" {
        let all = folder.decoded(clip.name, "null");
        let size = all.len() / input.numbers.len();
        assert!(
            folder.read(name) == all[part.frames.start * size..part.frames.end * size],
            "the bytes differ"
        );
        return;
    }
    let luma = match name {
        "out.npy" => folder.read(name).split_off(128),
        _ => folder.decoded(name, "format=gray"),
    };
    let mut numbers = Vec::from_iter(luma.chunks(PIXELS).map(number_of));
    if name == "out.y4m" && !clip.is_even {
        let length = numbers.len() as f64 * interval;
        numbers.dedup();
        // Repeats count towards --frames.
        if part.arguments.contains("--frames") {
            return assert!(wanted.starts_with(&numbers), "{numbers:?}");
        }
        let end = part
            .end
            .unwrap_or(input.times[input.times.len() - 1] + interval);
        let true_length = end - input.times[part.frames.start].max(part.start);
        assert!(
            (length - true_length).abs() < 1.5 * interval,
            "it lasts {length}, not {true_length}"
        );
        // What is left of a held first frame may be too short to show.
        return assert!(numbers == wanted || numbers == wanted[1..], "{numbers:?}");
    }
    assert_eq!(numbers, wanted);
}

fn check_clip(seed: u64) {
    let folder = Folder::new();
    let mut rng = Rng::with_seed(seed);
    let clip = Clip::new(&folder, &mut rng);
    let input = Decoded::of(&folder, clip.name);
    let mut steps = Vec::from_iter(input.times.windows(2).map(|pair| pair[1] - pair[0]));
    steps.sort_by(f64::total_cmp);
    let even = &steps[..steps.len() * 3 / 4];
    let interval = even.iter().sum::<f64>() / even.len() as f64;
    let turn = seed as usize;
    for name in [
        VIDEOS[turn % 5],
        VIDEOS[(turn + 1 + turn / 5 % 4) % 5],
        OTHERS[turn % 5],
        "out.raw",
    ] {
        let part = Part::new(&mut rng, &input.times, interval);
        let format = if name == "out.npy" {
            "--vf format=gray "
        } else {
            ""
        };
        let arguments = format!("{}{format}-o {name}", part.arguments);
        let is_piped = clip.can_be_piped && rng.u8(..4) == 0;
        // A pipe always has one decoder.
        for decoders in if is_piped { &[1][..] } else { &[1, 4] } {
            let arguments = format!("--decoders {decoders} {arguments}");
            let _case = Case(format!(
                "seed {seed}: {}, piped: {is_piped}, {arguments}",
                clip.recipe
            ));
            let output = match is_piped {
                true => folder.piped(&folder.read(clip.name), &arguments),
                false => folder
                    .command(&format!("-i {} {arguments}", clip.name))
                    .output()
                    .unwrap(),
            };
            assert!(
                output.status.success() && !stderr(&output).contains("warning"),
                "{}",
                stderr(&output)
            );
            if VIDEOS.contains(&name) {
                check_video(&input, &Decoded::of(&folder, name), &part, interval);
            } else {
                check_other(&folder, &clip, &input, &part, name, interval);
            }
            let outputs = folder
                .names()
                .into_iter()
                .filter(|name| name.starts_with("out"));
            outputs.for_each(|name| fs::remove_file(folder.path(&name)).unwrap());
        }
    }
}

/// Names the case that fails.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {}", self.0);
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_part_has_the_frames_length_and_sound_of_a_plain_decode() {
    let chosen = env::var("CUFRAME_TEST_SEEDS").ok().map(|seeds| {
        let (first, last) = seeds
            .split_once("..")
            .expect("CUFRAME_TEST_SEEDS is FIRST..LAST");
        first.parse().unwrap()..last.parse().unwrap()
    });
    let fails = |&seed: &u64| std::panic::catch_unwind(|| check_clip(seed)).is_err();
    let failed: Vec<u64> = chosen
        .unwrap_or(SEEDS)
        .into_par_iter()
        .filter(fails)
        .collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
