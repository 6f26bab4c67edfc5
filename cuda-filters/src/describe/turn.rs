//! The seven ways to turn or mirror a picture.

/// A rotation or a mirror image. The names are those of FFmpeg's `transpose_cuda`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    /// Rows become columns: the transpose. GStreamer's `ul-lr`.
    CclockFlip,
    /// A quarter turn clockwise. GStreamer's `90r`.
    Clock,
    /// A quarter turn anticlockwise. GStreamer's `90l`.
    Cclock,
    /// The mirror image in the other diagonal. GStreamer's `ur-ll`.
    ClockFlip,
    /// A half turn. GStreamer's `180`.
    Reversal,
    /// Left and right change places. GStreamer's `horiz`.
    Hflip,
    /// Top and bottom change places. GStreamer's `vert`.
    Vflip,
}

impl Turn {
    /// Every turn, in the order of `transpose_cuda`'s `dir` numbers.
    pub const ALL: [Self; 7] = [
        Self::CclockFlip,
        Self::Clock,
        Self::Cclock,
        Self::ClockFlip,
        Self::Reversal,
        Self::Hflip,
        Self::Vflip,
    ];

    #[inline]
    pub(crate) fn orientation(self) -> Orientation {
        let (swap, flip) = match self {
            Self::CclockFlip => (true, [false, false]),
            Self::Clock => (true, [true, false]),
            Self::Cclock => (true, [false, true]),
            Self::ClockFlip => (true, [true, true]),
            Self::Reversal => (false, [true, true]),
            Self::Hflip => (false, [true, false]),
            Self::Vflip => (false, [false, true]),
        };
        Orientation { swap, flip }
    }
}

/// A turn as its steps: first swap the axes, then mirror the result's x and y.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Orientation {
    pub swap: bool,
    pub flip: [bool; 2],
}

impl Orientation {
    #[inline]
    pub fn of(turn: Option<Turn>) -> Self {
        turn.map(Turn::orientation).unwrap_or_default()
    }
}
