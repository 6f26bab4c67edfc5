//! Picks the rows in each part's bands.

use super::budget::Budget;
use super::part_weights::PartWeights;
use super::patch_rule;
use crate::gpu::kernel::Hardware;

/// A single thumbnail can have fewer patches than the GPU has multiprocessors, and then takes as long
/// as its dearest patch. So bands are halved, the dearest part's first, while there is still a
/// multiprocessor for each patch.
pub fn thin_bands(parts: &mut [PartWeights], budget: Budget, hardware: &Hardware) {
    let tuning = &hardware.tuning;
    let groups = |part: &PartWeights| patch_rule::groups(part, budget, tuning, 1);
    let patches = |part: &PartWeights| part.patch_counts(groups(part)).iter().product::<u32>();
    let cost = |part: &PartWeights| part.patch_bytes(groups(part))[0] * part.band_rows();
    // After a swap, a thin band would be less than a chunk of each output row.
    let can_halve = |part: &PartWeights| {
        !part.swap
            && part.steepest_down() >= tuning.thin_ratio.into()
            && part.band_rows() / 2 >= tuning.least_band_rows.max(1)
    };
    loop {
        let spare = hardware
            .multiprocessors
            .saturating_sub(parts.iter().map(patches).sum());
        let candidates = parts
            .iter_mut()
            .filter(|part| can_halve(part) && patches(part) <= spare);
        let Some(dearest) = candidates.max_by_key(|part| cost(part)) else {
            return;
        };
        dearest.set_band_rows(dearest.band_rows() / 2);
    }
}
