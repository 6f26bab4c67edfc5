//! Seeded properties of the JPEG and PNG readers.

use fastrand::Rng;
use png::chunk;

use crate::samples::{
    PROGRESSIVE, flat_jpeg, flat_png, noisy_jpeg, png_with, with_index, with_segment,
};
use crate::support::{Folder, stderr};

const ROUNDS: u64 = 1500;

/// Bytes that mean something to a reader.
const WORDS: [&[u8]; 9] = [
    b"\xff\xd8\xff",
    b"\xff\xd9",
    b"\xff\xda",
    b"\xff\xd0",
    b"\xff\xe1\0\x01",
    b"\xff\xff\xff\xff",
    b"\0\0\0\0",
    b"\0\0\0\0IEND",
    b"\x89PNG\r\n\x1a\n",
];

fn samples() -> Vec<Vec<u8>> {
    let map = flat_jpeg(0);
    let exif = b"Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    vec![
        noisy_jpeg(),
        PROGRESSIVE.to_vec(),
        with_segment(&flat_jpeg(40), 0xe1, exif),
        with_segment(&flat_jpeg(40), 0xdd, &[0, 1]),
        [with_index(&flat_jpeg(40), b"II", &[map.len()]), map].concat(),
        flat_png(90),
        png_with(&[(chunk::gAMA, &[0, 1, 0, 0]), (chunk::eXIf, &exif[6..])]),
    ]
}

fn damage(file: &mut Vec<u8>, rng: &mut Rng) {
    // Half of the damage is to the first headers, where a byte changes most.
    let reach = if rng.bool() { 200 } else { file.len() };
    let at = rng.usize(..=reach.min(file.len()));
    let end = file.len().min(at + rng.usize(..4));
    match rng.u8(..8) {
        0 => file.truncate(at),
        1 => file[at..].fill(0),
        2 => drop(file.drain(at..end)),
        3 | 4 => drop(file.splice(at..end, rng.choice(WORDS).unwrap().to_vec())),
        _ => rng.fill(&mut file[at..end]),
    }
}

#[test]
fn damaged_pictures_are_read_or_refused_and_leave_no_panic() {
    let samples = samples();
    let mut accepted = 0;
    for seed in 0..ROUNDS {
        let mut rng = Rng::with_seed(seed);
        let mut file = Vec::new();
        for _ in 0..rng.u8(1..3) {
            file.extend(rng.choice(&samples).unwrap());
        }
        // With its first bytes whole, the file is never handed to FFmpeg.
        let mut rest = file.split_off(4);
        for _ in 0..rng.u8(1..4) {
            damage(&mut rest, &mut rng);
        }
        let folder = Folder::with("in", [file, rest].concat());
        let output = folder.command("-i in -o out.raw").output().unwrap();
        let message = stderr(&output);
        assert!(
            matches!(output.status.code(), Some(0 | 1)) && !message.contains("panicked"),
            "seed {seed}: {}: {message}",
            output.status
        );
        accepted += u64::from(output.status.success());
    }
    assert!(
        (ROUNDS / 20..ROUNDS * 19 / 20).contains(&accepted),
        "{accepted} were accepted"
    );
}
