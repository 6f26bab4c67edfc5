//! A Huffman table as a file defines it (ITU-T T.81, annex C), and as the kernels look it up.

use bytemuck::Zeroable;

use crate::abi::{END_OF_BLOCK, SHORT_BITS, SIZE_SHIFT, STEP_SHIFT, Table};

/// The AC symbol for sixteen zeros.
const ZERO_RUN: u8 = 0xf0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Dc,
    Ac,
}

/// The definition of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Codes<'a> {
    class: Class,
    /// How many codes have each length, from 1 bit up.
    counts: &'a [u8; 16],
    /// One for each code, and at most 256.
    symbols: &'a [u8],
}

impl<'a> Codes<'a> {
    /// Takes one definition from the front of `body`.
    pub fn read(class: Class, body: &mut &'a [u8]) -> Option<Self> {
        let counts = body.split_off(..16)?.first_chunk::<16>()?;
        let total = counts.iter().map(|&count| usize::from(count)).sum();
        let symbols = body.split_off(..total)?;
        (total <= 256).then_some(Self {
            class,
            counts,
            symbols,
        })
    }

    /// Whether the codes fit their lengths with none of all ones, and no DC value has over 15 bits.
    pub fn is_valid(&self) -> bool {
        let lengths = self.counts.iter().zip(1..);
        let shares = lengths.map(|(&count, length)| u32::from(count) << (16 - length));
        shares.sum::<u32>() < 1 << 16
            && (self.class == Class::Ac || self.symbols.iter().all(|&size| size <= 15))
    }

    /// The lookup table of a definition that [is valid](Self::is_valid).
    pub fn table(&self) -> Table {
        let mut table = Table::zeroed();
        let mut code = 0;
        let mut index = 0;
        for (&count, length) in self.counts.iter().zip(1..) {
            for _ in 0..count {
                let entry = self.entry(self.symbols[index], length);
                table.entries[index] = entry;
                if let Some(spare_bits) = SHORT_BITS.checked_sub(length) {
                    table.short_entries[code << spare_bits..(code + 1) << spare_bits].fill(entry);
                }
                code += 1;
                index += 1;
            }
            if let Some(slot) = length.checked_sub(SHORT_BITS + 1) {
                table.limits[slot as usize] = (code as u32) << (16 - length);
                table.offsets[slot as usize] = index as i32 - code as i32;
            }
            code *= 2;
        }
        table
    }

    fn entry(&self, symbol: u8, length: u32) -> u16 {
        let size = u32::from(symbol & 15);
        let step = match self.class {
            Class::Dc => 1,
            Class::Ac if size == 0 && symbol != ZERO_RUN => END_OF_BLOCK,
            Class::Ac => u32::from(symbol >> 4) + 1,
        };
        ((length + size) | size << SIZE_SHIFT | step << STEP_SHIFT) as u16
    }
}
