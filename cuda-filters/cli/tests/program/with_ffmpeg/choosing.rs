//! Which frames an output gets: `--seek`, `--duration`, `--frames` and `fps`.

use super::{COUNTER, H264, numbers};
use crate::support::{Folder, stderr};

#[test]
#[ignore = "needs FFmpeg"]
fn a_seek_is_exact_in_every_container() {
    let folder = Folder::new();
    for name in ["in.mp4", "in.mkv", "in.ts", "in.h264"] {
        folder.ffmpeg(&format!(
            "{COUNTER} {H264} -qp 1 -bf 3 -x264-params open-gop=1:keyint=50:scenecut=0 {name}"
        ));
        let all = numbers(&folder.decoded(name, "null"));
        for (seek, first) in [
            ("0", 0),
            ("1.96", 49),
            ("2", 50),
            ("0:05.01", 126),
            ("7.88", 197),
        ] {
            let part = folder.counted(&format!("-i {name} --seek {seek} --duration 0.12"));
            assert_eq!(part, all[first..first + 3], "{name} from {seek}");
        }
        folder.fail(
            &format!("-i {name} --seek 9 -o out.raw"),
            1,
            "no frame in the part",
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn fps_takes_the_frames_that_ffmpeg_takes() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{COUNTER} -vf select=lt(mod(n\\,7)\\,4) -fps_mode vfr {H264} -qp 0 in.mkv"
    ));
    for fps in [
        "fps=1",
        "fps=30000/1001",
        "fps=0.3:round=up",
        "fps=12:start_time=0:round=down:eof_action=pass",
    ] {
        let counted = folder.counted(&format!("-i in.mkv --vf {fps}"));
        assert_eq!(counted, numbers(&folder.decoded("in.mkv", fps)), "{fps}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_part_has_its_own_sound_and_starts_at_zero() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{COUNTER} -f lavfi -i sine=d=8 {H264} -qp 0 -c:a flac in.mkv"
    ));
    for part in ["--seek 3 --duration 2", "--seek 3 --frames 50"] {
        let output = folder.succeed(&format!("-i in.mkv {part} --codec-option qp=0 -o out.mkv"));
        assert!(
            stderr(&output).starts_with("cuframe: 50 frames"),
            "{}",
            stderr(&output)
        );
        assert_eq!(
            numbers(&folder.decoded("out.mkv", "null")),
            Vec::from_iter(75..125)
        );
        assert_eq!(
            folder.times("out.mkv", "v"),
            Vec::from_iter((0..50).map(|n| 40 * n))
        );
        // A packet of this sound lasts about a tenth of a second.
        let sound = folder.times("out.mkv", "a");
        assert!(
            (0..120).contains(&sound[0]) && (1880..2120).contains(sound.last().unwrap()),
            "{part}: {sound:?}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_output_of_a_ladder_has_its_own_rate_and_codec() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{COUNTER} {H264} -qp 0 in.mp4"));
    folder.succeed("-i in.mp4 --vf fps=5 -o a.mp4 --vf scale=16:16 -o b.mkv --vf fps=1/4 -o t%d.png -o poster.jpg --codec libx264 --codec ffv1");
    assert_eq!(
        folder.probe("a.mp4", "v", "stream=codec_name,duration,nb_frames"),
        ["h264", "8.000000", "40"]
    );
    assert_eq!(
        folder.probe("b.mkv", "v", "stream=codec_name,width"),
        ["ffv1", "16"]
    );
    assert_eq!(folder.times("b.mkv", "v").len(), 200);
    assert_eq!(
        folder.names(),
        ["a.mp4", "b.mkv", "in.mp4", "poster.jpg", "t1.png", "t2.png"]
    );
}
