//! The reference's own account of turns, and of the coordinates of regions in a turned source.

use std::ops::Range;

use crate::{Rect, Turn};

/// A turn as a transpose or none, and then mirror images along the result's x and y.
#[derive(Clone, Copy, PartialEq)]
pub struct Steps {
    pub transposes: bool,
    pub mirrors: [bool; 2],
}

impl Steps {
    pub fn of(turn: Option<Turn>) -> Self {
        use Turn::*;
        Self {
            transposes: matches!(turn, Some(CclockFlip | Clock | Cclock | ClockFlip)),
            mirrors: [
                matches!(turn, Some(Hflip | Reversal | Clock | ClockFlip)),
                matches!(turn, Some(Vflip | Reversal | Cclock | ClockFlip)),
            ],
        }
    }

    pub(super) fn then(self, next: Self) -> Self {
        let mirrors = next.swapped(self.mirrors);
        Self {
            transposes: self.transposes != next.transposes,
            mirrors: [0, 1].map(|d| mirrors[d] != next.mirrors[d]),
        }
    }

    pub(super) fn swapped<T>(self, [x, y]: [T; 2]) -> [T; 2] {
        if self.transposes { [y, x] } else { [x, y] }
    }
}

/// A source's crop rectangle, and the turn that sets it upright.
pub(super) struct Stored {
    pub visible: Rect,
    pub turn: Steps,
}

impl Stored {
    fn stored_picture(&self) -> [Range<u32>; 2] {
        let Rect {
            x,
            y,
            width,
            height,
        } = self.visible;
        [x..x + width, y..y + height]
    }

    /// The picture along x and y, in the coordinates of regions.
    pub fn upright_picture(&self) -> [Range<u32>; 2] {
        if self.turn == Steps::of(None) {
            return self.stored_picture();
        }
        self.turn
            .swapped([0..self.visible.width, 0..self.visible.height])
    }

    /// Edges along x and y, from the coordinates of regions to those of the stored frame.
    pub fn in_frame(&self, edges: [[f64; 2]; 2]) -> [[f64; 2]; 2] {
        if self.turn == Steps::of(None) {
            return edges;
        }
        let edges = self.turn.swapped(edges);
        let mirrors = self.turn.swapped(self.turn.mirrors);
        [0, 1].map(|d| {
            let [start, end] = edges[d];
            let picture = &self.stored_picture()[d];
            if mirrors[d] {
                [end, start].map(|edge| f64::from(picture.end) - edge)
            } else {
                [start, end].map(|edge| f64::from(picture.start) + edge)
            }
        })
    }
}
