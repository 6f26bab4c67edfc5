//! The shared tests, and what only this back end promises.

use std::cell::Cell;
use std::sync::mpsc;
use std::{panic, thread};

use super::vectors::InstructionSet;
use super::{Placement, Workspace};
use crate::RegionFilter;
use crate::testing::{
    Backend, Job, Memory, PlaceBackend, RegionBackend, backend_tests, check, check_all,
    check_random, cpu, place_tests, region_tests, tables,
};
use crate::{
    Color, Converter, FrameDesc, HostFrame, Op, PixelFormat as F, Plan, Primaries, Resampler, Size,
    Transfer, Turn,
};

region_tests!(on_cpu());

fn on_cpu() -> Box<RegionBackend<'static>> {
    Box::new(|slots, sources, regions, batch| {
        RegionFilter::new(slots)?.run_on_cpu(sources, regions, batch)
    })
}

place_tests!(placed_on_cpu());

fn placed_on_cpu() -> Box<PlaceBackend<'static>> {
    Box::new(|slots, sources, regions, places, output| {
        RegionFilter::new(slots)?.run_placed(sources, regions, places, output)
    })
}

backend_tests!(cpu);

/// `run` takes the widest vectors, so the tests above may never reach these.
#[test]
fn narrower_vectors_match_the_reference() {
    for instructions in InstructionSet::available() {
        let backend: &mut Backend<'_> = &mut |plan, source, output| {
            let mut placement = Placement::new(plan);
            placement.instructions = instructions;
            placement.run(&mut Workspace::default(), source, output)
        };
        check_all(&tables::every_format(), backend);
        check_all(&long_rows_and_steep_shrinks(), backend);
        check_random(0..200, 100, backend);
    }
}

/// Rows of several runs and tiles, and pairs of rows that are stored and that are not.
fn long_rows_and_steep_shrinks() -> Vec<Job> {
    let wide = Job::new(F::NV12, 2200, 72);
    let tall = Job::new(F::RGB24, 70, 600);
    let hdr = Job::new(F::P010LE, 600, 8).in_space((Primaries::BT2020, Transfer::PQ));
    vec![
        wide.scale(1100, 36),
        wide.scale(1100, 36).turn(Turn::Reversal),
        wide.scale(1100, 216).output(F::BGRA).dither(),
        hdr.out_space((Primaries::BT709, Transfer::BT709))
            .output(F::RGB24),
        tall.scale(70, 200),
        tall.scale(70, 200).resampler(Resampler::AREA),
        tall.scale(35, 150).turn(Turn::Clock),
    ]
}

#[test]
fn tiles_and_shares_join_on_any_number_of_threads() {
    let mut jobs = Vec::new();
    for format in [F::NV12, F::P010LE, F::RGB24, F::RGB48LE, F::RGBA64LE] {
        let wide = Job::new(format, 1100, 70).crop(2, 2, 1094, 66);
        let turned = [Turn::Clock, Turn::Cclock, Turn::Reversal].map(|turn| wide.turn(turn));
        let padded = |job: Job| {
            let Size { width, height } = job.plan().output().size();
            job.pad([width + 6, height + 4], [4, 2], Color::BLACK)
        };
        jobs.extend(turned.map(padded));
        jobs.push(Job::new(format, 70, 300).turn(Turn::Clock));
    }
    let wide = Job::new(F::NV12, 1100, 70);
    jobs.extend([
        wide.output(F::BGRA).dither(),
        wide.scale(1050, 80),
        wide.scale(700, 140).turn(Turn::Clock),
    ]);
    for threads in [1, 5] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            jobs.iter()
                .for_each(|job| check(job, Memory::ODD, &mut cpu))
        });
    }
}

#[test]
fn many_more_random_jobs_match_the_reference() {
    check_random(1000..3000, 70, &mut cpu);
    check_random(3000..3100, 600, &mut cpu);
}

#[test]
fn many_passes_take_turns_at_two_frames() {
    let desc = FrameDesc::new(F::GRAY, 40, 30).unwrap();
    let sizes = [(38, 30), (44, 32), (20, 20), (41, 29), (30, 10), (12, 12)];
    let ops = sizes.map(|(width, height)| Op::scale(width, height));
    let run = |ops: &[Op], source: &HostFrame| {
        Converter::new(ops, crate::Backend::Cpu)
            .convert(source.view())
            .unwrap()
    };
    let card = HostFrame::test_card(&desc).unwrap();
    let together = run(&ops, &card);
    let apart = ops.iter().fold(card, |frame, &op| run(&[op], &frame));
    assert_eq!(together.as_bytes(), apart.as_bytes());

    let mut workspace = Workspace::default();
    workspace
        .make_room(&Plan::new(&desc, &ops).unwrap())
        .unwrap();
    assert_eq!(workspace.0.map(|bytes| bytes.len()), [38 * 30, 44 * 32]);
}

/// C's `atexit` runs after the thread's own destructors. So small a frame stays on the caller's thread.
#[test]
fn a_thread_that_is_ending_can_still_filter() {
    struct Last(mpsc::Sender<bool>);
    impl Drop for Last {
        fn drop(&mut self) {
            _ = self.0.send(panic::catch_unwind(filter).is_ok());
        }
    }
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });
    fn filter() {
        check(
            &Job::new(F::GRAY, 40, 30).scale(20, 10),
            Memory::ODD,
            &mut cpu,
        );
    }

    let (sender, outcome) = mpsc::channel();
    thread::spawn(|| {
        // A thread's variables are dropped in the reverse order of their first use.
        LAST.set(Some(Last(sender)));
        filter();
    });
    assert!(outcome.recv().unwrap());
}

/// An 8-bit code times 257 is the same value in 16 bits, which are always summed in `f32`.
#[test]
fn an_f32_output_is_as_exact_from_8_bits_as_from_16() {
    let frame = |format| HostFrame::new(&FrameDesc::new(format, 211, 97).unwrap()).unwrap();
    let mut bytes = frame(F::RGB24);
    let mut words = frame(F::RGB48LE);
    fastrand::Rng::with_seed(1).fill(bytes.as_bytes_mut());
    for (word, &byte) in words.as_bytes_mut().chunks_mut(2).zip(bytes.as_bytes()) {
        word.fill(byte);
    }
    let converter = Converter::parse("scale=64:32,format=rgbpf32", crate::Backend::Cpu).unwrap();
    let [from_8, from_16] = [bytes, words].map(|source| {
        let output = converter.convert(source.view()).unwrap();
        bytemuck::pod_collect_to_vec::<u8, f32>(output.as_bytes())
    });
    for (a, b) in from_8.iter().zip(&from_16) {
        assert!((a - b).abs() < 2e-6, "{a} from 8 bits, {b} from 16");
    }
}
