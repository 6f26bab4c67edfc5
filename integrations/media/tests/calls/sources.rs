//! Sources, sinks and errors, as a library's user meets them. The program's tests cover each kind of file.

use std::fs::{self, File};
use std::io::Cursor;
use std::thread;

use media::cuda_filters::{Backend, Converter, FrameDesc, PixelFormat, Size, Turn};
use media::{
    Error, Filters, Frame, Input, Item, Kind, Route, Sink, Source, SourceOptions, Transcoder,
    decode_picture,
};

/// A file of so many 64x48 test cards.
fn cards(kind: Kind, frames: u64) -> Vec<u8> {
    let desc = FrameDesc::new(PixelFormat::YUV420P, 64, 48).unwrap();
    let mut source = Source::open(Input::TestCard(desc), &SourceOptions::default()).unwrap();
    let route = Route::new(&source, kind, Default::default()).unwrap();
    let mut route = route.with_frame_limit(Some(frames));
    let file = tempfile::NamedTempFile::new().unwrap();
    let sink = match route.open_encoder(&source, &Default::default()).unwrap() {
        Some(encoder) => Sink::video(file.reopen().unwrap(), encoder, &source),
        None => Sink::new(file.reopen().unwrap(), &route),
    };
    let mut sink = sink.unwrap();
    let mut transcoder = Transcoder::new(&source, vec![route], None).unwrap();
    let summary = transcoder.run(&mut source, [&mut sink], |_| {}).unwrap();
    assert_eq!(
        (summary.frames, summary.source_error.is_none()),
        (frames, true)
    );
    sink.finish().unwrap();
    fs::read(file).unwrap()
}

fn open(input: impl Into<Input>) -> media::Result<Source> {
    Source::open(input, &SourceOptions::default())
}

fn samples(frame: &Frame) -> Vec<u8> {
    let copy = Converter::new(&[], Backend::Cpu).convert(frame.view().unwrap());
    copy.unwrap().into_bytes()
}

fn all_samples(input: impl Into<Input>) -> Vec<Vec<u8>> {
    let frames = open(input).unwrap().map(|item| match item.unwrap() {
        Item::Frame(frame) => samples(&frame),
        other => panic!("{other:?} is no frame"),
    });
    frames.collect()
}

#[test]
fn a_path_a_file_a_reader_and_bytes_give_the_same_frames() {
    let stream_of_pictures = [
        cards(Kind::Png, 1),
        cards(Kind::Jpeg, 1),
        cards(Kind::Png, 1),
    ]
    .concat();
    for bytes in [cards(Kind::Y4m, 3), stream_of_pictures] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &bytes).unwrap();
        let expected = all_samples(file.path());
        assert_eq!(expected.len(), 3);
        assert_eq!(all_samples(File::open(&file).unwrap()), expected);
        assert_eq!(
            all_samples(Input::Reader(Box::new(Cursor::new(bytes.clone())))),
            expected
        );
        assert_eq!(all_samples(bytes), expected);
    }
}

#[test]
fn threads_decode_borrowed_bytes_at_once() {
    let files = [cards(Kind::Png, 1), cards(Kind::Jpeg, 1)];
    thread::scope(|scope| {
        for file in files.iter().cycle().take(8) {
            scope.spawn(move || {
                let picture = decode_picture(file).unwrap();
                assert_eq!([picture.frame.into_bytes()], all_samples(file.clone())[..]);
            });
        }
    });
}

#[test]
fn a_pictures_orientation_is_in_its_description() {
    let exif =
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let jpeg = cards(Kind::Jpeg, 1);
    let picture = decode_picture(&[&jpeg[..2], exif, &jpeg[2..]].concat()).unwrap();
    let desc = picture.frame.desc();
    assert_eq!(
        (desc.size(), desc.turn()),
        (Size::new(64, 48), Some(Turn::Clock))
    );
    assert_eq!(desc.after(&[]).unwrap().size(), Size::new(48, 64));
}

#[test]
fn each_fault_has_a_type_of_its_own() {
    let mut png = cards(Kind::Png, 1);
    assert!(matches!(decode_picture(&[]), Err(Error::Empty)));
    assert!(matches!(
        decode_picture(b"no picture starts like this"),
        Err(Error::NotAPicture)
    ));
    assert!(
        decode_picture(&png[..png.len() / 2])
            .unwrap_err()
            .is_cut_off()
    );
    let middle = png.len() / 2;
    png[middle] ^= 0xff;
    assert!(matches!(decode_picture(&png), Err(Error::Damaged(_))));
    assert!(matches!(
        open(b"YUV4MPEG2 W2 H2 Im\n".to_vec()),
        Err(Error::Unsupported(_))
    ));
    assert!(matches!(open("no such file"), Err(Error::Io(_))));
    assert!(matches!(
        "fps=fast".parse::<Filters>(),
        Err(Error::Fps { rest: None, .. })
    ));

    let mut clip = cards(Kind::Y4m, 2);
    clip.pop();
    let mut source = open(clip).unwrap();
    let to_rgb = Route::new(&source, Kind::Y4m, "format=rgb24".parse().unwrap());
    assert!(matches!(to_rgb, Err(Error::FormatNotHeld { .. })));
    assert!(matches!(
        source.read_packed(&mut [0; 3]),
        Err(Error::Filters(_))
    ));
    assert!(matches!(source.next(), Some(Ok(Item::Frame(_)))));
    let error = source.next().unwrap().unwrap_err();
    assert!(matches!(error, Error::Read { number: 2, .. }) && error.is_cut_off());
    assert!(source.next().is_none());
}

mod with_ffmpeg {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::process::Command;

    use media::av::Container;

    use super::*;

    #[test]
    #[ignore = "needs FFmpeg"]
    fn the_encoder_of_another_route_is_refused() {
        let mut source = open(cards(Kind::Y4m, 2)).unwrap();
        let kind = Kind::Video(Container::Mp4);
        let [mut plain, mut turned] = ["hflip", "transpose"]
            .map(|text| Route::new(&source, kind, text.parse().unwrap()).unwrap());
        let [encoder, _] = [&mut plain, &mut turned]
            .map(|route| route.open_encoder(&source, &Default::default()).unwrap());
        let file = tempfile::tempfile().unwrap();
        let mut sink = Sink::video(file, encoder.unwrap(), &source).unwrap();
        let mut transcoder = Transcoder::new(&source, vec![turned], None).unwrap();
        let result = transcoder.run(&mut source, [&mut sink], |_| {});
        assert!(matches!(result, Err(Error::Misuse(_))), "{result:?}");
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn an_mp4_with_its_index_at_the_end_opens_from_bytes_but_not_from_a_reader() {
        let folder = tempfile::tempdir().unwrap();
        let arguments = "-v error -f lavfi -i testsrc2=s=320x240:d=2 -c:v mpeg4 -q:v 1 in.mp4";
        let made = Command::new("ffmpeg")
            .current_dir(&folder)
            .args(arguments.split(' '))
            .status();
        assert!(made.unwrap().success());
        let path = folder.path().join("in.mp4");
        let bytes = fs::read(&path).unwrap();
        assert!(bytes.windows(4).rposition(|name| name == b"moov") > Some(bytes.len() / 2));

        let expected = all_samples(path);
        assert_eq!(expected.len(), 50);
        assert!(all_samples(bytes.clone()) == expected);
        let piped = open(Input::Reader(Box::new(Cursor::new(bytes))));
        assert!(matches!(piped, Err(Error::PipedMp4(_))), "{piped:?}");
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_url_is_fetched_once_whatever_its_kind() {
        for (kind, frames) in [
            (Kind::Png, 1),
            (Kind::Y4m, 3),
            (Kind::Video(Container::Ts), 9),
        ] {
            let file = cards(kind, frames);
            let expected = all_samples(file.clone());
            let server = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}/file", server.local_addr().unwrap());
            // The port closes after one request.
            let server = thread::spawn(move || {
                let (mut client, _) = server.accept().unwrap();
                drop(server);
                BufReader::new(&client)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", file.len());
                client
                    .write_all(&[head.as_bytes(), &file].concat())
                    .unwrap();
            });
            assert!(all_samples(Input::Url(url)) == expected, "{kind:?}");
            server.join().unwrap();
        }
    }
}
