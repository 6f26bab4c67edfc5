//! Seeks, edit lists, jumps and uneven rates.

use super::{COUNTER, H264, VP9, talkie};
use crate::support::{Folder, assert_failed};

#[test]
#[ignore = "needs FFmpeg"]
fn a_seek_into_a_held_frame_starts_with_that_frame() {
    let folder = Folder::new();
    for name in ["in.mp4", "in.mkv", "in.ts"] {
        folder.ffmpeg(&format!("{COUNTER} -vf select=lt(n\\,10)+gte(n\\,100) -fps_mode passthrough {H264} -qp 0 -g 5 {name}"));
        assert_eq!(
            folder.counted(&format!("-i {name} --seek 2 --frames 2")),
            [9, 100],
            "{name}"
        );
        assert_eq!(
            folder.counted(&format!("-i {name} --seek 0.3 --frames 1")),
            [8],
            "{name}"
        );
        folder.succeed_quietly(&format!("-i {name} --seek 1 --duration 2 -o out.mp4"));
        assert_eq!(
            (folder.times("out.mp4", "v"), folder.duration("out.mp4")),
            (vec![0], 2.0),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn y4m_lasts_as_long_as_a_video_with_uneven_times() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{COUNTER} -vf select=lt(n\\,100)+eq(mod(n\\,3)\\,1) -fps_mode passthrough {H264} -qp 0 in.mp4"));
    folder.succeed_quietly("-i in.mp4 -o out.y4m");
    let wanted = Vec::from_iter((0..200).map(|n| if n < 100 { n } else { n - (n - 1) % 3 }));
    assert_eq!(super::numbers(&folder.decoded("out.y4m", "null")), wanted);
}

#[test]
#[ignore = "needs FFmpeg"]
fn what_an_edit_list_cuts_away_stays_away() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} -g 100 whole.mp4", talkie(4)));
    folder.ffmpeg("-ss 1.48 -i whole.mp4 -c copy in.mp4");
    for name in ["out.mp4", "out.mkv", "out.ts", "out.webm"] {
        folder.succeed_quietly(&format!("-i in.mp4 -o {name}"));
        assert!(
            (folder.duration(name) - 2.52).abs() < 0.1,
            "{name}: {}",
            folder.duration(name)
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_jump_is_closed_up_in_any_container_with_the_sound_in_step() {
    let folder = Folder::new();
    let part = |options: &str| folder.ffmpeg(&format!("{} -c:a mp2 {options} -", talkie(3)));
    folder.write("back.mkv", part("-f matroska").repeat(2));
    folder.write("back.ts", part("-f mpegts").repeat(2));
    folder.write(
        "forward.ts",
        [part("-f mpegts"), part("-output_ts_offset 500 -f mpegts")].concat(),
    );
    let late = "PTS+gte(T\\,3)*60/TB";
    folder.ffmpeg(&format!("{} -vf setpts={late} -af asetpts={late} -fps_mode passthrough -bf 0 -c:a pcm_s16le forward.mkv", talkie(6)));
    for name in ["back.mkv", "back.ts", "forward.ts", "forward.mkv"] {
        let way = name.split('.').next().unwrap();
        folder.fail(
            &format!("-i {name} -o out.mkv"),
            0,
            &format!("the clock jumps {way} by"),
        );
        let [video, sound] = ["v", "a"].map(|kind| folder.packet_times("out.mkv", kind));
        assert_eq!(video.len(), 150, "{name}");
        assert!(
            video
                .windows(2)
                .all(|pair| (40..80).contains(&(pair[1] - pair[0]))),
            "{name}: {video:?}"
        );
        let lead = |video: &[i64], sound: &[i64]| video[video.len() - 1] - sound[sound.len() - 1];
        let [own_video, own_sound] = ["v", "a"].map(|kind| folder.packet_times(name, kind));
        assert!(
            lead(&video, &sound).abs_diff(lead(&own_video, &own_sound)) <= 2,
            "{name}"
        );
    }
    // The file's own clock has each time twice.
    for name in ["back.ts", "back.mkv"] {
        for (seek, frames) in [("1.5", 112), ("4.5", 38)] {
            folder.succeed(&format!("-i {name} --seek {seek} -o out.mkv"));
            assert!(
                folder.packet_times("out.mkv", "v").len().abs_diff(frames) <= 1,
                "{name} from {seek}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn one_wrong_time_moves_nothing_else() {
    let folder = Folder::new();
    for (options, kind) in [("-bf 0", "v"), ("-bf 3", "v"), ("-bf 0", "a")] {
        folder.ffmpeg(&format!(
            "{} {options} -c:a mp2 -write_crc32 0 in.mkv",
            talkie(4)
        ));
        folder.succeed_quietly("-i in.mkv -o whole.mkv");
        let position: usize = folder.probe("in.mkv", kind, "packet=pos")[52]
            .parse()
            .unwrap();
        let mut file = folder.read("in.mkv");
        // The block's time follows the number of its track.
        file[position + 1] ^= 0x40;
        folder.write("in.mkv", file);
        assert_failed(
            &folder.command("-i in.mkv -o out.mkv").output().unwrap(),
            0,
            "has a wrong time",
        );
        // With B-frames, FFmpeg works out decoding times from the wrong one, and its neighbours suffer.
        let most = if options == "-bf 3" { 40 } else { 0 };
        for kind in ["v", "a"] {
            let [mended, whole] =
                ["out.mkv", "whole.mkv"].map(|name| folder.packet_times(name, kind));
            assert_eq!(
                (mended.len(), &mended[60..]),
                (whole.len(), &whole[60..]),
                "{options}"
            );
            assert!(
                mended.iter().zip(whole).all(|(a, b)| a.abs_diff(b) <= most),
                "{options}: {mended:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_part_has_its_sound_however_far_that_lies_from_the_video() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} whole.mp4", talkie(40)));
    for options in [
        "-audio_preload 39000000 -max_interleave_delta 0 in.mkv",
        "-movflags empty_moov -frag_duration 20000000 in.mp4",
    ] {
        folder.ffmpeg(&format!("-i whole.mp4 -c copy {options}"));
        let name = options.rsplit(' ').next().unwrap();
        for part in ["--seek 22 --duration 2", "--seek 3 --frames 50"] {
            folder.succeed_quietly(&format!("-i {name} {part} -o file.mkv"));
            assert!(
                folder
                    .piped(&folder.read(name), &format!("{part} -o pipe.mkv"))
                    .status
                    .success()
            );
            for output in ["file.mkv", "pipe.mkv"] {
                let sound = folder.packet_times(output, "a");
                assert!(
                    (93..=95).contains(&sound.len()) && sound[0] < 22,
                    "{options} {part} {output}: {sound:?}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_output_ends_its_sound_with_its_own_last_frame() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} in.mp4", talkie(8)));
    folder.succeed_quietly(
        "-i in.mp4 --frames 5 --vf null -o a.mp4 --vf fps=1 -o b.mp4 --vf fps=1 -o c.webm",
    );
    folder.succeed_quietly("-i in.mp4 --frames 3 --duration 2.7 --vf fps=1 -o d.mp4");
    assert!((2650..2700).contains(&folder.packet_times("d.mp4", "a").pop().unwrap()));
    for (name, seconds) in [("a.mp4", 0.2), ("b.mp4", 5.0), ("c.webm", 5.0)] {
        assert!(
            (folder.duration(name) - seconds).abs() < 0.03,
            "{name}: {}",
            folder.duration(name)
        );
        let last = folder.packet_times(name, "a").pop().unwrap();
        assert!(
            last.abs_diff((seconds * 1000.0) as i64) <= 22,
            "{name}: {last}"
        );
    }
}

/// The clip is FFmpeg's `testsrc2` from `libxvid -bf 2 -g 12`, which not every FFmpeg has.
#[test]
#[ignore = "needs FFmpeg"]
fn a_seek_never_starts_at_xvids_placeholder_for_a_key_frame() {
    let folder = Folder::with("in.avi", include_bytes!("../data/xvid.avi"));
    folder.succeed_quietly("-i in.avi -o all.raw");
    for seek in ["0.56", "0.6", "0.72", "1.08"] {
        folder.succeed_quietly(&format!("-i in.avi --seek {seek} -o part.raw"));
        assert!(
            folder.read("all.raw").ends_with(&folder.read("part.raw")),
            "{seek}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_recording_that_states_no_rate_is_measured() {
    let folder = Folder::new();
    let jitter =
        "settb=1/1000,setpts=N*40+mod(N*N*7\\,19) -fps_mode passthrough -enc_time_base 1/1000";
    let mut file = folder.ffmpeg(&format!(
        "{COUNTER} -vf {jitter} {VP9} -write_crc32 0 -f webm -"
    ));
    // Browsers write no DefaultDuration, so it becomes a Void element.
    if let Some(at) = file[..600]
        .windows(4)
        .position(|start| start == b"\x23\xe3\x83\x84")
    {
        file[at..at + 2].copy_from_slice(b"\xec\x86");
    }
    folder.write("in.webm", file);
    folder.succeed_quietly("-i in.webm -o out.y4m");
    assert!(
        folder
            .read("out.y4m")
            .starts_with(b"YUV4MPEG2 W32 H32 F25:1 ")
    );
    assert!(folder.times("out.y4m", "v").len().abs_diff(200) <= 1);
}
