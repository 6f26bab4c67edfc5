//! Decides from the headers whether the kernels can decode a JPEG, and gathers what they need.

use std::array;

use cuda_filters::{MAX_SIDE, Rect, Size};

use crate::abi::{Area, Mcu, Sampling};
use crate::huffman::Codes;
use crate::markers::{Definitions, Frame, Markers};
use crate::{Refusal, Unsupported};

/// The most pixels that a picture may declare, whatever its crop. A side may have up to
/// [`cuda_filters::MAX_SIDE`].
pub const MAX_PIXELS: u64 = 1 << 28;

/// The most bytes that may follow a file's headers. The kernels count their bits in 32 bits.
pub const MAX_SCAN_BYTES: usize = 1 << 28;

/// The standard's limit (ITU-T T.81, B.2.3).
const MAX_MCU_BLOCKS: u32 = 10;

pub struct Component<'a> {
    pub sampling: Sampling,
    /// For DC, and for AC.
    pub codes: [Codes<'a>; 2],
    pub quantizers: [u16; 64],
}

/// A sequential JPEG with Huffman coding, 8 bits and one scan, in gray or YCbCr.
pub struct Baseline<'a> {
    size: Size,
    pub components: Vec<Component<'a>>,
    restart_interval: u16,
    /// From the scan's first byte to the end of the file.
    pub scan: &'a [u8],
}

impl<'a> Baseline<'a> {
    pub fn new(markers: &Markers<'a>) -> Result<Self, Refusal> {
        let frame = &markers.frame;
        let definitions = &markers.definitions;
        check_size(frame.size)?;
        check_kind(frame, definitions)?;
        let samplings = samplings(frame)?;
        let selectors = table_selectors(markers)?;

        let mut components = Vec::with_capacity(samplings.len());
        for (index, sampling) in samplings.into_iter().enumerate() {
            let [_, _, quantizers_name] = frame.components[index];
            let [_, codes_names] = selectors[index];
            components.push(Component {
                sampling,
                codes: [
                    codes(&definitions.dc_codes, codes_names >> 4)?,
                    codes(&definitions.ac_codes, codes_names & 15)?,
                ],
                quantizers: quantizers(definitions, quantizers_name)?,
            });
        }
        let baseline = Self {
            size: frame.size,
            components,
            restart_interval: definitions.restart_interval,
            scan: markers.rest,
        };
        if baseline.scan.len() > MAX_SCAN_BYTES {
            return Err(Unsupported::LongScan.into());
        }
        // A block takes two bits or more. So a small file cannot claim the memory of a large one.
        if (baseline.mcu_count() * baseline.mcu().blocks) as usize > 4 * baseline.scan.len() {
            return Err(Refusal::Damaged("it is too short for its declared size"));
        }
        Ok(baseline)
    }

    pub fn mcu(&self) -> Mcu {
        let mut mcu = Mcu {
            blocks: 0,
            components: 0,
        };
        for (component, index) in self.components.iter().zip(0..) {
            for _ in 0..component.sampling.blocks() {
                mcu.components |= index << (2 * mcu.blocks);
                mcu.blocks += 1;
            }
        }
        mcu
    }

    /// An MCU's pixels.
    fn mcu_size(&self) -> Size {
        let luma = self.components[0].sampling;
        Size::new(8 * luma.blocks_across, 8 * luma.blocks_down)
    }

    pub fn mcus_across(&self) -> u32 {
        self.size.width.div_ceil(self.mcu_size().width)
    }

    pub fn mcu_count(&self) -> u32 {
        self.mcus_across() * self.size.height.div_ceil(self.mcu_size().height)
    }

    /// The MCUs of each restart interval but the last.
    pub fn interval_mcus(&self) -> u32 {
        match self.restart_interval {
            0 => self.mcu_count(),
            mcus => mcus.into(),
        }
    }

    pub fn interval_count(&self) -> u32 {
        self.mcu_count().div_ceil(self.interval_mcus())
    }

    /// The MCUs that the pixels of `crop` depend on. Upsampling reaches one pixel further.
    pub fn window(&self, crop: Rect) -> Area {
        let mcu = self.mcu_size();
        let right = (crop.x + crop.width + 1).min(self.size.width);
        let bottom = (crop.y + crop.height + 1).min(self.size.height);
        let x = crop.x.saturating_sub(1) / mcu.width;
        let y = crop.y.saturating_sub(1) / mcu.height;
        Area {
            x,
            y,
            width: right.div_ceil(mcu.width) - x,
            height: bottom.div_ceil(mcu.height) - y,
        }
    }
}

impl Sampling {
    /// The component's blocks in an MCU.
    pub fn blocks(&self) -> u32 {
        self.blocks_across * self.blocks_down
    }
}

fn check_size(size: Size) -> Result<(), Refusal> {
    let pixels = u64::from(size.width) * u64::from(size.height);
    if pixels > MAX_PIXELS || size.width.max(size.height) > MAX_SIDE {
        return Err(Refusal::TooLarge(size));
    }
    Ok(())
}

fn check_kind(frame: &Frame<'_>, definitions: &Definitions<'_>) -> Result<(), Unsupported> {
    match frame.marker {
        // The second is "extended sequential", which at 8 bits only allows more and wider tables.
        0xc0 | 0xc1 => {}
        0xc2 => return Err(Unsupported::Progressive),
        0xc9 | 0xca => return Err(Unsupported::Arithmetic),
        _ => return Err(Unsupported::OtherCoding),
    }
    if frame.depth != 8 {
        return Err(Unsupported::Depth(frame.depth));
    }
    match frame.components {
        [_, _, _] if is_rgb(frame, definitions) => Err(Unsupported::Rgb),
        [_] | [_, _, _] => Ok(()),
        others => Err(Unsupported::Components(others.len())),
    }
}

/// The standard does not say what three components mean, so this goes by libjpeg's rule.
fn is_rgb(frame: &Frame<'_>, definitions: &Definitions<'_>) -> bool {
    match definitions.adobe_transform {
        _ if definitions.is_jfif => false,
        Some(transform) => transform == 0,
        None => matches!(frame.components, [[b'R', ..], [b'G', ..], [b'B', ..]]),
    }
}

fn samplings(frame: &Frame<'_>) -> Result<Vec<Sampling>, Refusal> {
    let split = |&[_, both, _]: &[u8; 3]| [both >> 4, both & 15].map(u32::from);
    let mut factors = Vec::from_iter(frame.components.iter().map(split));
    if !(factors.iter().flatten()).all(|factor| (1..=4).contains(factor)) {
        return Err(Refusal::Damaged("a sampling factor is not from 1 to 4"));
    }
    // Chroma's factors need not be 1: FFmpeg writes 4:4:4 as 1x2 blocks of each component.
    if let [luma, cb, cr] = factors[..] {
        let is_whole_or_half = |axis: usize| [cb[axis], 2 * cb[axis]].contains(&luma[axis]);
        if cb != cr || !is_whole_or_half(0) || !is_whole_or_half(1) {
            return Err(Unsupported::Sampling.into());
        }
    } else {
        // A scan of one component has one block in each MCU, whatever its factors.
        factors[0] = [1, 1];
    }

    let [luma_across, luma_down] = factors[0];
    let mut samplings = Vec::with_capacity(factors.len());
    let mut blocks = 0;
    for [across, down] in factors {
        samplings.push(Sampling {
            blocks_across: across,
            blocks_down: down,
            blocks_before: blocks,
            width: (frame.size.width * across).div_ceil(luma_across),
            height: (frame.size.height * down).div_ceil(luma_down),
        });
        blocks += across * down;
    }
    if blocks > MAX_MCU_BLOCKS {
        return Err(Unsupported::Sampling.into());
    }
    Ok(samplings)
}

/// For each of the frame's components: its name, and those of its two Huffman tables in one byte.
fn table_selectors<'a>(markers: &Markers<'a>) -> Result<&'a [[u8; 2]], Refusal> {
    // The last three bytes matter only to progressive scans.
    let selectors = match markers.scan_header {
        [count, selectors @ .., _, _, _] if selectors.len() == 2 * usize::from(*count) => {
            selectors.as_chunks::<2>().0
        }
        _ => return Err(Refusal::Damaged("its scan header has the wrong length")),
    };
    let in_scan = selectors.iter().map(|[name, _]| name);
    let in_frame = markers.frame.components.iter().map(|[name, ..]| name);
    if !in_scan.eq(in_frame) {
        return Err(Unsupported::SeveralScans.into());
    }
    Ok(selectors)
}

fn codes<'a>(defined: &[Option<Codes<'a>>], name: u8) -> Result<Codes<'a>, Refusal> {
    match defined.get(usize::from(name)) {
        Some(Some(codes)) if codes.is_valid() => Ok(*codes),
        Some(Some(_)) => Err(Refusal::Damaged("a Huffman table has impossible codes")),
        Some(None) if name < 2 => Err(Unsupported::NoHuffmanTables.into()),
        _ => Err(Refusal::Damaged("a Huffman table is missing")),
    }
}

fn quantizers(definitions: &Definitions<'_>, name: u8) -> Result<[u16; 64], Refusal> {
    let Some(Some(bytes)) = definitions.quantizers.get(usize::from(name)) else {
        return Err(Refusal::Damaged("a quantization table is missing"));
    };
    Ok(match bytes.len() {
        64 => array::from_fn(|index| bytes[index].into()),
        _ => array::from_fn(|index| u16::from_be_bytes([bytes[2 * index], bytes[2 * index + 1]])),
    })
}
