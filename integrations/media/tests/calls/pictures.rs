//! `decode_picture` and `picture_size`.

use std::io::Cursor;

use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling};
use media::cuda_filters::Size;
use media::{Error, decode_picture, picture_size};

const WIDTH: u16 = 37;
const HEIGHT: u16 = 21;
/// EXIF data that asks for a quarter turn.
const EXIF: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";

fn noise() -> Vec<u8> {
    let mut rgb = vec![0; 3 * usize::from(WIDTH * HEIGHT)];
    fastrand::Rng::with_seed(1).fill(&mut rgb);
    rgb
}

fn jpeg(options: impl FnOnce(Encoder<'_>) -> Encoder<'_>) -> Vec<u8> {
    let rgb = noise();
    let encoder = Encoder::new(&rgb, WIDTH.into(), HEIGHT.into(), PixelFormat::Rgb);
    options(encoder).encode().unwrap()
}

fn png(exif: Option<&[u8]>) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH.into(), HEIGHT.into());
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().unwrap();
    writer.write_image_data(&noise()).unwrap();
    if let Some(exif) = exif {
        writer.write_chunk(png::chunk::eXIf, exif).unwrap();
    }
    writer.finish().unwrap();
    file
}

fn gif() -> Vec<u8> {
    let mut encoder = gif::Encoder::new(Vec::new(), WIDTH, HEIGHT, &[0; 6]).unwrap();
    let frame = gif::Frame::from_indexed_pixels(2, 2, [0; 4], None);
    encoder.write_frame(&frame).unwrap();
    encoder.into_inner().unwrap()
}

fn turned_webp() -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = image_webp::WebPEncoder::new(&mut file);
    encoder.set_exif_metadata(EXIF.to_vec());
    let color = image_webp::ColorType::Rgb8;
    (encoder.encode(&noise(), WIDTH.into(), HEIGHT.into(), color)).unwrap();
    file
}

/// A turned TIFF of one strip, which declares this size.
fn turned_tiff(width: u32, height: u32) -> Vec<u8> {
    use tiff::encoder::{TiffEncoder, colortype::RGB8};
    use tiff::tags::Tag;
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut image = (encoder.new_image::<RGB8>(WIDTH.into(), HEIGHT.into())).unwrap();
    for (tag, value) in [
        (Tag::Orientation, 6),
        (Tag::ImageWidth, width),
        (Tag::ImageLength, height),
        (Tag::RowsPerStrip, height),
    ] {
        image.encoder().write_tag(tag, value).unwrap();
    }
    image.write_data(&noise()).unwrap();
    file.into_inner()
}

fn find(file: &[u8], part: &[u8]) -> usize {
    memchr::memmem::find(file, part).unwrap()
}

fn patched(mut file: Vec<u8>, place: usize, bytes: &[u8]) -> Vec<u8> {
    file[place..][..bytes.len()].copy_from_slice(bytes);
    file
}

#[test]
fn a_jpeg_has_libjpeg_turbos_pixels_and_half_a_scan_is_an_error() {
    for subsampling in [Subsampling::S444, Subsampling::S422, Subsampling::S420] {
        for file in [
            jpeg(|encoder| encoder.subsampling(subsampling)),
            jpeg(|encoder| encoder.subsampling(subsampling).progressive(true)),
            jpeg(|encoder| encoder.subsampling(subsampling).restart_blocks(1)),
        ] {
            let wanted = libjpeg_turbo_rs::decompress(&file).unwrap().data;
            assert!(decode_picture(&file).unwrap().frame.as_bytes() == wanted);

            let last_scan = memchr::memmem::rfind(&file, b"\xff\xda").unwrap();
            let half = [&file[..(last_scan + file.len()) / 2], b"\xff\xd9"].concat();
            assert!(matches!(decode_picture(&half), Err(Error::Damaged(_))));
        }
    }
}

#[test]
fn a_jpeg_may_have_its_chroma_in_a_scan_of_its_own_or_finer_than_its_luma() {
    let whole = jpeg(|encoder| encoder.subsampling(Subsampling::S444));
    let frame = find(&whole, b"\xff\xc0");
    let headers = whole[..find(&whole, b"\xff\xda")].to_vec();
    let headers = patched(headers, frame + 5, &[0, 8, 0, 8]);
    // In the standard's tables, a block of zeros is 001010 in luma and 0000 in chroma.
    let luma = b"\xff\xda\0\x08\x01\x01\0\0\x3f\0\x2b";
    let chroma = b"\xff\xda\0\x0a\x02\x02\x11\x03\x11\0\x3f\0\0";
    let all = b"\xff\xda\0\x0c\x03\x01\0\x02\x11\x03\x11\0\x3f\0\x28\0\x03";
    let fine_chroma = patched(headers.clone(), frame + 14, b"\x21\x01\x03\x21");
    for file in [
        [&headers[..], luma, chroma].concat(),
        [&fine_chroma[..], all].concat(),
    ] {
        let picture = decode_picture(&[&file[..], b"\xff\xd9"].concat()).unwrap();
        assert_eq!(picture.frame.as_bytes(), [128; 8 * 8 * 3]);
    }
}

#[test]
fn a_jpeg_whose_components_have_one_name_is_read_as_if_they_differed() {
    let mut file = jpeg(|encoder| encoder.subsampling(Subsampling::S444));
    let wanted = decode_picture(&file).unwrap().frame;
    let frame = find(&file, b"\xff\xc0");
    let scan = find(&file, b"\xff\xda");
    for place in [frame + 13, frame + 16, scan + 7, scan + 9] {
        file[place] = 1;
    }
    let got = decode_picture(&file).unwrap().frame;
    assert_eq!(got.as_bytes(), wanted.as_bytes());
}

#[test]
fn a_run_that_passes_the_end_of_its_block_is_an_error() {
    let encoder = Encoder::new(&[128; 64], 8, 8, PixelFormat::Grayscale);
    let flat = encoder.encode().unwrap();
    let headers = &flat[..find(&flat, b"\xff\xda") + 10];
    // In the standard's tables, 00 is a DC of zero, and 1111010 with one more bit moves on six coefficients.
    let block = |last: &[u8]| [headers, b"\x3d", &[0x3d; 9], last, b"\xff\xd9"].concat();
    assert!(decode_picture(&block(b"\x2b")).is_ok());
    // The second is the symbol for fifteen zeros and a value.
    for last in [&b"\x3d\x3f"[..], b"\x3f\xfd\x7f"] {
        let error = decode_picture(&block(last)).unwrap_err().to_string();
        assert!(error.contains("passes the end of its block"), "{error}");
    }
}

#[test]
fn the_size_from_the_headers_is_that_of_the_upright_picture() {
    let stored = Size::new(WIDTH.into(), HEIGHT.into());
    let turned = Size::new(HEIGHT.into(), WIDTH.into());
    for (file, size) in [
        (jpeg(|encoder| encoder.progressive(true)), stored),
        (jpeg(|encoder| encoder.exif_data(EXIF)), turned),
        (png(None), stored),
        (png(Some(EXIF)), turned),
        (gif(), stored),
        (turned_webp(), turned),
        (turned_tiff(stored.width, stored.height), turned),
    ] {
        assert_eq!(picture_size(&file).unwrap(), size);
        let desc = *decode_picture(&file).unwrap().frame.desc();
        assert_eq!(desc.after(&[]).unwrap().size(), size);
    }
}

#[test]
fn the_size_needs_whole_headers_and_no_pixels() {
    let size = Size::new(WIDTH.into(), HEIGHT.into());
    let file = jpeg(|encoder| encoder);
    let scan = find(&file, b"\xff\xda");
    assert_eq!(picture_size(&file[..scan + 14]).unwrap(), size);
    assert!(picture_size(&file[..scan]).unwrap_err().is_cut_off());
    assert_eq!(picture_size(&png(None)[..100]).unwrap(), size);
    assert!(matches!(picture_size(b""), Err(Error::Empty)));
    assert!(matches!(picture_size(b"<html>"), Err(Error::NotAPicture)));
}

#[test]
fn a_header_that_declares_a_huge_picture_is_refused_in_every_kind() {
    const SIDE: u32 = 20_000;
    let big = [SIDE.to_be_bytes(); 2].concat();
    let little = [SIDE.to_le_bytes(); 2].concat();
    let header =
        |start: &[u8], place, sides: &[u8]| patched([start, &[0; 1000]].concat(), place, sides);
    let boxed =
        |name: &[u8], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat();
    let small_jpeg = jpeg(|encoder| encoder);
    let frame = find(&small_jpeg, b"\xff\xc0");
    let webp = b"RIFF\x2e\0\0\0WEBPVP8X\x0a\0\0\0\x02\0\0\0\x1f\x4e\0\x1f\x4e\0ANMF\x10\0\0\0";
    let exr = b"v/1\x01\x02\0\0\0displayWindow\0box2i\0\x10\0\0\0";
    let codestream = [&header(b"\xff\x4f\xff\x51", 8, &big)[..], b"\xff\xd9"].concat();
    for file in [
        patched(small_jpeg, frame + 5, b"\x4e\x20\x4e\x20"),
        patched(png(None), 16, &big),
        patched(gif(), 6, b"\x20\x4e\x20\x4e"),
        [&webp[..], &[0; 16]].concat(),
        turned_tiff(SIDE, SIDE),
        patched(header(b"BM", 18, &little), 14, &[40]),
        header(b"SDPX", 772, &big),
        header(b"XPDS", 772, &little),
        header(exr, exr.len() + 8, &little),
        [boxed(b"jP  ", b"\r\n\x87\n"), boxed(b"jp2c", &codestream)].concat(),
        codestream,
        header(b"8BPS", 14, &big),
        [&header(b"qoif", 4, &big)[..], &[1]].concat(),
    ] {
        for error in [picture_size(&file).err(), decode_picture(&file).err()] {
            assert!(
                matches!(&error, Some(Error::TooLarge(text)) if text.contains("268435456 pixels")),
                "{}: {error:?}",
                file[..12].escape_ascii()
            );
        }
    }
}
