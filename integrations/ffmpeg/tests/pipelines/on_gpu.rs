//! NVDEC's frames through the filters, on FFmpeg's own context and stream.

use std::io::{self, Read};
use std::process::Stdio;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;
use std::{fs, thread};

use cuda_core::{Context, Device};

use crate::overlay::check_subtitles;
use crate::support::{Folder, H264, HDR10, assert_same, cuframe, log_of, raw_frames, succeed};

const NVDEC: &str = "-hwaccel cuda -hwaccel_output_format cuda";
const SCALE: &str = "640:360:format=nv12";
const SCALED_BYTES: usize = 640 * 360 * 3 / 2;

/// The test that watches the device's memory has the GPU to itself.
static GPU: RwLock<()> = RwLock::new(());

fn shared_gpu() -> (Folder, RwLockReadGuard<'static, ()>) {
    let turn = GPU.read().unwrap_or_else(PoisonError::into_inner);
    (Folder::with_gpu(), turn)
}

fn downloaded(graph: &str) -> String {
    format!("{graph},hwdownload,format=nv12")
}

/// How often the filter was set up with CUDA frames on both of its links. It never had others.
#[track_caller]
fn starts_on_the_device(log: &str) -> usize {
    assert!(!log.contains("in host memory"), "{log}");
    assert!(!log.contains("a slower kernel"), "{log}");
    log.matches("in CUDA memory ->").count()
}

/// Holds a graph behind NVDEC against a chain that ends in `nv12`.
#[track_caller]
fn check(folder: &Folder, name: &str, graph: &str, chain: &str) -> usize {
    let log = folder.check(&format!("{NVDEC} -i {name}"), &downloaded(graph), chain);
    starts_on_the_device(&log)
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn h264_from_nvdec_gives_the_programs_bytes() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.mp4", "1920x1080", 10, H264);
    let turned = "crop=1600:900,scale=640:360:interp_algo=lanczos,transpose=clock,format=nv12";
    for (graph, chain) in [
        (format!("scale_cuframe={SCALE}"), format!("scale={SCALE}")),
        (cuframe(turned), turned.to_owned()),
        ("scale_cuframe".to_owned(), "format=nv12".to_owned()),
    ] {
        assert_eq!(check(&folder, "in.mp4", &graph, &chain), 1);
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn ten_bit_hevc_from_nvdec_gives_the_programs_bytes() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.mp4", "1280x720", 10, HDR10);
    let mapped = "scale=640:360,tonemap_cuda=format=nv12";
    for (graph, chain) in [
        (format!("scale_cuframe={SCALE}"), format!("scale={SCALE}")),
        (cuframe(mapped), mapped.to_owned()),
    ] {
        assert_eq!(check(&folder, "in.mp4", &graph, &chain), 1);
    }
}

/// On CUDA frames, FFmpeg's `crop` only sets each frame's crop fields.
#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn ffmpegs_crop_is_followed() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.mp4", "1280x720", 4, H264);
    let crop = "crop=640:360:100:50";
    let graph = format!("{crop},scale_cuframe={SCALE}");
    assert_eq!(
        check(&folder, "in.mp4", &graph, &format!("{crop},format=nv12")),
        1
    );
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn host_frames_are_filtered_on_the_gpu_too() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.y4m", "1280x720", 4, "-pix_fmt yuv420p");
    let graph = format!("scale_cuframe={SCALE}:backend=cuda");
    for input in ["-i in.y4m", "-init_hw_device cuda -i in.y4m"] {
        folder.check(input, &graph, &format!("scale={SCALE}"));
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn a_change_of_size_in_mid_stream_is_followed() {
    let (folder, _turn) = shared_gpu();
    folder.changing_clip("in.h264", &[("1280x720", ""), ("1920x1080", "")], 5, 2);
    let graph = format!("scale_cuframe={SCALE}");
    let chain = format!("scale={SCALE}");
    assert!(check(&folder, "in.h264", &graph, &chain) >= 4);
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn fields_from_nvdec_give_the_cpus_bytes() {
    let (folder, _turn) = shared_gpu();
    for (encoder, format) in [(H264, "nv12"), (HDR10, "p010le")] {
        folder.clip("in.mp4", "1920x1080", 6, encoder);
        for options in ["0:-1:0", "1:-1:0", "1:bff", "1:-1:1"] {
            let filter = format!("bwdif_cuframe={options}");
            let graph = format!("{filter},hwdownload,format={format}");
            let (made, log) = folder.filtered(&format!("{NVDEC} -i in.mp4"), &graph);
            assert!(log.contains(&format!("{format} in CUDA memory")), "{log}");
            let on_host = format!("{filter},scale_cuframe=format={format}:backend=cpu");
            assert_same(&made, &folder.filtered("-i in.mp4", &on_host).0, &graph);
        }
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn subtitles_are_blended_onto_cuda_frames() {
    let (folder, _turn) = shared_gpu();
    check_subtitles(&folder, true);
}

/// The overlay is a video, so the synchroniser shares each main frame, which must then be copied.
#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn an_overlay_on_nvdecs_frames_gives_the_cpus_bytes() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.mp4", "1920x1080", 6, H264);
    folder.clip("small.mp4", "1280x720", 4, H264);
    let graph = |upload, end| format!("[1]{upload}[small];[0][small]overlay_cuframe=W-w:-20,{end}");
    let inputs = "-i in.mp4 -i small.mp4";
    let (expected, _) = folder.filtered(inputs, &graph("null", "format=nv12"));
    let on_device = format!("-init_hw_device cuda=gpu -hwaccel_device gpu {NVDEC} {inputs}");
    for upload in ["hwupload", "hwupload_cuda", "null"] {
        let (made, log) = folder.filtered(&on_device, &graph(upload, "hwdownload,format=nv12"));
        assert!(log.contains("over nv12 in CUDA memory"), "{log}");
        assert_same(&made, &expected, upload);
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn eight_pipelines_run_at_once() {
    let (folder, _turn) = shared_gpu();
    folder.clip("in.mp4", "1920x1080", 50, H264);
    let expected = folder.expected("-i in.mp4", &format!("scale={SCALE}"));
    let input = format!("{NVDEC} -i in.mp4");
    let graph = downloaded(&format!("scale_cuframe={SCALE}"));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let (made, log) = folder.filtered(&input, &graph);
                assert_same(&made, &expected, "one of eight processes");
                assert_eq!(starts_on_the_device(&log), 1);
            });
        }
    });

    // In one process, each graph has a thread, and they share one context and one stream.
    let outputs = (0..8).map(|index| format!(" -vf {graph} -f rawvideo {index}.raw"));
    let output = succeed(folder.patched(&(input + &String::from_iter(outputs))));
    assert_eq!(starts_on_the_device(&log_of(&output)), 8);
    for index in 0..8 {
        let made = folder.read(&format!("{index}.raw"));
        assert_same(&made, &expected, "one of eight graphs");
    }
}

/// Each frame has another size than the last, so FFmpeg builds a new graph for it. It decodes in
/// software, since a new NVDEC decoder would take far longer than the filter does.
#[test]
#[ignore = "needs FFmpeg with the filters, and a GPU"]
fn two_hundred_starts_and_stops_leave_memory_flat() {
    const MOST_GROWTH_BYTES: usize = 16 << 20;
    let _alone = GPU.write().unwrap_or_else(PoisonError::into_inner);
    let folder = Folder::with_gpu();
    let context = Context::primary(&Device::new(0).unwrap()).unwrap();
    folder.changing_clip("in.h264", &[("1280x720", ""), ("960x540", "")], 1, 150);
    let graph = downloaded(&format!("hwupload,scale_cuframe={SCALE}"));
    let input = "-init_hw_device cuda -threads 1 -i in.h264 -threads 1";
    let words = raw_frames(input, &graph);
    // The shell notes its process's number, which FFmpeg then takes over.
    let noting = ["sh", "-c", r#"echo $$ >pid && exec "$@" 2>log"#, "sh"];
    let mut command = folder.patched_under(&noting, &words);
    let mut ffmpeg = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut frames = ffmpeg.stdout.take().unwrap();
    let text = |name| String::from_utf8(folder.read(name)).unwrap();

    // FFmpeg stalls on the pipe a few frames ahead. It is measured once it has stopped making graphs.
    let mut used_after = |count: usize| {
        let bytes = (count * SCALED_BYTES) as u64;
        let read = io::copy(&mut frames.by_ref().take(bytes), &mut io::sink());
        assert_eq!(read.unwrap(), bytes, "{}", text("log"));
        let starts = || starts_on_the_device(&text("log"));
        let mut seen = 0;
        while seen != starts() {
            seen = starts();
            thread::sleep(Duration::from_secs(1));
        }
        let status = fs::read_to_string(format!("/proc/{}/status", text("pid").trim())).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kilobytes: usize = resident
            .unwrap()
            .trim_end_matches("kB")
            .trim()
            .parse()
            .unwrap();
        let device = context.memory_info().unwrap();
        [kilobytes << 10, device.total_bytes - device.free_bytes]
    };
    let (before, after) = (used_after(50), used_after(200));
    let rest = io::copy(&mut frames, &mut io::sink()).unwrap();
    assert!(ffmpeg.wait().unwrap().success(), "{}", text("log"));
    assert_eq!(rest, 50 * SCALED_BYTES as u64);
    assert_eq!(starts_on_the_device(&text("log")), 300);
    let report = format!("the host's and the device's bytes went from {before:?} to {after:?}");
    println!("{report}");
    assert!(
        (0..2).all(|side| after[side] < before[side] + MOST_GROWTH_BYTES),
        "{report}"
    );
}
