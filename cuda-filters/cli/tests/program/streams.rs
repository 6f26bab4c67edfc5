//! Raw frames, pipes, ladders and tensors.

use std::io::Write;
use std::process::Stdio;
use std::thread;

use crate::support::{Folder, noise, plain_clip};

/// Frames large enough to be read in several parts.
const LARGE: &str = "--in-format gray --in-size 2500x2001";
const LARGE_BYTES: usize = 2500 * 2001;

#[test]
fn raw_frames_go_from_pipe_to_pipe() {
    let folder = Folder::new();
    let frames = noise(1, 2 * LARGE_BYTES);
    let mut command = folder.command(&format!("-i - {LARGE} -o -"));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let given = frames.clone();
    let feeder = thread::spawn(move || stdin.write_all(&given).unwrap());
    assert!(child.wait_with_output().unwrap().stdout == frames);
    feeder.join().unwrap();
}

#[test]
fn large_raw_frames_are_whole_up_to_a_cut_off_one() {
    let frames = noise(2, 3 * LARGE_BYTES - 7);
    let folder = Folder::with("in", &frames);
    let words = format!("after {} bytes", LARGE_BYTES - 7);
    folder.fail(&format!("-i in {LARGE} -o out.yuv"), 1, &words);
    assert!(folder.read("out.yuv") == frames[..2 * LARGE_BYTES]);
}

#[test]
fn frames_stops_early() {
    let output = Folder::with("in", plain_clip(9)).succeed("-i in --frames 2 -o -");
    assert_eq!(output.stdout, plain_clip(2));
}

#[test]
fn each_rung_of_a_ladder_is_what_it_would_be_alone() {
    let folder = Folder::with("in", plain_clip(50));
    let rungs = [
        ("--vf scale=8:4 ", "a.y4m"),
        ("", "b.raw"),
        ("--vf hflip ", "c.npy"),
        ("--vf vflip ", "d.png"),
    ];
    let ladder = String::from_iter(rungs.map(|(chain, name)| format!(" {chain}-o {name}")));
    folder.succeed(&format!("-i in{ladder}"));
    for (chain, name) in rungs {
        folder.succeed(&format!("-i in {chain}-o alone-{name}"));
        assert_eq!(
            folder.read(name),
            folder.read(&format!("alone-{name}")),
            "{name}"
        );
    }
}

#[test]
fn chains_may_follow_their_outputs() {
    let folder = Folder::with("in", "abcd");
    folder.succeed("-i in --in-format gray --in-size 2x2 -o a.raw --vf hflip -o b.raw --vf vflip");
    assert_eq!(
        [folder.read("a.raw"), folder.read("b.raw")],
        [b"badc", b"cdab"]
    );
}

#[test]
fn npy_has_the_frames_shape_and_type() {
    let folder = Folder::with("in", [[255, 0, 51]; 12].concat());
    for (chain, element, shape, first) in [
        ("null", "<f4", "2, 3, 2, 3", &1f32.to_le_bytes()[..]),
        (
            "standardize=mean=0.5:std=0.25",
            "<f4",
            "2, 3, 2, 3",
            &2f32.to_le_bytes(),
        ),
        ("format=rgbpf16", "<f2", "2, 3, 2, 3", &[0x00, 0x3c]),
        ("format=bgrpf16", "<f2", "2, 3, 2, 3", &[0x66, 0x32]),
        ("format=rgbf32le", "<f4", "2, 2, 3, 3", &1f32.to_le_bytes()),
        ("format=bgrf16le", "<f2", "2, 2, 3, 3", &[0x66, 0x32, 0, 0]),
        // A luma of 0.299 + 0.114 * 0.2.
        ("format=grayf16le", "<f2", "2, 1, 2, 3", &[0x26, 0x35]),
        ("format=bgra", "|u1", "2, 2, 3, 4", &[51, 0, 255, 255]),
    ] {
        folder.succeed(&format!(
            "-i in --in-format rgb24 --in-size 3x2 --vf {chain} -o a.npy"
        ));
        let file = folder.read("a.npy");
        let (header, data) = file.split_at(128);
        assert_eq!(&header[..10], b"\x93NUMPY\x01\x00\x76\x00");
        let text =
            format!("{{'descr': '{element}', 'fortran_order': False, 'shape': ({shape}), }}");
        assert_eq!(header[10..], *format!("{text:117}\n").as_bytes());
        let count: usize = shape
            .split(", ")
            .map(|side| side.parse::<usize>().unwrap())
            .product();
        assert_eq!(data.len(), count * element[2..].parse::<usize>().unwrap());
        assert_eq!(&data[..first.len()], first, "{chain}");
    }
}
