//! The real kernels, built for the host, under real placements.

use super::host::{Host, OLD_CARD, SMALL_CARD};
use crate::KernelKind::{self, Basic, Mover, Portable, Regions, TensorCore, TwoStep};
use crate::gpu::kernel::abi::tiled::FramePair;
use crate::gpu::kernel::{BATCH, Hardware};
use crate::gpu::placement::{Choice, Placement, Task, crop_kernels};
use crate::plan::Part;
use crate::testing::{Backend, Case, Job, Memory, backend_tests, check, check_random};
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
        Ok(Task {
            frames,
            visible: source.desc().crop(),
        })
    }));
    let placement = Placement::new(&host, plan, choice)?;
    // As floats, these bits are NaNs.
    let mut workspace = vec![u128::MAX; placement.workspace_bytes() / size_of::<u128>()];
    let workspace = host.writable(&mut workspace);
    placement.run(
        &host,
        &crop_kernels(&host, plan, choice)?,
        workspace,
        tasks.into_iter(),
    )?;
    Ok(host.launched())
}

/// A back end that requires each launch of a plan of one pass to be of a kernel that `expected` gives.
/// Otherwise a kernel that declined a job would pass its tests on a slower one.
fn on(
    hardware: Hardware,
    choice: Choice,
    expected: fn(&Plan, bool) -> &'static [KernelKind],
) -> Box<Backend<'static>> {
    on_each(move || Host::new(hardware), choice, expected)
}

/// As [`on`], with a machine from `host` for each frame.
fn on_each(
    host: impl Fn() -> Host + 'static,
    choice: Choice,
    expected: fn(&Plan, bool) -> &'static [KernelKind],
) -> Box<Backend<'static>> {
    Box::new(move |plan, source, output| {
        let expected = expected(plan, source.desc().crop() != plan.source().crop());
        for kernel in run(host(), choice, plan, [(source, output)])? {
            assert!(
                plan.pass_count() > 1 || expected.contains(&kernel),
                "the {kernel} ran, and not {expected:?}\n{plan}"
            );
        }
        Ok(())
    })
}

/// The rule of `docs/kernels.md`.
fn fastest(plan: &Plan, has_other_crop: bool) -> &'static [KernelKind] {
    let (pass, output) = (&plan.passes()[0], plan.output().format());
    let geometry = &pass.geometries[0];
    let [across, down] = geometry.ratios();
    let (ratio, reads_floats) = (across.max(down), plan.source().format().is_float());
    // A tile of the mover reads pixels of one length, and the planes of nv24 have two.
    let mixes_layouts = pass.parts.iter().any(|part| part.inputs.len() > 1);
    // Dither leaves 0.005 of a code for all other errors. At 12 bits, a colour matrix can multiply
    // what the tensor cores cut off a sum to more than that.
    let mixes_dithered_colours = |part: &Part| {
        let mixes = |shares: &[f32; 4]| shares.iter().filter(|&&share| share != 0.0).count() > 1;
        part.color.is_dithered() && part.color.mix.iter().any(mixes)
    };
    // Shading multiplies it too, which only an output of 8 bits is sure to have room for.
    let shades_deep_codes =
        output.depth() > 8 && !output.is_float() && pass.parts[0].color.shading.is_some();
    let may_need_f32 =
        shades_deep_codes || output.depth() == 12 && pass.parts.iter().any(mixes_dithered_colours);
    match ratio {
        _ if has_other_crop || pass.premultiplies() => without_tables(plan, true),
        4.0.. if reads_floats || ratio > 26.0 => &[TwoStep],
        _ if reads_floats => &[Portable],
        _ if geometry.only_moves() && !mixes_layouts => &[Mover],
        4.0.. if may_need_f32 => &[TensorCore, TwoStep],
        _ if may_need_f32 => &[TensorCore, Basic, Portable],
        _ if geometry.only_moves() => &[TensorCore],
        // Whether chroma has to be resampled depends on its siting.
        _ if [across, down] == [1.0, 1.0] => &[Mover, TensorCore],
        // Shared memory may not hold all that a patch of wide pixels reads.
        8.0.. => &[TensorCore, TwoStep],
        _ => &[TensorCore],
    }
}

fn without_tables(plan: &Plan, _: bool) -> &'static [KernelKind] {
    let (source, output) = (plan.source().format(), plan.output().format());
    let has_small_codes = source.depth() <= 10 && (output.is_float() || output.depth() <= 10);
    if has_small_codes && !plan.passes()[0].premultiplies() {
        &[Regions]
    } else {
        &[Portable]
    }
}

fn without_compiler(plan: &Plan, has_other_crop: bool) -> &'static [KernelKind] {
    let (pass, formats) = (&plan.passes()[0], [plan.source(), plan.output()]);
    let [across, down] = pass.geometries[0].ratios();
    let shades = pass.parts.iter().any(|part| part.color.shading.is_some());
    let shares_bytes = |format: F| format.channels().any(|channel| channel.bit % 8 == 2);
    match across.max(down) {
        _ if has_other_crop || shades || formats[0].format().is_float() => &[Portable],
        _ if formats.iter().any(|desc| shares_bytes(desc.format())) => &[Basic, Portable],
        // Shared memory may not hold all that one column reads.
        12.0.. => &[Basic, Portable],
        _ => &[Basic],
    }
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
    backend_tests!(on(Hardware::H100, Choice::Fastest(1), fastest));
}

/// The tensor-core resampler keeps a ring even at the ratios where it would do without.
mod with_rings {
    use super::*;
    use crate::gpu::kernel::Tuning;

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
    backend_tests!(on(SMALL_CARD, Choice::TableFree, without_tables));
}

mod portable {
    use super::*;
    backend_tests!(on(OLD_CARD, Choice::TableFree, |_, _| &[Portable]));
}

mod embedded {
    use super::*;
    backend_tests!(on(Hardware::H100, Choice::Embedded, |_, _| &[Portable]));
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
        &mut on(Hardware::H100, Choice::TableFree, without_tables),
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
fn crops_of_any_size_share_a_launch() {
    let job = Job::new(F::NV12, 120, 90)
        .scale(24, 24)
        .resampler(Resampler::BILINEAR)
        .output(F::RGBPF16);
    let cases = Vec::from_iter(
        (0..20).map(|n| Case::new(job.shown(n, 2 * n, 1 + 5 * n, 90 - 4 * n), n.into())),
    );
    assert_eq!(
        check_together(Host::new(SMALL_CARD), &cases, Choice::Fastest(BATCH)),
        [Regions]
    );
    assert_eq!(
        check_together(Host::new(SMALL_CARD), &cases, Choice::Embedded),
        [Portable]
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
                    &mut on(one_tile, Choice::Fastest(frames), |_, _| &[TensorCore]),
                );
            }
            check(
                &job,
                Memory::ALIGNED,
                &mut on(one_tile, Choice::TableFree, |_, _| &[Regions]),
            );
        }
    }
}
