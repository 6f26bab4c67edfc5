//! Pixel formats, and where each keeps its samples. The formats themselves are the rows of
//! `format_table.rs`; no other code names one.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Range};

/// The most planes that a format has.
pub const MAX_PLANES: usize = 4;

/// How a frame's samples lie in memory. Names are FFmpeg's wherever it has one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PixelFormat(pub(super) &'static Row);

/// What a format's components mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Luma and two chroma components.
    Yuv,
    /// Red, green and blue.
    Rgb,
    /// Luma alone.
    Gray,
}

/// One row of the format table.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Row {
    pub name: &'static str,
    /// Each plane's components in memory order, one letter each; `x` is padding.
    pub planes: &'static [&'static str],
    pub subsampling: [u32; 2],
    pub storage: Storage,
}

/// How one sample is stored. Words are little-endian.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Storage {
    /// This many bits, at the bottom of a byte or a 16-bit word.
    Low(u32),
    /// This many bits, at the top of a 16-bit word.
    High(u32),
    /// Three 10-bit fields and one of 2 bits in a 32-bit word, from its bottom up.
    Packed10,
    Half,
    Float,
    /// bfloat16: the upper half of a 32-bit float.
    BFloat,
}

/// What kind of number a sample's bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Integer,
    Half,
    Float,
    /// bfloat16: the upper half of a 32-bit float.
    BFloat,
}

/// What a channel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Component {
    /// Y, U and V, or R, G and B, by their index in that order.
    Color(usize),
    Alpha,
    Padding,
}

/// Where one component lies: sample `i` of a row is the `depth` bits that start at bit `bit` of
/// the little-endian number at byte `i * pixel_bytes`. It never touches more than two bytes,
/// unless it is a 32-bit float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Channel {
    pub component: Component,
    pub is_chroma: bool,
    pub plane: usize,
    pub pixel_bytes: u32,
    pub bit: u32,
    pub depth: u32,
}

impl Channel {
    pub fn largest_value(self) -> u32 {
        u32::MAX >> (32 - self.depth)
    }
}

impl Storage {
    /// The bits from one sample of a plane to the next.
    fn stride(self) -> u32 {
        match self {
            Self::Low(8) => 8,
            Self::Packed10 => 10,
            Self::Low(_) | Self::High(_) | Self::Half | Self::BFloat => 16,
            Self::Float => 32,
        }
    }

    /// The bytes that `samples` interleaved samples take.
    fn bytes(self, samples: usize) -> u32 {
        match self {
            Self::Packed10 => 4,
            _ => samples as u32 * self.stride() / 8,
        }
    }
}

impl PixelFormat {
    /// The format's name, which [`FromStr`] takes back.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// As [`FromStr`], but it also takes FFmpeg's names that imply a range: `yuvj420p` is `yuv420p`
    /// in full range.
    pub fn parse_with_range(name: &str) -> Result<(Self, Option<Range>), Error> {
        let full_range = name
            .strip_prefix("yuvj")
            .and_then(|layout| format!("yuv{layout}").parse().ok());
        match full_range {
            Some(format) => Ok((format, Some(Range::Full))),
            None => Ok((name.parse()?, None)),
        }
    }

    /// Whether the format is YUV, RGB or gray.
    pub fn family(self) -> Family {
        if self.has('u') {
            Family::Yuv
        } else if self.has('r') {
            Family::Rgb
        } else {
            Family::Gray
        }
    }

    /// How many luma columns and rows share a chroma sample: `[2, 2]` for 4:2:0.
    pub fn subsampling(self) -> [u32; 2] {
        self.0.subsampling
    }

    /// The significant bits in a colour sample.
    pub fn depth(self) -> u32 {
        match self.0.storage {
            Storage::Low(depth) | Storage::High(depth) => depth,
            storage => storage.stride(),
        }
    }

    /// How many planes a frame has, at most [`MAX_PLANES`].
    pub fn plane_count(self) -> usize {
        self.0.planes.len()
    }

    /// Whether the format carries alpha.
    pub fn has_alpha(self) -> bool {
        self.has('a')
    }

    /// Whether samples are floating-point numbers.
    pub fn is_float(self) -> bool {
        self.encoding() != Encoding::Integer
    }

    /// The type of the words that hold its samples, as array libraries name it: `uint8`, `uint16`,
    /// `uint32`, `float16`, `bfloat16` or `float32`.
    pub fn word_type(self) -> &'static str {
        match (self.encoding(), self.word_bytes()) {
            (Encoding::Half, _) => "float16",
            (Encoding::BFloat, _) => "bfloat16",
            (Encoding::Float, _) => "float32",
            (Encoding::Integer, 1) => "uint8",
            (Encoding::Integer, 2) => "uint16",
            (Encoding::Integer, _) => "uint32",
        }
    }

    pub(crate) fn encoding(self) -> Encoding {
        match self.0.storage {
            Storage::Half => Encoding::Half,
            Storage::Float => Encoding::Float,
            Storage::BFloat => Encoding::BFloat,
            _ => Encoding::Integer,
        }
    }

    /// The bytes in the words that hold the samples. No sample lies in two words.
    pub fn word_bytes(self) -> u32 {
        self.0.storage.bytes(1)
    }

    /// The format's channels, plane by plane and in memory order.
    pub(crate) fn channels(self) -> impl Iterator<Item = Channel> {
        let planes = self.0.planes.iter().enumerate();
        planes.flat_map(move |(plane, letters)| {
            let first_uses = letters
                .char_indices()
                .filter(|&(at, c)| letters.find(c) == Some(at));
            first_uses.map(move |(at, letter)| self.channel(plane, at as u32, letter))
        })
    }

    fn channel(self, plane: usize, position: u32, letter: char) -> Channel {
        let letters = self.0.planes[plane];
        let storage = self.0.storage;
        let (shift, depth) = match storage {
            Storage::High(depth) => (16 - depth, depth),
            Storage::Packed10 if position == 3 => (0, 2),
            _ => (0, self.depth()),
        };
        Channel {
            component: match letter {
                'y' | 'r' => Component::Color(0),
                'u' | 'g' => Component::Color(1),
                'v' | 'b' => Component::Color(2),
                'a' => Component::Alpha,
                _ => Component::Padding,
            },
            is_chroma: matches!(letter, 'u' | 'v'),
            plane,
            // Packed 4:2:2 names its luma twice, so luma's pixel is half of the group.
            pixel_bytes: storage.bytes(letters.len()) / letters.matches(letter).count() as u32,
            bit: position * storage.stride() + shift,
            depth,
        }
    }

    /// The first of `choices` that loses least of this format and, of those, adds least to it.
    /// Colour counts most, then depth, then alpha. With no choices, it is this format.
    #[must_use]
    pub fn nearest_of(self, choices: impl IntoIterator<Item = Self>) -> Self {
        let capacity = |format: Self| {
            let [across, down] = format.subsampling().map(|footprint| 4 / footprint);
            let color = u32::from(format.family() != Family::Gray);
            [
                color * across,
                color * down,
                format.depth(),
                format.has_alpha().into(),
            ]
        };
        let distance = |choice: &Self| {
            let needed = capacity(self);
            let offered = capacity(*choice);
            let lost = [0, 1, 2, 3].map(|index| needed[index].saturating_sub(offered[index]));
            (lost, offered, choice.family() != self.family())
        };
        choices.into_iter().min_by_key(distance).unwrap_or(self)
    }

    /// The bytes in a plane's repeating group of samples, and the luma columns and rows it covers.
    pub(crate) fn plane_group(self, plane: usize) -> (u32, [u32; 2]) {
        let letters = self.0.planes[plane];
        let covered = if letters.contains(['u', 'v']) {
            self.0.subsampling
        } else {
            [1, 1]
        };
        (self.0.storage.bytes(letters.len()), covered)
    }

    pub(crate) fn names() -> String {
        let names: Vec<&str> = Self::ALL.iter().map(|format| format.name()).collect();
        names.join(", ")
    }

    fn has(self, letter: char) -> bool {
        self.0.planes.iter().any(|plane| plane.contains(letter))
    }
}

impl FromStr for PixelFormat {
    type Err = Error;

    /// As in FFmpeg, the `le` that ends a name may be left off, and `gray8` is `gray`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let wanted = if name == "gray8" { "gray" } else { name };
        let is_named = |format: &Self| {
            format.name() == wanted || format.name().strip_suffix("le") == Some(wanted)
        };
        let found = Self::ALL.iter().copied().find(is_named);
        found.ok_or_else(|| Error::UnknownFormat(name.to_owned()))
    }
}

impl fmt::Display for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
