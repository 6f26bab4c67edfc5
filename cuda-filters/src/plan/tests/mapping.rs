//! Places in the output, and where they are in the source.

use super::{crop, frame, plan};
use crate::{
    Error, Fit, FrameDesc, Op, Pad, PixelFormat as F, Rect, Region, Resampler, Rounding, Size,
    Sizing, Slots, Turn,
};

#[test]
fn the_first_corner_follows_each_turn() {
    for (turn, corner) in [
        (Turn::CclockFlip, [0.0, 0.0]),
        (Turn::Clock, [0.0, 48.0]),
        (Turn::Cclock, [64.0, 0.0]),
        (Turn::ClockFlip, [64.0, 48.0]),
        (Turn::Reversal, [64.0, 48.0]),
        (Turn::Hflip, [64.0, 0.0]),
        (Turn::Vflip, [0.0, 48.0]),
    ] {
        let mapping = plan(frame(F::NV12), &[Op::Turn(turn)]).mapping();
        assert_eq!(mapping.to_source([0.0, 0.0]), corner, "{turn:?}");
    }
}

#[test]
fn boxes_go_back_through_several_passes() {
    let ops = [
        crop(8, 4, 32, 16),
        Op::scale(64, 64),
        Op::Turn(Turn::Clock),
        Op::scale(8, 16),
        Op::Pad(Pad::new(20, 20).at(4, 2)),
    ];
    let plan = plan(frame(F::NV12), &ops);
    assert_eq!(plan.pass_count(), 2);
    let mapping = plan.mapping();
    assert_eq!(
        mapping.box_to_source([4.0, 2.0, 12.0, 18.0]),
        [8.0, 4.0, 40.0, 20.0]
    );
    assert_eq!(mapping.to_source([5.0, 5.0]), [14.0, 18.0]);
    assert_eq!(mapping.to_output([14.0, 18.0]), [5.0, 5.0]);
    assert_eq!(
        mapping.to_source([0.0, 0.0]),
        [4.0, 28.0],
        "padding is not clamped"
    );
}

#[test]
fn a_frames_own_crop_moves_the_mapping() {
    let source = frame(F::NV12).with_crop(Rect::new(2, 2, 32, 32)).unwrap();
    let plan = plan(source, &[Op::scale(16, 16)]);
    let whole = [0.0, 0.0, 16.0, 16.0];
    assert_eq!(plan.mapping().box_to_source(whole), [2.0, 2.0, 34.0, 34.0]);
    let moved = plan.mapping_for(Rect::new(9, 7, 48, 8)).unwrap();
    assert_eq!(moved.box_to_source(whole), [9.0, 7.0, 57.0, 15.0]);
    let overhanging = plan.mapping_for(Rect::new(u32::MAX, 0, 48, 8));
    assert!(matches!(overhanging, Err(Error::Crop { .. })));
}

#[test]
fn a_centre_crop_is_planned_as_the_rectangle_in_the_middle() {
    let centre = |width, height| Op::CropCenter(Size::new(width, height));
    let odd = crop(0, 0, 63, 48);
    for (before, centre, rectangle) in [
        (Op::scale(32, 24), centre(21, 24), crop(5, 0, 21, 24)),
        (Op::Turn(Turn::Hflip), centre(31, 8), crop(16, 20, 31, 8)),
        (Op::Turn(Turn::Clock), centre(8, 7), crop(20, 28, 8, 7)),
    ] {
        let explained = |last| plan(frame(F::NV12), &[odd, before, last]).to_string();
        assert_eq!(explained(centre), explained(rectangle));
    }
    let too_wide = centre(65, 8).describe(&frame(F::NV12));
    assert!(matches!(too_wide, Err(Error::Crop { .. })));
}

/// These are the sizes and offsets of torchvision's `Resize` and `CenterCrop`. It takes the long
/// side as `int(short * long / old_short)`, and an offset as `int(round(margin / 2))`.
#[test]
fn plans_and_regions_round_as_torchvision_does() {
    for (size, short, scaled, corner) in [
        ([640, 480], 224, [298, 224], [37, 0]),
        ([640, 480], 256, [341, 256], [58, 16]),
        ([500, 333], 256, [384, 256], [80, 16]),
        ([333, 500], 224, [224, 336], [0, 56]),
        ([225, 224], 224, [225, 224], [0, 0]),
        ([227, 224], 224, [227, 224], [2, 0]),
        ([224, 229], 224, [224, 229], [0, 2]),
        ([224, 231], 224, [224, 231], [0, 4]),
    ] {
        let source = FrameDesc::new(F::RGB24, size[0], size[1]).unwrap();
        let sizing = Sizing::fill(short, short).with_rounding(Rounding::Torchvision);
        let ops = [
            Op::Scale(sizing, Resampler::BILINEAR),
            Op::CropCenterRounded(Size::new(224, 224), Rounding::Torchvision),
        ];
        assert_eq!(ops[0].describe(&source).unwrap().size().sides(), scaled);
        let slots = Slots::new(F::RGB24, 224, 224)
            .with_fit(Fit::ResizeAndCenterCrop(short))
            .with_rounding(Rounding::Torchvision);
        let region = Region::whole(0, &source);
        for mapping in [
            plan(source, &ops).mapping(),
            slots.mapping(&region).unwrap(),
        ] {
            let [start, end] = [[0, 0], size]
                .map(|place| mapping.to_output(place.map(f64::from)))
                .map(|place| place.map(|sample| sample.round() as i32));
            assert_eq!(start.map(|sample| -sample), corner, "{size:?}");
            let sides = [0, 1].map(|d| (end[d] - start[d]) as u32);
            assert_eq!(sides, scaled, "{size:?}");
        }
    }
}

#[test]
fn other_roundings_take_offsets_down_and_differ_in_their_sides() {
    for (rounding, width) in [(Rounding::Nearest, 299), (Rounding::Transformers, 298)] {
        let sizing = Sizing::fill(224, 224).with_rounding(rounding);
        let scaled = sizing.resolve(Size::new(640, 480), None).unwrap();
        assert_eq!(scaled, Size::new(width, 224));
        let centre = Op::CropCenterRounded(Size::new(61, 41), rounding);
        let mapping = plan(frame(F::RGB24), &[centre]).mapping();
        assert_eq!(mapping.to_source([0.0, 0.0]), [1.0, 3.0]);
    }
}
