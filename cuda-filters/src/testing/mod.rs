//! What the tests of every back end share: an independent reference, frames between canaries,
//! tables of jobs, and known right answers. [`backend_tests!`] runs them all on one back end.
//!
//! The feature `testing` opens it to the other crates of this workspace:
//!
//! ```
//! use cuda_filters::testing::{Case, Job};
//! use cuda_filters::{Backend, Converter, PixelFormat};
//!
//! let case = Case::new(Job::new(PixelFormat::NV12, 64, 48).scale(40, 30), 1);
//! let converter = Converter::parse("scale=40:30", Backend::Cpu)?;
//! case.assert_made(converter.convert(case.source().view())?.as_bytes());
//! # Ok::<(), cuda_filters::Error>(())
//! ```

#![allow(clippy::return_self_not_must_use)]

#[cfg(test)]
mod anchors;
mod batch;
pub mod batches;
mod case;
mod check;
pub mod defaults;
pub mod floats;
mod formats;
mod guarded;
mod job;
pub mod known;
pub mod layers;
pub mod non_linear;
mod picture;
pub mod placed_batches;
mod random;
mod reference;
pub mod tables;
mod tally;
mod turned_batches;
mod upright;
pub mod warps;

pub use batch::{Batch, PlaceBackend, RegionBackend};
pub use case::Case;
pub use check::{apply, check, check_all};
pub use guarded::Memory;
pub use job::Job;
pub use picture::Picture;
pub use random::check_random;
pub use tally::Tally;
pub use upright::Steps;

use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use crate::{Converter, HostFrameMut, HostFrameRef, Plan, Result};

/// Runs a plan once, on a frame like its source. One that works on copies of the frames should give them the same pitches and
/// alignments, and copy the output's row padding both ways, so that the checks see its faults.
pub type Backend<'a> = dyn FnMut(&Plan, HostFrameRef<'_>, HostFrameMut<'_>) -> Result<()> + 'a;

/// The CPU as a [`Backend`].
pub fn cpu(plan: &Plan, source: HostFrameRef<'_>, output: HostFrameMut<'_>) -> Result<()> {
    Converter::new(plan.ops(), crate::Backend::Cpu).run(source, output)
}

/// The random jobs that every back end runs.
pub const SEEDS: std::ops::Range<u64> = 0..300;
pub const LONGEST_SIDE: u32 = 100;

/// On a GPU nearly every job compiles a kernel, which takes most of a second.
pub fn in_parallel<T: Copy + Sync>(items: &[T], test: impl Fn(T) + Sync) {
    each_in_parallel(items.len(), &|index| test(items[index]));
}

/// This is not generic, since a copy of rayon's code for each test would take minutes to compile.
fn each_in_parallel(count: usize, test: &(dyn Fn(usize) + Sync)) {
    assert!(count > 0);
    // What the pool's threads print goes to whichever test started them, so say it again here.
    let failure = |index| {
        let panic = catch_unwind(AssertUnwindSafe(|| test(index))).err()?;
        let message = panic.downcast::<String>();
        Some(message.map_or("a panic: see --nocapture".into(), |message| *message))
    };
    let failures: Vec<_> = (0..count)
        .into_par_iter()
        .with_max_len(1)
        .filter_map(failure)
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Defines a test for each table and each known answer. Each test evaluates the expression to get
/// its back end, and carries an attribute that precedes it. The expression may use the test's [`Tally`]:
///
/// ```text
/// backend_tests!(#[ignore = "needs a GPU"] |tally| gpu_backend(tally));
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! backend_tests {
    (#[$attribute:meta] |$tally:ident| $backend:expr) => {
        $crate::testing::backend_tests!(@all [#[$attribute]] |$tally| $backend);
    };
    ($backend:expr) => {
        $crate::testing::backend_tests!(@all [] |_| $backend);
    };
    (@all $attributes:tt $backend:expr) => {
        $crate::testing::backend_tests!(@each $attributes $backend;
            table common_jobs,
            table every_format,
            table colour_conversions,
            table awkward_geometry,
            table crops_after_scales,
            table padded_pictures,
            table packed_pairs,
            table tensors,
            table interlaced_fields,
            table deinterlaced_fields,
            table tone_maps,
            table transfer_conversions,
            table opacities,
            table deep_alpha_planes,
            table unclipped_floats,
            table dithered_outputs,
            table areas_and_dropped_edges,
            table crop_rectangles,
            table steep_ratios,
            table thin_bands,
            table extreme_ratios,
            random random_jobs_match_the_reference,
            known stray_bits_are_ignored,
            known every_width_is_written_to_its_edge,
            known odd_chroma_converts_to_rgb,
            known odd_frames_repack_and_come_back,
            known odd_planes_round_up,
            known steps_enlarge_to_known_values,
            known nearest_uses_exact_positions,
            known nearest_holds_at_every_ratio,
            known same_size_copies_and_flat_stays_flat,
            known sixteen_bits_hold_near_black_and_white,
            known dark_stripes_go_to_the_nearer_code,
            known ten_bits_round_or_dither_to_eight,
            known pitch_changes_no_pixel,
            known crops_start_at_any_address,
            known taps_stay_inside_the_crop,
            known odd_crops_move_chroma_half_a_sample,
            known turns_have_known_results,
            known odd_frames_flip_exactly,
            known tall_frames_turn_or_are_refused,
            known sample_aspect_follows_the_pixels,
            known a_field_order_is_that_of_the_rows_as_they_are,
            known white_on_white_has_no_fringe,
            known empty_frames_are_refused,
            floats moved_floats_keep_every_value,
            floats a_huge_float_spoils_nothing_far_away,
            floats floats_are_clipped_by_integers_and_by_a_change_of_transfer,
            floats a_float_past_the_largest_half_is_infinite,
            defaults clear_pixels_show_white_or_black,
            defaults gray_has_the_same_weights_at_every_size,
            defaults a_zoom_keeps_its_colours,
            defaults a_tone_map_leaves_untagged_bytes_alone,
            defaults only_hdr_is_tone_mapped_unasked,
        );
    };
    (@each $attributes:tt $backend:expr; $($kind:ident $name:ident,)+) => {
        $($crate::testing::backend_tests!(@test $attributes $backend; $kind $name);)+
    };
    (@test [$($attribute:tt)*] $backend:expr; table $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            let tally = $crate::testing::Tally::new(concat!(module_path!(), "::", stringify!($name)));
            let backend = $backend;
            $crate::testing::in_parallel(&$crate::testing::tables::$name(), |job| {
                $crate::testing::check_all(&[job], &mut backend(tally.clone()));
            });
        }
    };
    (@test [$($attribute:tt)*] $backend:expr; random $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            let tally = $crate::testing::Tally::new(concat!(module_path!(), "::", stringify!($name)));
            let backend = $backend;
            $crate::testing::in_parallel(&Vec::from_iter($crate::testing::SEEDS), |seed| {
                $crate::testing::check_random(seed..seed + 1, $crate::testing::LONGEST_SIDE, &mut backend(tally.clone()));
            });
        }
    };
    (@test [$($attribute:tt)*] $backend:expr; $module:ident $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            let tally = $crate::testing::Tally::new(concat!(module_path!(), "::", stringify!($name)));
            let backend = $backend;
            $crate::testing::$module::$name(&mut backend(tally.clone()));
        }
    };
}
pub use backend_tests;

/// As [`backend_tests!`], for each table of batches and a [`RegionBackend`].
#[doc(hidden)]
#[macro_export]
macro_rules! region_tests {
    ($(#[$attribute:meta])? $backend:ident($($argument:expr),*)) => {
        $crate::testing::region_tests!(@each [$(#[$attribute])?] $backend($($argument),*);
            model_inputs,
            every_source_format,
            every_slot_format,
            every_fit,
            every_curve,
            overhanging_regions,
            extreme_regions,
            mixed_sources,
            non_linear_regions,
            deep_alpha_regions,
            unclipped_regions,
            regions_of_large_frames,
            random_batches,
            turned_regions,
            turned_sources,
            random_turned_batches,
        );
    };
    (@each $attributes:tt $backend:expr; $($name:ident,)+) => {
        $($crate::testing::region_tests!(@test $attributes $backend; $name);)+
    };
    (@test [$($attribute:tt)*] $backend:expr; $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            let batches = $crate::testing::batches::$name();
            $crate::testing::in_parallel(&Vec::from_iter(&batches), |batch| batch.check(&mut $backend));
        }
    };
}
pub use region_tests;

/// As [`region_tests!`], for each table of batches with places and a [`PlaceBackend`].
#[doc(hidden)]
#[macro_export]
macro_rules! place_tests {
    ($(#[$attribute:meta])? $backend:ident($($argument:expr),*)) => {
        $crate::testing::place_tests!(@each [$(#[$attribute])?] $backend($($argument),*);
            ragged_tensors,
            padded_batches,
            mosaics,
            pictures_at_corners,
            patches,
            random_places,
        );
    };
    (@each $attributes:tt $backend:expr; $($name:ident,)+) => {
        $($crate::testing::place_tests!(@test $attributes $backend; $name);)+
    };
    (@test [$($attribute:tt)*] $backend:expr; $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            let batches = $crate::testing::placed_batches::$name();
            $crate::testing::in_parallel(&Vec::from_iter(&batches), |(batch, places)| {
                batch.check_placed(places, &mut $backend);
            });
        }
    };
}
pub use place_tests;
