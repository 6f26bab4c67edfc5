//! Places in the output, and where they are in the source.

use super::{crop, frame, plan};
use crate::{Error, Op, Pad, PixelFormat as F, Rect, Size, Turn};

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
    let (plan, whole) = (plan(source, &[Op::scale(16, 16)]), [0.0, 0.0, 16.0, 16.0]);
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
