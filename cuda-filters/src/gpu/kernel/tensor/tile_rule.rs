//! Picks the size of blocks and tiles from the ratios and the bytes in a pixel.

use super::half_weights::SIDE;
use super::part::PartWeights;
use crate::gpu::kernel::Hardware;
use crate::gpu::knob;

pub fn warps() -> u32 {
    knob("WARPS", 8)
}

/// The strips and bands in a part's tiles.
pub fn groups(part: &PartWeights, warps: u32) -> [u32; 2] {
    let limit = |d: usize| part.canvas[d].div_ceil(SIDE).next_power_of_two().min(warps);
    let input_bytes = |groups: [u32; 2]| -> f64 {
        let bytes = part
            .part
            .inputs
            .iter()
            .zip(&part.ratios)
            .map(|(input, [x, y])| {
                f64::from(
                    input.pixel_bytes
                        * input.planes().len() as u32
                        * groups[0]
                        * groups[1]
                        * SIDE
                        * SIDE,
                ) * x.max(0.5)
                    * y.max(0.5)
            });
        bytes.sum()
    };
    let output = &part.part.output;
    let bytes = |groups: [u32; 2]| {
        input_bytes(groups)
            + f64::from(
                output.pixel_bytes
                    * output.planes().len() as u32
                    * groups[0]
                    * groups[1]
                    * SIDE
                    * SIDE,
            )
    };
    let row_bytes = |strips: u32| {
        part.part
            .inputs
            .first()
            .map_or(f64::from(output.pixel_bytes), |input| {
                f64::from(input.pixel_bytes) * part.ratios[0][0].max(1.0)
            })
            * f64::from(strips * SIDE)
    };
    let mut groups = [1, 1];
    loop {
        let wants_width = row_bytes(groups[0]) < f64::from(knob("W", 256)) * 0.7
            && groups[0] < 8 * groups[1]
            || groups[1] >= 4 * groups[0];
        let order = if wants_width { [0, 1] } else { [1, 0] };
        let Some(d) = order.into_iter().find(|&d| groups[d] < limit(d)) else {
            return groups;
        };
        if 2.0 * bytes(groups) > f64::from(knob("B", 24) << 10) {
            return groups;
        }
        groups[d] *= 2;
    }
}

/// The shared memory to spend on slabs.
pub fn slab_bytes(hardware: &Hardware, tiles: u32) -> u32 {
    let shared_by = tiles.div_ceil(hardware.multiprocessors).max(1);
    (knob("S", 48) << 10).max(hardware.shared_bytes * 3 / 4 / shared_by * knob("SS", 1))
}
