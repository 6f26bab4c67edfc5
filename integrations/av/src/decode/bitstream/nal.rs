//! The NAL units of H.264 and HEVC, up to a packet's first slice.

use std::iter;

use memchr::memmem;

use super::PacketKind;

const START_CODE: [u8; 3] = [0, 0, 1];

/// The oldest parameter sets in the stream are forgotten beyond this many.
const MOST_PARAMETER_SETS: usize = 300;

/// The type of H.264's SEI message that marks a recovery point.
const RECOVERY_POINT: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::decode) enum Standard {
    H264,
    Hevc,
}

/// The kinds of unit that matter here.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Slice {
        is_entry_point: bool,
    },
    Vps,
    Sps,
    Pps,
    /// Only H.264's.
    Sei,
    Other,
}

#[derive(Clone)]
pub(in crate::decode) struct NalStream {
    standard: Standard,
    extradata: Vec<u8>,
    /// How many bytes hold each unit's length. With `None`, the units have start codes.
    length_bytes: Option<usize>,
    /// HEVC's highest temporal layer, once an SPS has given it.
    top_layer: Option<u8>,
    /// Those that the packets have brought, the newest last.
    parameter_sets: Vec<Vec<u8>>,
    /// Whether the last packet brought an SPS, and whether it brought all that there have been.
    has_own_sps: bool,
    has_all_sets: bool,
    /// Whether the last packet is an entry point of H.264 that is no IDR picture.
    pub is_at_recovery_point: bool,
}

impl NalStream {
    pub fn new(standard: Standard, extradata: &[u8]) -> Self {
        // A configuration record (ISO/IEC 14496-15) starts with its version, and not with a start code.
        let is_record = extradata.len() > 6 && !matches!(extradata, [0, 0, 0 | 1, ..]);
        let place = if standard == Standard::H264 { 4 } else { 21 };
        let length_field = extradata.get(place).filter(|_| is_record);
        let mut stream = Self {
            standard,
            extradata: extradata.to_vec(),
            length_bytes: length_field.map(|byte| usize::from(byte & 3) + 1),
            top_layer: None,
            parameter_sets: Vec::new(),
            has_own_sps: false,
            has_all_sets: true,
            is_at_recovery_point: false,
        };
        if standard == Standard::Hevc {
            let units = match is_record {
                true => units_of_hevc_record(extradata),
                false => units(extradata, None).collect(),
            };
            units.into_iter().for_each(|unit| stream.note_layers(unit));
        }
        stream
    }

    pub fn read(&mut self, data: &[u8], new_extradata: Option<&[u8]>) -> PacketKind {
        if let Some(extradata) = new_extradata.filter(|&new| new != self.extradata) {
            *self = Self::new(self.standard, extradata);
        }
        let mut kind = PacketKind {
            is_entry_point: false,
            is_safe_to_skip: false,
            has_frame: true,
        };
        let mut own_sets = Vec::new();
        for unit in units(data, self.length_bytes) {
            match self.kind_of(unit) {
                Unit::Slice { is_entry_point } => {
                    self.is_at_recovery_point = kind.is_entry_point && !is_entry_point;
                    kind.is_entry_point |= is_entry_point;
                    // In HEVC, a picture that its own layer does not refer to may serve a higher one.
                    let layer = unit.get(1).and_then(|byte| (byte & 7).checked_sub(1));
                    kind.is_safe_to_skip = self.standard == Standard::H264
                        || layer.is_some() && layer == self.top_layer;
                    break;
                }
                Unit::Vps | Unit::Sps | Unit::Pps => own_sets.push(unit),
                Unit::Sei if recovers_at_once(unit) => kind.is_entry_point = true,
                // FFmpeg reads x264's version here, and works round the faults of old ones.
                Unit::Sei if memmem::find(unit, b"x264 - core").is_some() => own_sets.push(unit),
                Unit::Sei | Unit::Other => {}
            }
        }
        own_sets.iter().for_each(|set| self.remember(set));
        self.has_own_sps = own_sets.iter().any(|set| self.kind_of(set) == Unit::Sps);
        self.has_all_sets = (self.parameter_sets.iter()).all(|set| own_sets.contains(&&set[..]));
        kind
    }

    /// Whether a decoder that starts with the last packet must be given the header again. HEVC's
    /// would open NVDEC anew if that held another SPS than the packet.
    pub fn needs_extradata(&self) -> bool {
        self.standard == Standard::H264 || !self.has_own_sps
    }

    /// The parameter sets of the packets so far, unless the last packet has them all.
    pub fn earlier_parameter_sets(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for set in self.parameter_sets.iter().filter(|_| !self.has_all_sets) {
            match self.length_bytes {
                Some(count) => bytes.extend(&(set.len() as u32).to_be_bytes()[4 - count..]),
                None => bytes.extend(START_CODE),
            }
            bytes.extend(set);
        }
        bytes
    }

    /// A set replaces any earlier one of its number, so a decoder that is given all of them in this
    /// order ends with the right ones.
    fn remember(&mut self, set: &[u8]) {
        self.note_layers(set);
        let kind = self.kind_of(set);
        let latest = (self.parameter_sets.iter()).rfind(|known| self.kind_of(known) == kind);
        // An SPS that is only repeated must stay before the PPSs that refer to it.
        if kind != Unit::Pps && latest.is_some_and(|latest| latest == set) {
            return;
        }
        self.parameter_sets.retain(|known| known != set);
        self.parameter_sets.push(set.to_vec());
        if self.parameter_sets.len() > MOST_PARAMETER_SETS {
            self.parameter_sets.remove(0);
        }
    }

    fn note_layers(&mut self, unit: &[u8]) {
        if self.standard == Standard::Hevc && self.kind_of(unit) == Unit::Sps {
            self.top_layer = self.top_layer.max(unit.get(2).map(|byte| byte >> 1 & 7));
        }
    }

    /// Table 7-1 of either standard.
    fn kind_of(&self, unit: &[u8]) -> Unit {
        let slice = |is_entry_point| Unit::Slice { is_entry_point };
        let Some(first) = unit.first() else {
            return Unit::Other;
        };
        match self.standard {
            Standard::H264 => match first & 31 {
                number @ 1..=5 => slice(number == 5),
                6 => Unit::Sei,
                7 => Unit::Sps,
                8 => Unit::Pps,
                _ => Unit::Other,
            },
            Standard::Hevc => match first >> 1 & 63 {
                number @ 0..=31 => slice((16..=21).contains(&number)),
                32 => Unit::Vps,
                33 => Unit::Sps,
                34 => Unit::Pps,
                _ => Unit::Other,
            },
        }
    }
}

fn units(mut data: &[u8], length_bytes: Option<usize>) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || match length_bytes {
        Some(count) => take_unit(&mut data, count),
        None => {
            data = &data[memmem::find(data, &START_CODE)? + START_CODE.len()..];
            let unit = data.split_off(..memmem::find(data, &START_CODE).unwrap_or(data.len()))?;
            let last = unit.iter().rposition(|&byte| byte != 0);
            Some(&unit[..last.map_or(0, |last| last + 1)])
        }
    })
}

/// A unit that follows its length, which has `count` bytes.
fn take_unit<'a>(data: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    let length = data.split_off(..count)?.iter();
    data.split_off(..length.fold(0, |high, &low| high << 8 | usize::from(low)))
}

/// The record ends with arrays of units, each of which starts with its type and its count.
fn units_of_hevc_record(record: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    let mut rest = record.get(23..).unwrap_or_default();
    while let Some(&[_, high, low]) = rest.split_off(..3) {
        found.extend((0..u16::from_be_bytes([high, low])).map_while(|_| take_unit(&mut rest, 2)));
    }
    found
}

/// Whether an SEI of H.264 has a recovery point whose `recovery_frame_cnt` is zero (D.1.8).
fn recovers_at_once(unit: &[u8]) -> bool {
    let is_escape = |index: usize| index >= 2 && unit[index - 2..=index] == [0, 0, 3];
    let mut bytes = (1..unit.len())
        .filter(|&index| !is_escape(index))
        .map(|index| unit[index]);
    let number = |bytes: &mut dyn Iterator<Item = u8>| {
        let mut sum = 0;
        loop {
            match bytes.next()? {
                255 => sum += 255,
                last => return Some(sum + usize::from(last)),
            }
        }
    };
    while let (Some(kind), Some(length)) = (number(&mut bytes), number(&mut bytes)) {
        if kind == RECOVERY_POINT {
            // Zero is the Exp-Golomb code that is one set bit.
            return bytes.next().is_some_and(|first| first & 0x80 != 0);
        }
        bytes.by_ref().take(length).for_each(drop);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packet(units: &[&[u8]]) -> Vec<u8> {
        Vec::from_iter(units.iter().flat_map(|unit| [&START_CODE, *unit].concat()))
    }

    #[test]
    fn a_gradual_refresh_is_no_entry_point() {
        let mut stream = NalStream::new(Standard::H264, &[]);
        // The first message has an escaped byte, which does not count towards its length.
        let sei = |first| [6, 1, 3, 0, 0, 3, 0, 6, 1, first, 0x80];
        for (units, is_entry_point) in [
            (packet(&[&[0x65, 1]]), true),
            (packet(&[&[0x41, 1]]), false),
            (packet(&[&sei(0xc4), &[0x41, 1]]), true),
            (packet(&[&sei(0x10), &[0x41, 1]]), false),
        ] {
            assert_eq!(stream.read(&units, None).is_entry_point, is_entry_point);
        }
    }

    #[test]
    fn only_the_top_layer_of_hevc_is_skipped() {
        let sps_of_two_layers = packet(&[&[33 << 1, 1, 1 << 1]]);
        for (extradata, skipped) in [(&sps_of_two_layers[..], [false, true]), (&[], [false; 2])] {
            let mut stream = NalStream::new(Standard::Hevc, extradata);
            let kinds = [1, 2].map(|layer| stream.read(&packet(&[&[0, layer, 1]]), None));
            assert_eq!(kinds.map(|kind| kind.is_safe_to_skip), skipped);
        }
    }

    #[test]
    fn parameter_sets_that_a_key_frame_lacks_are_put_before_it() {
        let [sps, pps, other_pps, idr]: [&[u8]; 4] = [&[7, 1], &[8, 1], &[8, 2], &[5, 1]];
        let mut stream = NalStream::new(Standard::H264, &[]);
        stream.read(&packet(&[sps, pps, idr]), None);
        assert!(stream.earlier_parameter_sets().is_empty());
        stream.read(&packet(&[other_pps, &[1, 1]]), None);
        stream.read(&packet(&[sps, idr]), None);
        assert_eq!(
            stream.earlier_parameter_sets(),
            packet(&[sps, pps, other_pps])
        );
    }
}
