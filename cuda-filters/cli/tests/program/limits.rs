//! Too few threads, too little memory, and inputs with no end.

use std::io::Write;
use std::process::Stdio;

use png::{ColorType, chunk};

use crate::faults::{limited, shell};
use crate::samples::{flat_jpeg, flat_png, png_with};
use crate::signals::fed;
use crate::support::{Folder, assert_failed, stderr};

/// Few threads, as their stacks count against the cap.
fn cap(megabytes: u32) -> String {
    format!("export RAYON_NUM_THREADS=2; ulimit -d {megabytes}000")
}

#[test]
fn a_lack_of_threads_is_an_error_however_many_there_are() {
    let folder = Folder::with("out.y4m", "old");
    // Each thread's stack takes a gigabyte, so each cap allows one thread more.
    for chain in ["hflip", "fps=25"] {
        let call = format!("-i pattern:64x64 --vf {chain} -o out.y4m");
        for threads in 0..4 {
            let limits = format!(
                "export RUST_MIN_STACK=1024000000; {}",
                cap(1000 * threads + 500)
            );
            assert_failed(
                &limited(&folder, &limits, &call),
                1,
                "cannot start a thread",
            );
            assert_eq!(folder.names(), ["out.y4m"]);
            assert_eq!(folder.read("out.y4m"), b"old");
        }
    }
}

#[test]
fn a_large_gray_and_alpha_png_takes_no_second_frame() {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 6000, 6000);
    encoder.set_color(ColorType::GrayscaleAlpha);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(&vec![0; 6000 * 6000 * 2]).unwrap();
    writer.finish().unwrap();

    // As RGBA it takes 144 MB.
    let folder = Folder::with("in", file);
    let call = "-i in --vf crop=2:1 -o out.raw";
    assert_failed(&limited(&folder, &cap(100), call), 1, "out of host memory");
    let output = limited(&folder, &cap(200), call);
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(folder.read("out.raw"), [0; 8]);
}

#[test]
fn a_profile_that_inflates_past_memory_is_left_out() {
    let mut info = png::Info::with_size(1, 1);
    info.icc_profile = Some(vec![0; 150_000_000].into());
    let mut file = Vec::new();
    let mut writer = png::Encoder::with_info(&mut file, info)
        .unwrap()
        .write_header()
        .unwrap();
    writer.write_image_data(&[7]).unwrap();
    writer.finish().unwrap();

    let folder = Folder::with("in", file);
    let output = limited(&folder, &cap(100), "-i in -o out.png");
    assert_failed(&output, 0, "too large, and is left out");
    assert!(folder.read("out.png").len() < 200);

    folder.write("in", png_with(&[(chunk::eXIf, &vec![0; 20_000_000])]));
    folder.fail("-i in -o out.png", 1, "16000000 bytes of metadata");
}

#[test]
fn an_endless_pipe_of_pictures_is_read_only_as_far_as_needed() {
    for picture in [flat_jpeg(9), flat_png(9)] {
        for (call, wanted) in [("--frames 1 -o out.raw", 1), ("--frames 3 -o out.raw", 3)] {
            let folder = Folder::new();
            // The pipe stays open, so a program that read to its end would never finish.
            let (child, _stdin) = fed(&folder, &format!("-i - {call}"), &picture.repeat(wanted));
            assert!(child.wait_with_output().unwrap().status.success());
            assert_eq!(folder.read("out.raw"), [9; 64].repeat(wanted));
        }
    }
}

#[test]
fn a_picture_with_no_end_is_an_error_when_memory_ends() {
    let folder = Folder::new();
    let mut shell = shell(&folder, &cap(100), "-i - -o out.png");
    let shell = shell.stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = shell.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let jpeg = flat_jpeg(9);
    stdin.write_all(&jpeg[..jpeg.len() - 2]).unwrap();
    while stdin.write_all(&[1; 1 << 16]).is_ok() {}
    assert_failed(&child.wait_with_output().unwrap(), 1, "out of host memory");
}

#[test]
fn the_test_card_is_drawn_only_for_an_output_and_in_little_more_than_a_frame() {
    let folder = Folder::new();
    let output = limited(
        &folder,
        &cap(1500),
        "-i pattern:32768x22000 --in-format gray --vf crop=8:8 --explain",
    );
    assert!(output.status.success(), "{}", stderr(&output));
    // The card and the frame in flight take 60 MB, and the card in RGB would take 90 more.
    let call = "-i pattern:2000x15000 --in-format gray --vf crop=1:1:0:0 -o -";
    let output = limited(&folder, &cap(120), call);
    assert!(
        output.stdout.ends_with(b"FRAME\n\xbf"),
        "{}",
        stderr(&output)
    );
}

#[test]
fn the_test_card_has_no_seams() {
    let folder = Folder::new();
    for format in ["yuv420p", "p010le", "uyvy422", "gray"] {
        let card = "-i pattern:38x1043 --in-format";
        folder.succeed(&format!("{card} {format} -o drawn.raw"));
        folder.succeed(&format!(
            "{card} rgb24 --vf format={format} -o converted.raw"
        ));
        assert!(
            folder.read("drawn.raw") == folder.read("converted.raw"),
            "{format}"
        );
    }
}
