//! When a `PictureConverter` decodes a JPEG at a fraction of its size, and what it asks of a GPU.

use libjpeg_turbo_rs::{Encoder, PixelFormat};
use media::{Kind, PictureConverter};

/// Waves of colour under some noise.
fn photo(width: usize, height: usize, is_progressive: bool) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let rgb = Vec::from_iter((0..3 * width * height).map(|index| {
        let x = (index / 3 % width) as f32;
        let y = (index / 3 / width) as f32;
        let wave = (x / 23.0 + y / 31.0 + (index % 3) as f32).sin();
        (110.0 + 70.0 * wave) as u8 + random.u8(..30)
    }));
    let encoder = Encoder::new(&rgb, width, height, PixelFormat::Rgb);
    encoder.progressive(is_progressive).encode().unwrap()
}

/// The largest difference between the frames for a JPEG and for a PNG, which always gets a whole decode.
fn difference(file: &[u8], chain: &str) -> u8 {
    let [for_jpeg, for_png] = [Kind::Jpeg, Kind::Png].map(|kind| {
        let converter = PictureConverter::new([(kind, chain.parse().unwrap())], None).unwrap();
        converter.convert(file).unwrap().outputs.remove(0).1
    });
    assert_eq!(for_jpeg.desc(), for_png.desc(), "{chain}");
    let pairs = for_jpeg.as_bytes().iter().zip(for_png.as_bytes());
    pairs.map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

#[test]
fn a_thumbnail_from_a_smaller_decode_is_within_two_codes() {
    for is_progressive in [false, true] {
        let file = photo(776, 584, is_progressive);
        for chain in [
            "scale=30:-2",
            "scale=iw/13:-2,transpose",
            "scale=120:90:flags=lanczos,crop=50:50",
        ] {
            let difference = difference(&file, chain);
            assert!((1..=2).contains(&difference), "{chain}: {difference}");
        }
    }
}

#[test]
fn any_other_job_gets_a_whole_decode() {
    let file = photo(776, 584, false);
    for chain in [
        "scale=130:-2",
        "scale=30:400",
        "crop=400:400,scale=30:30",
        "scale=30:-2:flags=neighbor",
        "scale=30:-2:use_filters=0",
        "scale=30:-2,scale=300:-2",
    ] {
        assert_eq!(difference(&file, chain), 0, "{chain}");
    }
    assert_eq!(difference(&photo(777, 584, false), "scale=30:-2"), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_gpu_decodes_baseline_jpegs_in_memory_that_is_reused_and_filters_the_rest() {
    let fake = fake_driver::FakeDriver::new();
    let outputs = [(Kind::Jpeg, "scale=30:-2".parse().unwrap())];
    let converter = PictureConverter::new(outputs, Some(&fake.context())).unwrap();
    let launches = |file: &[u8]| {
        converter.convert(file).unwrap();
        fake.take_launches().len()
    };
    let baseline = photo(200, 120, false);
    let of_filter = launches(&photo(200, 120, true));
    assert!(of_filter > 0);
    assert_eq!(launches(&baseline), 9 + of_filter);
    let live = fake.live();
    for _ in 0..5 {
        launches(&baseline);
    }
    assert_eq!(fake.live(), live);
    assert_eq!(fake.take_violations(), [""; 0]);
}
