//! A frame's or a field's planes as rows, and their division among threads.

use std::ops::Range;

use super::tile::stretches;
use crate::plan::Geometry;
use crate::{HostFrameMut, HostFrameRef, HostPlane, MAX_PLANES};

/// The rows of a source plane or field.
pub(super) type Rows<'a> = HostPlane<&'a [u8]>;

impl<'a> Rows<'a> {
    /// Everything from the start of row `y` on.
    #[inline(always)]
    pub(super) fn onward(&self, y: usize) -> &'a [u8] {
        &self.bytes[y * self.pitch_bytes..]
    }
}

/// Some rows of the output planes that one part writes.
pub(super) struct Share<'a> {
    pub rows: Range<usize>,
    planes: [HostPlane<&'a mut [u8]>; MAX_PLANES],
}

impl Share<'_> {
    /// The rest of the share from the start of row `y` of `plane`.
    #[inline(always)]
    pub fn rest(&mut self, plane: usize, y: usize) -> HostPlane<&mut [u8]> {
        let HostPlane { bytes, pitch_bytes } = &mut self.planes[plane];
        HostPlane::new(
            &mut bytes[(y - self.rows.start) * *pitch_bytes..],
            *pitch_bytes,
        )
    }
}

/// The planes that `geometry` reads.
pub(super) fn source_rows<'a>(
    frame: &HostFrameRef<'a>,
    geometry: &Geometry,
) -> [Rows<'a>; MAX_PLANES] {
    let mut planes = [Rows::default(); MAX_PLANES];
    for (rows, plane) in planes.iter_mut().zip(frame.planes()) {
        let (start, pitch) = field_of(&plane, geometry.source_field());
        *rows = Rows::new(&plane.bytes[start..], pitch);
    }
    planes
}

/// The `rows` rows that `geometry` writes in each of `planes`, in shares of `share_rows`.
pub(super) fn shares<'a>(
    frame: &'a mut HostFrameMut<'_>,
    geometry: &Geometry,
    planes: &[usize],
    rows: usize,
    share_rows: usize,
) -> Vec<Share<'a>> {
    let mut shares: Vec<Share<'a>> = stretches(0..rows, share_rows)
        .map(|rows| Share {
            rows,
            planes: Default::default(),
        })
        .collect();
    let written = frame.planes_mut().enumerate();
    for (index, plane) in written.filter(|(index, _)| planes.contains(index)) {
        let (start, pitch) = field_of(&plane, geometry.output_field());
        let chunks = plane.bytes[start..].chunks_mut(pitch.saturating_mul(share_rows));
        for (share, bytes) in shares.iter_mut().zip(chunks) {
            share.planes[index] = HostPlane::new(bytes, pitch);
        }
    }
    shares
}

/// The first byte and the pitch of the field that starts at `first_row`, or of the whole plane.
fn field_of<B: AsRef<[u8]>>(plane: &HostPlane<B>, first_row: Option<u32>) -> (usize, usize) {
    // A plane of one row may have any pitch, and has nothing in its second field.
    let pitch = plane.pitch_bytes.min(plane.bytes.as_ref().len());
    first_row.map_or((0, pitch), |row| (row as usize * pitch, 2 * pitch))
}
