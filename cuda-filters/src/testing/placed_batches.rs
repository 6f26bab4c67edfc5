//! Batches whose regions each have a size and a place of their own.

use fastrand::Rng;
use itertools::iproduct;

use super::batches::{of_each, slot};
use super::random::Draw;
use super::turned_batches::random_turned_batch;
use super::{Batch, Job, Memory};
use crate::{
    Fit, FrameDesc, Patches, PixelFormat as F, Place, Places, Rect, Size, Standardize, Turn,
};

/// A batch, and a place for each of its regions. The slots' size picks only their default matrix.
pub type PlacedBatch = (Batch, Vec<Place>);

/// Six regions of three sources, the last of which is stored on its side.
fn of_three_sources(source: F, slot: Job, fit: Fit) -> Batch {
    let sources =
        [(150, 97), (33, 60), (40, 24)].map(|(width, height)| Job::new(source, width, height));
    let mut batch = Batch::new(slot, &sources, of_each(&sources));
    batch.source_turns[2] = Some(Turn::Clock);
    batch.fit = fit;
    batch
}

/// Packed frames one after another, from one pixel to many tiles.
pub fn ragged_tensors() -> Vec<PlacedBatch> {
    let sizes = [(28, 14), (301, 70), (1, 1), (17, 150), (64, 32), (3, 5)];
    let batch = |(source, slot, fit, memory): (F, Job, Fit, Memory)| {
        let places = Places::packed(
            slot.output,
            sizes.map(|(width, height)| Size::new(width, height)),
        );
        let batch = Batch {
            memory,
            ..of_three_sources(source, slot, fit)
        };
        (batch, places.unwrap().as_slice().to_vec())
    };
    let tensor = slot(F::RGBPF16, 224, 224).standardize(Standardize::IMAGENET);
    [
        (F::RGB24, tensor, Fit::Stretch, Memory::TIGHT),
        (
            F::NV12,
            slot(F::NV12, 1280, 720),
            Fit::Letterbox,
            Memory::ODD,
        ),
        (
            F::RGB48LE,
            slot(F::YUYV422, 8, 8),
            Fit::CenterCrop,
            Memory::TIGHT,
        ),
    ]
    .map(batch)
    .to_vec()
}

/// Each region in the corner of its own frame of a batch. The frames are filled from the last back.
pub fn padded_batches() -> Vec<PlacedBatch> {
    let sizes = [(50, 40), (31, 40), (50, 17), (16, 16), (1, 33), (49, 39)];
    let batch = |format: F| {
        let frame = FrameDesc::new(format, 50, 40).unwrap();
        let place = |((width, height), n): ((u32, u32), usize)| {
            let whole = Place::new(frame.size()).at(n * frame.packed_bytes());
            whole.with_rect(Rect::new(0, 0, width, height))
        };
        let places = sizes.into_iter().zip((0..sizes.len()).rev()).map(place);
        (
            of_three_sources(F::NV12, slot(format, 50, 40), Fit::Stretch),
            places.collect(),
        )
    };
    [F::RGBPF32, F::RGB24].map(batch).to_vec()
}

/// Rectangles of one frame with odd sides, which touch each other and leave a corner unfilled.
pub fn mosaics() -> Vec<PlacedBatch> {
    let frame = Place::new(Size::new(91, 57)).at(3);
    let columns = [(0, 36), (36, 4), (40, 51)];
    let rows = [(0, 18), (18, 20), (38, 19)];
    let rects =
        iproduct!(rows, columns).map(|((y, height), (x, width))| Rect::new(x, y, width, height));
    let places = Vec::from_iter(rects.skip(3).map(|rect| frame.with_rect(rect)));
    let batch = |format: F| {
        let batch = of_three_sources(F::NV12, slot(format, 91, 57), Fit::Letterbox);
        (batch, places.clone())
    };
    [F::NV12, F::YUV411P, F::YUYV422, F::P010LE, F::BGRA]
        .map(batch)
        .to_vec()
}

/// Pictures of their own sizes, which are padded, cut off, or wholly outside their frames.
pub fn pictures_at_corners() -> Vec<PlacedBatch> {
    let pictures = [
        (31, 17, [0, 0]),
        (90, 70, [-21, -8]),
        (12, 60, [30, -4]),
        (20, 20, [40, 0]),
        (25, 13, [6, 10]),
        (50, 11, [-2, 24]),
    ];
    let batch = |format: F| {
        let places = Places::packed(format, [Size::new(40, 30); 6]).unwrap();
        let places = places.as_slice().iter().zip(pictures);
        let places = places.map(|(place, (width, height, corner))| {
            place.with_picture(Size::new(width, height), corner)
        });
        let batch = of_three_sources(F::NV12, slot(format, 40, 30), Fit::Letterbox);
        (batch, places.collect())
    };
    [F::RGBPF32, F::NV12].map(batch).to_vec()
}

/// Patches whose widths cut a lane's run of four pixels in each way, as stills and as video.
pub fn patches() -> Vec<PlacedBatch> {
    let square = |side| Patches::new(Size::new(side, side));
    let qwen = square(14).with_merge(2).with_frames(2);
    let batch = |(format, patches, is_video, memory): (F, Patches, bool, Memory)| {
        let mut places = Vec::new();
        let mut offset_bytes = 0;
        let times = if is_video { patches.frames } else { 1 };
        let blocks = [(2, 1), (1, 3), (3, 2), (1, 1), (2, 2), (1, 2)];
        for (across, down) in blocks.into_iter().take(6 / times as usize) {
            let width = across * patches.merge * patches.size.width;
            let height = down * patches.merge * patches.size.height;
            let frame = FrameDesc::new(format, width, height).unwrap();
            let place = Place::new(frame.size()).at(offset_bytes);
            let at_time = |time| {
                if is_video {
                    place.with_time(time)
                } else {
                    place
                }
            };
            places.extend((0..times).map(at_time));
            offset_bytes += frame.packed_bytes() * patches.frames as usize;
        }
        let batch = Batch {
            memory,
            patches: Some(patches),
            ..of_three_sources(F::RGB24, slot(format, 8, 8), Fit::Letterbox)
        };
        (batch, places)
    };
    [
        (F::RGBPF32, qwen, false, Memory::TIGHT),
        (F::RGBPF16, qwen, true, Memory::TIGHT),
        (F::RGBP, qwen, false, Memory::ODD),
        (F::RGBF32LE, square(16), false, Memory::TIGHT),
        (F::RGB24, square(7).with_merge(3), false, Memory::TIGHT),
        (
            F::RGBPBF16,
            Patches::new(Size::new(36, 21)),
            false,
            Memory::ODD,
        ),
    ]
    .map(batch)
    .to_vec()
}

pub fn random_places() -> Vec<PlacedBatch> {
    let batch = |seed| {
        let draw = &mut Draw(Rng::with_seed(seed));
        let batch = random_turned_batch(draw);
        let format = batch.slot.output;
        let [across, down] = format.subsampling();
        let mut offset_bytes = 0;
        let places = batch.regions.iter().map(|_| {
            let size = draw.size(70);
            let x = across * draw.0.u32(..4);
            let y = down * draw.0.u32(..4);
            let frame = FrameDesc::new(format, x + size.width, y + size.height).unwrap();
            let place = Place::new(frame.size()).at(offset_bytes);
            offset_bytes += frame.packed_bytes() + draw.0.usize(..3);
            place.with_rect(Rect::new(x, y, size.width, size.height))
        });
        let places = places.collect();
        (batch, places)
    };
    (2000..2040).map(batch).collect()
}
