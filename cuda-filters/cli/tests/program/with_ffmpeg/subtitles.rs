//! Text subtitles and closed captions.

use super::{H264, find};
use crate::support::Folder;

impl Folder {
    /// Each subtitle's start and end in tenths of a second, and its text with no markup.
    fn cues(&self, input: &str) -> Vec<(u32, u32, String)> {
        let text = String::from_utf8(self.ffmpeg(&format!("{input} -map 0:s -c:s text -f srt -")))
            .unwrap()
            .replace('\r', "");
        let tenths = |time: &str| {
            let seconds = time
                .replace(',', ".")
                .split(':')
                .fold(0.0, |sum, part| sum * 60.0 + part.parse::<f64>().unwrap());
            (seconds * 10.0).round() as u32
        };
        let cue = |block: &str| {
            let mut lines = block.lines().skip(1);
            let (start, end) = lines.next()?.split_once(" --> ")?;
            Some((tenths(start), tenths(end), Vec::from_iter(lines).join("/")))
        };
        text.split("\n\n").filter_map(cue).collect()
    }
}

fn cues<const N: usize>(cues: [(u32, u32, &str); N]) -> [(u32, u32, String); N] {
    cues.map(|(start, end, text)| (start, end, text.to_owned()))
}

#[test]
#[ignore = "needs FFmpeg"]
fn text_subtitles_are_converted_for_each_container() {
    let folder = Folder::with(
        "in.srt",
        "1\n00:00:00,500 --> 00:00:03,000\nÜber 映\n\n2\n00:00:01,000 --> 00:00:02,000\nBoth\n",
    );
    folder.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:d=4 -i in.srt {H264} -c:s srt -metadata:s:s language=ita in.mkv"
    ));
    folder.succeed_quietly("-i in.mkv -o out.webm -o out.mp4 -o out.mov");
    assert_eq!(
        folder.cues("-i out.webm"),
        cues([(5, 30, "Über 映"), (10, 20, "Both")])
    );
    // An mp4 shows one at a time.
    let merged = cues([
        (5, 10, "Über 映"),
        (10, 20, "Über 映/Both"),
        (20, 30, "Über 映"),
    ]);
    folder.succeed_quietly("-i out.mp4 -o back.mkv");
    for name in ["out.mp4", "out.mov", "back.mkv"] {
        assert_eq!(folder.cues(&format!("-i {name}")), merged, "{name}");
        assert_eq!(
            folder.probe(name, "s", "stream_tags=language"),
            ["ita"],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn subtitles_that_start_together_are_not_moved() {
    let folder = Folder::with(
        "in.srt",
        String::from_iter(
            (1..=50).map(|n| format!("{n}\n00:00:01,000 --> 00:00:02,000\nLine {n}\n\n")),
        ),
    );
    folder.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:d=3 -i in.srt {H264} -c:s ass in.mkv"
    ));
    folder.succeed_quietly("-i in.mkv -o out.mkv");
    assert_eq!(folder.packet_times("out.mkv", "s"), [1000; 50]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_part_has_the_subtitle_that_is_on_screen_and_ends_it_in_time() {
    let folder = Folder::with("in.srt", "1\n00:00:02,000 --> 00:01:50,000\nSign\n");
    folder.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:r=5:d=120 -i in.srt {H264} -g 5 -c:s srt in.mkv"
    ));
    folder.ffmpeg("-i in.mkv -c copy -c:s mov_text in.mp4");
    for input in ["in.mkv", "in.mp4"] {
        for part in [
            "--seek 10 --duration 2",
            "--seek 33 --duration 2",
            "--seek 100 --frames 10",
        ] {
            folder.succeed_quietly(&format!("-i {input} {part} -o out.mkv -o out.mp4"));
            for name in ["out.mkv", "out.mp4"] {
                assert_eq!(
                    folder.cues(&format!("-i {name}")),
                    cues([(0, 20, "Sign")]),
                    "{input} {part} {name}"
                );
            }
        }
    }
}

/// MPEG-2 whose CEA-608 captions show HELLO from its sixth frame to its nineteenth.
fn captioned(folder: &Folder) {
    let plain = folder.ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:r=30000/1001:d=1 -c:v mpeg2video -bf 0 -f mpeg2video -",
    );
    let shown = [
        [0x14, 0x20],
        [0x14, 0x70],
        *b"HE",
        *b"LL",
        *b"O ",
        [0x14, 0x2f],
    ];
    let pairs = shown
        .into_iter()
        .chain([[0; 2]; 12])
        .chain([[0x14, 0x2c]])
        .chain([[0; 2]; 11]);
    let mut stream = Vec::new();
    let mut copied = 0;
    for pair in pairs {
        let slice = find(&plain, b"\0\0\x01\x01", find(&plain, b"\0\0\x01\0", copied));
        let [first, second] =
            pair.map(|byte: u8| byte | u8::from(byte.count_ones().is_multiple_of(2)) << 7);
        stream.extend(
            [
                &plain[copied..slice],
                b"\0\0\x01\xb2GA94\x03\x41\xff\xfc",
                &[first, second, 0xff],
            ]
            .concat(),
        );
        copied = slice;
    }
    folder.write("in.m2v", [&stream, &plain[copied..]].concat());
    folder.ffmpeg("-fflags +genpts -r 30000/1001 -i in.m2v -c copy in.ts");
}

#[test]
#[ignore = "needs FFmpeg"]
fn captions_stay_in_the_video_or_become_subtitles() {
    let folder = Folder::new();
    captioned(&folder);
    for (arguments, input) in [
        (
            "--vf scale=80:48 -o out.mp4",
            "-f lavfi -i movie=out.mp4[out0+subcc]",
        ),
        (
            "--vf fps=10 -o out.ts",
            "-f lavfi -i movie=out.ts[out0+subcc]",
        ),
        (
            "--vf fps=60 -o out.mkv",
            "-f lavfi -i movie=out.mkv[out0+subcc]",
        ),
        ("-o out.webm", "-i out.webm"),
        ("--codec prores_ks -o out.mov", "-i out.mov"),
    ] {
        folder.succeed_quietly(&format!("-i in.ts {arguments}"));
        let cues = folder.cues(input);
        assert!(
            matches!(&cues[..], [(1..=2, 5..=6, text)] if text.trim() == "HELLO"),
            "{arguments}: {cues:?}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_mp4_gets_every_subtitle_of_a_held_frame_and_no_drawing() {
    let events = [
        ("0", "8", "A"),
        ("2", "5", "B"),
        ("3", "4", r"{\p1}m 0 0 l 9 9"),
    ];
    let events = events.map(|(start, end, text)| {
        format!("Dialogue: 0,0:00:0{start}.00,0:00:0{end}.00,Default,,0,0,0,,{text}\n")
    });
    let header = "[Script Info]\nScriptType: v4.00+\n[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n";
    let folder = Folder::with("in.ass", header.to_owned() + &events.concat());
    folder.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:r=1/10:d=30 -i in.ass {H264} -c:s copy in.mkv"
    ));
    folder.succeed_quietly("-i in.mkv -o out.mp4");
    assert_eq!(
        folder.cues("-i out.mp4"),
        cues([(0, 20, "A"), (20, 50, "A/B"), (50, 80, "A")])
    );
}
