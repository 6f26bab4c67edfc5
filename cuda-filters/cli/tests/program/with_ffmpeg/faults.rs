//! Damage, failures and interruptions.

use std::time::Duration;
use std::{fs, thread};

use cuda_core::ComputeCapability;
use fake_driver::FakeDriver;

use super::{AV1, CARD, H264, HEVC10, TONE, VP9};
use crate::faults::limited;
use crate::samples::{flat_jpeg, png_with};
use crate::signals::{ENDING, end, fed};
use crate::support::{Folder, assert_failed, noise, stderr};

#[test]
#[ignore = "needs FFmpeg"]
fn a_cut_off_input_fails_and_leaves_a_file_that_plays() {
    let folder = Folder::new();
    for (name, options) in [("in.mp4", "-movflags +faststart "), ("in.mkv", "")] {
        folder.ffmpeg(&format!("{CARD} {H264} {options}{name}"));
        let whole = folder.read(name);
        let between_packets = folder.probe("in.mp4", "v", "packet=pos")[35]
            .parse()
            .unwrap();
        for length in [whole.len() * 2 / 3, between_packets] {
            folder.write("cut", &whole[..length]);
            folder.fail("-i cut -o out.mp4", 1, "cut off at 0:00:01.");
            assert!(
                (25..45).contains(&folder.times("out.mp4", "v").len()),
                "{name}"
            );
            folder.succeed("-i cut --duration 0.5 -o out.mp4");
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_damaged_packet_is_a_warning_with_its_time() {
    let folder = Folder::new();
    for codec in [H264, HEVC10, VP9, AV1] {
        folder.ffmpeg(&format!("{CARD} {codec} -g 10 in.mp4"));
        let number = |entry| {
            folder.probe("in.mp4", "v", entry)[32]
                .parse::<usize>()
                .unwrap()
        };
        let mut clip = folder.read("in.mp4");
        let start = number("packet=pos");
        let size = number("packet=size");
        clip[start..][..size].copy_from_slice(&noise(1, size));
        folder.write("in.mp4", clip);
        let message = stderr(&folder.succeed("-i in.mp4 -o out.mp4"));
        assert!(
            message.contains("warning: in.mp4: damage at 0:00:01."),
            "{codec}: {message}"
        );
        assert!(folder.times("out.mp4", "v").len() >= 40, "{codec}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_failure_leaves_an_old_output() {
    let folder = Folder::with("out.mp4", "old");
    folder.ffmpeg(&format!("{CARD} {H264} in.mp4"));
    for (arguments, status, words) in [
        ("--codec nothing", 2, "no video encoder named nothing"),
        ("--codec aac", 2, "no video encoder named aac"),
        (
            "--codec-option colour=red",
            2,
            "libx264 has no option colour",
        ),
        ("--codec-option preset=nothing", 1, "nothing"),
        ("--vf scale=81:48", 1, "end the chain with crop=80:48"),
        ("--codec libx264 -o a.webm", 1, "WebM"),
        ("--codec libvpx-vp9 -o a.ts", 1, "ts cannot hold vp9"),
        ("--codec-option qp=0", 1, "File too large"),
    ] {
        let output = limited(
            &folder,
            "ulimit -f 16",
            &format!("-i in.mp4 -o out.mp4 {arguments}"),
        );
        assert_failed(&output, status, words);
        assert_eq!(folder.read("out.mp4"), b"old", "{arguments}");
        assert_eq!(folder.names(), ["in.mp4", "out.mp4"], "{arguments}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn after_a_signal_the_file_plays_and_an_old_one_stays() {
    let clip = Folder::new().ffmpeg(&format!(
        "-f lavfi -i testsrc2=s=160x96:d=20 {TONE} {H264} -f matroska -"
    ));
    for (signal, status) in ENDING {
        let folder = Folder::with("old.mp4", "old");
        let call = "-i - -o old.mp4 --vf fps=1/4 -o t%d.png";
        let (mut child, _stdin) = fed(&folder, call, &clip[..clip.len() * 9 / 10]);
        // The third picture is from the tenth second, and the video's thread is only a few frames behind.
        while !folder.path("t3.png").exists() {
            assert_eq!(child.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(10));
        }

        let output = end(child, signal);
        let temporary = &folder.names()[0];
        assert_failed(&output, status, temporary);
        assert_eq!(folder.read("old.mp4"), b"old");
        assert!(
            folder.times(temporary, "v").len() > 200 && !folder.times(temporary, "a").is_empty()
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_finished_video_outlives_a_rename_that_fails() {
    let folder = Folder::new();
    let (mut child, stdin) = fed(
        &folder,
        "-i - -o out.mp4 -o t%d.png",
        &flat_jpeg(9).repeat(5),
    );
    while !folder.path("t1.png").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    fs::create_dir(folder.path("out.mp4")).unwrap();
    drop(stdin);
    let output = child.wait_with_output().unwrap();
    let temporary = &folder.names()[0];
    assert_failed(&output, 1, temporary);
    assert_eq!(folder.times(temporary, "v"), [0, 40, 80, 120, 160]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_video_takes_a_pngs_tags_and_its_gamma_is_applied() {
    let folder = Folder::with("in", png_with(&[(png::chunk::cICP, &[12, 13, 0, 1])]));
    folder.succeed("-i in -o out.mp4");
    let tags = folder.probe("out.mp4", "v", "stream=color_transfer,color_primaries");
    assert_eq!(tags, ["iec61966-2-1", "smpte432"]);
    folder.succeed("-i out.mp4 -o back.png");
    assert!(
        folder
            .read("back.png")
            .windows(8)
            .any(|found| found == b"cICP\x0c\x0d\0\x01")
    );

    folder.write(
        "in",
        png_with(&[(png::chunk::gAMA, &100_000u32.to_be_bytes())]),
    );
    folder.succeed("-i in -o out.mp4");
    // sRGB's code for 55/255 of white's light is 128.
    assert!(folder.decoded("out.mp4", "format=rgb24")[0].abs_diff(128) <= 2);
}

#[test]
#[ignore = "needs FFmpeg"]
fn auto_starts_no_gpu_for_one_frame_of_a_video() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    folder.ffmpeg(&format!("{CARD} {H264} in.mp4"));
    let mut command = folder.command("--backend auto -i in.mp4 --seek 1 -o poster.jpg");
    let output = fake.install_in(&mut command).output().unwrap();
    assert_failed(&output, 0, "too small to be worth starting a GPU");
}

#[test]
#[ignore = "needs FFmpeg"]
fn auto_starts_no_gpu_for_a_clip_that_x264_encodes_as_soon() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    folder.ffmpeg(&format!("{CARD} {H264} in.mp4"));
    let h100 = ComputeCapability::new(9, 0);
    let with_nvenc = ComputeCapability::new(8, 9);
    for (card, arguments, is_short) in [
        (h100, "-o out.mp4", true),
        (h100, "--codec-option crf=30 -o out.mkv", true),
        (h100, "-o out.webm", false),
        // At this rate the clip would have two million frames.
        (h100, "--vf fps=1000000 --frames 2 -o out.mp4", false),
        (h100, "--vf format=p010le --frames 2 -o out.mp4", false),
        // A long clip would get NVENC here, so a short one does too.
        (with_nvenc, "-o out.mp4", false),
        (with_nvenc, "--codec libx264 -o out.mp4", true),
    ] {
        fake.set_compute_capability(0, card);
        let mut command = folder.command(&format!("--backend auto -i in.mp4 {arguments}"));
        command.env("XDG_CACHE_HOME", folder.path("cache"));
        let output = fake.install_in(&mut command).output().unwrap();
        let message = stderr(&output);
        assert!(output.status.success(), "{message}");
        assert_eq!(
            message.contains("too small to be worth"),
            is_short,
            "{arguments}: {message}"
        );
        // Only a file that is opened on the GPU is offered to NVDEC, which the fake driver lacks.
        assert_eq!(
            message.contains("decoding in software"),
            !is_short,
            "{arguments}: {message}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn cuda_is_not_asked_for_nvenc_if_nvml_rules_it_out() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    folder.ffmpeg(&format!("{CARD} {H264} in.mp4"));
    let h100 = ComputeCapability::new(9, 0);
    let with_nvenc = ComputeCapability::new(8, 9);
    // CUDA's answer differs from NVML's here, to show which was taken.
    fake.set_compute_capability(0, with_nvenc);
    for (gpus, is_short) in [
        (&[h100, h100][..], true),
        (&[h100, with_nvenc], false),
        (&[], false),
    ] {
        let mut command = folder.command("--backend auto -i in.mp4 --frames 2 -o out.mp4");
        command.env("XDG_CACHE_HOME", folder.path("cache"));
        fake.install_nvml_in(&mut command, gpus);
        let output = fake.install_in(&mut command).output().unwrap();
        let message = stderr(&output);
        assert!(output.status.success(), "{message}");
        let took_cpu = message.contains("too small to be worth");
        assert_eq!(took_cpu, is_short, "{gpus:?}: {message}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn memory_is_flat_over_ten_times_the_length() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {TONE} {H264} part.mkv"));
    let peak_kib = |loops: u32| {
        folder.ffmpeg(&format!("-stream_loop {loops} -i part.mkv -c copy in.mkv"));
        folder.peak_kib("-i in.mkv --codec-option preset=ultrafast -o out.mkv")
    };
    // The long run has 9,000 more frames, so this finds a leak of half a KiB in each.
    let short = peak_kib(19);
    let long = peak_kib(199);
    assert!(
        short > 0 && long < short + 4500,
        "{short} KiB became {long}"
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_gpu_with_no_nvdec_or_nvenc_says_so_once_and_goes_on() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    for codec in [H264, AV1, "-c:v ffv1"] {
        folder.ffmpeg(&format!("{CARD} {codec} in.mkv"));
        let mut command = folder.command("--backend cuda -i in.mkv --vf scale=80:48 -o out.mp4");
        let output = fake.install_in(&mut command).output().unwrap();
        let message = stderr(&output);
        assert!(output.status.success(), "{message}");
        assert_eq!(
            message.matches("decoding in software").count(),
            1,
            "{message}"
        );
        assert_eq!(
            message.matches("encoding in software").count(),
            1,
            "{message}"
        );
        assert_eq!(folder.times("out.mp4", "v").len(), 50);
    }
    let mut command = folder.command("--backend cuda -i in.mkv --codec-option cq=20 -o out.mp4");
    let output = fake.install_in(&mut command).output().unwrap();
    assert_failed(&output, 2, "libx264 has no option cq");
    assert_failed(&output, 2, "h264_nvenc");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_video_takes_the_gpu_and_falls_back_if_that_fails_to_set_up() {
    let folder = Folder::new();
    let fake = fake_driver::FakeDriver::new();
    folder.ffmpeg("-f lavfi -i testsrc2=s=1280x720:d=0.2 -c:v mjpeg in.mov");
    let run = |name: &str| {
        let call = format!("-i in.mov --vf crop=64:64 --codec mpeg4 --backend auto -o {name}");
        let mut command = folder.command(&call);
        command.env("XDG_CACHE_HOME", folder.path("cache"));
        let output = fake.install_in(&mut command).output().unwrap();
        let message = crate::support::stderr(&output);
        assert!(output.status.success(), "{message}");
        assert_eq!(folder.times(name, "v"), [0, 40, 80, 120, 160]);
        message
    };
    let message = run("cuda.mp4");
    assert!(message.contains("frames a second, cuda ("), "{message}");
    fake.set_memory(0, 1 << 20);
    let message = run("cpu.mp4");
    assert!(
        message.contains("using the CPU") && message.ends_with(", cpu\n"),
        "{message}"
    );
}
