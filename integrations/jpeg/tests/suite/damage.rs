//! A file that cannot be decoded is found, and does not harm the rest of its batch.

use jpeg::{Input, Refusal};

use crate::files::{
    KINDS, Photo, S420, START_OF_FRAME, body_of, inserted, patched, scan_of, with_size,
};
use crate::rig::{Case, Decode, assert_exact, decode_cases, on_both_machines, refusal};

on_both_machines!(
    a_scan_that_is_cut_anywhere_is_damaged,
    known_damage_fails_alone,
    damage_outside_the_crop_is_found,
    a_scan_that_never_falls_into_step_fails_alone,
    a_changed_scan_is_refused_or_exact,
    any_changed_bytes_stay_in_bounds,
    a_batch_may_have_nothing_to_decode,
);

fn a_scan_that_is_cut_anywhere_is_damaged(decode: Decode) {
    let mut cases = Vec::new();
    for restart_mcus in [0, 2] {
        let photo = Photo::new(40, 24, 20);
        let file = photo
            .encoder(S420)
            .restart_blocks(restart_mcus)
            .encode()
            .unwrap();
        for length in scan_of(&file)..file.len() - 2 {
            let ending: &[u8] = if length % 2 == 0 { b"\xff\xd9" } else { b"" };
            cases.push((
                format!("cut at {length}"),
                [&file[..length], ending].concat(),
            ));
        }
    }
    for ((name, _), decoded) in cases.iter().zip(decode_cases(decode, &cases)) {
        assert!(
            matches!(refusal(&decoded), Some(Refusal::Damaged(_))),
            "{name}"
        );
    }
}

fn known_damage_fails_alone(decode: Decode) {
    let photo = Photo::new(128, 96, 20);
    let plain = photo.encode(S420);
    let middle = (scan_of(&plain) + plain.len()) / 2;
    let end = plain.len() - 2;
    let marked = photo.encoder(S420).restart_blocks(5).encode().unwrap();
    let scan = scan_of(&marked);
    let restart = scan
        + marked[scan..]
            .windows(2)
            .position(|two| two == b"\xff\xd2")
            .unwrap();
    let interval = body_of(&marked, 0xdd);
    let damaged = [
        (
            "bits that are no code",
            inserted(&plain, middle, &b"\xff\0".repeat(6)),
        ),
        (
            "a marker in the scan",
            inserted(&plain, middle, b"\xff\xd0"),
        ),
        (
            "a missing part",
            [&plain[..middle], &plain[middle + 700..]].concat(),
        ),
        (
            "zeros for a second half",
            patched(&plain, middle, &vec![0; plain.len() - middle]),
        ),
        ("a byte too many", inserted(&plain, end, &[0])),
        ("chunks too many", inserted(&plain, end, &[0x24; 600])),
        ("too few rows declared", with_size(&plain, 128, 64)),
        ("too many rows declared", with_size(&plain, 128, 112)),
        (
            "huge coefficients",
            patched(&plain, body_of(&plain, 0xdb) + 1, &[255; 64]),
        ),
        (
            "a wrong restart marker",
            patched(&marked, restart, b"\xff\xd4"),
        ),
        (
            "a lost restart marker",
            patched(&marked, restart, b"\x12\x34"),
        ),
        (
            "an empty interval",
            inserted(&marked, restart + 2, b"\xff\xd3"),
        ),
        (
            "a longer interval declared",
            patched(&marked, interval, &[0, 6]),
        ),
    ];
    let inputs = damaged
        .iter()
        .flat_map(|(_, file)| [Input::new(file), Input::new(&plain)]);
    let results = decode(&Vec::from_iter(inputs));
    for ((name, _), pair) in damaged.iter().zip(results.chunks(2)) {
        let found = refusal(&pair[0]);
        assert!(
            matches!(found, Some(Refusal::Damaged(_))),
            "{name}: {found:?}"
        );
        assert_exact(&format!("the file after {name}"), &plain, &pair[1]);
    }
}

fn damage_outside_the_crop_is_found(decode: Decode) {
    let file = Photo::new(128, 96, 20).encode(S420);
    let cut = &file[..file.len() - 40];
    let results = decode(&[Input::new(cut).with_crop([0.0, 0.0, 8.0, 8.0])]);
    assert!(matches!(refusal(&results[0]), Some(Refusal::Damaged(_))));
}

fn a_scan_that_never_falls_into_step_fails_alone(decode: Decode) {
    let sound = Photo::new(64, 48, 20).encode(S420);
    let endless = Photo::new(800, 600, 25).encode_with_one_code();
    let results = decode(&[Input::new(&sound), Input::new(&endless), Input::new(&sound)]);
    assert_exact("the file before", &sound, &results[0]);
    assert_eq!(refusal(&results[1]), Some(Refusal::OutOfStep));
    assert_exact("the file after", &sound, &results[2]);
}

/// Files of each kind, with up to three bytes changed at or after `first(file)`.
fn changed_files(first: fn(&[u8]) -> usize) -> Vec<Case> {
    let mut random = fastrand::Rng::with_seed(3);
    let photo = Photo::new(48, 40, 20);
    let mut cases = Vec::new();
    for (kind, restart_mcus) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 2)]) {
        let sound = photo
            .encoder(kind)
            .restart_blocks(restart_mcus)
            .encode()
            .unwrap();
        for _ in 0..60 {
            let mut file = sound.clone();
            for _ in 0..random.usize(1..=3) {
                file[random.usize(first(&sound)..sound.len() - 2)] ^= 1 << random.u8(..8);
            }
            cases.push((format!("{kind:?}, case {}", cases.len()), file));
        }
    }
    cases
}

/// A JPEG has no checksum, so many changes leave a scan that is sound but shows something else.
fn a_changed_scan_is_refused_or_exact(decode: Decode) {
    let cases = changed_files(scan_of);
    let mut refused = 0;
    for ((name, file), decoded) in cases.iter().zip(decode_cases(decode, &cases)) {
        match refusal(&decoded) {
            Some(Refusal::Damaged(_)) => refused += 1,
            _ => assert_exact(name, file, &decoded),
        }
    }
    assert!(
        (100..cases.len() - 100).contains(&refused),
        "{refused} were refused"
    );
}

/// The host's machine checks each access. On a GPU, run this under compute-sanitizer.
fn any_changed_bytes_stay_in_bounds(decode: Decode) {
    let sound = Photo::new(48, 40, 20).encode(S420);
    let mut cases = changed_files(|file| body_of(file, START_OF_FRAME));
    let mut random = fastrand::Rng::with_seed(4);
    for length in [10, 300, 70_000] {
        let mut file = sound[..scan_of(&sound)].to_vec();
        file.extend((0..length).map(|_| random.u8(..255)));
        cases.push((format!("{length} random bytes"), file));
    }
    let between = cases
        .into_iter()
        .flat_map(|case| [case, ("sound".into(), sound.clone())]);
    let cases = Vec::from_iter(between);
    for (pair, results) in cases.chunks(2).zip(decode_cases(decode, &cases).chunks(2)) {
        assert_exact(
            &format!("the file after {}", pair[0].0),
            &sound,
            &results[1],
        );
    }
}

fn a_batch_may_have_nothing_to_decode(decode: Decode) {
    assert!(decode(&[]).is_empty());
    let results = decode(&[Input::new(b"<html>"), Input::new(b"")]);
    assert_eq!(
        Vec::from_iter(results.iter().map(refusal)),
        [Some(Refusal::NotJpeg); 2]
    );
}
