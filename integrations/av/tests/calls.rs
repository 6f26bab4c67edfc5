//! The crate as its users call it. `cargo xtask test-ffmpeg` runs what needs FFmpeg.

use std::process::Command;

use av_sys::load_from;

#[test]
#[cfg(target_os = "linux")]
fn a_library_of_an_unknown_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("a.c");
    let library = folder.path().join("libavutil.so.61");
    std::fs::write(
        &source,
        "unsigned avutil_version(void) { return 99 << 16; }",
    )
    .unwrap();
    let built = Command::new("cc")
        .args(["-shared", "-o"])
        .args([library, source])
        .status();
    assert!(built.unwrap().success());
    // SAFETY: the library's one function has the type that FFmpeg's has.
    let message = unsafe { load_from(folder.path()) }
        .err()
        .unwrap()
        .to_string();
    assert!(
        message.contains("version 99") && message.contains("FFmpeg 5.1 to 9"),
        "{message}"
    );
}

mod with_ffmpeg {
    use std::fs::File;
    use std::io::{self, Read};
    use std::path::Path;

    use av::cuda_filters::{
        Backend, ChromaSiting, ColorTags, Converter, FrameDesc, HostFrame, Matrix, PixelFormat,
        Primaries, Range, Ratio, Transfer,
    };
    use av::{
        Container, ContentLight, Encoder, Error, Frame, Hdr, Item, Reader, Settings, Time, Video,
        Writer,
    };

    fn time(frames: u8) -> Time {
        Time::new(frames.into(), Ratio::new(1, 25).unwrap())
    }

    fn desc() -> FrameDesc {
        let tags = ColorTags::default()
            .with_range(Range::Limited)
            .with_matrix(Matrix::Bt2020)
            .with_siting(ChromaSiting::TopLeft)
            .with_primaries(Primaries::BT2020)
            .with_transfer(Transfer::HLG)
            .with_peak_nits(900);
        let desc = FrameDesc::new(PixelFormat::YUV420P, 64, 32).unwrap();
        desc.with_tags(tags).with_sample_aspect(Ratio::new(4, 3))
    }

    fn hdr() -> Hdr {
        let mut hdr = Hdr::default();
        hdr.content_light = Some(ContentLight {
            max_nits: 900,
            max_average_nits: 300,
        });
        hdr
    }

    /// Writes 100 frames with no loss. Every sample is its frame's number.
    fn write_counter(path: &Path, container: Container) {
        let video = Video::new(&desc(), time(1).tick).with_hdr(hdr());
        let settings = Settings::default()
            .with_option("qp", "0")
            .with_option("g", "30");
        let encoder = Encoder::new(container, &video, &settings).unwrap();
        let converter = Converter::new(&[encoder.conversion()], Backend::Cpu);
        let mut writer = Writer::new(File::create(path).unwrap(), encoder).unwrap();
        let mut frame = HostFrame::new(&desc()).unwrap();
        for number in 0..100 {
            frame.as_bytes_mut().fill(number);
            converter
                .run(frame.view(), writer.frame().unwrap())
                .unwrap();
            writer.write(time(number), time(1)).unwrap();
        }
        writer.finish().unwrap();
    }

    fn frame_of(item: av::Result<Item>) -> Frame {
        match item.unwrap() {
            Item::Frame(frame) => frame,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn assert_is_number(frame: &Frame, number: u8) {
        let copy = Converter::new(&[], Backend::Cpu)
            .convert(frame.view().unwrap())
            .unwrap();
        assert!(
            copy.as_bytes().iter().all(|&sample| sample == number),
            "frame {number}"
        );
        assert_eq!(frame.time(), time(number));
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn frames_come_back_as_they_were_written_and_outlive_their_reader() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for container in [Container::Mp4, Container::Matroska] {
            write_counter(file.path(), container);
            let reader = Reader::open(file.path()).unwrap();
            assert_eq!(
                (reader.duration(), reader.frame_rate()),
                (Some(time(100)), Ratio::new(25, 1))
            );
            let frames = Vec::from_iter(reader.map(frame_of));
            assert_eq!(frames.len(), 100);
            for (frame, number) in frames.iter().zip(0..) {
                assert_is_number(frame, number);
                assert_eq!(
                    (*frame.desc(), frame.hdr(), frame.duration()),
                    (desc(), hdr(), time(1))
                );
            }
        }
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_file_seeks_both_ways_even_from_its_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for container in [Container::Mp4, Container::Matroska, Container::Ts] {
            write_counter(file.path(), container);
            let mut reader = Reader::open(file.path()).unwrap();
            for number in [70, 29, 30, 0, 99, 1] {
                reader.seek(time(number)).unwrap();
                assert_is_number(&frame_of(reader.next().unwrap()), number);
                assert_eq!(
                    reader.by_ref().map(frame_of).count(),
                    usize::from(99 - number),
                    "{container}"
                );
            }
        }
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn an_mp4_has_its_index_first_although_its_file_is_open_only_for_writing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_counter(file.path(), Container::Mp4);
        let mut reader = Reader::from_pipe(file.reopen().unwrap()).unwrap();
        assert_is_number(&frame_of(reader.nth(99).unwrap()), 99);
        let bytes = std::fs::read(file.path()).unwrap();
        let place = |name| bytes.windows(4).position(|found| found == name).unwrap();
        assert!(place(b"moov") < place(b"mdat"));
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn an_option_that_would_make_the_encoder_read_past_a_frame_is_refused() {
        let settings = Settings::default().with_option("video_size", "64x4096");
        let outcome = Encoder::new(
            Container::Mp4,
            &Video::new(&desc(), time(1).tick),
            &settings,
        );
        assert!(matches!(outcome, Err(Error::ReshapingOption(_))));
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_pipe_seeks_only_forward() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_counter(file.path(), Container::Matroska);
        let mut reader = Reader::from_pipe(file.reopen().unwrap()).unwrap();
        reader.seek(time(45)).unwrap();
        assert_is_number(&frame_of(reader.next().unwrap()), 45);
        assert!(matches!(reader.seek(time(45)), Err(Error::CannotGoBack(_))));
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_pipes_own_error_is_kept() {
        struct Broken;
        impl Read for Broken {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::ConnectionReset.into())
            }
        }
        let outcome = Reader::from_pipe(Broken);
        assert!(
            matches!(outcome, Err(Error::Io(error)) if error.kind() == io::ErrorKind::ConnectionReset)
        );
    }
}
