//! A library's user shares FFmpeg with others. Every test here loads FFmpeg before the crate does, so
//! they have a process of their own, in which nothing captures the log.

mod with_ffmpeg {
    use std::ffi::{c_char, c_int, c_void};
    use std::fs;
    use std::path::Path;
    use std::process::Command;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use av::{Error, Item, Reader, Warning};

    /// Loads FFmpeg as another library would, and has its program write four seconds of video, with a
    /// key frame every half second.
    fn make(folder: &Path, output: &str) -> Vec<u8> {
        av_sys::find().unwrap();
        let arguments = format!("-v error -y -f lavfi -i testsrc2=s=320x240:d=4 -g 12 {output}");
        let made = Command::new("ffmpeg")
            .current_dir(folder)
            .args(arguments.split(' '))
            .status();
        assert!(made.unwrap().success());
        fs::read(folder.join(output.rsplit(' ').next().unwrap())).unwrap()
    }

    fn has_damage(reader: av::Result<Reader>) -> bool {
        let items = Vec::from_iter(
            reader
                .unwrap()
                .map(Result::unwrap)
                .map(|item| matches!(item, Item::Warning(Warning::Damage { .. }))),
        );
        items.contains(&true)
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn another_librarys_callback_stays_and_an_error_still_names_its_cause() {
        static MESSAGES: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C" fn count(_: *mut c_void, _: c_int, _: *const c_char, _: *mut c_void) {
            MESSAGES.fetch_add(1, Ordering::SeqCst);
        }
        let library = av_sys::find().unwrap();
        // SAFETY: the callback reads none of its arguments, and may run on any thread.
        unsafe { (library.functions.av_log_set_callback)(Some(count)) };

        let folder = tempfile::tempdir().unwrap();
        let mut file = make(folder.path(), "-c:v mpeg4 in.mp4");
        file.truncate(file.len() / 2);
        av::Ffmpeg::load().unwrap();
        let before = MESSAGES.load(Ordering::SeqCst);
        let message = Reader::from_bytes(file).unwrap_err().to_string();
        assert!(message.contains("index is missing"), "{message}");
        assert!(MESSAGES.load(Ordering::SeqCst) > before);
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn damaged_frames_are_a_warning() {
        let folder = tempfile::tempdir().unwrap();
        let mut silent = Vec::new();
        for codec in [
            "libx264 -preset veryfast",
            "libx265 -preset ultrafast -x265-params log-level=none",
            "mpeg2video",
            "mpeg4",
            "mjpeg",
            "prores",
        ] {
            let mut file = make(folder.path(), &format!("-c:v {codec} in.mov"));
            assert!(!has_damage(Reader::from_bytes(file.clone())), "{codec}");
            for eighth in 2..6 {
                let start = file.len() * eighth / 8;
                file[start..start + 200].fill(0xfe);
                file[start + 200..start + 400].fill(0);
            }
            silent.extend((!has_damage(Reader::from_bytes(file))).then_some(codec));
        }
        assert_eq!(silent, [""; 0]);
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn matroska_that_is_wiped_is_a_warning_and_that_is_cut_off_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let file = make(folder.path(), "-c:v libx264 -cluster_time_limit 400 in.mkv");
        assert!(!has_damage(Reader::from_bytes(file.clone())));

        let clusters = file
            .windows(4)
            .enumerate()
            .filter(|(_, id)| id == b"\x1f\x43\xb6\x75");
        let clusters = Vec::from_iter(clusters.map(|(place, _)| place));
        let mut wiped = file.clone();
        wiped[clusters[2]..clusters[4]].fill(0);
        assert!(has_damage(Reader::from_bytes(wiped)));

        let last = Reader::from_bytes(file[..clusters[4]].to_vec())
            .unwrap()
            .last();
        assert!(matches!(last, Some(Err(Error::CutOff(_)))), "{last:?}");
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn a_playlists_missing_segment_is_a_warning() {
        let folder = tempfile::tempdir().unwrap();
        make(
            folder.path(),
            "-c:v libx264 -hls_time 0.4 -hls_list_size 0 in.m3u8",
        );
        assert!(!has_damage(Reader::open(folder.path().join("in.m3u8"))));
        fs::remove_file(folder.path().join("in3.ts")).unwrap();
        assert!(has_damage(Reader::open(folder.path().join("in.m3u8"))));
    }
}
