//! The real kernels, built for the host, under the real schedule.

use std::cell::Cell;

use cuda_core::{ComputeCapability, LaunchConfig, Overlap};
use host_kernels::{Launch, Memory as Rows};

use crate::gpu::kernel::abi::{BATCH, Frame, FramePair, Params};
use crate::gpu::kernel::portable::Jobs;
use crate::gpu::kernel::{Hardware, Recipe};
use crate::gpu::schedule::{Choice, Kernels, Launcher, Loader, Schedule, Task, Window};
use crate::testing::{Backend, Case, Job, Memory, backend_tests, check, check_random};
use crate::{
    Color, FieldOrder, FrameDesc, HostFrame, HostFrameMut, HostFrameRef, KernelKind,
    PixelFormat as F, Rect, Resampler, Result, Turn,
};

/// A card with less shared memory and few multiprocessors, which takes other tiles.
const SMALL_CARD: Hardware = Hardware {
    capability: ComputeCapability::new(8, 6),
    multiprocessors: 2,
    shared_bytes: 99 << 10,
};

/// The frames that launches may touch.
#[derive(Default)]
struct Host {
    memory: Vec<Rows>,
    launches: Cell<usize>,
}

impl Host {
    fn source(&mut self, frame: HostFrameRef<'_>) -> Frame {
        let planes = frame
            .planes()
            .map(|plane| (plane.bytes.as_ptr() as u64, plane.pitch_bytes));
        self.add(frame.desc(), planes, false)
    }

    fn output(&mut self, frame: &mut HostFrameMut<'_>) -> Frame {
        let desc = *frame.desc();
        let planes = frame
            .planes_mut()
            .map(|plane| (plane.bytes.as_mut_ptr() as u64, plane.pitch_bytes));
        self.add(&desc, planes, true)
    }

    fn add(
        &mut self,
        desc: &FrameDesc,
        planes: impl Iterator<Item = (u64, usize)>,
        is_writable: bool,
    ) -> Frame {
        let mut frame = Frame::default();
        for (p, ((address, pitch), size)) in planes.zip(desc.planes()).enumerate() {
            (frame.planes[p], frame.pitches[p]) = (address, pitch as u32);
            let [pitch_bytes, row_bytes, rows] =
                [pitch, size.row_bytes, size.rows].map(|n| n as u64);
            self.memory.push(Rows {
                address,
                pitch_bytes,
                row_bytes,
                rows,
                is_writable,
                is_constant: false,
            });
        }
        frame
    }

    fn launch<P>(
        &self,
        kind: KernelKind,
        shape: &[u32],
        config: LaunchConfig,
        params: &P,
        memory: &[Rows],
    ) {
        self.launches.set(self.launches.get() + 1);
        let launch = Launch {
            kernel: kind.entry_point(),
            shape,
            // SAFETY: the kernels' parameters have no padding.
            params: unsafe {
                std::slice::from_raw_parts(std::ptr::from_ref(params).cast(), size_of::<P>())
            },
            grid: config.grid,
            threads: config.block[0],
            shared_bytes: config.shared_memory_bytes,
            starts_early: config.overlap == Overlap::Programmatic,
            memory,
        };
        // SAFETY: each test keeps its frames borrowed while its schedule runs.
        unsafe { launch.run() }.unwrap_or_else(|fault| panic!("{kind}: {fault}"));
    }
}

impl Kernels for Host {
    type Tiled = Recipe;
    type Portable = ();
}

impl Loader<Self> for Host {
    fn tiled(&mut self, recipe: Recipe) -> Result<Option<Recipe>> {
        Ok(Some(recipe))
    }

    fn portable(&mut self, _: &Jobs, _: bool) -> Result<()> {
        Ok(())
    }
}

impl Launcher<Self> for Host {
    fn launch_tiled(&self, recipe: &mut Recipe, frames: &[FramePair]) -> Result<()> {
        let tables: Vec<u128> = bytemuck::pod_collect_to_vec(&recipe.tables);
        let mut scratch = vec![f32::NAN; recipe.scratch_floats()];
        let row = |address: u64, bytes: usize, is_constant: bool| Rows {
            address,
            pitch_bytes: bytes as u64,
            row_bytes: bytes as u64,
            rows: 1,
            is_writable: !is_constant,
            is_constant,
        };
        let own = [
            row(tables.as_ptr() as u64, recipe.tables.len(), true),
            row(scratch.as_mut_ptr() as u64, size_of_val(&*scratch), false),
        ];
        let memory = [&own, self.memory.as_slice()].concat();
        for mut launch in recipe.launches(own[0].address, own[1].address, 3) {
            launch.config.grid[1] = frames.len() as u32;
            let params = Params::<BATCH>::new(&launch.setup, frames);
            self.launch(recipe.kind, &recipe.shape, launch.config, &params, &memory);
        }
        Ok(())
    }

    fn launch_portable(&self, (): &(), jobs: &Jobs) -> Result<()> {
        self.launch(
            KernelKind::Portable,
            &[0],
            jobs.config().with_overlap(Overlap::Programmatic),
            jobs.params(),
            &self.memory,
        );
        Ok(())
    }
}

fn on(choice: Choice) -> Box<Backend<'static>> {
    Box::new(move |plan, source, mut output| {
        let mut host = Host::default();
        let mut frames: Vec<_> = plan.passes()[1..]
            .iter()
            .map(|pass| HostFrame::new(&pass.source).unwrap())
            .collect();
        let between: Vec<_> = frames
            .iter_mut()
            .map(|frame| host.output(&mut frame.view_mut()))
            .collect();
        let task = Task {
            frames: FramePair {
                source: host.source(source),
                output: host.output(&mut output),
            },
            window: Window::Visible(source.desc().crop()),
        };
        Schedule::new(plan, choice, &mut host)?.run(&host, [Ok(task)].into_iter(), &between)
    })
}

mod tuned {
    use super::*;
    backend_tests!(on(Choice::Fastest(Hardware::H100, 1)));
}

mod portable {
    use super::*;
    backend_tests!(on(Choice::Portable));
}

#[test]
fn frames_of_many_tiles_match_the_reference() {
    check_random(500..530, 500, &mut on(Choice::Fastest(Hardware::H100, 1)));
    check_random(530..560, 500, &mut on(Choice::Fastest(SMALL_CARD, 1)));
}

/// Runs the cases in one call, into one buffer, and returns how many launches that took.
fn check_together(cases: &[Case], choice: Choice, window: fn(Rect) -> Window) -> usize {
    let (plan, mut host) = (cases[0].job.plan(), Host::default());
    let sources = Vec::from_iter(cases.iter().map(Case::source));
    let slot_bytes = plan.output().packed_bytes();
    let mut outputs = vec![0_u8; cases.len() * slot_bytes];
    let tasks = Vec::from_iter(sources.iter().zip(outputs.chunks_mut(slot_bytes)).map(
        |(source, slot)| {
            let output = host.output(&mut HostFrameMut::from_packed(plan.output(), slot)?);
            Ok(Task {
                frames: FramePair {
                    source: host.source(source.view()),
                    output,
                },
                window: window(source.desc().crop()),
            })
        },
    ));
    Schedule::new(&plan, choice, &mut host)
        .unwrap()
        .run(&host, tasks.into_iter(), &[])
        .unwrap();
    cases
        .iter()
        .zip(outputs.chunks(slot_bytes))
        .for_each(|(case, slot)| case.assert_made(slot));
    host.launches.get()
}

#[test]
fn batches_share_launches() {
    let job = Job::new(F::NV12, 96, 160);
    for (job, launches) in [
        (job.scale(64, 100).turn(Turn::Clock), 2),
        (job.turn(Turn::Clock), 2),
        (job.scale(64, 100).output(F::UYVY422), 2),
        (job.scale(20, 4), 4),
        (job.fields(FieldOrder::TopFirst).scale(48, 80), 4),
    ] {
        let cases = Vec::from_iter((0..BATCH as u64 + 2).map(|seed| Case::new(job, seed)));
        assert_eq!(
            check_together(&cases, Choice::Fastest(SMALL_CARD, BATCH), Window::Visible),
            launches
        );
    }
}

#[test]
fn boxes_of_any_size_share_a_launch() {
    let job = Job::new(F::NV12, 120, 90)
        .scale(24, 24)
        .resampler(Resampler::BILINEAR)
        .output(F::RGBPF16);
    let cases = Vec::from_iter(
        (0..20).map(|n| Case::new(job.shown(n, 2 * n, 1 + 5 * n, 90 - 4 * n), n.into())),
    );
    assert_eq!(check_together(&cases, Choice::Portable, Window::Exactly), 1);
}

/// Long tiles: their rings wrap round, in both directions, at gentle and at steep ratios.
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
            assert_eq!(
                KernelKind::usual_for(&job.plan().passes()[0]),
                KernelKind::TensorCore
            );
            for frames in [1, BATCH] {
                check(
                    &job,
                    Memory::ALIGNED,
                    &mut on(Choice::Fastest(one_tile, frames)),
                );
            }
        }
    }
}
