//! Encoded outputs, and all that goes with the pixels.

use std::fs::File;
use std::process::Command;
use std::thread;

use super::{CARD, H264, HEVC10, TONE, mean_difference};
use crate::support::{Folder, assert_failed, stderr};

const TAGS: &str = "stream=color_range,color_space,color_transfer,color_primaries";

#[test]
#[ignore = "needs FFmpeg"]
fn every_container_keeps_the_pixels_times_tags_and_sound() {
    let folder = Folder::new();
    let tags = "setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709";
    folder.ffmpeg(&format!("{CARD} {TONE} -vf select=lt(mod(n\\,7)\\,4),{tags} -fps_mode vfr {H264} -metadata:s:a language=fra in.mp4"));
    let since_first = |name| {
        let times = folder.times(name, "v");
        Vec::from_iter(times.iter().map(|time| time - times[0]))
    };
    let sound = |name| {
        folder
            .ffmpeg(&format!("-i {name} -map 0:a -c copy -f adts -"))
            .len()
    };
    for (name, codec) in [
        ("out.mp4", "h264"),
        ("out.mov", "h264"),
        ("out.mkv", "h264"),
        ("out.ts", "h264"),
        ("out.webm", "vp9"),
    ] {
        let output = folder.succeed(&format!("-i in.mp4 --vf hflip -o {name}"));
        assert_eq!(folder.probe(name, "v", "stream=codec_name")[0], codec);
        assert!(
            mean_difference(
                &folder.decoded(name, "null"),
                &folder.decoded("in.mp4", "hflip")
            ) < 4.0,
            "{name}"
        );
        assert_eq!(since_first(name), since_first("in.mp4"), "{name}");
        assert_eq!(
            folder.probe(name, "v", TAGS)[..4],
            ["tv", "bt709", "bt709", "bt709"],
            "{name}"
        );
        assert_eq!(stderr(&output).lines().count(), 1, "{}", stderr(&output));
        assert_eq!(
            folder.probe(name, "a", "stream_tags=language")[0],
            "fra",
            "{name}"
        );
        if name == "out.webm" {
            assert_eq!(folder.probe(name, "a", "stream=codec_name"), ["opus"]);
        } else {
            assert_eq!(sound(name), sound("in.mp4"), "{name}");
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_late_start_and_a_jump_in_the_clock_are_closed_up() {
    let folder = Folder::new();
    let part = |offset| {
        folder.ffmpeg(&format!(
            "{CARD} {H264} -output_ts_offset {offset} -f mpegts -"
        ))
    };
    folder.write("in.ts", [500, 20].map(part).concat());
    folder.succeed("-i in.ts -o out.mp4");
    assert_eq!(
        folder.times("out.mp4", "v"),
        Vec::from_iter((0..100).map(|n| 40 * n))
    );
    folder.succeed("-i in.ts --seek 3 --codec mpeg4 -o out.mp4");
    assert_eq!(folder.times("out.mp4", "v").len(), 25);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_gap_in_the_video_alone_is_kept() {
    let folder = Folder::new();
    let gap = "select=not(between(t\\,1\\,15.9)) -fps_mode passthrough";
    folder.ffmpeg(&format!("-f lavfi -i color=s=32x32:r=25:d=17 -f lavfi -i sine=d=17 -vf {gap} {H264} -bf 0 -c:a mp2 in.ts"));
    folder.succeed("-i in.ts -o out.mkv");
    let times = folder.times("out.mkv", "v");
    assert_eq!(times[times.len() - 1] - times[0], 16_960);
}

#[test]
#[ignore = "needs FFmpeg"]
fn sound_that_starts_before_the_picture_stays_in_step() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{CARD} {TONE} -vf setpts=PTS+0.4/TB -fps_mode passthrough {H264} -c:a mp2 in.ts"
    ));
    folder.succeed("-i in.ts -o out.mkv");
    let [before, after] =
        ["in.ts", "out.mkv"].map(|name| folder.times(name, "v")[0] - folder.times(name, "a")[0]);
    assert!(
        before >= 400 && (before - after).abs() <= 1,
        "{before} became {after}"
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn hdr_keeps_its_depth_and_its_metadata() {
    let folder = Folder::new();
    let tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    let display = "G(8500,39850)B(6550,2300)R(35400,14600)WP(15635,16450)L(10000000,50)";
    folder.ffmpeg(&format!(
        "{CARD} -t 0.2 -vf {tags} {HEVC10}:max-cll=900,300:master-display={display} in.mp4"
    ));
    let metadata = |name| {
        folder.probe(name, "v", "frame_side_data=red_x,max_luminance,max_content")[..3].to_vec()
    };
    for name in ["out.mp4", "out.ts"] {
        let output = folder.succeed(&format!("-i in.mp4 --vf scale=128:64 -o {name}"));
        assert_eq!(stderr(&output).lines().count(), 1, "{}", stderr(&output));
        let stream = folder.probe(name, "v", "stream=codec_name,pix_fmt,color_transfer");
        assert_eq!(stream[..3], ["hevc", "yuv420p10le", "smpte2084"], "{name}");
        assert_eq!(metadata(name), metadata("in.mp4"), "{name}");
    }
    // VP9 has no place for it, so here it is read from the container.
    folder.succeed("-i in.mp4 -o out.webm");
    folder.succeed("-i out.webm -o again.ts");
    assert_eq!(metadata("again.ts"), metadata("in.mp4"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_aspect_and_the_field_order_follow_the_pixels() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{CARD} -t 0.2 -vf setsar=4/3,setfield=bff -flags +ildct+ilme {H264} in.mp4"
    ));
    folder.succeed("-i in.mp4 --vf scale=80:96 -o out.mp4");
    let entries = "frame=sample_aspect_ratio,interlaced_frame,top_field_first";
    assert_eq!(
        folder.probe("out.mp4", "v", entries)[..3],
        ["8:3", "1", "0"]
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn subtitles_chapters_titles_and_cover_art_are_copied_or_named() {
    let folder = Folder::with("in.srt", "1\n00:00:01,200 --> 00:00:01,800\nHello\n");
    let chapter = |start, end| {
        format!("[CHAPTER]\nTIMEBASE=1/10\nSTART={start}\nEND={end}\ntitle=From {start}\n")
    };
    folder.write(
        "meta",
        format!(
            ";FFMETADATA1\ntitle=Film\n{}{}{}",
            chapter(0, 5),
            chapter(5, 15),
            chapter(15, 20)
        ),
    );
    folder.ffmpeg(&format!("{CARD} -frames:v 1 cover.jpg"));
    let cover = "-attach cover.jpg -metadata:s:t mimetype=image/jpeg";
    folder.ffmpeg(&format!(
        "{CARD} -i in.srt -i meta -map 0 -map 1 -map_metadata 2 {H264} -c:s copy {cover} in.mkv"
    ));

    folder.succeed("-i in.mkv --seek 1.4 --duration 0.2 -o out.mkv");
    assert_eq!(
        folder.probe("out.mkv", "s", "packet=pts_time,duration_time"),
        ["0.000000", "0.200000"]
    );
    folder.succeed("-i in.mkv --seek 1 -o out.mkv");
    assert_eq!(
        folder.probe("out.mkv", "s", "packet=pts_time"),
        ["0.200000"]
    );
    let chapters = folder.probe("out.mkv", "v", "chapter=end_time:chapter_tags=title");
    assert_eq!(chapters, ["0.500000", "From 5", "1.000000", "From 15"]);
    let output = folder.succeed("-i in.mkv -o out.mp4");
    assert_eq!(stderr(&output).lines().count(), 1, "{}", stderr(&output));
    for name in ["out.mkv", "out.mp4"] {
        assert_eq!(
            folder.probe(name, "v", "format_tags=title"),
            ["Film"],
            "{name}"
        );
        assert_eq!(
            folder.ffmpeg(&format!("-i {name} -map 0:v:1 -c copy -f image2pipe -")),
            folder.read("cover.jpg"),
            "{name}"
        );
    }
    let output = folder.succeed("-i in.mkv -o out.ts");
    for words in [
        "stream 1 (subtitle, subrip): ts holds no text subtitles",
        "stream 2 (cover art, mjpeg): ts cannot hold it",
        "the chapters: ts cannot hold them",
    ] {
        assert_failed(&output, 0, words);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_format_is_420_unless_the_chain_names_one() {
    let folder = Folder::new();
    for (arguments, format) in [
        ("--in-format rgb24", "yuv420p"),
        ("--in-format yuv444p16le", "yuv420p10le"),
        ("--in-format rgb24 --vf format=yuv444p", "yuv444p"),
    ] {
        folder.succeed(&format!(
            "-i pattern:128x64 --frames 3 {arguments} -o out.mp4"
        ));
        assert_eq!(
            folder.probe("out.mp4", "v", "stream=pix_fmt,nb_frames"),
            [format, "3"]
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_mp4_can_go_down_a_pipe() {
    let folder = Folder::new();
    assert!(
        Command::new("mkfifo")
            .arg(folder.path("pipe.mp4"))
            .status()
            .unwrap()
            .success()
    );
    thread::scope(|scope| {
        let pipe = folder.path("pipe.mp4");
        let mut copy = File::create(folder.path("out.mp4")).unwrap();
        scope.spawn(move || std::io::copy(&mut File::open(pipe).unwrap(), &mut copy).unwrap());
        folder.succeed("-i pattern:64x64 --duration 1 -o pipe.mp4");
    });
    assert_eq!(folder.times("out.mp4", "v").len(), 25);
}
