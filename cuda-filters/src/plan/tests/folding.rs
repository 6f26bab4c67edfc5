//! Which operations share a pass, and how a plan reads.

use super::{crop, frame, plan};
use crate::{
    Backend, ChromaSiting, Color, ColorTags, Convert, Converter, FrameDesc, HostFrame, Matrix, Op,
    Pad, PixelFormat as F, Range, Standardize, Turn,
};

const CLOCK: Op = Op::Turn(Turn::Clock);
const STANDARDIZE: Op = Op::Standardize(Standardize::IMAGENET);

fn pad(width: u32, height: u32) -> Op {
    Op::Pad(Pad::new(width, height))
}

#[track_caller]
fn assert_passes(count: usize, chains: &[&[Op]]) {
    for ops in chains {
        assert_eq!(plan(frame(F::P010LE), ops).pass_count(), count, "{ops:?}");
    }
}

#[test]
fn steps_share_a_pass_in_any_order() {
    let scale = Op::scale(32, 20);
    let tensor = Op::format(F::RGBPF16);
    assert_passes(
        1,
        &[
            &[],
            &[
                crop(3, 1, 40, 40),
                scale,
                CLOCK,
                tensor,
                pad(50, 50),
                STANDARDIZE,
            ],
            &[tensor, CLOCK, crop(3, 1, 40, 40), scale, crop(1, 1, 9, 9)],
            &[CLOCK, CLOCK, Op::Turn(Turn::Hflip), scale, CLOCK],
            &[scale, scale, Op::scale(32, 20)],
            &[pad(80, 80), CLOCK, pad(100, 100), crop(10, 10, 80, 80)],
            &[Op::format(F::YUV444P16LE), scale, Op::format(F::NV12)],
        ],
    );
}

#[test]
fn steps_that_one_pass_cannot_do_get_two() {
    let red = Op::Pad(Pad::new(100, 100).with_color(Color::rgb(255, 0, 0)));
    let full = Op::Assume(ColorTags::default().with_range(Range::Full));
    assert_passes(
        2,
        &[
            &[Op::scale(32, 20), Op::scale(64, 48)],
            &[pad(80, 80), Op::scale(40, 40)],
            &[pad(80, 80), red],
            &[pad(80, 80), crop(0, 0, 4, 4)],
            &[Op::format(F::RGB48LE), full],
        ],
    );
}

#[test]
fn a_loss_that_was_asked_for_is_not_folded_away() {
    for between in [F::NV12, F::GRAY16LE] {
        assert_passes(2, &[&[Op::format(between), Op::format(F::P010LE)]]);
    }
    let through_420 = [Op::format(F::NV12), Op::format(F::YUV444P)];
    assert_eq!(plan(frame(F::RGB24), &through_420).pass_count(), 2);
}

#[test]
fn samples_only_move_unless_chroma_has_to_be_made() {
    let only_moves =
        |format, ops: &[Op]| plan(frame(format), ops).passes()[0].geometries[0].only_moves();
    let convert = |convert| [Op::Convert(convert)];
    assert!(only_moves(
        F::NV12,
        &[crop(2, 4, 9, 9), CLOCK, Op::format(F::P010LE)]
    ));
    assert!(only_moves(
        F::NV12,
        &convert(Convert::default().with_range(Range::Full))
    ));
    assert!(only_moves(F::YUV422P, &[CLOCK, Op::format(F::YUV440P)]));
    assert!(!only_moves(F::YUV422P, &[CLOCK]));
    assert!(!only_moves(F::NV12, &[crop(1, 4, 8, 8)]));
    assert!(!only_moves(
        F::NV12,
        &convert(Convert::default().with_matrix(Matrix::Bt709))
    ));
    assert!(!only_moves(
        F::NV12,
        &convert(Convert::default().with_siting(ChromaSiting::Top))
    ));
}

#[test]
fn two_standardizations_become_one() {
    let by = |mean, std| {
        Op::Standardize(Standardize {
            mean: [mean; 3],
            std: [std; 3],
        })
    };
    let plan = plan(frame(F::RGBPF32), &[by(0.5, 0.25), by(1.0, 2.0)]);
    let color = &plan.passes()[0].parts[0].color;
    assert_eq!((color.scale[0], color.bias[0]), (2.0, -1.5));
}

#[test]
fn a_plan_explains_itself() {
    let source = frame(F::NV12).with_tags(ColorTags::default().with_range(Range::Full));
    let ops = [
        crop(0, 8, 64, 32),
        Op::scale(32, 16),
        CLOCK,
        Op::format(F::GRAY),
        pad(32, 32),
    ];
    let expected = "\
source: 64x48 nv12, range Full, matrix Bt601, chroma siting Left
  assumed: matrix Bt601
  assumed: chroma siting Left
pass 1: 64x48 nv12 to 32x32 gray
  crop: 64x32 at (0, 8)
  scale: to 32x16
  turn: Clock
  pad: the picture at (8, 0)
  resampler: bicubic (C = 0.5)
  taps: 8 across, 8 down, from full-size to full-size samples
output: 32x32 gray, range Full";
    assert_eq!(plan(source, &ops).to_string(), expected);
}

fn passes_of(chain: &str, source: &FrameDesc) -> usize {
    let chain: crate::Chain = chain.parse().unwrap();
    chain.plan(source).unwrap().pass_count()
}

#[test]
fn light_and_fields_fold_unless_their_order_matters() {
    let source = FrameDesc::new(F::P010LE, 64, 48).unwrap();
    for (chain, passes) in [
        ("tonemap_cuda,scale=32:24,transpose,format=nv12", 1),
        ("scale=32:24,transpose,tonemap_cuda=format=nv12", 1),
        ("tonemap_cuda,tonemap_cuda", 1),
        ("tonemap_cuda,scale=out_transfer=pq", 2),
        ("tonemap_cuda,setparams=color_trc=srgb", 2),
        (
            "crop=32:31:0:1:exact=1,setfield=tff,scale=16:16,deinterlace,transpose",
            1,
        ),
        ("scale=32:24,setfield=prog,setsar=1", 1),
        ("scale=32:24,setfield=tff", 2),
        ("setfield=tff,deinterlace,setfield=bff", 2),
    ] {
        assert_eq!(passes_of(chain, &source), passes, "{chain}");
    }
}

#[test]
fn colours_that_a_chain_adds_are_converted_with_the_picture() {
    let desc = FrameDesc::new(F::RGBA, 8, 8).unwrap();
    let half_clear = HostFrame::from_packed(&desc, [200, 0, 0, 128].repeat(64)).unwrap();
    for (chain, corner) in [
        // White is 203 nits, and not the 10,000 of PQ's largest code.
        ("pad=9:9:1:1:white,scale=out_transfer=pq", [148; 3]),
        ("flatten=gray,scale=out_transfer=linear", [95, 13, 13]),
        (
            "setparams=color_trc=pq,pad=9:9:1:1:gray,tonemap_cuda",
            [128; 3],
        ),
        (
            "flatten=black,setparams=alpha_mode=premultiplied",
            [100, 0, 0],
        ),
    ] {
        let converter = Converter::parse(chain, Backend::Cpu).unwrap();
        let made = converter.convert(half_clear.view()).unwrap();
        assert_eq!(made.as_bytes()[..3], corner, "{chain}");
    }
}
