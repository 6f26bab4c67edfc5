//! Sound that is copied, and sound that is encoded.

use super::{CARD, H264, talkie};
use crate::support::{Folder, assert_failed};

impl Folder {
    /// The samples of a file's sound at 8 kHz, with its channels interleaved.
    fn samples(&self, name: &str) -> Vec<f32> {
        let bytes = self.ffmpeg(&format!("-i {name} -map 0:a -ar 8000 -f f32le -"));
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes))
            .collect()
    }
}

fn loudness<'a>(samples: impl IntoIterator<Item = &'a f32>) -> f32 {
    samples
        .into_iter()
        .fold(0.0, |most, sample| sample.abs().max(most))
}

#[test]
#[ignore = "needs FFmpeg"]
fn sound_is_copied_if_it_then_plays_and_else_encoded() {
    let folder = Folder::new();
    for (codec, [mp4, mov, mkv, webm, ts]) in [
        (
            "pcm_s24le",
            ["aac", "pcm_s24le", "pcm_s24le", "opus", "aac"],
        ),
        ("mp2", ["aac", "aac", "mp2", "opus", "mp2"]),
        ("libopus", ["opus", "aac", "opus", "opus", "opus"]),
        ("flac", ["flac", "aac", "flac", "opus", "aac"]),
    ] {
        folder.ffmpeg(&format!("{} -c:a {codec} in.mkv", talkie(1)));
        folder.succeed_quietly("-i in.mkv -o out.mp4 -o out.mov -o out.mkv -o out.webm -o out.ts");
        for (name, wanted) in [
            ("out.mp4", mp4),
            ("out.mov", mov),
            ("out.mkv", mkv),
            ("out.webm", webm),
            ("out.ts", ts),
        ] {
            assert_eq!(
                folder.probe(name, "a", "stream=codec_name")[0],
                wanted,
                "{codec} into {name}"
            );
            let samples = folder.samples(name);
            assert!(
                samples.len().abs_diff(8000) < 400 && loudness(&samples) > 0.1,
                "{codec} into {name}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_flag_chooses_what_becomes_of_the_sound() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} in.mp4", talkie(1)));
    folder.succeed_quietly(
        "-i in.mp4 -o a.mkv -o b.mkv -o c.mkv --audio none --audio mp3 --audio copy",
    );
    let codecs = ["a.mkv", "b.mkv", "c.mkv"]
        .map(|name| folder.probe(name, "a", "stream=codec_name").concat());
    assert_eq!(codecs, ["", "mp3", "aac"]);
    folder.fail(
        "-i in.mp4 --audio copy -o d.webm",
        1,
        "stream 1 (audio, aac) cannot be kept: webm cannot hold it",
    );
    folder.fail("-i in.mp4 --audio flac -o d.ts", 1, "ts cannot hold flac");
    folder.fail(
        "-i in.mp4 --audio libx264 -o d.mp4",
        2,
        "no audio encoder named libx264",
    );
    folder.fail("-i in.mp4 --audio none -o d.png", 2, "--audio");
    assert_eq!(folder.names(), ["a.mkv", "b.mkv", "c.mkv", "in.mp4"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_channel_of_encoded_sound_stays_in_its_place() {
    let folder = Folder::new();
    // The input's layout and its loud channel, and the output's.
    for (layout, tones, written, loud) in [
        ("5.1(side)", "0|0|0|0|sin(2000*t)/2|0", "5.1", 4),
        ("7.1", "0|0|0|0|0|0|0|sin(2000*t)/2", "7.1", 7),
        ("2.1", "0|0|sin(300*t)/2", "5.1", 3),
    ] {
        folder.ffmpeg(&format!("{CARD} -f lavfi -i aevalsrc={tones}:c={layout}:s=44100 -t 0.5 {H264} -c:a pcm_s16le in.mov"));
        folder.succeed_quietly("-i in.mov -o out.mp4 -o out.webm");
        for name in ["out.mp4", "out.webm"] {
            let stream = folder.probe(name, "a", "stream=channels,channel_layout");
            assert_eq!(stream[1], written, "{layout} into {name}");
            let (count, samples): (usize, _) = (stream[0].parse().unwrap(), folder.samples(name));
            for channel in 0..count {
                let level = loudness(samples.iter().skip(channel).step_by(count));
                assert!(
                    if channel == loud {
                        level > 0.4
                    } else {
                        level < 0.05
                    },
                    "{layout} into {name}: {channel} has {level}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn more_channels_than_aac_has_are_all_kept() {
    let folder = Folder::new();
    let tones = ["sin(2000*t)/2"; 10].join("|");
    folder.ffmpeg(&format!(
        "{CARD} -f lavfi -i aevalsrc={tones}:s=48000 -t 0.3 {H264} -c:a pcm_s16le in.mkv"
    ));
    folder.succeed_quietly("-i in.mkv -o out.mp4");
    assert_eq!(folder.probe("out.mp4", "a", "stream=channels"), ["10"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn encoded_sound_keeps_its_gaps_and_follows_a_change_of_rate_and_layout() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{} -af aselect=not(between(t\\,1\\,2)) -c:a pcm_s16le gap.mkv",
        talkie(3)
    ));
    folder.succeed_quietly("-i gap.mkv -o out.mp4");
    let samples = folder.samples("out.mp4");
    assert!(samples.len().abs_diff(24_000) < 200, "{}", samples.len());
    assert!(loudness(&samples[8800..15_200]) < 0.001 && loudness(&samples[16_400..16_800]) > 0.1);

    let part = |options| folder.ffmpeg(&format!("{} -c:a ac3 {options} -f mpegts -", talkie(2)));
    folder.write(
        "in.ts",
        [part("-ac 1"), part("-ac 2 -ar 32000 -output_ts_offset 100")].concat(),
    );
    folder.succeed("-i in.ts -o out.webm");
    let channels: usize = folder.probe("out.webm", "a", "stream=channels")[0]
        .parse()
        .unwrap();
    let samples = Vec::from_iter(folder.samples("out.webm").into_iter().step_by(channels));
    assert!(samples.len().abs_diff(32_000) < 1000, "{}", samples.len());
    let rises = samples[20_000..28_000]
        .windows(2)
        .filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0);
    assert!(rises.count().abs_diff(440) <= 2);
}

#[test]
#[ignore = "needs FFmpeg"]
fn copied_packets_keep_their_times_and_lengths() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{} -c:a truehd -ac 2 -strict -2 in.mkv",
        talkie(2)
    ));
    folder.succeed_quietly("-i in.mkv -o out.mkv");
    let [before, after] = ["in.mkv", "out.mkv"].map(|name| folder.packet_times(name, "a"));
    assert!(
        before.len() == after.len() && before.iter().zip(after).all(|(a, b)| a.abs_diff(b) <= 1)
    );
    for (codec, samples) in [("aac", "1024"), ("ac3", "1536"), ("libmp3lame", "1152")] {
        folder.ffmpeg(&format!("{} -c:a {codec} -ar 44100 in.mkv", talkie(2)));
        folder.succeed_quietly("-i in.mkv -o out.mp4");
        let lengths = folder.probe("out.mp4", "a", "packet=duration");
        assert!(
            lengths[..lengths.len() - 1]
                .iter()
                .all(|length| length == samples),
            "{codec}: {lengths:?}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn pcm_is_cut_to_the_sample() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{} -af asetnsamples=24000 -c:a pcm_s16le in.mkv",
        talkie(3)
    ));
    folder.succeed_quietly("-i in.mkv --seek 0.8 --duration 1.4 -o out.mkv");
    let bytes = |name| folder.ffmpeg(&format!("-i {name} -map 0:a -c copy -f s16le -"));
    assert!(bytes("out.mkv") == bytes("in.mkv")[2 * 38_400..2 * 105_600]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn sound_that_ffmpeg_cannot_decode_is_refused_by_name() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} -c:a pcm_s16le in.avi", talkie(1)));
    let mut file = folder.read("in.avi");
    let format = super::find(&file, b"strf", super::find(&file, b"auds", 0)) + 8;
    file[format..][..2].copy_from_slice(&[0x77, 0x77]);
    folder.write("in.avi", file);
    let output = folder.command("-i in.avi -o out.mp4").output().unwrap();
    assert_failed(
        &output,
        1,
        "no decoder for it; --audio none leaves the sound out",
    );
    folder.succeed("-i in.avi --audio none -o out.mp4");
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_flvs_repeated_header_does_not_spoil_matroska() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} -c:a aac in.flv", talkie(7)));
    folder.succeed_quietly("-i in.flv -o out.mkv");
    assert!(folder.samples("out.mkv").len().abs_diff(56_000) < 400);
}

#[test]
#[ignore = "needs FFmpeg"]
fn aac_that_changes_its_channels_is_encoded_with_them_all() {
    let folder = Folder::new();
    let part = |channels| {
        folder.ffmpeg(&format!(
            "-f lavfi -i sine=d=1:r=48000 -ac {channels} -f adts -"
        ))
    };
    folder.write("in.aac", [part(2), part(6)].concat());
    folder.ffmpeg(&format!("{CARD} -i in.aac {H264} -c:a copy in.ts"));
    folder.succeed_quietly("-i in.ts -o out.mp4 -o out.webm");
    for name in ["out.mp4", "out.webm"] {
        assert_eq!(folder.probe(name, "a", "stream=channels"), ["6"], "{name}");
        let samples = folder.samples(name);
        assert!(
            loudness(&samples[6 * 2000..6 * 3000]) > 0.03
                && loudness(&samples[6 * 14_000..]) > 0.03,
            "{name}"
        );
    }
    assert_failed(
        &folder.piped(&folder.read("in.ts"), "-o out.mp4"),
        0,
        "changes its rate or channels",
    );
}
