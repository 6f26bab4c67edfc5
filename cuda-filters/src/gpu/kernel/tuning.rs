//! The numbers that choose kernels and size their tiles, in one place. They come from sweeps on an
//! H100, and serve every card.

/// Defines [`Tuning`] from one table of names and values.
macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct Tuning {
            $($(#[$doc])* pub $name: u32,)+
        }

        impl Tuning {
            pub const H100: Self = Self { $($name: $value,)+ };

            #[cfg(any(test, feature = "testing"))]
            fn named(&mut self, name: &str) -> Option<&mut u32> {
                match name {
                    $(stringify!($name) => Some(&mut self.$name),)+
                    _ => None,
                }
            }
        }
    };
}

tuning! {
    /// Up to this ratio, one launch of the tensor-core resampler beats two steps.
    most_in_one_launch = 26;
    /// From this ratio on, two steps beat the portable resampler.
    least_in_two_steps = 4;
    /// The two-step resampler reads whole runs when it shrinks down first. So it does that whenever
    /// the ratio down is at least this, even if the ratio across is steeper.
    enough_down = 16;
    /// The most scratch for a batch. Frames that need more are large enough to go a few at a time.
    batch_scratch_bytes = 32 << 20;

    /// How much of its source a tensor-core launch asks L2 for while the one before it ends. Much
    /// more would push that one's source out.
    prefetched_bytes = 8 << 20;
    /// The warps in a block of the tensor-core resampler.
    warps = 4;
    /// The most that such a block stages in a round.
    slab_bytes = 32 << 10;
    /// The most that it stages in a round if it has no ring, which is all that a patch reads.
    direct_bytes = 48 << 10;
    /// The most such blocks on a multiprocessor. More would each have too few registers.
    most_blocks = 4;
    /// The most matrices that each of its warps keeps in registers.
    held_matrices = 16;
    /// Past this ratio a frame has fewer tiles than the GPU has multiprocessors. A block then has a
    /// multiprocessor to itself, and takes twice the warps and twice the matrices.
    steep_ratio = 12;
    /// Bands may be thin if the height shrinks by at least this ratio. Below it they gain nothing.
    thin_ratio = 8;
    /// The fewest rows in a thin band. Thinner ones would read mostly the same source rows.
    least_band_rows = 2;
    /// A slab this small may as well hold all of a tile's first patch, which saves the tile rounds.
    small_slab_bytes = 12 << 10;
    /// The most that a patch reads and writes. With more, too few blocks fit on a multiprocessor.
    patch_bytes = 24 << 10;
    /// Patches are widened until they read rows of about this length, so that few bytes are read twice.
    wide_row_bytes = 240;
    /// Below this length, a wider patch is worth more shared memory or registers.
    narrow_row_bytes = 128;
    /// A patch with too few cells for its warps may be widened until it reads rows of this length.
    widest_row_bytes = 512;
    /// A single frame with no ring gets smaller patches until each multiprocessor has this many.
    least_patches_each = 1;
    /// In a batch, this many frames together have as many tiles as the GPU runs at once.
    frames_at_once = 2;

    /// Converting a pixel's transfer and gamut takes as long as reading this many bytes.
    transfer_bytes = 14;
    /// A part that converts them keeps fewer matrices in registers, so that more warps fit.
    transfer_held_matrices = 8;
    /// The most that one of its tiles costs. A frame that costs more has several tiles for each block
    /// that the GPU runs at once, so that a multiprocessor that is done early takes another.
    transfer_tile_bytes = 256 << 10;
    /// The first of those tiles then costs this much more than their mean, and the last this much less.
    taper_percent = 60;

    /// The most shared memory for a block of the basic resampler, if it is compiled for its shape.
    basic_shared_bytes = 72 << 10;

    /// The warps in a block of the region resampler.
    region_warps = 8;
    /// The registers that it gives each thread. With fewer, sums spill to local memory.
    region_registers = 128;
    /// The shared memory that its blocks take on a multiprocessor, together. The rest is L1.
    region_shared_bytes = 192 << 10;
    /// The most strips in one of its tiles. Wider tiles leave shared memory for few bands in a round.
    region_strips = 12;
    /// The fewest bands in one, so that the strips' weights are used more than once.
    region_bands = 3;
    /// About the most that one of its tiles reads and writes. Larger tiles work out fewer weights,
    /// but leave multiprocessors idle at the end of a launch.
    region_tile_bytes = 272 << 10;
    /// How much of the next round's source such a block asks L2 for.
    region_prefetched_bytes = 48 << 10;
    /// The most parameters in a launch for a list of regions. The driver copies all of them on every
    /// launch, which takes about half a microsecond for each KiB.
    list_bytes = 32_764;
}

#[cfg(any(test, feature = "testing"))]
impl Tuning {
    /// These numbers with some replaced, as in `warps=8,slab_bytes=16384`.
    pub fn with_changes(mut self, changes: &str) -> Result<Self, String> {
        for change in changes.split(',').filter(|change| !change.is_empty()) {
            let parsed = change
                .split_once('=')
                .and_then(|(name, value)| self.named(name).zip(value.parse().ok()));
            let (number, value) =
                parsed.ok_or_else(|| format!("'{change}' sets no number of the tuning"))?;
            *number = value;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_can_change_any_number() {
        let tuning = Tuning::H100
            .with_changes("warps=8,region_strips=3")
            .unwrap();
        assert_eq!(
            (tuning.warps, tuning.region_strips, tuning.steep_ratio),
            (8, 3, 12)
        );
        for wrong in ["wraps=8", "warps", "warps=-1"] {
            assert!(
                Tuning::H100
                    .with_changes(wrong)
                    .unwrap_err()
                    .contains(wrong)
            );
        }
    }
}
