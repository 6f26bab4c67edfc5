//! CUDA frames on the fake driver. It runs no kernel, but it checks who owns what, and in which order.

use std::process::Command;

use fake_driver::FakeDriver;

use crate::support::{Folder, cuframe, log_of, raw_frames, succeed};

/// What one run of FFmpeg wrote and did. It broke none of the driver's rules, and left nothing behind.
struct Run {
    frames: Vec<u8>,
    log: String,
    calls: Vec<String>,
}

impl Run {
    #[track_caller]
    fn new(folder: &Folder, input: &str, graph: &str) -> Self {
        Self::of(folder, &raw_frames(input, graph))
    }

    #[track_caller]
    fn of(folder: &Folder, words: &str) -> Self {
        let fake = FakeDriver::new();
        folder.write("fake_device.c", include_bytes!("fake_device.c"));
        let mut compiler = Command::new("cc");
        compiler.args("-shared -fPIC -Wall -Werror fake_device.c -o libcuda.so.1".split(' '));
        compiler.arg(fake.path()).current_dir(folder.path());
        succeed(compiler);

        let mut ffmpeg = folder.patched(&format!("-init_hw_device cuda {words}"));
        fake.install_in(&mut ffmpeg)
            .env("LD_LIBRARY_PATH", folder.path())
            .env("CUFRAME_NVRTC", "no-nvrtc.so");
        // The fake reads an upload only when it is waited for. FFmpeg has freed the host's frame by
        // then, as the real driver allows, so that memory must stay mapped.
        ffmpeg.env("MALLOC_TRIM_THRESHOLD_", "1000000000");
        ffmpeg.env("MALLOC_MMAP_THRESHOLD_", "30000000");
        let output = succeed(ffmpeg);
        let log = log_of(&output);
        let section = |topic: &str| {
            let (_, rest) = log.split_once(&format!("<{topic}>")).unwrap();
            rest.split_once('<').unwrap().0
        };
        assert_eq!(
            [section("violations"), section("live")],
            ["", ""],
            "{words}"
        );
        Self {
            frames: output.stdout,
            calls: section("calls").lines().map(str::to_owned).collect(),
            log: log.split_once("<violations>").unwrap().0.to_owned(),
        }
    }

    fn count(&self, start: &str) -> usize {
        self.calls
            .iter()
            .filter(|call| call.starts_with(start))
            .count()
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn another_cuda_frame_costs_one_launch_and_no_wait() {
    let folder = Folder::new();
    // The odd height would make the chroma planes overlap in FFmpeg 7.1's pools.
    let graph = "hwupload,scale_cuframe=33:19,hwdownload,format=yuv420p";
    let [short, long] = [2, 7].map(|frames| {
        folder.clip("in.y4m", "64x48", frames, "-pix_fmt yuv420p");
        Run::new(&folder, "-i in.y4m", graph)
    });
    assert!(
        long.log
            .contains("CUDA memory -> 33x19 yuv420p in CUDA memory"),
        "{}",
        long.log
    );
    assert_eq!(
        long.log.matches("a slower kernel").count(),
        1,
        "{}",
        long.log
    );
    assert_eq!(long.frames.len(), 7 * (33 * 19 + 2 * 17 * 10));
    let more = |call| long.count(call) - short.count(call);
    assert_eq!(more("cuLaunch"), 5);
    // These are `hwupload`'s and `hwdownload`'s: three planes each way, and one wait.
    assert_eq!([more("cuMemcpy"), more("cuStreamSynchronize")], [5 * 6, 5]);
    assert_eq!(
        [more("cuEvent"), more("cuModule"), more("cuMemAlloc")],
        [0; 3]
    );
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_cuda_frame_is_passed_on_unless_it_is_cropped() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 3, "-pix_fmt yuv420p");
    let run = |filters| {
        let graph = format!("hwupload,{filters},hwdownload,format=yuv420p");
        Run::new(&folder, "-i in.y4m", &graph)
    };
    let passed = run("scale_cuframe");
    assert_eq!(passed.count("cuLaunch"), 0);
    assert_eq!(passed.frames.len(), 3 * 64 * 48 * 3 / 2);
    assert_eq!(run("scale_cuframe=passthrough=0").count("cuLaunch"), 3);

    // A square is stretched over the link's 4:3, and its samples say so. FFmpeg 7.1 then puts the
    // link's aspect ratio back on each frame.
    let cropped = run("crop=48:48,scale_cuframe,showinfo=checksum=0");
    let shown = if folder.has_ffmpeg_7() {
        "sar:1/1 s:64x48"
    } else {
        "sar:3/4 s:64x48"
    };
    assert_eq!(cropped.count("cuLaunch"), 3);
    assert_eq!(cropped.log.matches(shown).count(), 3, "{}", cropped.log);
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn each_new_graph_gives_back_what_it_took() {
    let folder = Folder::new();
    folder.changing_clip("in.h264", &[("64x36", ""), ("128x72", "")], 1, 100);
    let filter = cuframe("scale=32:18,scale=16:10,format=nv12");
    for (graph, links) in [
        (
            format!("hwupload,{filter},hwdownload,format=nv12"),
            "CUDA memory -> 16x10 nv12 in CUDA",
        ),
        (
            format!("hwupload,{filter},format=nv12"),
            "CUDA memory -> 16x10 nv12 in host",
        ),
        (
            format!("{filter},hwdownload,format=nv12"),
            "host memory -> 16x10 nv12 in CUDA",
        ),
        (filter, "host memory -> 16x10 nv12 in host"),
    ] {
        let run = Run::new(&folder, "-i in.h264", &graph);
        assert_eq!(run.log.matches(links).count(), 200, "{graph}");
        assert_eq!(run.count("cuLaunch"), 400, "{graph}");
        assert_eq!(
            [run.count("cuCtxCreate"), run.count("cuDevicePrimaryCtx")],
            [1, 0]
        );
    }
}

/// The second output takes either kind of frame, as NVENC does.
#[test]
#[ignore = "needs FFmpeg with the filters"]
fn frames_stay_on_the_device_if_the_output_lets_them() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 3, "-pix_fmt yuv420p");
    let graph = format!("hwupload,{}", cuframe("scale=32:24:format=nv12"));
    let outputs = format!("-vf {graph} -f null - -vf {graph},format=nv12|cuda -f null -");
    let run = Run::of(&folder, &format!("-i in.y4m {outputs}"));
    assert_eq!(
        run.log.matches("nv12 in CUDA memory").count(),
        2,
        "{}",
        run.log
    );
    assert_eq!(run.count("cuLaunch"), 6);
}

/// The calls that five more frames cost: launches, copies, waits, and all that makes a resource.
fn cost_of_five_frames(graph: &str) -> [usize; 4] {
    let folder = Folder::new();
    let [short, long] = [6, 11].map(|frames| {
        folder.clip("in.y4m", "64x48", frames, "-pix_fmt yuv420p");
        Run::new(&folder, "-i in.y4m", graph)
    });
    let more = |call| long.count(call) - short.count(call);
    [
        more("cuLaunch"),
        more("cuMemcpy"),
        more("cuStreamSynchronize") + more("cuCtxSynchronize"),
        more("cuEvent") + more("cuModule") + more("cuMemAlloc"),
    ]
}

/// Each frame that `hwupload` or `hwdownload` moves is two copies, and each download is one wait.
#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_field_or_an_overlay_costs_one_launch_and_no_wait() {
    let up = "[0]format=p010le,hwupload";
    let down = "hwdownload,format=p010le";
    let fields = format!("{up},bwdif_cuframe=1:-1:0,{down}");
    assert_eq!(cost_of_five_frames(&fields), [10, 10 + 20, 10, 0]);
    // A second input has a thread of its own, and FFmpeg's pool would grow for as long as that was late.
    let logo = "[0]trim=end_frame=1,crop=16:16,format=yuva420p,hwupload[logo]";
    let overlay = format!("{up}[main];{logo};[main][logo]overlay_cuframe=5:7,{down}");
    assert_eq!(cost_of_five_frames(&overlay), [5, 10 + 10, 5, 0]);
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn an_overlay_may_lie_in_other_memory_than_the_video() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 3, "-pix_fmt yuv420p");
    folder.clip("logo.y4m", "16x16", 1, "-pix_fmt yuv420p");
    let down = "hwdownload,format=yuv420p";
    for (main, logo, end, launches) in [
        ("hwupload", "format=rgba", down, 3),
        ("hwupload", "hwupload_cuda", down, 3),
        ("null", "hwupload", "null", 0),
    ] {
        let graph = format!("[0]{main}[main];[1]{logo}[logo];[main][logo]overlay_cuframe,{end}");
        let run = Run::new(&folder, "-i in.y4m -i logo.y4m", &graph);
        assert_eq!(run.frames.len(), 3 * 64 * 48 * 3 / 2, "{graph}");
        assert_eq!(run.count("cuLaunch"), launches, "{graph}");
    }
}
