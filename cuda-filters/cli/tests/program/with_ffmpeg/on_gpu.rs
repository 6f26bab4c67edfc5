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
