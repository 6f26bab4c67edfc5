//! What a JPEG's headers tell a caller.

use cuda_filters::{Rect, Size, Turn};

use crate::Refusal;
use crate::markers::Markers;

/// The size and the orientation of a JPEG of any kind, also of one that the GPU does not decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    size: Size,
    turn: Option<Turn>,
    has_icc_profile: bool,
}

impl Header {
    /// Reads up to the end of the first scan's header, so the start of a file is enough. It needs
    /// no GPU, allocates nothing, and gives the declared size however large that is.
    pub fn read(file: &[u8]) -> Result<Self, Refusal> {
        Ok(Self::of(&Markers::read(file)?))
    }

    pub(crate) fn of(markers: &Markers<'_>) -> Self {
        Self {
            size: markers.frame.size,
            turn: markers.definitions.turn,
            has_icc_profile: markers.definitions.has_icc_profile,
        }
    }

    /// The size of the picture as it is stored.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The size of the picture once it is set upright.
    pub fn upright_size(&self) -> Size {
        match self.swaps_axes() {
            true => Size::new(self.size.height, self.size.width),
            false => self.size,
        }
    }

    /// The turn that the EXIF orientation asks for.
    pub fn turn(&self) -> Option<Turn> {
        self.turn
    }

    /// Whether the file has an ICC profile. The decoder does not apply it.
    pub fn has_icc_profile(&self) -> bool {
        self.has_icc_profile
    }

    /// Where a rectangle of the upright picture lies in the stored one.
    pub(crate) fn stored(&self, upright: Rect) -> Rect {
        use Turn::{Cclock, Clock, ClockFlip, Hflip, Reversal, Vflip};
        let size = self.upright_size();
        let mut rect = upright;
        if matches!(self.turn, Some(Clock | ClockFlip | Reversal | Hflip)) {
            rect.x = size.width - rect.x - rect.width;
        }
        if matches!(self.turn, Some(Cclock | ClockFlip | Reversal | Vflip)) {
            rect.y = size.height - rect.y - rect.height;
        }
        match self.swaps_axes() {
            true => Rect::new(rect.y, rect.x, rect.height, rect.width),
            false => rect,
        }
    }

    fn swaps_axes(&self) -> bool {
        use Turn::{Cclock, CclockFlip, Clock, ClockFlip};
        matches!(self.turn, Some(CclockFlip | Clock | Cclock | ClockFlip))
    }
}
