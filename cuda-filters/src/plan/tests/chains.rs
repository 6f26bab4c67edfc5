//! Random chains of operations: folding changes no sample, and the mapping finds each one.

use fastrand::Rng;

use super::{crop, frame, plan};
use crate::testing::{Memory, Picture, apply, cpu};
use crate::{Color, FrameDesc, Op, Pad, PixelFormat as F, Plan, Resampler, Size, Turn};

/// Up to six crops, turns and pads on the chroma grid, and scales if a resampler is given.
fn chain(seed: u64, source: FrameDesc, resampler: Option<Resampler>) -> Vec<Op> {
    let mut random = Rng::with_seed(seed);
    let mut desc = source;
    let mut ops = Vec::new();
    let footprint = source.format().subsampling()[0];
    for _ in 0..random.u32(1..=6) {
        let [width, height] = desc.crop().size().sides();
        let op = match (random.u32(..4), resampler) {
            (0, _) => {
                let [x, y] =
                    [width, height].map(|side| random.u32(..side.div_ceil(footprint)) * footprint);
                crop(x, y, random.u32(1..=width - x), random.u32(1..=height - y))
            }
            (1, _) => {
                let [x, y, right, below] = [(); 4].map(|()| random.u32(..4) * footprint);
                let color = Color::rgb(0, 0, 99 * random.u8(..2));
                Op::Pad(
                    Pad::new(x + width + right, y + height + below)
                        .at(x, y)
                        .with_color(color),
                )
            }
            (2, Some(resampler)) => Op::Scale(
                Size::new(random.u32(1..80), random.u32(1..80)).into(),
                resampler,
            ),
            _ => Op::Turn(random.choice(Turn::ALL).unwrap()),
        };
        desc = op.describe(&desc).unwrap();
        ops.push(op);
    }
    ops
}

fn run(plan: &Plan, picture: &Picture) -> Picture {
    apply(plan, picture, Memory::TIGHT, &mut cpu)
}

#[test]
fn folded_moves_equal_the_steps_run_apart() {
    for (format, seed) in itertools::iproduct!([F::YUV444P, F::NV12], 0..1500) {
        let source = frame(format);
        let ops = chain(seed, source, None);
        let noise = Picture::noise(&source, seed);
        let step = |(desc, picture): (FrameDesc, Picture), op: &Op| {
            let step = plan(desc, &[*op]);
            (*step.output(), run(&step, &picture))
        };
        let (desc, apart) = ops.iter().fold((source, noise.clone()), step);
        let folded = plan(source, &ops);
        assert_eq!(*folded.output(), desc, "{ops:?}");
        run(&folded, &noise).assert_is(&apart, &format!("{ops:?}\n{folded}"));
    }
}

/// Red and green hold each pixel's own x and y, and full blue tells it from padding.
#[test]
fn each_output_pixel_comes_from_where_the_mapping_says() {
    let source = frame(F::RGB24);
    let mut seen = 0;
    let places = Picture::from_fn(&source, |name, x, y| match name {
        'r' => x as f64,
        'g' => y as f64,
        _ => 255.0,
    });
    for seed in 0..1500 {
        let ops = chain(seed, source, Some(Resampler::NEAREST));
        // A second scale picks from pixels that the first has already moved.
        if ops.iter().filter(|op| matches!(op, Op::Scale(..))).count() > 1 {
            continue;
        }
        let plan = plan(source, &ops);
        let output = run(&plan, &places);
        let mapping = plan.mapping();
        let [red, green, blue] = ['r', 'g', 'b'].map(|name| &output.0[&name]);
        for (x, y) in itertools::iproduct!(0..blue.width, 0..blue.height) {
            if blue.at(x, y) == 255.0 {
                let found = mapping.to_source([x as f64 + 0.5, y as f64 + 0.5]);
                for (found, pixel) in found.into_iter().zip([red.at(x, y), green.at(x, y)]) {
                    assert!(
                        (found - pixel - 0.5).abs() < 0.5 + 1e-9,
                        "({x}, {y}) of {ops:?}"
                    );
                }
                seen += 1;
            }
        }
    }
    assert!(seen > 100_000);
}
