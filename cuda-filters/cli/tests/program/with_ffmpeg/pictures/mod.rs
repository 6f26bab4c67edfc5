//! The pictures whose pixels FFmpeg decodes: AVIF, HEIC, and some rarer kinds.

mod heif;
mod rarer;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use crate::samples::{Page, adobe_rgb, assert_near, exif, tiff_of};
use crate::support::{Folder, stderr};

const SIDE: u32 = 64;

fn boxed(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [&(8 + body.len() as u32).to_be_bytes()[..], name, body].concat()
}

fn words(numbers: &[i32]) -> Vec<u8> {
    Vec::from_iter(numbers.iter().flat_map(|number| number.to_be_bytes()))
}

/// A folder with the file's first picture as `out.png`.
#[track_caller]
fn converted(file: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with("in", file);
    let message = stderr(&folder.succeed("-i in -o out.png"));
    assert!(!message.contains("warning"), "{message}");
    folder
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_tiff_that_ffmpeg_decodes_gets_its_pages_and_orientation() {
    // In fax codes, these are 2 white and 6 black, and then 3 white and 5 black with the low bit first.
    let page = |codes: u8| Page::new([8, 1], 0, &[1], &[codes]).with(259, &[2]);
    let second = page(0b1000_0011_u8.reverse_bits()).with(266, &[2]);
    let file = tiff_of(&[page(0b0111_0010), second.with(274, &[2])]);
    let folder = Folder::with("in", file);
    folder.succeed("-i in -o out.raw");
    let wanted = [&[255; 2][..], &[0; 6], &[0; 5], &[255; 3]].concat();
    assert_eq!(folder.read("out.raw"), wanted);
}

#[test]
#[ignore = "needs FFmpeg"]
fn rarer_kinds_get_their_profile_and_orientation() {
    let ramps = |x: u32, y: u32| {
        [x + 90, y + 90, (x + y) / 2 + 80]
            .map(|code| code as u8)
            .into()
    };
    let picture = RgbImage::from_fn(SIDE, SIDE, ramps);
    let profile = adobe_rgb();
    let folder = Folder::with("in.raw", picture.as_raw());
    let encoded = |options: &str, name: &str| {
        folder.ffmpeg(&format!(
            "-f rawvideo -s 64x64 -pix_fmt rgb24 -i in.raw {options} {name}"
        ));
        folder.read(name)
    };

    // The BMP's second header grows from 40 bytes to the 124 of version 5.
    let mut bmp = encoded("-pix_fmt bgr24", "a.bmp");
    bmp.splice(54..54, [0; 84]);
    let lengths = [
        bmp.len() + profile.len(),
        138,
        124,
        bmp.len() - 14,
        profile.len(),
    ];
    for (place, length) in [2, 10, 14, 126, 130].into_iter().zip(lengths) {
        bmp[place..][..4].copy_from_slice(&(length as u32).to_le_bytes());
    }
    bmp[70..74].copy_from_slice(b"DEBM");
    bmp.extend(&profile);

    // The same picture, from OpenJPEG.
    let mut jp2 = include_bytes!("../../data/ramps.jp2").to_vec();
    let header = jp2.windows(4).position(|name| name == b"jp2h").unwrap() - 4;
    let colors = boxed(b"colr", &[&[2, 0, 0], &profile[..]].concat());
    let new_header = boxed(b"jp2h", &[&jp2[header + 8..][..22], &colors].concat());
    jp2.splice(header..header + usize::from(jp2[header + 3]), new_header);

    let resource = |id: u16, data: &[u8]| {
        let id = id.to_be_bytes();
        let length = (data.len() as u32).to_be_bytes();
        [
            &b"8BIM"[..],
            &id,
            &[0, 0],
            &length,
            data,
            &[0][..data.len() % 2],
        ]
        .concat()
    };
    let resources = [resource(1058, &exif(6)), resource(1039, &profile)].concat();
    let mut psd = b"8BPS\0\x01\0\0\0\0\0\0\0\x03\0\0\0\x40\0\0\0\x40\0\x08\0\x03".to_vec();
    psd.extend([words(&[0, resources.len() as i32]), resources, vec![0; 6]].concat());
    psd.extend((0..3).flat_map(|channel| picture.pixels().map(move |pixel| pixel[channel])));

    let mut dpx = encoded("-pix_fmt rgb24", "a.dpx");
    let low_byte = if dpx[0] == b'X' { 768 } else { 769 };
    dpx[low_byte] = 2;

    // Like the DPX, it says that it is linear.
    let mut qoi = encoded("-pix_fmt rgb24", "a.qoi");
    qoi[13] = 1;

    for (file, orientation, has_profile) in [
        (bmp, 1, true),
        (jp2, 1, true),
        (psd, 6, true),
        (dpx, 4, false),
        (qoi, 1, false),
    ] {
        let mut wanted = DynamicImage::from(picture.clone());
        wanted.apply_orientation(Orientation::from_exif(orientation).unwrap());
        let folder = converted(file);
        assert_near(folder.image("out.png").as_bytes(), wanted.as_bytes(), 0);
        assert_eq!(
            folder.profile("out.png"),
            has_profile.then(|| profile.clone())
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_picture_at_a_url_is_read_as_a_file_is() {
    let turned = Page::new([2, 1], 1, &[8], &[1, 2]).with(274, &[6]);
    for file in [
        include_bytes!("../../data/tiled.heic").to_vec(),
        tiff_of(&[turned]),
    ] {
        let folder = converted(&file);
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        thread::spawn(move || {
            for mut client in server.incoming().flatten() {
                let mut request = BufReader::new(&client).lines().map_while(Result::ok);
                request.find(String::is_empty);
                let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", file.len());
                // The program may hang up once it has seen the start.
                let _ = client.write_all(&[head.as_bytes(), &file].concat());
            }
        });
        folder.succeed(&format!("-i http://{address}/picture -o fetched.png"));
        assert_eq!(folder.image("fetched.png"), folder.image("out.png"));
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_video_gets_a_photos_colours_in_srgb_and_a_jpeg_gets_a_videos_in_bt709() {
    let orange = Page::new([16, 16], 2, &[8; 3], &[200, 80, 50].repeat(256));
    let folder = Folder::with("adobe.tif", tiff_of(&[orange.with_profile(&adobe_rgb())]));
    folder.succeed("-i adobe.tif -o out.mp4");
    assert_near(
        &folder.decoded("out.mp4", "format=rgb24")[..3],
        &[230, 79, 44],
        4,
    );

    folder.succeed("-i adobe.tif --vf scale=out_primaries=bt2020,format=yuv420p10le -o wide.mp4");
    assert_eq!(
        folder.probe("wide.mp4", "v", "stream=color_primaries"),
        ["bt2020"]
    );
    folder.succeed("-i wide.mp4 -o out.jpg");
    assert_near(&folder.image("out.jpg").as_bytes()[..3], &[230, 79, 44], 4);
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_exrs_light_is_linear_and_its_alpha_premultiplied() {
    // It holds 0.1 under an alpha of 0.5. That is a fifth of white's light, or 124 in sRGB.
    let file = include_bytes!("../../data/premultiplied.exr");
    Folder::with("in", file.repeat(2)).fail("-i in -o out.raw", 1, "follow each other");
    let made = converted(file).image("out.png");
    assert_near(&made.to_rgba8()[(4, 4)].0, &[124, 124, 124, 128], 1);
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_animated_jpeg_xl_is_read_whole_or_refused() {
    // Three frames of 40x24, from libjxl.
    let folder = Folder::with("in", include_bytes!("../../data/animated.jxl"));
    let list = |kind| String::from_utf8(folder.ffmpeg(kind)).unwrap();
    let arguments = "-i in --vf format=gray -o out.raw";
    match [
        list("-demuxers").contains("jpegxl_anim"),
        list("-decoders").contains("libjxl"),
    ] {
        [false, _] => folder.fail(arguments, 1, "an animated JPEG XL needs FFmpeg 6.1"),
        [true, false] => folder.fail(arguments, 1, "no decoder"),
        [true, true] => {
            folder.succeed(arguments);
            assert_eq!(folder.read("out.raw").len(), 3 * 40 * 24);
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_jpeg_xl_that_ends_in_a_boxs_header_is_refused_and_does_not_hang() {
    let start = b"\0\0\0\x0cJXL \r\n\x87\n\0\0\0\x14ftypjxl \0\0\0\0jxl \0\0\x0b\xc4jxlc";
    for length in [8, 11, 15, 36, 39] {
        Folder::with("in", &start[..length]).fail("-i in -o out.raw", 1, "cut off");
    }
    let whole = [
        start.as_slice(),
        include_bytes!("../../data/animated.jxl"),
        b"\n",
    ]
    .concat();
    let output = Folder::with("in", whole)
        .command("-i in -o out.raw")
        .output();
    assert!(!String::from_utf8_lossy(&output.unwrap().stderr).contains("cut off"));
}
