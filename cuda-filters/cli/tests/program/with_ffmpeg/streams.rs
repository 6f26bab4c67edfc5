//! Which of an input's streams are read.

use super::{H264, talkie};
use crate::support::{Folder, assert_failed};

#[test]
#[ignore = "needs FFmpeg"]
fn the_best_video_comes_with_its_own_sound() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i testsrc2=s=64x48:d=1 -f lavfi -i sine=d=1:r=32000 -f lavfi -i testsrc2=s=128x96:d=1 -f lavfi -i sine=d=1:r=48000";
    let streams = format!("{inputs} -map 0 -map 1 -map 2 -map 3 {H264} -c:a aac");
    folder.ffmpeg(&format!(
        "{streams} -program st=0:st=1 -program st=2:st=3 two.ts"
    ));
    folder.ffmpeg(&format!(
        "{streams} -f hls -var_stream_map v:0,a:0\tv:1,a:1 -master_pl_name all.m3u8 v%v.m3u8"
    ));
    for name in ["two.ts", "all.m3u8"] {
        folder.succeed_quietly(&format!("-i {name} -o out.mp4"));
        assert_eq!(
            folder.probe("out.mp4", "v", "stream=width"),
            ["128"],
            "{name}"
        );
        assert_eq!(
            folder.probe("out.mp4", "a", "stream=sample_rate"),
            ["48000"],
            "{name}"
        );
    }
    folder.ffmpeg(&format!(
        "{streams} -disposition:v:0 default -disposition:v:1 0 two.mkv"
    ));
    folder.fail(
        "-i two.mkv -o out.mp4",
        0,
        "stream 2 (video, h264): only one video is read",
    );
    assert_eq!(folder.probe("out.mp4", "v", "stream=width"), ["64"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn sound_that_starts_late_is_not_missed() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} whole.mp4", talkie(16)));
    folder.ffmpeg("-i whole.mp4 -itsoffset 12 -i whole.mp4 -map 0:v -map 1:a -t 16 -c copy -max_interleave_delta 0 listed.ts");
    let part = |options| folder.ffmpeg(&format!("-i whole.mp4 -c copy {options} -f mpegts -"));
    let unlisted = [part("-t 12 -an"), part("-t 4 -output_ts_offset 12.2")].concat();
    folder.write("unlisted.ts", &unlisted);
    let check = |how: &str| {
        let sound = folder.packet_times("out.mkv", "a");
        assert!(
            (11_900..12_300).contains(&sound[0]) && sound.len() > 180,
            "{how}: {sound:?}"
        );
    };
    for name in ["listed.ts", "unlisted.ts"] {
        folder.succeed(&format!("-i {name} -o out.mkv"));
        check(name);
    }
    assert!(
        folder
            .piped(&folder.read("listed.ts"), "-o out.mkv")
            .status
            .success()
    );
    check("piped");
    // A pipe cannot be read twice, and the header has been written by then.
    assert_failed(
        &folder.piped(&unlisted, "-o out.mkv"),
        0,
        "(audio, aac), which starts after the output has begun",
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_broadcast_that_moves_to_other_pids_is_followed() {
    let folder = Folder::new();
    let part = |options| folder.ffmpeg(&format!("{} -c:a aac {options} -f mpegts -", talkie(8)));
    let first = part("-mpegts_start_pid 0x100");
    let moved = [
        first.clone(),
        part("-mpegts_start_pid 0x200 -output_ts_offset 8.1"),
    ]
    .concat();
    folder.write("in.ts", &moved);
    for (output, name) in [
        (folder.succeed("-i in.ts -o file.mp4"), "file.mp4"),
        (folder.piped(&moved, "-o pipe.mp4"), "pipe.mp4"),
    ] {
        assert_failed(
            &output,
            0,
            "stream 0 loses a packet as it moves to another PID",
        );
        let [video, sound] = ["v", "a"].map(|kind| folder.packet_times(name, kind));
        assert!(video.len() >= 398 && sound.len() > 730, "{name}");
        assert!(
            video.windows(2).all(|pair| pair[1] - pair[0] >= 40),
            "{name}: {video:?}"
        );
        assert_eq!(
            folder.probe(name, "a", "stream=codec_name"),
            ["aac"],
            "{name}"
        );
    }
    let other_codec = [first, part("-mpegts_start_pid 0x200 -c:v mpeg2video")].concat();
    assert_failed(
        &folder.piped(&other_codec, "-o kept.mp4"),
        1,
        "the video changes to mpeg2video",
    );
    assert!(folder.packet_times("kept.mp4", "v").len() >= 198);
}
