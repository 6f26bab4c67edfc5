//! Flags, right and wrong.

use crate::support::{Folder, assert_failed, plain_clip, stderr};

#[test]
fn a_wrong_call_names_its_fault_and_leaves_an_old_output() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    folder.write("out.y4m", "old");
    for (arguments, words) in [
        ("-i in.y4m --vf blur", "'blur'"),
        ("-i in.y4m --vf crop=32:8:0:0", "32x8"),
        ("-i in.y4m --vf scale=9000000:8", "32768"),
        ("-i in.y4m --vf format=rgb24", "y4m cannot hold rgb24"),
        (
            "-i in.y4m --vf format=nv12 -o a.npy",
            "npy cannot hold nv12",
        ),
        ("-i in.y4m --vf hflip --vf vflip", "--vf vflip"),
        ("-i in.y4m -vf hflip", "--vf here"),
        ("-i in.y4m -o a.avi", "ffmpeg -i -"),
        ("-i in.y4m --seek soon", "MM:SS"),
        ("-i in.y4m --quality 0", "--quality"),
        ("-i in.y4m --vf fps=0", "fps cannot be 0"),
        ("-i in.y4m --vf fps=1,fps=2", "only one fps"),
        ("-i in.y4m --vf fps=rate=1", "no option rate"),
        ("-i in.y4m --codec libx264", "are for .mp4"),
        ("-i in.y4m --codec-option crf -o a.mp4", "KEY=VALUE"),
        ("-i in.y4m --codec a --codec b -o a.mp4", "given 2 times"),
        ("-i in.y4m -o ./out.y4m", "twice"),
        ("-i in.y4m -o - -o -", "twice"),
        ("-i in.y4m --frames 0", "--frames"),
        ("-i in.y4m --in-format nv12", "--in-size"),
        ("-i in.y4m --in-size 8x8", "--in-format"),
        ("-i in.y4m --in-format nv12 --in-size 8x8", "it is y4m"),
        ("-i in.y4m --in-format nv13 --in-size 8x8", "'nv13'"),
        ("-i pattern:8by8", "'8by8'"),
        ("-i pattern:0x8", "width of 0"),
    ] {
        folder.fail(&format!("{arguments} -o out.y4m"), 2, words);
        assert_eq!(folder.read("out.y4m"), b"old", "{arguments}");
        assert_eq!(folder.names(), ["in.y4m", "out.y4m"], "{arguments}");
    }
}

#[test]
fn a_bad_file_names_its_fault_and_leaves_an_old_output() {
    let folder = Folder::with("out.y4m", "old");
    folder.write("empty", "");
    folder.write("film.mp4", b"\0\0\0\x20ftypisom\0\0\0\0\0\0\0\0");
    folder.write("short.y4m", &plain_clip(1)[..100]);
    folder.write("in.y4m", plain_clip(1));
    for (arguments, words) in [
        ("-i missing.y4m -o out.y4m", "missing.y4m"),
        ("-i empty -o out.y4m", "it is empty"),
        ("-i film.mp4 -o out.y4m", "not y4m or a known picture"),
        ("-i short.y4m -o out.y4m", "frame 1"),
        ("-i in.y4m -o out.y4m -o missing/b.y4m", "missing/b.y4m"),
    ] {
        folder.fail(arguments, 1, words);
        assert_eq!(folder.read("out.y4m"), b"old", "{arguments}");
        assert_eq!(folder.names().len(), 5, "{arguments}");
    }
}

#[test]
fn explain_alone_prints_the_plan_and_writes_nothing() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    let output = folder.succeed("-i in.y4m --vf scale=8:8,hflip --explain");
    let text = String::from_utf8(output.stdout).unwrap();
    for words in ["pass 1", "taps", "assumed: matrix", "back end: cpu"] {
        assert!(text.contains(words), "{words:?} is not in {text}");
    }
    assert_eq!(folder.names(), ["in.y4m"]);
}

#[test]
fn explain_names_no_gpu_kernel_on_the_cpu() {
    let output =
        Folder::with("in.y4m", plain_clip(1)).succeed("-i in.y4m --vf scale=8:8 --explain");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.ends_with("back end: cpu\n"), "{text}");
    for words in ["kernel", "GPU", "tensor-core"] {
        assert!(!text.contains(words), "{words:?} is in {text}");
    }
}

#[test]
fn explain_keeps_out_of_the_frames() {
    let output = Folder::with("in.y4m", plain_clip(1)).succeed("-i in.y4m --explain -o -");
    assert_eq!(output.stdout, plain_clip(1));
    assert!(stderr(&output).contains("pass 1"));
}

#[test]
fn auto_says_why_it_takes_the_cpu_and_cuda_never_does() {
    let folder = Folder::new();
    let output = folder.succeed(
        "-i pattern:2048x2048 --frames 90 --vf crop=8:8 --device 999 --backend auto -o a.raw",
    );
    let message = stderr(&output);
    let [why, closing] = Vec::from_iter(message.lines())[..] else {
        panic!("expected two lines: {message}");
    };
    assert!(
        why.starts_with("cuframe: using the CPU: ") && !why.contains("too small"),
        "{why}"
    );
    assert!(closing.starts_with("cuframe: 90 frames, "), "{closing}");
    assert!(closing.ends_with(" frames a second, cpu"), "{closing}");

    let mut cuda = folder.command("-i pattern:8x8 --device 999 --backend cuda -o a.y4m");
    assert_failed(&cuda.output().unwrap(), 1, "driver");
    assert_eq!(folder.names(), ["a.raw"]);
}

#[test]
fn hdr_cut_to_eight_bits_is_tone_mapped() {
    let call = "-i pattern:8x8 --in-format p010le --vf scale=in_transfer=pq:format=nv12 -o -";
    assert!(stderr(&Folder::new().succeed(call)).contains("tone mapped to BT.709"));
}
