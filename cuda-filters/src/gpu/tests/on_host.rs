//! The real kernels, built for the host, under real placements.

use super::host::{Host, OLD_CARD, SMALL_CARD};
use super::rule::{Rule, assert_follows, fastest, without_compiler, without_tables};
use crate::KernelKind::{self, Basic, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::converter::near_corner;
use crate::gpu::kernel::abi::tiled::FramePair;
use crate::gpu::kernel::{BATCH, Hardware, Tuning};
use crate::gpu::placement::{Choice, Placement, Task};
use crate::testing::non_linear::{PQ, tone_mapped};
use crate::testing::{Backend, Case, Job, Memory, backend_tests, check, check_all, check_random};
use crate::{
    Color, FieldOrder, HostFrameMut, HostFrameRef, PixelFormat as F, Plan, Resampler, Result, Turn,
};

/// Runs the plan on some pairs of frames in one call, and returns the kernel of each launch.
fn run<'a, 'b>(
    mut host: Host,
    choice: Choice,
    plan: &Plan,
    frames: impl IntoIterator<Item = (HostFrameRef<'a>, HostFrameMut<'b>)>,
) -> Result<Vec<KernelKind>> {
    let tasks = Vec::from_iter(frames.into_iter().map(|(source, mut output)| {
        let frames = FramePair {
            source: host.source(source),
            output: host.output(&mut output),
        };
        Task {
            frames,
            visible: source.desc().crop(),
        }
    }));
    let placement = Placement::new(&host, plan, choice)?;
    // As floats, these bits are NaNs.
    let mut workspace = vec![u128::MAX; placement.workspace_bytes() / size_of::<u128>()];
    let workspace = host.writable(&mut workspace);
    placement.run(&host, workspace, &tasks)?;
    Ok(host.launched())
}

/// A back end that requires the kernels of `rule`.
fn on(hardware: Hardware, choice: Choice, rule: Rule) -> Box<Backend<'static>> {
    on_each(move || Host::new(hardware), choice, rule)
}

/// As [`on`], with a machine from `host` for each frame.
fn on_each(host: impl Fn() -> Host + 'static, choice: Choice, rule: Rule) -> Box<Backend<'static>> {
    Box::new(move |plan, source, output| {
        // With no tables, a converter plans a crop near the corner, wherever it lies.
        let plan = &match choice {
            Choice::Fastest(_) => plan.clone(),
            Choice::TableFree(_) => Plan::new(&near_corner(plan.source())?, plan.ops())?,
        };
        assert_follows(rule, plan, &run(host(), choice, plan, [(source, output)])?);
        Ok(())
    })
}

fn uncompiled() -> Box<Backend<'static>> {
    let host = || Host::new(Hardware::H100).without_compiler();
    on_each(host, Choice::Fastest(1), without_compiler)
}

mod basic {
    use super::*;
    backend_tests!(uncompiled());
}

mod tuned {
    use super::*;

    /// The tests' frames are small, and with this they still get the patches of large ones.
    const HARDWARE: Hardware = Hardware {
        tuning: Tuning {
            least_patches_each: 0,
            ..Tuning::H100
        },
        ..Hardware::H100
    };

    backend_tests!(on(HARDWARE, Choice::Fastest(1), fastest));

    #[test]
    fn small_patches_match_the_reference() {
        check_random(
            760..840,
            300,
            &mut on(Hardware::H100, Choice::Fastest(1), fastest),
        );
    }
}

/// The tensor-core resampler keeps a ring even at the ratios where it would do without.
mod with_rings {
    use super::*;

    const TUNING: Tuning = Tuning {
        direct_bytes: 0,
        ..Tuning::H100
    };
    const HARDWARE: Hardware = Hardware {
        tuning: TUNING,
        ..Hardware::H100
    };

    #[test]
    fn random_jobs_match_the_reference() {
        check_random(
            700..760,
            300,
            &mut on(HARDWARE, Choice::Fastest(1), fastest),
        );
    }
}

mod table_free {
    use super::*;
    backend_tests!(on(SMALL_CARD, Choice::TableFree(1), without_tables));
}

/// On the host, this is the code that `embedded` runs every table through. Only where it reads its shape differs.
mod portable {
    use super::*;
    use crate::testing::{LONGEST_SIDE, SEEDS, in_parallel};

    #[test]
    fn random_jobs_match_the_reference() {
        in_parallel(&Vec::from_iter(SEEDS), |seed| {
            let mut backend = on(OLD_CARD, Choice::TableFree(1), |_| &[Portable]);
            check_random(seed..seed + 1, LONGEST_SIDE, &mut backend);
        });
    }
}

mod embedded {
    use super::*;
    backend_tests!(on_each(
        || Host::new(Hardware::H100).without_compiler(),
        Choice::TableFree(1),
        |_| &[Portable]
    ));
}

#[test]
fn frames_of_many_tiles_match_the_reference() {
    check_random(
        500..530,
        500,
        &mut on(Hardware::H100, Choice::Fastest(1), fastest),
    );
    check_random(
        530..560,
        500,
        &mut on(SMALL_CARD, Choice::Fastest(1), fastest),
    );
    check_random(
        610..640,
        500,
        &mut on(SMALL_CARD, Choice::Fastest(BATCH), fastest),
    );
    check_random(
        560..580,
        500,
        &mut on(Hardware::H100, Choice::TableFree(1), without_tables),
    );
    check_random(580..610, 500, &mut uncompiled());
}

/// Runs the cases in one call, into one buffer, and returns the kernel of each launch.
fn check_together(host: Host, cases: &[Case], choice: Choice) -> Vec<KernelKind> {
    let plan = cases[0].job.plan();
    let sources = Vec::from_iter(cases.iter().map(Case::source));
    let slot_bytes = plan.output().packed_bytes();
    let mut bytes = vec![0_u8; cases.len() * slot_bytes];
    let outputs = bytes
        .chunks_mut(slot_bytes)
        .map(|slot| HostFrameMut::from_packed(plan.output(), slot).unwrap());
    let launched = run(
        host,
        choice,
        &plan,
        sources.iter().map(|source| source.view()).zip(outputs),
    )
    .unwrap();
    for (case, slot) in cases.iter().zip(bytes.chunks(slot_bytes)) {
        case.assert_made(slot);
    }
    launched
}

#[test]
fn batches_share_launches() {
    let job = Job::new(F::NV12, 96, 160);
    for (job, launches) in [
        (job.scale(64, 100).turn(Turn::Clock), vec![TensorCore; 2]),
        (job.turn(Turn::Clock), vec![Mover; 2]),
        (job.scale(64, 100).output(F::UYVY422), vec![TensorCore; 2]),
        (job.scale(20, 4), vec![TwoStep; 4]),
        (
            job.fields(FieldOrder::TopFirst).scale(48, 80),
            vec![TensorCore; 4],
        ),
    ] {
        let cases = Vec::from_iter((0..BATCH as u64 + 2).map(|seed| Case::new(job, seed)));
        assert_eq!(
            check_together(Host::new(SMALL_CARD), &cases, Choice::Fastest(BATCH)),
            launches
        );
    }
}

#[test]
fn with_no_compiler_sixteen_frames_share_a_launch() {
    let job = Job::new(F::NV12, 96, 160).scale(64, 100);
    let cases = Vec::from_iter((0..BATCH as u64 + 2).map(|seed| Case::new(job, seed)));
    let host = Host::new(SMALL_CARD).without_compiler();
    assert_eq!(
        check_together(host, &cases, Choice::Fastest(BATCH)),
        [Basic; 3]
    );
}

#[test]
fn crops_that_have_moved_share_a_launch() {
    let job = Job::new(F::NV12, 120, 90)
        .scale(24, 24)
        .resampler(Resampler::BILINEAR)
        .output(F::RGBPF16);
    let moved = |n: u32| Case::new(job.visible(1 + 4 * n, 2 + 4 * (n / 2), 41, 50), n.into());
    let cases = Vec::from_iter((0..20).map(moved));
    let choice = Choice::TableFree(BATCH);
    assert_eq!(
        check_together(Host::new(SMALL_CARD), &cases, choice),
        [Regions]
    );
    let host = Host::new(SMALL_CARD).without_compiler();
    assert_eq!(check_together(host, &cases, choice), [Portable]);
}

/// The crops that lie alike among the chroma samples and the fields share one plan.
#[test]
fn the_plan_for_a_crop_near_the_corner_serves_one_far_from_it() {
    let orders = [FieldOrder::Progressive, FieldOrder::TopFirst];
    for (order, n) in itertools::iproduct!(orders, 0..16) {
        let frame = Job::new(F::NV12, 200, 72).fields(order);
        let job = frame.visible(20 + n % 4, 20 + n / 4, 42, 36);
        let jobs = [
            job,
            job.scale(50, 36).turn(Turn::Vflip).output(F::RGBPF32),
            job.crop(3, 1, 20, 16).output(F::YUV420P),
            job.scale(6, 4).pad([16, 12], [4, 4], Color::BLACK),
        ];
        check_all(
            &jobs,
            &mut on(SMALL_CARD, Choice::TableFree(1), without_tables),
        );
    }
}

/// A frame that converts the transfer may have more tiles than run at once, and those shrink down the frame.
#[test]
fn tapered_tiles_match_the_reference() {
    let hardware = Hardware {
        multiprocessors: 1,
        tuning: Tuning {
            transfer_tile_bytes: 128 << 10,
            ..Tuning::H100
        },
        ..Hardware::H100
    };
    let job = tone_mapped(PQ, 100, 500);
    check_all(
        &[job, job.turn(Turn::Reversal)],
        &mut on(hardware, Choice::Fastest(1), fastest),
    );
}

/// Long tiles, in both directions: direct, and with a ring that wraps round.
#[test]
fn tiles_march_through_tall_frames() {
    let one_tile = Hardware {
        multiprocessors: 1,
        ..Hardware::H100
    };
    for (height, scaled) in [
        (130, 1000),
        (700, 640),
        (1080, 384),
        (1500, 214),
        (2000, 83),
    ] {
        let job = Job::new(F::NV12, 150, height).scale(100, scaled);
        let padded = job.pad([128, scaled + 100], [18, 70], Color::BLACK);
        for job in [
            job,
            job.turn(Turn::Clock),
            job.turn(Turn::Vflip).output(F::BGRA),
            padded,
            job.resampler(Resampler::NEAREST),
        ] {
            for frames in [1, BATCH] {
                check(
                    &job,
                    Memory::ALIGNED,
                    &mut on(one_tile, Choice::Fastest(frames), |_| &[TensorCore]),
                );
            }
            check(
                &job,
                Memory::ALIGNED,
                &mut on(one_tile, Choice::TableFree(1), |_| &[Regions]),
            );
        }
    }
}
