//! Samples as the little-endian words that hold them.

use half::{bf16, f16};

use crate::PixelFormat;
use crate::describe::{Channel, Encoding};

/// The unit in which a plane is read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    U8,
    U16,
    U32,
    F16,
    F32,
    BF16,
}

impl Word {
    pub fn of(format: PixelFormat) -> Self {
        match (format.encoding(), format.word_bytes()) {
            (Encoding::Half, _) => Self::F16,
            (Encoding::Float, _) => Self::F32,
            (Encoding::BFloat, _) => Self::BF16,
            (Encoding::Integer, 1) => Self::U8,
            (Encoding::Integer, 2) => Self::U16,
            (Encoding::Integer, _) => Self::U32,
        }
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    /// Which of a pixel's words holds `channel`, and at which bits.
    pub fn locate(self, channel: &Channel) -> (usize, Bits) {
        let word_bits = 8 * self.bytes() as u32;
        let bits = Bits {
            word: self,
            shift: channel.bit % word_bits,
            mask: channel.largest_value(),
        };
        ((channel.bit / word_bits) as usize, bits)
    }
}

/// The bits of a word that are a sample: `word >> shift & mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bits {
    pub word: Word,
    pub shift: u32,
    pub mask: u32,
}

impl Bits {
    pub const F32: Self = Self {
        word: Word::F32,
        shift: 0,
        mask: u32::MAX,
    };

    /// The sample in the word that `bytes` starts with.
    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> f32 {
        let short = || u16::from_le_bytes([bytes[0], bytes[1]]);
        let long = || u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        let code = |word: u32| (word >> self.shift & self.mask) as i32 as f32;
        match self.word {
            Word::U8 => bytes[0].into(),
            Word::U16 => code(short().into()),
            Word::U32 => code(long()),
            Word::F16 => f16::from_bits(short()).into(),
            Word::BF16 => bf16::from_bits(short()).into(),
            Word::F32 => f32::from_bits(long()),
        }
    }
}
