//! Makes a frame from one field and its neighbours in time. `kernels/deinterlace.cu` gives the same bytes.
//!
//! A missing sample is a mix of two estimates. Weaving takes the mean of the same sample in the fields
//! before and after, and errs by how much the column changes in time: its motion. Interpolating takes a
//! cubic through the field's own rows, and errs by how much the column changes from row to row: its detail.
//! So interpolation gets the weight motion / detail, at most one. A ratio needs no threshold, and is the
//! same at every depth. The coefficients are a least-squares fit to real and synthetic clips, rounded.

use rayon::prelude::*;

use super::rows::Rows;
use super::tile::{SEGMENT, stretches};
use super::vectors::{Baseline, InstructionSet, Vectors};
use crate::plan::FieldPlan;
use crate::{HostFrameMut, HostFrameRef};

/// One column round a missing sample in row y: its rows, or some samples of each.
struct Column<T> {
    /// This field's rows y - 3, y - 1, y + 1 and y + 3.
    now: [T; 4],
    /// The previous field's rows y - 4 to y + 4.
    before: [T; 5],
    /// The same of the next field.
    after: [T; 5],
    /// Rows y - 1 and y + 1, two fields back.
    earlier: [T; 2],
    /// The same, two fields on.
    later: [T; 2],
}

type Samples = [i32; SEGMENT];

/// `output` has the format and the size of the plan's frames.
pub(crate) fn deinterlace(plan: &FieldPlan<HostFrameRef<'_>>, mut output: HostFrameMut<'_>) {
    let instructions = InstructionSet::widest();
    let frames = plan
        .earlier
        .planes()
        .zip(plan.current.planes())
        .zip(plan.later.planes());
    let outputs = output.planes_mut().zip(plan.current.desc().planes());
    for (((earlier, current), later), (output, size)) in frames.zip(outputs) {
        let rows = output
            .bytes
            .par_chunks_mut(output.pitch_bytes)
            .with_min_len(16);
        rows.enumerate().for_each(|(y, row)| {
            let row = &mut row[..size.row_bytes];
            // A plane of one row has nothing to interpolate from.
            if y % 2 == plan.first_row as usize || size.rows == 1 {
                return row.copy_from_slice(&current.onward(y)[..size.row_bytes]);
            }
            let (before, after) = if plan.is_second {
                (current, later)
            } else {
                (earlier, current)
            };
            let column = Column {
                now: rows_round(current, y, size.rows),
                before: rows_round(before, y, size.rows),
                after: rows_round(after, y, size.rows),
                earlier: rows_round(earlier, y, size.rows),
                later: rows_round(later, y, size.rows),
            };
            match instructions {
                InstructionSet::Baseline => make_row(Baseline, plan, &column, row),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2(vectors) => make_row(vectors, plan, &column, row),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512(vectors) => make_row(vectors, plan, &column, row),
            }
        });
    }
}

/// The `N` rows of one field that are centred on row `y`. One outside the plane is the nearest of that field.
fn rows_round<const N: usize>(plane: Rows<'_>, y: usize, rows: usize) -> [&[u8]; N] {
    std::array::from_fn(|n| {
        let row = (y + 2 * n + 1) as isize - N as isize;
        let last = rows as isize - 1;
        plane.onward(row.clamp(row & 1, last - ((last - row) & 1)) as usize)
    })
}

fn make_row(
    vectors: impl Vectors,
    plan: &FieldPlan<HostFrameRef<'_>>,
    rows: &Column<&[u8]>,
    output: &mut [u8],
) {
    vectors.run(
        #[inline(always)]
        || match plan.word_bytes {
            1 => make_words::<1>(plan, rows, output),
            _ => make_words::<2>(plan, rows, output),
        },
    );
}

#[inline(always)]
fn make_words<const BYTES: usize>(
    plan: &FieldPlan<HostFrameRef<'_>>,
    rows: &Column<&[u8]>,
    output: &mut [u8],
) {
    let FieldPlan {
        shift,
        largest,
        is_alone,
        ..
    } = *plan;
    let empty = [0; SEGMENT];
    let mut column = Column {
        now: [empty; 4],
        before: [empty; 5],
        after: [empty; 5],
        earlier: [empty; 2],
        later: [empty; 2],
    };
    for bytes in stretches(0..output.len(), SEGMENT * BYTES) {
        let groups: [(&mut [Samples], &[&[u8]]); 5] = [
            (&mut column.now, &rows.now),
            (&mut column.before, &rows.before),
            (&mut column.after, &rows.after),
            (&mut column.earlier, &rows.earlier),
            (&mut column.later, &rows.later),
        ];
        for (group, rows) in groups {
            for (samples, row) in group.iter_mut().zip(rows) {
                for (sample, word) in samples
                    .iter_mut()
                    .zip(row[bytes.clone()].as_chunks::<BYTES>().0)
                {
                    let mut long = [0; 4];
                    long[..BYTES].copy_from_slice(word);
                    *sample = (u32::from_le_bytes(long) >> shift & largest) as i32;
                }
            }
        }
        let mut made = empty;
        for (i, sample) in made.iter_mut().enumerate() {
            *sample = missing_sample(&column, i, is_alone)
                .max(0)
                .min(largest as i32);
        }
        for (word, sample) in output[bytes]
            .as_chunks_mut::<BYTES>()
            .0
            .iter_mut()
            .zip(made)
        {
            word.copy_from_slice(&(sample << shift).to_le_bytes()[..BYTES]);
        }
    }
}

/// At 16 bits no number here reaches 2³⁰.
#[inline(always)]
fn missing_sample(column: &Column<Samples>, i: usize, is_alone: bool) -> i32 {
    let Column {
        now,
        before,
        after,
        earlier,
        later,
    } = column;
    // The sums of the two neighbouring fields: in this row, two rows away, and four rows away.
    let centre = before[2][i] + after[2][i];
    let near = before[1][i] + after[1][i] + before[3][i] + after[3][i];
    let far = before[0][i] + after[0][i] + before[4][i] + after[4][i];
    let curvature = 2 * centre - near;

    // Both estimates are 128 times too large. The neighbours lend the interpolation a little of the
    // high vertical frequencies that one field cannot hold.
    let woven = 64 * centre;
    let sharpening = if is_alone {
        0
    } else {
        4 * curvature - 2 * (2 * centre - far)
    };
    let interpolated = 73 * (now[1][i] + now[2][i]) - 9 * (now[0][i] + now[3][i]) + sharpening;

    let change = |one: &Samples, other: &Samples| (one[i] - other[i]).abs();
    let motion = 2 * change(&before[2], &after[2])
        + change(&before[1], &after[1])
        + change(&before[3], &after[3])
        + change(&now[1], &earlier[0])
        + change(&now[2], &earlier[1])
        + change(&now[1], &later[0])
        + change(&now[2], &later[1]);
    let detail = 4 * change(&now[1], &now[2]) + curvature.abs() + 1;

    // This is 32 * min(motion, detail) / detail by long division, which the compiler can vectorise.
    let mut rest = if is_alone { detail } else { motion.min(detail) };
    let mut weight = 0;
    for _ in 0..6 {
        let fits = rest >= detail;
        weight = 2 * weight + i32::from(fits);
        rest = 2 * (rest - if fits { detail } else { 0 });
    }
    (32 * woven + weight * (interpolated - woven) + 2048) >> 12
}
