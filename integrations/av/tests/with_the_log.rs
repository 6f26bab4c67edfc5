//! A library's user who has no other FFmpeg. No test in this process loads it before the crate does.

use std::io::Cursor;
use std::process::Command;

use av::{Error, Reader};

#[test]
#[ignore = "needs FFmpeg"]
fn with_ffmpeg_matroska_that_is_cut_off_in_a_pipe_is_an_error() {
    let arguments = "-v error -f lavfi -i testsrc2=s=320x240:d=4 -c:v mpeg4 -f matroska -";
    let made = Command::new("ffmpeg").args(arguments.split(' ')).output();
    let mut file = made.unwrap().stdout;
    file.truncate(file.len() / 2);
    let last = Reader::from_pipe(Cursor::new(file)).unwrap().last();
    assert!(matches!(last, Some(Err(Error::CutOff(_)))), "{last:?}");
}
