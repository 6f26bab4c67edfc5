//! Small clips of many kinds, in which any frame and any moment of sound can be recognised.

use fastrand::Rng;

use crate::support::Folder;

pub const WIDTH: usize = 96;
pub const HEIGHT: usize = 64;
const SECONDS: usize = 6;

/// The rate at which sound is made and compared.
pub const SOUND_RATE: usize = 8000;

/// Each container, the video codecs and the sound that it is given, and whether it can be piped.
const CONTAINERS: [(&str, &str, &str, bool); 8] = [
    ("in.mp4", "h264 hevc vp9 mpeg4", "aac libmp3lame ac3", false),
    (
        "-movflags frag_keyframe+delay_moov -min_frag_duration 2500000 in.mp4",
        "h264 hevc",
        "aac",
        true,
    ),
    ("in.mov", "h264 prores", "aac pcm_s16le pcm_s24be", false),
    (
        "in.mkv",
        "h264 hevc vp9 mpeg2 ffv1",
        "aac flac ac3 pcm_s16le",
        true,
    ),
    ("in.webm", "vp9", "libopus", true),
    ("in.ts", "h264 hevc mpeg2", "aac mp2 ac3", true),
    ("in.flv", "h264", "aac", true),
    ("in.avi", "mjpeg ffv1", "pcm_s16le", false),
];

fn one_of<'a>(rng: &mut Rng, choices: impl IntoIterator<Item = &'a str>) -> &'a str {
    rng.choice(Vec::from_iter(choices)).unwrap()
}

/// An encoder with a random kind of GOP.
fn video_options(rng: &mut Rng, codec: &str) -> String {
    let length = rng.choice([9, 24, 60]).unwrap();
    match codec {
        "h264" => {
            let kind = one_of(
                rng,
                [
                    "bframes=0",
                    "bframes=3:b-adapt=0",
                    "bframes=3:b-adapt=0:open-gop=1",
                    "intra-refresh=1",
                ],
            );
            format!("libx264 -preset veryfast -x264-params keyint={length}:scenecut=0:{kind}")
        }
        "hevc" => format!(
            "libx265 -preset ultrafast -x265-params log-level=0:keyint={length}:open-gop={}",
            rng.u8(..2)
        ),
        "vp9" => format!("libvpx-vp9 -cpu-used 8 -deadline realtime -g {length}"),
        "mpeg2" => format!("mpeg2video -q:v 4 -bf 2 -g {length}"),
        "mpeg4" => format!("mpeg4 -q:v 4 -bf 2 -g {length}"),
        other => other.to_owned(),
    }
}

pub struct Clip {
    pub name: &'static str,
    /// How it was made.
    pub recipe: String,
    pub can_be_piped: bool,
    pub is_even: bool,
}

impl Clip {
    pub fn new(folder: &Folder, rng: &mut Rng) -> Self {
        let (container, codecs, sounds, can_be_piped) = rng.choice(CONTAINERS).unwrap();
        let name = container.rsplit(' ').next().unwrap();
        let codec = one_of(rng, codecs.split(' '));
        let sound = one_of(rng, sounds.split(' '));
        let (rate, per_second) = rng
            .choice([("25", 25), ("30000/1001", 30), ("24", 24), ("50", 50)])
            .unwrap();
        folder.write(
            "frames.gray",
            (0..SECONDS * per_second)
                .flat_map(frame)
                .collect::<Vec<u8>>(),
        );
        folder.write("sound.pcm", rumble(rng));

        // An AVI has no times, and MPEG-2 and MPEG-4 have their own.
        let has_times = name != "in.avi";
        let is_even = !has_times || codec.starts_with("mpeg") || rng.u8(..3) > 0;
        let [video_start, sound_start] = match rng.u8(..4) {
            0 if has_times => [0.0, 0.7],
            1 if has_times => [0.6, 0.0],
            _ => [0.0; 2],
        };
        let uneven = if is_even {
            ""
        } else {
            "select=lt(mod(n\\,23)\\,17),"
        };
        let clock = if ["in.ts", "in.mkv"].contains(&name) {
            one_of(rng, ["0", "0", "1000"])
        } else {
            "0"
        };
        let interleaving = match name {
            "in.avi" | "in.flv" | "in.ts" => "",
            _ => one_of(
                rng,
                ["", "-audio_preload 2000000 ", "-chunk_duration 1500000 "],
            ),
        };
        let sound_rate = if sound == "libopus" {
            "48000"
        } else {
            one_of(rng, ["44100", "48000"])
        };
        let mut recipe = format!(
            "-itsoffset {video_start} -f rawvideo -pix_fmt gray -s {WIDTH}x{HEIGHT} -framerate {rate} -i frames.gray \
             -itsoffset {sound_start} -f s16le -ar {SOUND_RATE} -i sound.pcm -vf {uneven}format=yuv420p \
             -fps_mode passthrough -c:v {} -c:a {sound} -ar {sound_rate} -output_ts_offset {clock} {interleaving}{container}",
            video_options(rng, codec)
        );
        folder.ffmpeg(&recipe);
        // Cutting an mp4 without encoding it again leaves an edit list.
        if container == "in.mp4" && !recipe.contains("intra-refresh") && rng.bool() {
            folder.write("whole.mp4", folder.read(name));
            folder.ffmpeg("-ss 1.3 -i whole.mp4 -c copy in.mp4");
            recipe += ", then cut";
        }
        Self {
            name,
            recipe,
            can_be_piped,
            is_even,
        }
    }
}

/// The top rows show the frame's number in binary, and the rest moves.
fn frame(number: usize) -> impl Iterator<Item = u8> {
    (0..WIDTH * HEIGHT).map(move |index| match (index % WIDTH, index / WIDTH) {
        (x, ..16) => [30, 220][number >> (x / 8) & 1],
        (x, y) => ((x + 2 * number) * 5 % 160 + (y + number) % 24 * 3) as u8,
    })
}

/// The number that a [`frame`] shows, from its luma.
pub fn number_of(luma: &[u8]) -> usize {
    (0..WIDTH / 8)
        .map(|bit| usize::from(luma[8 * WIDTH + 8 * bit + 4] > 125) << bit)
        .sum()
}

/// Smooth noise, which any codec keeps the shape of.
fn rumble(rng: &mut Rng) -> Vec<u8> {
    let mut level = 0.0;
    let samples = (0..SECONDS * SOUND_RATE).map(|_| {
        level = 0.9 * level + 5000.0 * (rng.f32() - 0.5);
        level as i16
    });
    samples.flat_map(i16::to_le_bytes).collect()
}
