//! Which kernel does what, and that NVRTC compiles each for every generation of GPU.

use std::collections::BTreeSet;

use cuda_core::{ComputeCapability, Nvrtc, Program, Target};

use crate::gpu::kernel::abi::jobs::{ListShape, PLACES, PatchShape, SLOTS, TURNED_SLOTS};
use crate::gpu::kernel::abi::pixels::Frame;
use crate::gpu::kernel::abi::tensor;
use crate::gpu::kernel::{
    BATCH, Build, Hardware, JobRecipe, Jobs, LARGE_PARAMS_BYTES, Recipe, SMALL_PARAMS_BYTES,
    WarpRecipe,
};
use crate::gpu::{blend, deinterlace};
use crate::plan::{BlendKind, FieldPlan, SourceKind};
use crate::testing::non_linear::{HLG, PQ, tone_mapped};
use crate::testing::{Job, tables};
use crate::{
    AlphaMode, Color, Field, KernelKind, PixelFormat as F, Resampler, Slots, ToneMap, Turn,
};

/// Compute capabilities, and the shared memory of their blocks in KiB.
const CARDS: [(u32, u32, u32); 6] = [
    (7, 5, 64),
    (8, 0, 163),
    (8, 6, 99),
    (8, 9, 99),
    (9, 0, 227),
    (12, 0, 99),
];

fn cards() -> impl Iterator<Item = Hardware> {
    CARDS.into_iter().map(|(major, minor, kib)| Hardware {
        capability: ComputeCapability::new(major, minor),
        multiprocessors: 40,
        shared_bytes: kib << 10,
        ..Hardware::H100
    })
}

fn uhd(format: F) -> Job {
    Job::new(format, 3840, 2160)
}

fn choose(job: &Job, hardware: &Hardware, frames: usize) -> (KernelKind, Program) {
    let plan = job.plan();
    let pass = &plan.passes()[0];
    let geometry = &plan.passes()[0].geometries[0];
    let basic = || Recipe::basic(pass, geometry, hardware, Build::Compiled);
    let Some(recipe) = Recipe::new(pass, geometry, hardware, frames).or_else(basic) else {
        return (
            KernelKind::Portable,
            JobRecipe::portable(pass, geometry).variant.program(),
        );
    };
    assert!(recipe.shared_bytes <= hardware.shared_bytes, "{job:?}");
    (recipe.variant.kind, recipe.variant.program())
}

fn region_resampler(job: &Job, hardware: &Hardware, params_bytes: usize) -> Program {
    let plan = job.plan();
    let pass = &plan.passes()[0];
    let recipe = JobRecipe::regions(pass, &pass.geometries[0], hardware, params_bytes).unwrap();
    assert!(recipe.shared_bytes <= hardware.shared_bytes, "{job:?}");
    recipe.variant.program()
}

/// The bytes of local memory that the kernel takes, by the assembler's report.
fn stack_bytes(program: Program, hardware: &Hardware) -> u32 {
    let nvrtc = Nvrtc::load().expect("this test needs NVRTC: `cargo xtask test` fetches it");
    let mut program = program.option("--ptxas-options=-v");
    // Where there is a driver, NVRTC from 12.9 on keeps a cache, and a hit has no report.
    if (nvrtc.version().major, nvrtc.version().minor) >= (12, 9) {
        program = program.option("--no-cache");
    }
    let compiled = nvrtc
        .compile(&program, Target::Cubin(hardware.capability))
        .unwrap_or_else(|error| panic!("{error}"));
    let frames = compiled.log().lines().filter_map(|line| {
        let (bytes, _) = line.split_once(" bytes stack frame")?;
        bytes.split_whitespace().last()?.parse().ok()
    });
    frames.max().unwrap_or_else(|| panic!("{}", compiled.log()))
}

#[test]
fn every_kernel_compiles_for_every_generation() {
    for card in cards() {
        let resampler = if card.capability.major >= 8 {
            KernelKind::TensorCore
        } else {
            KernelKind::Basic
        };
        for (job, expected) in [
            (uhd(F::NV12).scale(1920, 1080).turn(Turn::Clock), resampler),
            (uhd(F::P010LE).turn(Turn::Clock), KernelKind::Mover),
            (uhd(F::RGB48LE).scale(1920, 1080), resampler),
            (tone_mapped(PQ, 3840, 2160).scale(1920, 1080), resampler),
            (uhd(F::NV12).scale(32, 18), KernelKind::TwoStep),
            (uhd(F::YUYV422).scale(1920, 1080), resampler),
            (uhd(F::RGBPF32).scale(1920, 1080), KernelKind::Basic),
            (
                uhd(F::RGBPF32).scale(1920, 1080).output(F::X2RGB10LE),
                KernelKind::Portable,
            ),
        ] {
            let (kind, program) = choose(&job, &card, 1);
            assert_eq!(kind, expected, "{card:?}");
            stack_bytes(program, &card);
        }
        if card.capability.major >= 8 {
            let job = uhd(F::NV12).scale(224, 224).output(F::RGBPF16);
            stack_bytes(region_resampler(&job, &card, SMALL_PARAMS_BYTES), &card);
        }
    }
}

/// An array that is indexed at run time goes to local memory whole, and that is several times slower.
#[test]
fn weights_and_sums_stay_in_registers() {
    for (job, frames) in [
        (
            uhd(F::BGRA).scale(1920, 1080).resampler(Resampler::LANCZOS),
            BATCH,
        ),
        (
            uhd(F::NV12)
                .scale(640, 360)
                .output(F::RGBPF16)
                .pad([640, 640], [0, 140], Color::BLACK),
            1,
        ),
        (uhd(F::RGB24).scale(1024, 576).output(F::X2RGB10LE), 1),
        (uhd(F::NV12).output(F::YUV420P), BATCH),
        (uhd(F::P016LE).scale(224, 224).output(F::RGBPF16), 1),
        (uhd(F::RGBA64LE).scale(32, 18), BATCH),
        (uhd(F::RGBPF32).scale(1920, 1080), 1),
        (tone_mapped(HLG, 3840, 2160).scale(1280, 720), 1),
        (uhd(F::RGBA).alpha(AlphaMode::Straight).scale(1920, 1080), 1),
    ] {
        let (_, program) = choose(&job, &Hardware::H100, frames);
        assert!(stack_bytes(program, &Hardware::H100) <= 128, "{job:?}");
    }
    for job in [
        uhd(F::RGB24).scale(224, 224).output(F::RGBPF16),
        uhd(F::NV12).scale(224, 224).output(F::RGBPF32),
        uhd(F::NV12).scale(1920, 1080),
        tone_mapped(PQ, 3840, 2160)
            .scale(224, 224)
            .output(F::RGBPF16),
        uhd(F::P010LE)
            .scale(1920, 1080)
            .resampler(Resampler::LANCZOS)
            .turn(Turn::Clock),
    ] {
        let program = region_resampler(&job, &Hardware::H100, LARGE_PARAMS_BYTES);
        assert!(stack_bytes(program, &Hardware::H100) <= 128, "{job:?}");
    }
}

#[test]
fn every_kind_of_list_stays_in_registers() {
    let hardware = &Hardware::H100;
    let job = uhd(F::NV12).scale(224, 224);
    let list = |listing| ListShape {
        listing,
        ..ListShape::default()
    };
    let with_colors = ListShape {
        has_colors: 1,
        ..list(SLOTS)
    };
    let in_patches = ListShape {
        patches: PatchShape {
            size: [14, 14],
            merge: 2,
            frames: 2,
            copies: 2,
        },
        ..list(PLACES)
    };
    for (job, list) in [
        (job.turn(Turn::Clock).output(F::RGBPF16), list(TURNED_SLOTS)),
        (job, list(PLACES)),
        (job.output(F::RGBPF16), with_colors),
        (job.output(F::RGBPF32), in_patches),
    ] {
        let plan = job.plan();
        let pass = &plan.passes()[0];
        let geometry = &pass.geometries[0];
        let regions = JobRecipe::regions(pass, geometry, hardware, LARGE_PARAMS_BYTES).unwrap();
        for recipe in [regions, JobRecipe::portable(pass, geometry)] {
            let program = recipe.with_list(list).variant.program();
            assert!(stack_bytes(program, hardware) <= 128, "{job:?}");
        }
    }
}

#[test]
fn warps_blends_and_fields_fold_their_shapes_and_stay_in_registers() -> crate::Result<()> {
    let nvrtc = Nvrtc::load().expect("this test needs NVRTC: `cargo xtask test` fetches it");
    let mut variants = Vec::new();
    for (format, resampler) in [
        (F::RGB24, Resampler::BILINEAR.aliased()),
        (F::NV12, Resampler::BICUBIC),
    ] {
        let slots = Slots::new(F::RGBPF16, 112, 112).with_resampler(resampler);
        let pass = slots.pass(SourceKind::of(&uhd(format).desc(), &slots))?;
        variants.push(WarpRecipe::new(&pass, LARGE_PARAMS_BYTES).variant);
    }
    for (canvas, layer) in [
        (uhd(F::NV12), F::YUVA420P),
        (uhd(F::P010LE).in_space(PQ), F::RGBA),
    ] {
        let kind = BlendKind::of(&canvas.desc(), &uhd(layer).desc());
        let mut shape = blend::shape(kind, &kind.pass()?);
        shape.takes_words = (layer == F::YUVA420P).into();
        variants.push(blend::variant(&shape));
    }
    let field = FieldPlan::new(&uhd(F::NV12).desc(), None, (), None, Field::First)?;
    variants.push(deinterlace::variant(&field));
    for (variant, card) in variants
        .iter()
        .zip([Hardware::H100, super::host::OLD_CARD].iter().cycle())
    {
        assert_eq!(stack_bytes(variant.program(), card), 0, "{}", variant.kind);
        let compiled = nvrtc.compile(&variant.program(), Target::Ptx(card.capability))?;
        let mut lines = compiled.ptx().unwrap().lines();
        let read = lines.find(|line| line.contains("SHAPE") && !line.starts_with(".global"));
        assert_eq!(read, None, "{}", variant.kind);
    }
    Ok(())
}

/// A shape that is indexed at run time is read from memory, and no loop over it unrolls.
#[test]
fn shapes_are_folded_into_the_code() {
    let nvrtc = Nvrtc::load().expect("this test needs NVRTC: `cargo xtask test` fetches it");
    let job = uhd(F::NV12);
    let tiled = [
        job.turn(Turn::Clock),
        job.scale(1920, 1080),
        job.scale(32, 18),
        job.scale(32, 18).output(F::BGRA),
        tone_mapped(PQ, 3840, 2160),
        uhd(F::RGBA).alpha(AlphaMode::Straight).scale(1920, 1080),
    ];
    let tiled = tiled.map(|job| (job, choose(&job, &Hardware::H100, 1).1));
    let scale = job.scale(1920, 1080);
    let regions = (
        scale,
        region_resampler(&scale, &Hardware::H100, SMALL_PARAMS_BYTES),
    );
    for (job, program) in tiled.into_iter().chain([regions]) {
        let compiled = nvrtc
            .compile(&program, Target::Ptx(Hardware::H100.capability))
            .unwrap();
        let mut lines = compiled.ptx().unwrap().lines();
        let read = lines.find(|line| line.contains("SHAPE") && !line.starts_with(".global"));
        assert_eq!(read, None, "{job:?}");
    }
}

#[test]
fn tensor_cores_take_every_usual_ratio() {
    for card in cards().filter(|card| card.capability.major >= 8) {
        for format in [F::NV12, F::YUV420P10LE, F::BGRA] {
            for width in [15360, 5000, 3490, 1920, 1366, 640, 426, 320, 160] {
                let job = uhd(format).scale(width, width * 9 / 16);
                assert_eq!(
                    choose(&job, &card, 1).0,
                    KernelKind::TensorCore,
                    "{card:?} {job:?}"
                );
            }
        }
    }
}

#[test]
fn tensor_cores_take_sixteen_bits() {
    for job in [
        uhd(F::P016LE),
        uhd(F::RGBA64LE),
        uhd(F::NV12).output(F::P016LE),
    ] {
        for width in [7680, 1920, 640] {
            let job = job.scale(width, width * 9 / 16);
            assert_eq!(
                choose(&job, &Hardware::H100, 1).0,
                KernelKind::TensorCore,
                "{job:?}"
            );
        }
    }
}

/// The steep axis goes first, whichever it is, so the scratch is far smaller than either frame.
#[test]
fn crossed_ratios_take_little_scratch() {
    for (from, to) in [([32768, 2], [2, 32768]), ([2, 32768], [32768, 2])] {
        let plan = Job::new(F::GRAY, from[0], from[1])
            .scale(to[0], to[1])
            .plan();
        let pass = &plan.passes()[0];
        let recipe = Recipe::new(pass, &pass.geometries[0], &Hardware::H100, 1).unwrap();
        assert_eq!(recipe.scratch_bytes(), 16);
    }
}

#[test]
fn other_sizes_at_one_ratio_share_a_kernel() {
    let shape = |width: u32, height: u32| {
        let plan = Job::new(F::NV12, 2 * width, 2 * height)
            .scale(width, height)
            .plan();
        let pass = &plan.passes()[0];
        Recipe::new(pass, &pass.geometries[0], &Hardware::H100, 1)
            .unwrap()
            .variant
    };
    for (width, height) in [(1280, 720), (854, 480), (1002, 998)] {
        assert_eq!(shape(width, height), shape(1920, 1080), "{width}x{height}");
    }
}

/// The tensor-core resampler's shape for launches of up to `frames`.
fn tensor_shape(job: Job, frames: usize) -> tensor::Shape {
    let plan = job.plan();
    let pass = &plan.passes()[0];
    let recipe = Recipe::new(pass, &pass.geometries[0], &Hardware::H100, frames).unwrap();
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&recipe.variant.shape))
}

#[test]
fn bands_are_thin_while_multiprocessors_would_be_idle() {
    let band_rows = |job, frames| tensor_shape(job, frames).parts.map(|part| part.band_rows);
    // Luma has 60 patches. Chroma has 15 that each read twice as much, or 60 in thin bands.
    let thumbnail = uhd(F::NV12).scale(160, 90);
    assert_eq!(band_rows(thumbnail, 1), [16, 4]);
    assert_eq!(band_rows(thumbnail, BATCH), [16, 16]);
    assert_eq!(band_rows(thumbnail.turn(Turn::Clock), 1), [16, 16]);
    assert_eq!(band_rows(uhd(F::NV12).scale(256, 144), 1), [16, 16]);
}

#[test]
fn patches_are_small_while_multiprocessors_would_be_idle() {
    let groups = |width: u32, height: u32, frames| {
        let job = Job::new(F::NV12, width * 3 / 2, height * 3 / 2).scale(width, height);
        tensor_shape(job, frames)
            .parts
            .map(|part| [part.strips, part.bands])
    };
    assert_eq!(groups(1280, 720, 1), [[8, 2], [8, 1]]);
    assert_eq!(groups(426, 240, 1), [[4, 1], [4, 1]]);
    assert_eq!(groups(426, 240, BATCH), groups(1280, 720, BATCH));
}

#[test]
fn the_table_of_thin_bands_has_each_height_and_kind_of_block() {
    let shapes = tables::thin_bands()
        .into_iter()
        .map(|job| tensor_shape(job, 1));
    let kinds = BTreeSet::from_iter(
        shapes.map(|shape| (shape.parts[0].band_rows, shape.warps, shape.has_ring)),
    );
    assert_eq!(
        Vec::from_iter(kinds),
        [(2, 8, 1), (4, 4, 0), (4, 8, 1), (8, 4, 1)]
    );
}

#[test]
fn four_tiles_of_straight_alpha_fit_on_a_multiprocessor() {
    let job = uhd(F::RGBA).alpha(AlphaMode::Straight).scale(1920, 1080);
    let plan = job.plan();
    let pass = &plan.passes()[0];
    let recipe = Recipe::basic(pass, &pass.geometries[0], &Hardware::H100, Build::Compiled);
    assert!(4 * recipe.unwrap().shared_bytes <= Hardware::H100.shared_bytes);
}

#[test]
fn a_ring_is_kept_from_half_the_height_down() {
    let has_ring = |job| tensor_shape(job, 1).has_ring == 1;
    assert!(has_ring(uhd(F::NV12).scale(1920, 1080)));
    assert!(!has_ring(uhd(F::NV12).scale(2560, 1440)));
    assert!(!has_ring(uhd(F::NV12).scale(7680, 4320)));
    assert!(!has_ring(uhd(F::NV12).output(F::RGB24)));
}

#[test]
fn a_multiprocessor_has_room_for_its_share_of_a_frame_and_no_more() {
    let hardware = Hardware::H100;
    for (width, height) in [(640, 400), (1280, 720), (1920, 1080)] {
        let plan = Job::new(F::NV12, 1920, 1200).scale(width, height).plan();
        let pass = &plan.passes()[0];
        let recipe = Recipe::new(pass, &pass.geometries[0], &hardware, 1).unwrap();
        let mut blocks = 0;
        let count = |config: cuda_core::LaunchConfig, _: &[u8]| {
            blocks = config.grid[0];
            Ok::<_, ()>(())
        };
        recipe.for_each_launch(&[], 0, count).unwrap();
        // The card has 228 KiB, and gives each block 1 KiB more than it asks for, in units of 128 bytes.
        let fitting = (228 << 10) / (recipe.shared_bytes + 1024).next_multiple_of(128);
        assert_eq!(
            fitting,
            blocks.div_ceil(hardware.multiprocessors),
            "{width}x{height}"
        );
    }
}

#[test]
fn other_peaks_share_a_kernel() {
    let variants = |job: Job| {
        let plan = job.plan();
        let pass = &plan.passes()[0];
        let geometry = &plan.passes()[0].geometries[0];
        [
            Recipe::new(pass, geometry, &Hardware::H100, 1)
                .unwrap()
                .variant,
            JobRecipe::regions(pass, geometry, &Hardware::H100, SMALL_PARAMS_BYTES)
                .unwrap()
                .variant,
        ]
    };
    let job = tone_mapped(PQ, 3840, 2160).scale(1920, 1080);
    for job in [job, job.tone_map(ToneMap::Hable)] {
        for other in [job.peak_nits(100), job.peak_nits(4000)] {
            assert_eq!(variants(other), variants(job), "{other:?}");
        }
    }
}

#[test]
fn a_tiny_output_is_shared_among_many_warps() {
    let plan = uhd(F::NV12).scale(32, 18).plan();
    let pass = &plan.passes()[0];
    let geometry = &plan.passes()[0].geometries[0];
    let recipe = JobRecipe::portable(pass, geometry);
    let mut memory = [0; SMALL_PARAMS_BYTES];
    let mut jobs = Jobs::new(&recipe, &mut memory);
    jobs.push(
        geometry,
        Frame::default(),
        plan.source().crop(),
        Frame::default(),
    );
    // A block makes two columns by four rows: 16 by 5 blocks for luma, and 8 by 3 for chroma.
    assert_eq!(jobs.flush(|config, _| Err(config.grid)), Err([104, 1, 1]));
}
