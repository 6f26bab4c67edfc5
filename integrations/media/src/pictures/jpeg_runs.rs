//! Finds a run of AC coefficients that passes the end of its block, in a sequential JPEG.
//!
//! Most damage to a scan shows only in that way, and libjpeg-turbo makes pixels of it without a
//! word. This walks the Huffman symbols (ITU-T T.81, F.2.2), and decodes no coefficient.

use super::gather;
use crate::error::Result;

/// Codes up to this long are found in one step.
const LOOKUP_BITS: u32 = 10;
/// The step of the symbol that ends a block. It is past any that a run can reach.
const END_OF_BLOCK: u8 = 128;

#[derive(Clone, Copy, Default)]
struct Symbol {
    /// The bits of its code and of its value. Zero stands for no symbol.
    bits: u8,
    /// How many coefficients it moves on.
    step: u8,
    /// Whether it only skips zeros. Some encoders fill up a block with the symbol for sixteen.
    is_zeros: bool,
}

/// Bits that are no code give a run that no block has room for.
const NO_CODE: Symbol = Symbol {
    bits: 16,
    step: 64,
    is_zeros: false,
};

struct Table {
    short: [Symbol; 1 << LOOKUP_BITS],
    /// For each longer code, in order: the first 16-bit number after those that start with it.
    long: Vec<(u32, Symbol)>,
}

/// What the segments so far have defined.
#[derive(Default)]
struct Headers<'a> {
    frame: &'a [u8],
    /// Four for DC, and then four for AC.
    tables: [Option<Box<Table>>; 8],
    restart_interval: usize,
}

/// `file` must be one that the decoder has accepted. A scan with no tables of its own is not checked.
pub fn has_overlong_run(file: &[u8]) -> Result<bool> {
    let mut headers = Headers::default();
    let mut rest = file;
    while let Some((marker, body)) = next_segment(&mut rest) {
        match (marker, body) {
            (0xc0 | 0xc1, _) => headers.frame = body,
            (0xc2, _) => break,
            (0xc4, _) => headers.define_tables(body),
            (0xdd, &[high, low, ..]) => {
                headers.restart_interval = u16::from_be_bytes([high, low]).into();
            }
            (0xda, _) if headers.scan_has_overlong_run(body, &mut rest)? => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

/// The next marker that has a body, and that body.
fn next_segment<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    loop {
        *rest = &rest[memchr::memchr(0xff, rest)? + 1..];
        if let &[
            marker @ (0x01..=0xcf | 0xda..=0xfe),
            high,
            low,
            ref after @ ..,
        ] = *rest
        {
            let length = usize::from(u16::from_be_bytes([high, low])).checked_sub(2)?;
            let (body, after) = after.split_at_checked(length)?;
            *rest = after;
            return Some((marker, body));
        }
    }
}

impl Headers<'_> {
    fn define_tables(&mut self, mut body: &[u8]) {
        while let Some(([name, counts @ ..], after)) = body.split_first_chunk::<17>() {
            let total = counts.iter().copied().map(usize::from).sum();
            let Some((values, after)) = after.split_at_checked(total) else {
                return;
            };
            let slot = usize::from((name >> 4 & 1) * 4 + (name & 3));
            self.tables[slot] = Some(Box::new(Table::new(counts, values)));
            body = after;
        }
    }

    fn scan_has_overlong_run(&self, header: &[u8], rest: &mut &[u8]) -> Result<bool> {
        let Some((blocks, mut units_left)) = self.layout(header) else {
            return Ok(false);
        };
        let mut data = Vec::new();
        while units_left > 0 {
            let has_restart = take_interval(rest, &mut data)?;
            let units = match self.restart_interval {
                0 => units_left,
                interval => interval.min(units_left),
            };
            let mut place = 0;
            for _ in 0..units {
                // A header may declare far more blocks than there are bits for.
                if place > 8 * data.len() {
                    return Ok(false);
                }
                if !blocks
                    .iter()
                    .all(|tables| skip_block(&data, &mut place, tables))
                {
                    return Ok(true);
                }
            }
            units_left = if has_restart { units_left - units } else { 0 };
        }
        Ok(false)
    }

    /// The DC and AC tables of each block of a scan's minimum coded unit, and how many units it has.
    fn layout(&self, header: &[u8]) -> Option<(Vec<[&Table; 2]>, usize)> {
        let (&[_, h0, h1, w0, w1, _], components) = self.frame.split_first_chunk()?;
        let components = components.as_chunks::<3>().0;
        let (&count, selectors) = header.split_first()?;
        let mut blocks = Vec::new();
        // In a scan of one component, a unit is one block, at that component's own resolution.
        let mut own = [1, 1];
        for &[name, tables] in selectors.as_chunks().0.get(..count.into())? {
            let factors = components.iter().find(|one| one[0] == name)?[1];
            let factors = [factors >> 4, factors & 15].map(usize::from);
            let dc = self.tables[usize::from(tables >> 4 & 3)].as_deref()?;
            let ac = self.tables[usize::from(4 + (tables & 3))].as_deref()?;
            if count == 1 {
                own = factors;
                blocks.push([dc, ac]);
            } else {
                blocks.extend(vec![[dc, ac]; factors[0] * factors[1]]);
            }
        }
        let units_along = |side: [u8; 2], own: usize, shift: u8| {
            let most = components.iter().map(|one| one[1] >> shift & 15).max();
            let unit = 8 * usize::from(most.filter(|&most| most > 0)?);
            Some((usize::from(u16::from_be_bytes(side)) * own).div_ceil(unit))
        };
        let units = units_along([w0, w1], own[0], 4)? * units_along([h0, h1], own[1], 0)?;
        Some((blocks, units))
    }
}

/// Puts the bytes before the next marker in `data`, without their stuffed zeros, and says whether
/// that is a restart marker.
fn take_interval(rest: &mut &[u8], data: &mut Vec<u8>) -> Result<bool> {
    data.clear();
    loop {
        gather::up_to(rest, 0xff, data)?;
        let Some(&[0xff, code @ (0 | 0xd0..=0xd7)]) = rest.first_chunk() else {
            gather::append(data, &[0; 8])?;
            return Ok(false);
        };
        *rest = &rest[2..];
        if code != 0 {
            gather::append(data, &[0; 8])?;
            return Ok(true);
        }
        gather::append(data, &[0xff])?;
    }
}

/// Moves `place` past one block's bits, and says whether its runs fit in it.
fn skip_block(data: &[u8], place: &mut usize, [dc, ac]: &[&Table; 2]) -> bool {
    // A window has at least 57 good bits, which is enough for two symbols.
    let window_at = |place: usize| {
        let bytes = data.get(place / 8..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |&bytes| u64::from_be_bytes(bytes) << (place % 8))
    };
    *place += usize::from(dc.symbol(window_at(*place)).bits);
    let mut next = 1;
    loop {
        let mut window = window_at(*place);
        for _ in 0..2 {
            let symbol = ac.symbol(window);
            window <<= symbol.bits;
            *place += usize::from(symbol.bits);
            next += symbol.step;
            if next >= 64 {
                return next == 64 || symbol.is_zeros;
            }
        }
    }
}

impl Table {
    /// `counts` says how many of the `values` have codes of each length, from 1 to 16.
    fn new(counts: &[u8], values: &[u8]) -> Self {
        let mut table = Self {
            short: [Symbol::default(); 1 << LOOKUP_BITS],
            long: Vec::new(),
        };
        let lengths = (1..=16).zip(counts);
        let lengths =
            lengths.flat_map(|(length, &count)| std::iter::repeat_n(length, count.into()));
        let mut start = 0;
        for (length, &value) in lengths.zip(values) {
            let step = match (value >> 4, value & 15) {
                (..15, 0) => END_OF_BLOCK,
                (zeros, _) => zeros + 1,
            };
            let symbol = Symbol {
                bits: length as u8 + (value & 15),
                step,
                is_zeros: value & 15 == 0,
            };
            let end: u32 = start + (1 << (16 - length));
            let [from, to] = [start, end].map(|code| (code >> (16 - LOOKUP_BITS)) as usize);
            match table.short.get_mut(from..to) {
                Some(entries) if length <= LOOKUP_BITS => entries.fill(symbol),
                _ => table.long.push((end, symbol)),
            }
            start = end;
        }
        table
    }

    /// The symbol at the top of `window`.
    fn symbol(&self, window: u64) -> Symbol {
        let symbol = self.short[(window >> (64 - LOOKUP_BITS)) as usize];
        if symbol.bits > 0 {
            return symbol;
        }
        let code = (window >> 48) as u32;
        let found = self.long.iter().find(|(end, _)| code < *end);
        found.map_or(NO_CODE, |found| found.1)
    }
}
