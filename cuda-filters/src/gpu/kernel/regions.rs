//! The shape and the tiles of `kernels/regions.cu`.

use super::abi::jobs::JobPart;
use super::abi::padded;
use super::abi::pixels::{MAX_INPUTS, MAX_PARTS, SIDE, WARP};
use super::abi::regions::{CARRY_BYTES, HEADER_BYTES, MATRIX_BYTES, MAX_GROUPS, PartRoom, Shape};
use super::centred::{self, WORST_CODES, WORST_FLOAT, half_range, is_deep};
use super::jobs::Load;
use super::pass_shape::pass_shape;
use super::{Hardware, REGISTERS, RESERVED_BYTES};
use crate::describe::Encoding;
use crate::plan::{Geometry, Layout, MOST_OUTSIDE, Part, Pass};
use crate::{Edge, Interpolation, Resampler};

/// The most that rounding to f16 changes a number, as a share of it.
const HALF_ERROR: f64 = 1.0 / 2048.0;

/// `None` if the kernel cannot do the pass: it reads and writes codes of up to 10 bits, and also
/// writes floats. It sums samples as they are stored, so it cannot premultiply them.
pub(super) fn shape(pass: &Pass, geometry: &Geometry, hardware: &Hardware) -> Option<Shape> {
    let source = pass.source.format();
    let output = pass.output.format();
    let tuning = &hardware.tuning;
    let has_deep_codes = is_deep(source.depth()) || !output.is_float() && is_deep(output.depth());
    if hardware.capability.major < 8 || has_deep_codes || pass.premultiplies() {
        return None;
    }
    let all_bytes = tuning
        .region_shared_bytes
        .min(hardware.shared_bytes + RESERVED_BYTES);
    let blocks = (REGISTERS / (tuning.region_warps * WARP * tuning.region_registers)).max(1);
    let shared_bytes = (all_bytes / blocks - RESERVED_BYTES) / MATRIX_BYTES * MATRIX_BYTES;
    let rooms = pass
        .parts
        .iter()
        .map(|part| room(part, geometry.resampler, shared_bytes));
    Some(Shape {
        pass: pass_shape(pass, geometry, centred::layout),
        warps: tuning.region_warps,
        blocks,
        shared_bytes,
        prefetched_bytes: tuning.region_prefetched_bytes,
        rooms: padded(rooms.collect::<Option<Vec<_>>>()?),
    })
}

/// A band's weights may take a quarter of shared memory, and a leg has what is left.
fn room(part: &Part, resampler: Resampler, shared_bytes: u32) -> Option<PartRoom> {
    let pieces = pieces(part, resampler);
    let inputs = || part.inputs.iter().zip(pieces);
    let weights_each: u32 = inputs().map(|(_, pieces)| pieces.weights).sum();
    let filtered_each: u32 = inputs()
        .map(|(input, pieces)| input.channels.len() as u32 * pieces.values)
        .sum();
    // Each input also has a matrix for the totals of the strip's weights.
    let fixed_bytes = HEADER_BYTES + CARRY_BYTES + MAX_INPUTS as u32 * MATRIX_BYTES;
    let matrices = shared_bytes.checked_sub(fixed_bytes)? / MATRIX_BYTES;
    let kept_matrices = matrices / 4 / weights_each.max(1);
    // A panel is two slices, each with its weights and its filtered channels.
    let leg_panels =
        (matrices - kept_matrices * weights_each) / (2 * (weights_each + filtered_each)).max(1);
    (kept_matrices > 0 && leg_panels > 0).then_some(PartRoom {
        weight_pieces: pieces.map(|pieces| pieces.weights),
        value_pieces: pieces.map(|pieces| pieces.values),
        kept_matrices,
        leg_panels,
    })
}

/// How many f16 stand for each weight of an input, and for each of its filtered values.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pieces {
    weights: u32,
    values: u32,
}

const SINGLE: Pieces = Pieces {
    weights: 1,
    values: 1,
};
const DOUBLE_WEIGHTS: Pieces = Pieces {
    weights: 2,
    values: 1,
};
const DOUBLE: Pieces = Pieces {
    weights: 2,
    values: 2,
};

/// The fewest pieces that will do for each input.
/// The weights are not known here, so the error is bounded for the curve's worst case.
fn pieces(part: &Part, resampler: Resampler) -> [Pieces; MAX_INPUTS] {
    let color = &part.color;
    let output = &part.output;
    let is_integer = output.encoding == Encoding::Integer;
    if is_integer && (color.is_dithered() || output.channels[0].depth > 8) {
        return [DOUBLE; MAX_INPUTS];
    }
    // Each axis's weights are rounded, and the error of one passes through the other. The filtered
    // values are rounded too: by half as much, if no overshoot takes them past a power of two.
    let mut layouts = part.inputs.iter().chain([output]);
    let has_chroma = layouts.any(|layout| layout.grid.subsampling != [1, 1]);
    let gain = gain(resampler, if has_chroma { MOST_OUTSIDE } else { 0.0 });
    let error = |pieces: Pieces| {
        let of_weights = if pieces.weights == 1 {
            2.0 * gain * gain
        } else {
            0.0
        };
        let of_values = if pieces.values == 2 {
            0.0
        } else if gain > 1.0 {
            gain
        } else {
            0.5
        };
        HALF_ERROR * (of_weights + of_values)
    };
    let will_do = |pieces: &[Pieces; MAX_INPUTS]| {
        if let Some(tolerance) = centred::non_linear_tolerance(part) {
            // An error is a share of half the codes.
            return pieces
                .iter()
                .all(|&pieces| error(pieces) / 2.0 <= tolerance);
        }
        (0..output.channels.len()).all(|o| {
            let inputs = part.inputs.iter().zip(pieces);
            let channels = inputs.flat_map(|(input, &pieces)| {
                input.channels.iter().map(move |channel| (channel, pieces))
            });
            let most: f64 = channels
                .zip(color.mix[o])
                .map(|((channel, pieces), mix)| {
                    error(pieces) * half_range(channel.depth) * f64::from(mix.abs())
                })
                .sum();
            let [scale, bias] = [color.scale[o], color.bias[o]].map(f64::from);
            match output.encoding {
                Encoding::Integer => most * scale <= WORST_CODES,
                Encoding::Half => {
                    most + HALF_ERROR * (bias / scale).abs().max((1.0 + bias / scale).abs())
                        <= WORST_FLOAT
                }
                Encoding::Float | Encoding::BFloat => most <= WORST_FLOAT,
            }
        })
    };
    // The second input is chroma, which has fewer samples and so costs less to double.
    let cheapest_first = [
        [SINGLE, SINGLE],
        [SINGLE, DOUBLE_WEIGHTS],
        [SINGLE, DOUBLE],
        [DOUBLE_WEIGHTS, DOUBLE_WEIGHTS],
        [DOUBLE_WEIGHTS, DOUBLE],
    ];
    cheapest_first
        .into_iter()
        .find(will_do)
        .unwrap_or([DOUBLE; MAX_INPUTS])
}

/// The largest sum of an output's absolute weights, when the weights sum to one. An output's centre
/// may lie up to `outside` past the window, in units of the widened curve.
fn gain(resampler: Resampler, outside: f64) -> f64 {
    if matches!(
        resampler.interpolation,
        Interpolation::Nearest | Interpolation::Bilinear | Interpolation::Area
    ) {
        return 1.0;
    }
    // The gains of the taps on one side of a centre, as they are added from the nearest on.
    let gains = move |ratio: f64, nearest: f64| {
        let taps = 0..resampler.reach(ratio).ceil() as u32;
        taps.scan([0.0; 2], move |[sum, absolute], tap| {
            let weight = resampler.weight(ratio, nearest + f64::from(tap));
            (*sum, *absolute) = (*sum + weight, *absolute + weight.abs());
            Some(*absolute / *sum)
        })
    };
    match resampler.edge {
        // The worst centre lies halfway between two samples.
        Edge::Mirror => gains(1.0, 0.5).last().unwrap_or(1.0),
        // The worst centre is the furthest out, and the window may end after any tap. Past a ratio
        // of 2 the gain hardly changes.
        Edge::Drop => (16..=32)
            .map(|sixteenths| f64::from(sixteenths) / 16.0)
            .flat_map(|ratio| gains(ratio, 0.5 + outside * resampler.widening(ratio)))
            .fold(1.0, f64::max),
    }
}

/// How large the tiles of a launch should be.
#[derive(Clone, Copy)]
pub(super) struct TileRule {
    /// The blocks that the GPU runs at once.
    resident: u32,
    most_strips: u32,
    least_bands: u32,
    most_bytes: f64,
    /// For each part, the bytes that it reads for each luma sample of a window, and the bytes that
    /// it writes for each of its own samples.
    bytes: [[f64; 2]; MAX_PARTS],
}

impl TileRule {
    pub fn new(pass: &Pass, shape: &Shape, hardware: &Hardware) -> Self {
        let bytes = |layout: &Layout| f64::from(layout.pixel_bytes * layout.planes().len() as u32);
        let read = |input: &Layout| {
            bytes(input) / f64::from(input.grid.subsampling.iter().product::<u32>())
        };
        Self {
            resident: hardware.multiprocessors * shape.blocks,
            most_strips: hardware.tuning.region_strips.min(MAX_GROUPS),
            least_bands: hardware.tuning.region_bands,
            most_bytes: hardware.tuning.region_tile_bytes.into(),
            bytes: padded(
                pass.parts
                    .iter()
                    .map(|part| [part.inputs.iter().map(read).sum(), bytes(&part.output)]),
            ),
        }
    }

    /// Each part's tile size. If all the tiles can run at once, they are the smallest that do.
    /// If not, they have about `most_bytes`.
    pub fn tile_sizes(&self, parts: &[JobPart; MAX_PARTS], load: &Load) -> [[u32; 2]; MAX_PARTS] {
        let cells = parts
            .each_ref()
            .map(|part| part.canvas.map(|samples| samples.div_ceil(SIDE)));
        let part_bytes: [f64; MAX_PARTS] = std::array::from_fn(|p| {
            let [read, written] = self.bytes[p];
            let [width, height] = parts[p].canvas.map(f64::from);
            read * load.samples / f64::from(load.jobs) + written * width * height
        });
        let all_bytes = part_bytes.iter().sum::<f64>() * f64::from(load.jobs);
        let mut limit = (all_bytes / f64::from(self.resident)).min(self.most_bytes);
        loop {
            let tiles: [_; MAX_PARTS] =
                std::array::from_fn(|p| self.tile_of(cells[p], limit / part_bytes[p]));
            let count = |p: usize| {
                u64::from(cells[p][0].div_ceil(tiles[p][0]) * cells[p][1].div_ceil(tiles[p][1]))
            };
            let blocks = (0..MAX_PARTS).map(count).sum::<u64>() * u64::from(load.jobs);
            if blocks <= self.resident.into() || limit >= self.most_bytes {
                return tiles.map(|tile| tile.map(|groups| groups * SIDE));
            }
            limit = (limit * 1.1).min(self.most_bytes);
        }
    }

    /// The strips and bands of a tile that has at most `share` of a part's `cells`: those that cut
    /// it into the fewest tiles, and then need the fewest weights.
    fn tile_of(&self, cells: [u32; 2], share: f64) -> [u32; 2] {
        let cells = cells.map(|groups| groups.max(1));
        let most_cells = ((share * f64::from(cells[0] * cells[1])) as u32).max(1);
        let least_bands = self.least_bands.min(cells[1]);
        let widest = (most_cells / least_bands)
            .min(self.most_strips)
            .clamp(1, cells[0]);
        let cut = |strips: u32| {
            let most = [strips, (most_cells / strips).min(MAX_GROUPS)];
            let counts = [0, 1].map(|d| cells[d].div_ceil(most[d]));
            // The tiles are made as equal as they can be.
            let tile = [0, 1].map(|d| cells[d].div_ceil(counts[d]));
            (counts[0] * counts[1], tile[0] + tile[1], tile)
        };
        (widest.div_ceil(2)..widest)
            .map(cut)
            .fold(cut(widest), Ord::min)
            .2
    }
}
