//! Picks the strips and bands in a part's patches, from its ratios and the bytes in its pixels.

use super::budget::Budget;
use super::part_weights::PartWeights;
use crate::gpu::kernel::abi::pixels::SIDE;
use crate::gpu::kernel::abi::tensor::MAX_OWN_STRIPS;
use crate::gpu::kernel::{Hardware, Tuning};

/// The strips and bands, for launches of up to `frames`.
pub fn groups(part: &PartWeights, budget: Budget, tuning: &Tuning, frames: usize) -> [u32; 2] {
    let mut patch = GrowingPatch {
        part,
        tuning,
        warps: budget.warps,
        strips: 1,
        bands: 1,
    };
    // After a swap, bands lie along the output's rows. One band of bytes would be 16 bytes of each
    // row, which is only half of the 32 that memory is written in.
    if part.swap && part.part.output.pixel_bytes == 1 && patch.has_room_with_ring() {
        patch.add_band();
    }
    patch.widen_while(GrowingPatch::has_short_rows);
    // Any room that is left goes to a second band if the part keeps most rows, and else to more strips.
    if !part.keeps_most_rows() {
        patch.widen_if(
            patch.has_room_with_ring() && patch.has_idle_warps() || patch.is_lone_strip(),
        );
    } else if !part.converts_light() && patch.has_room(1) {
        patch.add_band();
    }
    if part.converts_light() {
        patch.widen_while(GrowingPatch::lacks_cells_for_transfer);
    } else if frames > 1 && !budget.has_ring && part.part.inputs.len() == 1 {
        // A batch has patches enough for every block, so fewer and larger ones save rounds.
        patch.widen_if(patch.strips * part.channel_count() <= MAX_OWN_STRIPS * patch.warps);
    }
    [patch.strips, patch.bands]
}

/// The strips and bands of each part. A small single frame takes as long as one of its patches does.
/// So while it has too few to go round, the largest is halved, down to a cell for each warp.
pub fn of_parts(
    parts: &[PartWeights],
    budget: Budget,
    hardware: &Hardware,
    frames: usize,
) -> Vec<[u32; 2]> {
    let tuning = &hardware.tuning;
    let mut all = Vec::from_iter(
        parts
            .iter()
            .map(|part| groups(part, budget, tuning, frames)),
    );
    let cells = |[strips, bands]: [u32; 2]| strips * bands;
    let are_too_few = |all: &[[u32; 2]]| {
        let counts = parts
            .iter()
            .zip(all)
            .map(|(part, &groups)| part.patch_counts(groups));
        let patches: u32 = counts.map(|[columns, rows]| columns * rows).sum();
        patches < tuning.least_patches_each * hardware.multiprocessors
    };
    while frames == 1
        && !budget.has_ring
        && are_too_few(&all)
        && let Some(largest) = all.iter_mut().max_by_key(|groups| cells(**groups))
        && cells(*largest) > budget.warps
    {
        let [strips, bands] = largest;
        *(if *bands > 1 { bands } else { strips }) /= 2;
    }
    all
}

struct GrowingPatch<'a> {
    part: &'a PartWeights<'a>,
    tuning: &'a Tuning,
    warps: u32,
    strips: u32,
    bands: u32,
}

impl GrowingPatch<'_> {
    /// A thin band stays alone, since its cells would overlap the next one's in the patch.
    fn add_band(&mut self) {
        if self.part.band_rows() == SIDE && SIDE < self.part.canvas[1] {
            self.bands = 2;
        }
    }

    /// Doubles the strips if that is wanted and of any use, and says whether it did.
    fn widen_if(&mut self, is_wanted: bool) -> bool {
        let widens = is_wanted
            && self.strips * SIDE < self.part.canvas[0]
            && self.strips < MAX_OWN_STRIPS * self.warps;
        if widens {
            self.strips *= 2;
        }
        widens
    }

    fn widen_while(&mut self, is_wanted: fn(&Self) -> bool) {
        while self.widen_if(is_wanted(self)) {}
    }

    /// Whether the patch may be doubled, if each byte that it writes counts so many times.
    fn has_room(&self, times_written: u32) -> bool {
        let [read, written] = self.part.patch_bytes([self.strips, self.bands]);
        2 * (read + times_written * written) <= self.tuning.patch_bytes
    }

    /// A ring holds about as much again as the patch writes.
    fn has_room_with_ring(&self) -> bool {
        self.has_room(2)
    }

    /// Whether it should read longer rows, so that fewer bytes are read by two tiles.
    fn has_short_rows(&self) -> bool {
        let row_bytes = self.part.row_bytes(self.strips);
        let own_strips = self.strips / self.warps;
        let can_own = |most: u32| self.has_room_with_ring() && own_strips < most;
        let [read, _] = self.part.patch_bytes([self.strips, self.bands]);
        let is_small = own_strips == 0 && 3 * read <= 2 * self.tuning.patch_bytes;
        let most_when_narrow = MAX_OWN_STRIPS / self.part.part.output.pixel_bytes;
        row_bytes < self.tuning.narrow_row_bytes && (is_small || can_own(most_when_narrow))
            || row_bytes < self.tuning.wide_row_bytes && can_own(2)
    }

    /// Whether some warp has less to filter than two channels of one strip, or one channel of two.
    fn has_idle_warps(&self) -> bool {
        self.strips * self.part.channel_count().min(2) < 2 * self.warps
    }

    /// Whether it is one strip of a colour picture, with rows that are short enough for a second.
    /// One strip is one cell, which would leave a single warp to finish all three channels.
    fn is_lone_strip(&self) -> bool {
        self.strips == 1 && self.part.channel_count() >= 3 && self.can_double_rows()
    }

    fn lacks_cells_for_transfer(&self) -> bool {
        self.strips * self.bands < self.warps && self.can_double_rows()
    }

    fn can_double_rows(&self) -> bool {
        self.part.row_bytes(2 * self.strips) <= self.tuning.widest_row_bytes
    }
}
