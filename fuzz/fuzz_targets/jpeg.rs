//! Any bytes keep the JPEG kernels in bounds, and a crop has the pixels of the whole picture.

#![no_main]

use jpeg::cuda_filters::Rect;
use jpeg::{Header, Input};

/// The kernels are slow on the host, and larger pictures reach no other code.
const MOST_PIXELS: u32 = 1 << 16;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(header) = Header::read(file) else {
        return;
    };
    let size = header.size();
    if size.width * size.height > MOST_PIXELS {
        // The plan must still take it or refuse it.
        jpeg::testing::Plan::new(&[Input::new(file)]).unwrap();
        return;
    }
    let edges = file
        .last_chunk::<4>()
        .unwrap()
        .map(|byte| f32::from(byte % 64));
    // This panics at any access out of bounds.
    let results = jpeg_host_kernels::decode(&[Input::new(file), Input::new(file).with_crop(edges)]);
    let Ok((_, whole)) = &results[0] else {
        return;
    };
    assert_eq!(whole.desc().size(), size);
    let (picture, part) = results[1].as_ref().unwrap();
    if header.turn().is_none() {
        let Rect { x, y, width, .. } = picture.crop();
        let whole_rows = whole
            .as_bytes()
            .chunks(3 * size.width as usize)
            .skip(y as usize);
        for (row, whole_row) in part.as_bytes().chunks(3 * width as usize).zip(whole_rows) {
            assert_eq!(row, &whole_row[3 * x as usize..][..row.len()]);
        }
    }
});
