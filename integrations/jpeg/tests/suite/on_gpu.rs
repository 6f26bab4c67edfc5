//! Decodes on a real GPU for the shared cases, and tests what only a GPU can show.

use std::sync::{LazyLock, Mutex};

use jpeg::cuda_core::{Context, Device, DeviceBuffer, HostRows, Stream};
use jpeg::cuda_filters::{HostFrame, PixelFormat, Region, RegionFilter, Slots};
use jpeg::{Batch, Decoder, Input};

use crate::files::{KINDS, Photo, with_orientation};
use crate::rig::{Decoded, reference};

static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    let device = Device::new(0).expect("this test needs a GPU");
    Context::primary(&device).unwrap()
});
static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::new(&CONTEXT).unwrap());

/// The tests share these, so that each finds memory that another has left full.
static BATCHES: Mutex<Vec<Batch>> = Mutex::new(Vec::new());

pub fn decode(inputs: &[Input<'_>]) -> Vec<Decoded> {
    let stream = Stream::new(&CONTEXT).unwrap();
    let mut batch = BATCHES.lock().unwrap().pop().unwrap_or_default();
    DECODER.decode(&stream, inputs, &mut batch).unwrap();
    let outcomes = batch.outcomes().unwrap();
    let results = batch.pictures().enumerate().map(|(index, picture)| {
        let picture = picture?;
        let frame = download(&stream, &batch, index);
        assert!(
            outcomes[index].is_ok() || frame.as_bytes().iter().all(|&byte| byte == 0),
            "a refused picture is not black"
        );
        outcomes[index].map(|()| (picture, frame))
    });
    let results = results.collect();
    BATCHES.lock().unwrap().push(batch);
    results
}

fn download(stream: &Stream, batch: &Batch, index: usize) -> HostFrame {
    let frame = batch.frame(stream, index).unwrap();
    let plane = frame.planes().next().unwrap();
    let mut pixels = vec![0_u8; frame.desc().packed_bytes()];
    let rows = HostRows {
        offset_bytes: 0,
        pitch_bytes: plane.row_bytes(),
    };
    stream.download_plane(plane, &mut pixels, rows).unwrap();
    HostFrame::from_packed(frame.desc(), pixels).unwrap()
}

/// Twelve batches take turns with three streams and their memory, and nothing is awaited until all
/// are queued.
#[test]
#[ignore = "needs a GPU"]
fn batches_in_flight_go_straight_into_a_region_filter() {
    const SLOT_BYTES: usize = 32 * 32 * 3;
    let filter = RegionFilter::new(&Slots::new(PixelFormat::RGB24, 32, 32)).unwrap();
    let streams = [(); 3].map(|()| Stream::new(&CONTEXT).unwrap());
    let mut batches = [(); 3].map(|()| Batch::new());
    let mut checks = Vec::new();
    for round in 0..12 {
        let photo = Photo::new(200 + 17 * round, 400 - 11 * round, 20);
        let orientation = if round % 2 == 0 { 1 } else { 6 };
        let files = KINDS.map(|kind| with_orientation(&photo.encode(kind), orientation));
        let edges = [10.5 + round as f32, 21.0, 150.0, 180.25];
        let inputs = files
            .each_ref()
            .map(|file| Input::new(file).with_crop(edges));

        let stream = &streams[round % 3];
        let batch = &mut batches[round % 3];
        DECODER.decode(stream, &inputs, batch).unwrap();
        let mut frames = Vec::new();
        let mut regions = Vec::new();
        let mut wanted = vec![0_u8; files.len() * SLOT_BYTES];
        for (index, picture) in batch.pictures().enumerate() {
            let picture = picture.unwrap();
            frames.push(batch.frame(stream, index).unwrap());
            regions.push(picture.in_frame(Region::new(index, edges)));
            let whole = reference(&files[index]);
            let source = whole.view().with_turn(picture.header().turn());
            let slot = &mut wanted[index * SLOT_BYTES..];
            filter
                .run_on_cpu(&[source], &[Region::new(0, edges)], slot)
                .unwrap();
        }
        let mut slots = DeviceBuffer::<u8>::zeroed(stream, wanted.len()).unwrap();
        filter
            .run(
                stream,
                &frames,
                &regions[..],
                slots.view_mut(stream).unwrap(),
            )
            .unwrap();
        checks.push((slots, wanted));
    }
    for (round, (slots, wanted)) in checks.iter().enumerate() {
        let got = slots.to_vec(&streams[0]).unwrap();
        // Each back end of the filter takes one of the two nearest values.
        let first_bad = got.iter().zip(wanted).position(|(a, b)| a.abs_diff(*b) > 1);
        assert_eq!(first_bad, None, "in batch {round}");
    }
}
