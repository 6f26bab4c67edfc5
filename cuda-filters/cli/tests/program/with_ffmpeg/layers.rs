//! `overlay`, `tile` and `bwdif` on video files.

use super::{CARD, COUNTER, H264, TONE};
use crate::support::{Folder, assert_failed, stderr};

const INTERLACED: &str = "-vf interlace=lowpass=0 -flags +ilme+ildct";

#[test]
#[ignore = "needs FFmpeg"]
fn sheets_are_ffmpegs() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {H264} -g 5 in.mp4"));
    for chain in [
        "tile=4x3:padding=2:margin=4",
        "fps=3,tile=2x2:overlap=1",
        // With no padding, FFmpeg would leave the sixth cell as it found that memory.
        "fps=4,tile=3x2:nb_frames=5:init_padding=2:padding=2",
    ] {
        folder.succeed(&format!("-i in.mp4 --vf {chain} -o out.raw"));
        assert!(
            folder.read("out.raw") == folder.decoded("in.mp4", chain),
            "{chain}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_sheet_is_shown_from_its_first_frame_on() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{COUNTER} {H264} in.mp4"));
    folder.succeed_quietly("-i in.mp4 --vf fps=1,tile=3x1 -o out.mkv");
    assert_eq!(folder.times("out.mkv", "v"), [0, 3000, 6000]);
    assert_eq!(folder.duration("out.mkv"), 8.0);
}

#[test]
#[ignore = "needs FFmpeg"]
fn fields_get_their_own_times_and_the_sound_stays_in_step() {
    let folder = Folder::new();
    let card = CARD.replace("r=25", "r=50");
    folder.ffmpeg(&format!("{card} {TONE} {INTERLACED} {H264} in.mp4"));
    folder.write_flat("logo.png", [8, 8], [255; 4]);
    folder.succeed_quietly("-i in.mp4 --vf bwdif,overlay=file=logo.png -o out.mp4");
    assert_eq!(
        folder.times("out.mp4", "v"),
        Vec::from_iter((0..2000).step_by(20))
    );
    assert_eq!(
        folder.probe("out.mp4", "v", "stream=field_order,r_frame_rate"),
        ["progressive", "50/1"]
    );
    assert_eq!(
        folder.packet_times("out.mp4", "a"),
        folder.packet_times("in.mp4", "a")
    );
    assert!(
        folder
            .decoded("out.mp4", "crop=4:4:0:0,format=gray")
            .iter()
            .all(|&luma| luma > 240)
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_sparse_fps_still_decodes_the_deinterlacers_neighbours() {
    let folder = Folder::new();
    let card = CARD.replace("r=25:d=2", "r=50:d=8");
    folder.ffmpeg(&format!("{card} {INTERLACED} -c:v mpeg2video -g 1 in.mov"));
    for chain in ["bwdif,fps=1", "fps=1/2,tile=2x2"] {
        folder.succeed(&format!("-i in.mov --vf {chain} -o sparse.raw"));
        folder.succeed(&format!(
            "-i in.mov --vf {chain} -o whole.raw --vf null -o all.raw"
        ));
        assert!(
            folder.read("sparse.raw") == folder.read("whole.raw"),
            "{chain}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn fields_that_start_in_mid_stream_are_deinterlaced_adaptively() {
    let folder = Folder::new();
    let source = "-f lavfi -i testsrc2=d=0.4";
    folder.ffmpeg(&format!("{source}:s=160x96:r=25 {H264} first.ts"));
    folder.ffmpeg(&format!(
        "{source}:s=128x80:r=50 {INTERLACED} {H264} second.ts"
    ));
    folder.write(
        "in.ts",
        [folder.read("first.ts"), folder.read("second.ts")].concat(),
    );
    folder.succeed("-i in.ts -o unasked.y4m --vf yadif=deint=interlaced -o asked.y4m --vf deinterlace -o plain.y4m");
    assert!(folder.read("unasked.y4m") == folder.read("asked.y4m"));
    assert!(folder.read("unasked.y4m") != folder.read("plain.y4m"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_sparse_fps_gives_no_distant_neighbours_to_fields_that_start_in_mid_stream() {
    let folder = Folder::new();
    let source = "-f lavfi -i testsrc2=s=160x96";
    let intra = "-c:v mpeg2video -g 1";
    folder.ffmpeg(&format!("{source}:r=25:d=1 {intra} first.ts"));
    folder.ffmpeg(&format!("{source}:r=50:d=4 {INTERLACED} {intra} second.ts"));
    folder.write("list.txt", "file first.ts\nfile second.ts\n");
    folder.ffmpeg("-f concat -i list.txt -c copy in.mov");

    let asked = "-i in.mov --vf yadif=deint=interlaced,fps=1";
    folder.succeed(&format!("{asked} -o sparse.raw"));
    folder.succeed(&format!("{asked} -o whole.raw --vf null -o all.raw"));
    assert!(folder.read("sparse.raw") == folder.read("whole.raw"));

    // Unasked, the neighbours are not decoded. The frame that `fps` takes for 2 s is at 2.48 s.
    folder.succeed("-i in.mov --vf fps=1 -o unasked%d.png");
    folder.succeed("-i in.mov --seek 2.48 --duration 0.02 -o alone.png");
    assert!(folder.read("unasked3.png") == folder.read("alone.png"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_default_tone_map_comes_before_a_logo_and_a_sheet() {
    let folder = Folder::new();
    let pq = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    let ten_bits = "-frames:v 2 -pix_fmt yuv420p10le -c:v ffv1";
    folder.ffmpeg(&format!("{CARD} -vf {pq} {ten_bits} in.mkv"));
    folder.write_flat("logo.png", [16, 16], [255; 4]);
    for (chain, output) in [
        ("overlay=file=logo.png", "out.png"),
        ("tile=1x1:margin=16:color=white", "out.jpg"),
        ("format=yuv420p,overlay=file=logo.png", "out.y4m"),
        ("overlay=file=logo.png --codec mpeg2video", "out.mkv"),
    ] {
        let said = stderr(&folder.succeed(&format!("-i in.mkv --vf {chain} -o {output}")));
        assert!(said.contains("so it is tone mapped"), "{chain}: {said}");
        assert!(!said.contains("no tone mapping"), "{chain}: {said}");
        let corner = folder.decoded(output, "crop=8:8:0:0,format=gray");
        assert!(corner.iter().all(|&luma| luma > 250), "{chain}: {corner:?}");
    }

    // The frames are not cut to 8 bits first, and the encoder does not map them again.
    for options in [
        "--vf format=yuv420p,STAGE --codec ffv1",
        "--vf STAGE --codec mpeg2video",
    ] {
        let [plain, staged] = ["null", "tile=1x1"].map(|stage| {
            let options = options.replace("STAGE", stage);
            folder.succeed(&format!("-i in.mkv {options} -o out.mkv"));
            folder.decoded("out.mkv", "null")
        });
        let error = plain.iter().zip(&staged).map(|(a, b)| a.abs_diff(*b));
        let mean = error.map(f64::from).sum::<f64>() / plain.len() as f64;
        let most = if options.contains("ffv1") { 0.0 } else { 1.5 };
        assert!(mean <= most, "{options}: {mean}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_encoder_that_refuses_the_height_of_fields_suggests_a_deinterlacer() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {INTERLACED} {H264} in.mp4"));
    let mut command = folder.command("-i in.mp4 --vf scale=64:38 -o out.mp4");
    assert_failed(&command.output().unwrap(), 1, "start it with yadif");
}

#[test]
#[ignore = "needs FFmpeg and a GPU"]
fn stages_between_nvdec_and_an_encoder_match_the_cpu_on_gpu() {
    let folder = Folder::new();
    let card = "-f lavfi -i testsrc2=s=640x352:r=50:d=2";
    folder.ffmpeg(&format!("{card} {INTERLACED} {H264} in.mp4"));
    folder.write_flat("logo.png", [64, 32], [200, 40, 90, 150]);
    for chain in [
        "bwdif,overlay=W-w-7:5:file=logo.png",
        "fps=2,crop=320:176,tile=2x2:padding=4",
    ] {
        let [cpu, gpu] = ["cpu", "cuda"].map(|backend| {
            let job = format!(
                "--backend {backend} -i in.mp4 --vf {chain} --codec ffv1 -o out.mkv --explain"
            );
            let said = stderr(&folder.succeed(&job));
            assert_eq!(said.contains("on NVDEC"), backend == "cuda", "{said}");
            folder.decoded("out.mkv", "null")
        });
        assert_eq!(cpu.len(), gpu.len(), "{chain}");
        assert!(
            cpu.iter()
                .zip(&gpu)
                .all(|(cpu, gpu)| cpu.abs_diff(*gpu) <= 1),
            "{chain}"
        );
    }
}
