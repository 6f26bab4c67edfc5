//! Several decoders give the frames that one does: for the program, and for chosen frames.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::thread;

use av::{Item, Reader};
use cuda_core::{Context, Device};
use cuda_filters::{Backend, Converter, FrameRef, Op, PixelFormat};
use fastrand::Rng;
use media::{Clip, DecoderLimits, Decoders, Failure, Scheduler, Selection, Video};

use super::{AV1, H264, HEVC10, VP9, find};
use crate::support::{Folder, stderr};

/// NVDEC takes nothing much smaller.
const CARD: &str = "-f lavfi -i testsrc2=s=192x144:r=25:d=5";

/// Each kind of stream whose cuts could go wrong. The last ones are never cut.
const KINDS: [&str; 17] = [
    "closed.mp4",
    "open.mp4",
    "open.ts",
    "open-hevc.mkv",
    "layers.mp4",
    "vp9.webm",
    "av1.mp4",
    "uneven.mkv",
    "trimmed.mp4",
    "resizing.ts",
    "sets-once.ts",
    "mid-gop.ts",
    "mpeg2.ts",
    "refresh.mp4",
    "mistimed.mp4",
    "old.mpg",
    "xvid.avi",
];

fn make(folder: &Folder, name: &str) {
    let encode =
        |options: &str, name: &str| drop(folder.ffmpeg(&format!("{CARD} {options} {name}")));
    let closed = format!("{H264} -g 20");
    let open = format!("{H264} -x264-params keyint=20:open-gop=1:b-adapt=0");
    match name {
        "closed.mp4" => encode(&closed, name),
        "open.mp4" | "open.ts" => encode(&open, name),
        "open-hevc.mkv" => encode(&format!("{HEVC10}:keyint=22:min-keyint=22"), name),
        "layers.mp4" => encode(&format!("{HEVC10}:keyint=22:temporal-layers=2"), name),
        "vp9.webm" => encode(
            &format!("{VP9} -g 30 -auto-alt-ref 1 -lag-in-frames 16"),
            name,
        ),
        "av1.mp4" => encode(&format!("{AV1} -g 30"), name),
        "uneven.mkv" => encode(
            &format!("-vf select=lt(mod(n\\,7)\\,4) -fps_mode vfr {closed}"),
            name,
        ),
        "mpeg2.ts" | "old.mpg" => encode("-c:v mpeg2video -bf 2 -q:v 4", name),
        "xvid.avi" => encode("-c:v mpeg4 -bf 2 -q:v 4", name),
        "refresh.mp4" => encode(
            &format!("{H264} -x264-params keyint=16:intra-refresh=1"),
            name,
        ),
        "trimmed.mp4" => {
            encode(&open, "whole.mp4");
            folder.ffmpeg(&format!("-ss 1.1 -i whole.mp4 -c copy {name}"));
        }
        "mistimed.mp4" => {
            encode(&closed, "whole.mp4");
            folder.ffmpeg(&format!("-i whole.mp4 -c copy -bsf:v setts=pts=DTS {name}"));
        }
        "resizing.ts" => {
            encode(&format!("-t 2 {closed}"), "first.ts");
            encode(&format!("-t 3 -s 256x160 {closed}"), "second.ts");
            folder.write(
                name,
                [folder.read("first.ts"), folder.read("second.ts")].concat(),
            );
        }
        // The parameter sets change half way, and no later key frame repeats them.
        "sets-once.ts" => {
            let parts = ["-coder cavlc", "-coder cabac"].map(|coder| {
                encode(&format!("-t 2.5 {closed} {coder}"), "part.ts");
                without_repeated_sets(folder.read("part.ts"))
            });
            folder.write(name, parts.concat());
        }
        "mid-gop.ts" => {
            encode(&open, "whole.ts");
            let whole = folder.read("whole.ts");
            folder.write(name, &whole[whole.len() / 188 / 5 * 188..]);
        }
        _ => unreachable!("{name}"),
    }
}

/// Turns each SPS and PPS but the first into a unit that decoders ignore.
fn without_repeated_sets(mut stream: Vec<u8>) -> Vec<u8> {
    for header in [0x67, 0x68] {
        let places = (0..stream.len() - 4).filter(|&at| stream[at..at + 4] == [0, 0, 1, header]);
        let repeats = Vec::from_iter(places.skip(1));
        assert!(repeats.len() > 1);
        repeats
            .into_iter()
            .for_each(|at| stream[at + 3] = 0x60 | 30);
    }
    stream
}

/// Rayon's threads must stay free, as the decoders' threads convert frames on them.
fn for_each_kind(check: impl Fn(&Folder, &str) + Sync) {
    let check_all = |names: &[&str]| {
        for name in names {
            let folder = Folder::new();
            make(&folder, name);
            check(&folder, name);
        }
    };
    thread::scope(|scope| {
        for names in KINDS.chunks(3) {
            scope.spawn(|| check_all(names));
        }
    });
}

fn check_program(backend: &str) {
    for_each_kind(|folder, name| {
        for chain in ["null", "fps=2", "fps=0.4:round=up"] {
            for part in ["", " --seek 0.9 --duration 2.5"] {
                // An output that takes every frame keeps any from being skipped.
                let call = format!("--backend {backend} -i {name}{part} --vf {chain} -o");
                let plain =
                    folder.succeed(&format!("--decoders 1 {call} one.raw --vf null -o all.raw"));
                let spread = folder.succeed(&format!("--decoders 5 {call} many.raw"));
                assert!(folder.read("one.raw") == folder.read("many.raw"), "{call}");
                let [plain, spread] = [plain, spread].map(|it| stderr(&it).contains("warning"));
                assert_eq!(plain, spread, "{call}");
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_program_gives_the_same_frames_with_any_number_of_decoders() {
    check_program("cpu");
}

/// A frame's samples, in a layout that does not depend on its decoder.
fn samples(frame: FrameRef<'_>) -> Vec<u8> {
    let format = match frame.desc().format().word_bytes() {
        1 => PixelFormat::YUV420P,
        _ => PixelFormat::YUV420P10LE,
    };
    let converter = Converter::new(&[Op::format(format)], Backend::Cpu);
    converter
        .convert(frame.with_turn(None))
        .unwrap()
        .as_bytes()
        .to_vec()
}

/// Each frame's time from the first, and its samples.
fn plain_decode(folder: &Folder, name: &str) -> Vec<(f64, Vec<u8>)> {
    let frames = Reader::open(folder.path(name))
        .unwrap()
        .filter_map(|item| match item.unwrap() {
            Item::Frame(frame) => Some((frame.time().seconds(), samples(frame.view().unwrap()))),
            _ => None,
        });
    let frames = Vec::from_iter(frames);
    let first = frames[0].0;
    frames
        .into_iter()
        .map(|(time, frame)| (time - first, frame))
        .collect()
}

/// The frames of each clip, in their order, and the clips that have failed. All the requests are made
/// before any is awaited.
fn fetch(decoders: &Decoders, requests: &[Vec<Clip>]) -> (Vec<Vec<u8>>, Vec<Failure>) {
    let mut scheduler = Scheduler::new(decoders);
    let frames = Arc::new(Mutex::new(BTreeMap::new()));
    let pending = requests.iter().enumerate().map(|(request, clips)| {
        let frames = frames.clone();
        scheduler.request(clips, move |delivery| {
            let samples = samples(delivery.frame.view()?);
            for place in delivery.places {
                let key = (request, place.clip, place.position);
                assert!(
                    frames
                        .lock()
                        .unwrap()
                        .insert(key, samples.clone())
                        .is_none()
                );
            }
            Ok(())
        })
    });
    let failures = Vec::from_iter(pending)
        .into_iter()
        .flat_map(|it| it.wait())
        .collect();
    let frames = std::mem::take(&mut *frames.lock().unwrap());
    (frames.into_values().collect(), failures)
}

fn clip(video: &Video, numbers: &[usize]) -> Clip {
    video.clip(Selection::Numbers(
        numbers.iter().map(|&it| it as i64).collect(),
    ))
}

fn pool(gpu: Option<&Context>, decoders: usize) -> Decoders {
    Decoders::new(
        gpu,
        &DecoderLimits::default().with_decoders(NonZero::new(decoders)),
    )
    .unwrap()
}

fn check_chosen_frames(gpu: Option<&Context>) {
    // The files share these, so each decoder goes on from one file to another.
    let pools = [pool(gpu, 1), pool(gpu, 4)];
    for_each_kind(|folder, name| {
        let plain = plain_decode(folder, name);
        let video = Video::from_path(folder.path(name));
        let times = video.open().unwrap().times();
        assert_eq!(times.len(), plain.len(), "{name}");
        for (time, (wanted, _)) in times.iter().zip(&plain).filter(|_| name != "mistimed.mp4") {
            assert!(
                (time.seconds() - wanted).abs() < 1e-6,
                "{name}: {time} is not {wanted}"
            );
        }
        let mut rng = Rng::with_seed(1);
        let all = Vec::from_iter(0..plain.len());
        let scattered = Vec::from_iter((0..12).map(|_| rng.usize(..plain.len())));
        let backwards = Vec::from_iter(all.iter().rev().step_by(3).copied());
        // MPEG-2 leaves a decoder some freedom.
        let is_exact = gpu.is_none() || name != "mpeg2.ts";
        let is_right = |(got, &number): (&Vec<u8>, &usize)| {
            let wanted = &plain[number].1;
            got == wanted || !is_exact && got.iter().zip(wanted).all(|(a, b)| a.abs_diff(*b) <= 4)
        };
        for (numbers, size) in [
            (&all, 1),
            (&all, 7),
            (&all, 500),
            (&scattered, 12),
            (&backwards, 1),
        ] {
            let requests = Vec::from_iter(numbers.chunks(size).map(|it| vec![clip(&video, it)]));
            for decoders in &pools {
                let (frames, failures) = fetch(decoders, &requests);
                assert!(failures.is_empty(), "{name}: {}", failures[0]);
                assert_eq!(frames.len(), numbers.len(), "{name}");
                let wrong = frames.iter().zip(numbers).find(|&pair| !is_right(pair));
                assert_eq!(wrong.map(|it| it.1), None, "{name}, {size} at a time");
            }
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn chosen_frames_are_those_of_a_plain_decode() {
    check_chosen_frames(None);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bad_file_and_a_damaged_gop_fail_alone() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{CARD} {H264} -g 25 -sc_threshold 0 -movflags faststart good.mp4"
    ));
    let plain = plain_decode(&folder, "good.mp4");
    let mut bytes = folder.read("good.mp4");
    folder.write("cut.mp4", &bytes[..bytes.len() / 2]);
    folder.write("text.mp4", b"<html>");
    let place: usize = folder.probe("good.mp4", "v", "packet=pos")[50]
        .parse()
        .unwrap();
    assert!(place > find(&bytes, b"mdat", 0));
    bytes[place + 40..place + 900].fill(0);
    folder.write("damaged.mp4", &bytes);

    let names = ["good.mp4", "absent.mp4", "text.mp4", "cut.mp4", "good.mp4"];
    let mut clips =
        Vec::from_iter(names.map(|name| clip(&Video::from_path(folder.path(name)), &[3])));
    clips[4].selection = Selection::Numbers(vec![125]);
    let damaged = Video::from_bytes(bytes);
    clips.extend([49, 60, 80].map(|number| clip(&damaged, &[number])));
    let (frames, failures) = fetch(&pool(None, 2), &[clips]);
    assert!(frames == [3, 49, 80].map(|number| plain[number].1.clone()));
    let causes = [
        (1, "absent.mp4: "),
        (2, "text.mp4: "),
        (3, "cut.mp4: it is cut off"),
        (4, "no frame 125"),
        (6, "frame 60 is damaged"),
    ];
    assert_eq!(failures.len(), causes.len(), "{failures:?}");
    for (failure, (clip, cause)) in failures.iter().zip(causes) {
        assert!(
            failure.clip == clip && failure.to_string().contains(cause),
            "{failure}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_file_that_has_changed_since_it_was_indexed_is_refused() {
    let folder = Folder::new();
    make(&folder, "closed.mp4");
    let video = Video::from_path(folder.path("closed.mp4"));
    video.open().unwrap();
    folder.ffmpeg(&format!("{CARD} {H264} closed.mp4"));
    let (_, failures) = fetch(&pool(None, 1), &[vec![clip(&video, &[0])]]);
    assert!(
        failures[0].to_string().contains("it has changed"),
        "{}",
        failures[0]
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_request_that_goes_on_in_the_same_gop_starts_no_new_run() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {H264} -g 100 -sc_threshold 0 in.mp4"));
    let video = Video::from_path(folder.path("in.mp4"));
    video.open().unwrap();
    let mut scheduler = Scheduler::new(&pool(None, 2));
    let numbers = Vec::from_iter(0..125);
    let requests = numbers
        .chunks(30)
        .map(|it| scheduler.request(&[clip(&video, it)], |_| Ok(())));
    let requests = Vec::from_iter(requests);
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| it.run_count())),
        [1, 0, 0, 1, 0]
    );
    assert!(requests.into_iter().all(|it| it.wait().is_empty()));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_reader_gives_few_frames_beside_those_that_are_wanted() {
    let folder = Folder::new();
    make(&folder, "open.mp4");
    let reader = Reader::open(folder.path("open.mp4")).unwrap();
    let mut reader = reader.with_decoders(DecoderLimits::default());
    reader.skip_frames(|time, next| (time.seconds()..next.seconds()).contains(&3.01));
    let numbers = reader.map(|item| match item.unwrap() {
        Item::Frame(frame) => (frame.time().seconds() * 25.0).round() as usize,
        other => panic!("{other:?}"),
    });
    let later = Vec::from_iter(numbers.filter(|&number| number > 24));
    assert_eq!(later, [75, 124]);
}

mod on_gpu {
    use super::*;

    #[test]
    #[ignore = "needs FFmpeg and a GPU"]
    fn the_program_gives_the_same_frames_with_any_number_of_decoders() {
        check_program("cuda");
    }

    #[test]
    #[ignore = "needs FFmpeg and a GPU"]
    fn chosen_frames_are_those_of_a_plain_decode() {
        check_chosen_frames(Some(&Context::primary(&Device::new(0).unwrap()).unwrap()));
    }
}
