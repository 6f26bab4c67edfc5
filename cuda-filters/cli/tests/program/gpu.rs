//! The program on a real GPU.

use std::io::Write;
use std::process::Stdio;

use image::{RgbImage, RgbaImage};

use crate::support::{Folder, noise, stderr};

const RAW: &str = "-i in --in-format nv12 --in-size 642x362";
const FRAME_BYTES: usize = 642 * 362 * 3 / 2;

#[test]
#[ignore = "needs a GPU"]
fn a_ladder_on_the_gpu_matches_the_cpu_frame_for_frame() {
    let folder = Folder::with("in", noise(1, 60 * FRAME_BYTES));
    // Each back end gives the floor or the ceiling of the exact value.
    let rungs = [
        ("null", 0),
        ("transpose_cuda=clock", 0),
        ("scale_cuda=320:180:interp_algo=lanczos", 1),
        ("scale_cuda=201:113:format=rgb24,transpose_cuda=cclock", 1),
    ];
    for backend in ["cpu", "cuda"] {
        let outputs = rungs.map(|(chain, _)| chain).into_iter().enumerate();
        let outputs =
            outputs.map(|(index, chain)| format!(" --vf {chain} -o {backend}{index}.raw"));
        folder.succeed(&format!(
            "--backend {backend} {RAW}{}",
            String::from_iter(outputs)
        ));
    }
    for (index, (chain, tolerance)) in rungs.into_iter().enumerate() {
        let [cpu, gpu] =
            ["cpu", "cuda"].map(|backend| folder.read(&format!("{backend}{index}.raw")));
        assert_eq!(cpu.len(), gpu.len(), "{chain}");
        let wrong = cpu
            .iter()
            .zip(&gpu)
            .position(|(cpu, gpu)| cpu.abs_diff(*gpu) > tolerance);
        assert_eq!(wrong, None, "{chain}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn auto_takes_the_gpu_and_writes_the_frames_before_a_cut_off_one() {
    let frames = noise(2, 7 * FRAME_BYTES + 100);
    // A pipe's length is not known, so the job does not count as small.
    let folder = Folder::new();
    let input = RAW.replace("-i in", "-i -");
    let mut command = folder.command(&format!("--backend auto {input} -o out.raw"));
    let mut child = command
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&frames).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        stderr(&output).contains("frames a second, cuda ("),
        "{}",
        stderr(&output)
    );
    assert_eq!(output.status.code(), Some(1));
    assert!(folder.read("out.raw") == frames[..7 * FRAME_BYTES]);
}

#[test]
#[ignore = "needs a GPU"]
fn stages_on_gpu_match_the_cpu() {
    let folder = Folder::with("in", noise(3, 30 * FRAME_BYTES));
    let logo = RgbaImage::from_raw(60, 40, noise(4, 60 * 40 * 4)).unwrap();
    logo.save(folder.path("logo.png")).unwrap();
    let photo = RgbImage::from_raw(200, 120, noise(5, 200 * 120 * 3)).unwrap();
    photo.save(folder.path("photo1.jpg")).unwrap();
    photo.save(folder.path("photo2.png")).unwrap();
    let overlay = "overlay=W-w-7:5:file=logo.png";
    let chains = [
        "bwdif".to_owned(),
        format!("yadif=parity=bff,hflip,{overlay},vflip"),
        format!("fps=10,crop=320:180,tile=2x2:margin=4:overlap=1:color=navy,{overlay}"),
    ];
    let [cpu, gpu] = ["cpu", "cuda"].map(|backend| {
        let outputs = chains.iter().enumerate();
        let outputs = outputs.map(|(index, chain)| format!(" --vf {chain} -o {index}.raw"));
        folder.succeed(&format!(
            "--backend {backend} {RAW}{}",
            String::from_iter(outputs)
        ));
        folder.succeed(&format!(
            "--backend {backend} -i photo* --vf {overlay} -o out/{{name}}.raw"
        ));
        ["0", "1", "2", "out/photo1", "out/photo2"].map(|name| folder.read(&format!("{name}.raw")))
    });
    for (index, (cpu, gpu)) in cpu.iter().zip(&gpu).enumerate() {
        assert_eq!(cpu.len(), gpu.len(), "output {index}");
        let wrong = cpu
            .iter()
            .zip(gpu)
            .position(|(cpu, gpu)| cpu.abs_diff(*gpu) > 1);
        assert_eq!(wrong, None, "output {index}");
    }
}
