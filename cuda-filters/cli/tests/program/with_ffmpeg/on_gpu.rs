//! NVDEC, and frames on the GPU as far as the encoder.

use std::process::Command;

use super::{AV1, H264, HEVC10, VP9};
use crate::support::{Folder, stderr};

/// NVDEC takes nothing much smaller.
const CARD: &str = "-f lavfi -i testsrc2=s=638x354:r=25:d=1";

/// Whether FFmpeg's own program can decode this file on NVDEC. Its decoder `av1` has no other way.
/// The `ffmpeg` on the path must have been built with CUDA, as the libraries must.
fn nvdec_takes_av1(folder: &Folder, name: &str) -> bool {
    let arguments = format!("-nostdin -xerror -hwaccel cuda -c:v av1 -i {name} -f null -");
    let mut command = Command::new("ffmpeg");
    let command = command
        .current_dir(folder.path("."))
        .args(arguments.split(' '));
    command.output().unwrap().status.success()
}

#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn nvdec_gives_the_same_bytes_as_software() {
    let folder = Folder::new();
    for codec in [H264, HEVC10, VP9, AV1] {
        folder.ffmpeg(&format!("{CARD} {codec} in.mp4"));
        // Some GPUs, such as the H100, cannot decode AV1.
        let is_taken = codec != AV1 || nvdec_takes_av1(&folder, "in.mp4");
        let place = if is_taken {
            " on NVDEC"
        } else {
            " in software"
        };
        for part in ["", " --seek 0.5"] {
            let output = folder.succeed(&format!(
                "--backend cuda --explain -i in.mp4{part} -o cuda.raw"
            ));
            assert!(
                stderr(&output).contains(&format!("{place}, of FFmpeg")),
                "{codec}: {}",
                stderr(&output)
            );
            folder.succeed(&format!("-i in.mp4{part} -o cpu.raw"));
            assert!(
                folder.read("cuda.raw") == folder.read("cpu.raw"),
                "{codec}{part}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn a_profile_that_nvdec_lacks_is_decoded_in_software() {
    let folder = Folder::new();
    for codec in [H264, AV1] {
        folder.ffmpeg(&format!("{CARD} {codec} -pix_fmt yuv444p in.mp4"));
        let message = stderr(&folder.succeed("--backend cuda -i in.mp4 -o out.raw"));
        assert!(
            message.starts_with("cuframe: decoding in software") && message.lines().count() == 2,
            "{message}"
        );
        assert!(
            folder.read("out.raw") == folder.decoded("in.mp4", "null"),
            "{codec}"
        );
    }
}

/// x264 takes `nv12`, so its frames come from the same pool on the GPU as NVENC's would.
#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn frames_from_the_encoders_pool_arrive_whole() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {H264} in.mp4"));
    let output = folder.succeed("--backend cuda --explain -i in.mp4 --vf vflip,fps=50 --codec libx264 --codec-option qp=0 -o out.mp4");
    assert!(!stderr(&output).contains("yuv420p"), "{}", stderr(&output));
    assert!(folder.decoded("out.mp4", "null") == folder.decoded("in.mp4", "vflip,fps=50"));
}

/// The clip is FFmpeg's `testsrc2`, which `vpxenc --rt --resize-allowed=1` shrinks for want of bits.
#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn vp9_that_changes_size_gives_the_same_bytes_as_software() {
    let folder = Folder::with("in.ivf", include_bytes!("../data/resizing.ivf"));
    let frames = folder.probe("in.ivf", "v", "frame=key_frame,width");
    let resizes = frames
        .windows(4)
        .step_by(2)
        .any(|pair| pair[1] != pair[3] && pair[2] == "0");
    assert!(resizes, "{frames:?}");
    let message = stderr(&folder.succeed("--backend cuda --explain -i in.ivf -o cuda.raw"));
    assert!(
        message.contains("vp9 on NVDEC") && message.contains("decoding in software"),
        "{message}"
    );
    assert!(!message.contains("warning"), "{message}");
    folder.succeed("-i in.ivf -o cpu.raw");
    let [cuda, cpu] = ["cuda.raw", "cpu.raw"].map(|name| folder.read(name));
    assert!(cuda.len() == cpu.len() && cuda.iter().zip(cpu).all(|(a, b)| a.abs_diff(b) <= 1));
}

/// Each rung holds other frames, and FFmpeg 5.1 has a surface for only a few.
#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn slow_rungs_of_many_rates_do_not_use_up_nvdecs_surfaces() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "-f lavfi -i testsrc2=s=638x354:r=50:d=4 {H264} -refs 4 in.mp4"
    ));
    let rungs = String::from_iter(
        [50, 23, 17, 11, 7, 5, 3].map(|rate| format!(" --vf fps={rate} -o {rate}.mp4")),
    );
    let output = folder.succeed(&format!(
        "--backend cuda --explain -i in.mp4{rungs} --codec libx264 --codec-option qp=0"
    ));
    assert!(
        stderr(&output).contains("h264 on NVDEC"),
        "{}",
        stderr(&output)
    );
    assert!(folder.decoded("50.mp4", "null") == folder.decoded("in.mp4", "null"));
    assert!(folder.decoded("7.mp4", "null") == folder.decoded("in.mp4", "fps=7"));
}
