//! Tags, timecode, chapters, and the layout of 360° and 3D video.

use super::{CARD, H264, find, talkie};
use crate::support::Folder;

impl Folder {
    fn all_tags(&self, name: &str) -> String {
        String::from_utf8(self.tool("ffprobe", &format!("-show_format -show_streams {name}")))
            .unwrap()
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn metadata_is_kept_but_for_where_the_clip_was_shot() {
    let folder = Folder::new();
    let phone = "-movflags use_metadata_tags -metadata com.apple.quicktime.make=Maker -metadata com.apple.quicktime.location.ISO6709";
    for (name, location) in [
        ("in.mp4", "-metadata location"),
        ("in.mov", phone),
        ("in.mkv", "-metadata:s:v RECORDING_LOCATION"),
    ] {
        folder.ffmpeg(&format!("{} -metadata title=Holiday -metadata:s:a language=fra {location}=+12.5000+020.0000/ {name}", talkie(1)));
        let output = name.replace("in", "out");
        for (flag, has_title, has_location) in [
            ("", true, false),
            ("--metadata all ", true, true),
            ("--metadata none ", false, false),
        ] {
            folder.succeed_quietly(&format!("-i {name} {flag}-o {output}"));
            let tags = folder.all_tags(&output);
            let found =
                ["Holiday", "+12.5000", "Maker", "language=fr"].map(|words| tags.contains(words));
            assert_eq!(
                found,
                [has_title, has_location, has_title && name == "in.mov", true],
                "{name} {flag}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_tag_that_the_container_has_its_own_field_for_is_read_back_once() {
    let folder = Folder::new();
    let tags = [
        "com.android.version=9",
        "creation_time=2019-12-20T20:08:34.000000Z",
        "location=+12.5000+020.0000/",
        "title=Holiday",
    ];
    let flags = tags.map(|tag| format!("-metadata {tag}")).join(" ");
    folder.ffmpeg(&format!(
        "{CARD} -t 0.2 {H264} -movflags use_metadata_tags {flags} in.mp4"
    ));
    folder.succeed_quietly("-i in.mp4 --metadata all -o out.mp4 -o out.mov -o out.mkv");
    for name in ["out.mp4", "out.mov", "out.mkv"] {
        let found = folder.all_tags(name).to_lowercase();
        assert!(!found.contains(';'), "{name}: {found}");
        let (_, of_file) = found.split_once("[format]").unwrap();
        for tag in tags {
            let line = format!("tag:{}\n", tag.to_lowercase());
            assert!(of_file.contains(&line), "{name} lacks {tag}: {of_file}");
        }
    }
    // Only the newer FFmpegs show a second copy.
    for name in ["out.mp4", "out.mov"] {
        let file = folder.read(name);
        assert!(!file.windows(13).any(|key| key == b"creation_time"));
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_title_that_is_too_long_for_a_transport_stream_is_named() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{} -metadata title={} in.mkv",
        talkie(1),
        "映".repeat(90)
    ));
    folder.fail(
        "-i in.mkv -o out.ts",
        0,
        "leaves out the title: it is too long for ts",
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_timecode_follows_the_part_and_the_rate() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "-f lavfi -i color=s=32x32:r=30000/1001:d=3 {H264} -timecode 10:00:59;10 in.mov"
    ));
    for (arguments, wanted) in [
        ("-o out.mov", "10:00:59;10"),
        ("-o out.mkv", "10:00:59;10"),
        ("--seek 1.001 -o out.mp4", "10:01:00;12"),
        ("--vf fps=15 -o out.mov", "10:00:59:05"),
    ] {
        folder.succeed_quietly(&format!("-i in.mov {arguments}"));
        let name = arguments.rsplit(' ').next().unwrap();
        assert_eq!(
            folder.probe(name, "v", "stream_tags=timecode"),
            [wanted],
            "{arguments}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn chapters_start_with_the_first_frame_and_end_with_the_last() {
    let folder = Folder::with(
        "meta",
        ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=10\nEND=11\ntitle=A\n[CHAPTER]\nTIMEBASE=1/1\nSTART=11\nEND=12\ntitle=B\n",
    );
    folder.ffmpeg(&format!(
        "{CARD} -i meta -map_metadata 1 {H264} -output_ts_offset 10 in.mkv"
    ));
    for name in ["out.mp4", "out.mkv"] {
        folder.succeed_quietly(&format!("-i in.mkv --frames 10 -o {name}"));
        assert_eq!(
            folder.probe(name, "v", "chapter=end_time:chapter_tags=title"),
            ["0.400000", "A"],
            "{name}"
        );
        assert_eq!(folder.duration(name), 0.4, "{name}");
    }
}

/// An mp4 of H.264 that has its index last, with an equirectangular projection.
fn as_spherical(mut file: Vec<u8>) -> Vec<u8> {
    let boxed =
        |name: &[u8], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat();
    let projection = boxed(
        b"proj",
        &[boxed(b"prhd", &[0; 16]), boxed(b"equi", &[0; 20])].concat(),
    );
    let sphere = boxed(
        b"sv3d",
        &[boxed(b"svhd", b"\0\0\0\0x\0"), projection].concat(),
    );
    let index = file.windows(4).rposition(|name| name == b"moov").unwrap();
    for name in [
        b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1",
    ] {
        let at = find(&file, name, index) - 4;
        let size: &mut [u8; 4] = file[at..].first_chunk_mut().unwrap();
        *size = (u32::from_be_bytes(*size) + sphere.len() as u32).to_be_bytes();
    }
    let at = find(&file, b"avcC", index) - 4;
    file.splice(at..at, sphere);
    file
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_tags_of_360_and_3d_video_hold_while_the_picture_is_whole() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} -t 0.2 {H264} flat.mp4"));
    folder.write("sphere.mp4", as_spherical(folder.read("flat.mp4")));
    folder.ffmpeg("-i flat.mp4 -c copy -metadata:s:v stereo_mode=left_right stereo.mkv");
    for (input, words) in [
        ("sphere.mp4", "equirectangular"),
        ("stereo.mkv", "side by side"),
    ] {
        for name in ["out.mp4", "out.mkv", "out.webm"] {
            folder.succeed_quietly(&format!("-i {input} --vf scale=80:48 -o {name}"));
            // FFmpeg 9 does not read back the box that says "side by side" in an mp4.
            let has_box = folder
                .read(name)
                .windows(9)
                .any(|found| found == b"st3d\0\0\0\0\x02");
            assert!(
                folder.all_tags(name).contains(words) || has_box,
                "{input} into {name}"
            );
        }
        folder.succeed_quietly(&format!("-i {input} --vf crop=iw/2:ih:0:0 -o out.mkv"));
        assert!(!folder.all_tags("out.mkv").contains(words), "{input}");
    }
    folder.fail(
        "-i sphere.mp4 -o out.ts",
        0,
        "the 360° tag: ts cannot hold it",
    );
    // x264 says it in its own stream.
    folder.succeed_quietly("-i stereo.mkv -o out.ts");
    folder.succeed_quietly("-i out.ts -o back.webm");
    assert!(folder.all_tags("back.webm").contains("side by side"));
}
