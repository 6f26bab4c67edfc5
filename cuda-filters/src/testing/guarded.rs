//! Frames laid out with a chosen pitch and alignment, with canaries round every row.

use half::{bf16, f16};

use super::Picture;
use super::formats::{Number, Place, Storage};
use crate::{FrameDesc, HostFrameMut, HostFrameRef, HostPlane};

const CANARY: u8 = 0xA5;

/// The least that is watched before and after each plane, and the alignment that offsets count from.
const GUARD_BYTES: usize = 256;

/// Where the rows of a frame's planes lie.
#[derive(Clone, Copy, Debug)]
pub struct RowLayout {
    /// A row's length is rounded up to a multiple of this,
    pub pitch_multiple: usize,
    /// and then this is added, to give the pitch.
    pub pitch_padding: usize,
    /// The bytes from a 256-byte boundary to each plane.
    pub misalignment: usize,
}

/// The memory of a job's two frames.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub source: RowLayout,
    pub output: RowLayout,
    /// Whether the source's words have noise in the bits that hold no sample.
    pub stray_bits: bool,
}

impl Memory {
    /// Aligned planes with no row padding.
    pub const TIGHT: Self = Self::new(1, 0, 0);
    /// Every row on a 16-byte boundary, with padding after it.
    pub const ALIGNED: Self = Self::new(16, 16, 0);
    /// Rows at every alignment, even within a sample.
    pub const ODD: Self = Self::new(2, 3, 1);

    /// The same [`RowLayout`] for both frames.
    pub const fn new(pitch_multiple: usize, pitch_padding: usize, misalignment: usize) -> Self {
        let layout = RowLayout {
            pitch_multiple,
            pitch_padding,
            misalignment,
        };
        Self {
            source: layout,
            output: layout,
            stray_bits: false,
        }
    }
}

struct Plane {
    bytes: Vec<u8>,
    start: usize,
    pitch: usize,
    row_bytes: usize,
    rows: usize,
}

/// A frame with each plane in an allocation of its own.
pub(super) struct Guarded {
    desc: FrameDesc,
    storage: Storage,
    planes: Vec<Plane>,
}

impl Guarded {
    /// A frame that is all canaries.
    pub fn output(desc: &FrameDesc, layout: RowLayout) -> Self {
        let storage = Storage::of(desc.format());
        let plane = |[row_bytes, rows]: [usize; 2]| {
            let pitch = row_bytes.next_multiple_of(layout.pitch_multiple) + layout.pitch_padding;
            let bytes = vec![CANARY; 3 * GUARD_BYTES + layout.misalignment + pitch * rows];
            let start =
                bytes.as_ptr().align_offset(GUARD_BYTES) + GUARD_BYTES + layout.misalignment;
            Plane {
                bytes,
                start,
                pitch,
                row_bytes,
                rows,
            }
        };
        Self {
            desc: *desc,
            planes: storage.planes(desc.size()).into_iter().map(plane).collect(),
            storage,
        }
    }

    /// The rows of `source`, with canaries round them.
    pub fn copy_of(source: HostFrameRef<'_>, layout: RowLayout) -> Self {
        let mut frame = Self::output(source.desc(), layout);
        for (to, from) in frame.planes.iter_mut().zip(source.planes()) {
            for y in 0..to.rows {
                let row = &from.bytes[y * from.pitch_bytes..][..to.row_bytes];
                to.bytes[to.start + y * to.pitch..][..row.len()].copy_from_slice(row);
            }
        }
        frame
    }

    /// A frame that holds `picture`, with noise all round it.
    pub fn source(desc: &FrameDesc, picture: &Picture, memory: Memory) -> Self {
        let mut frame = Self::output(desc, memory.source);
        let mut random = fastrand::Rng::with_seed(1);
        for plane in &mut frame.planes {
            random.fill(&mut plane.bytes);
        }
        for place in &frame.storage.places {
            let samples = &picture.0[&place.name];
            let plane = &mut frame.planes[place.plane];
            let unused = !frame.storage.used_bits(place);
            let cleared = place.bits() | if memory.stray_bits { 0 } else { unused };
            for (i, &value) in samples.values.iter().enumerate() {
                let code = match frame.storage.number {
                    Number::Integer => value as u32,
                    Number::Half => f16::from_f64(value).to_bits().into(),
                    Number::BFloat => bf16::from_f64(value).to_bits().into(),
                    Number::Float => (value as f32).to_bits(),
                };
                let at = plane.address(place, i % samples.width, i / samples.width);
                let bytes = &mut plane.bytes[at..at + frame.storage.word_bytes];
                let word = word_of(bytes) & !cleared | code << place.shift;
                bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
            }
        }
        frame
    }

    pub fn view(&self) -> HostFrameRef<'_> {
        let planes = self.planes.iter();
        let planes = planes.map(|plane| HostPlane::new(&plane.bytes[plane.start..], plane.pitch));
        HostFrameRef::from_planes(&self.desc, planes).unwrap()
    }

    pub fn view_mut(&mut self) -> HostFrameMut<'_> {
        let planes = self.planes.iter_mut();
        let planes =
            planes.map(|plane| HostPlane::new(&mut plane.bytes[plane.start..], plane.pitch));
        HostFrameMut::from_planes(&self.desc, planes).unwrap()
    }

    /// The samples, or what is wrong with the bytes and bits round them.
    pub fn picture(&self) -> Result<Picture, String> {
        for (index, plane) in self.planes.iter().enumerate() {
            if let Some(offset) = plane.dead_canary() {
                let pitch = plane.pitch as isize;
                let (x, y) = (offset.rem_euclid(pitch), offset.div_euclid(pitch));
                return Err(format!(
                    "byte {x} of row {y} is outside plane {index}, but was written"
                ));
            }
        }
        let mut fault = None;
        let picture = Picture::from_fn(&self.desc, |name, x, y| {
            let place = self
                .storage
                .places
                .iter()
                .find(|place| place.name == name)
                .unwrap();
            let plane = &self.planes[place.plane];
            let word =
                word_of(&plane.bytes[plane.address(place, x, y)..][..self.storage.word_bytes]);
            if word & !self.storage.used_bits(place) != 0 {
                fault.get_or_insert_with(|| {
                    format!("{name} at ({x}, {y}) has stray bits: {word:#x}")
                });
            }
            match self.storage.number {
                Number::Integer => ((word & place.bits()) >> place.shift).into(),
                Number::Half => f16::from_bits(word as u16).into(),
                Number::BFloat => bf16::from_bits(word as u16).into(),
                Number::Float => f32::from_bits(word).into(),
            }
        });
        fault.map_or(Ok(picture), Err)
    }
}

impl Plane {
    fn address(&self, place: &Place, x: usize, y: usize) -> usize {
        self.start + y * self.pitch + place.offset + x * place.step
    }

    /// The first changed byte outside the rows, counted from the plane's start.
    fn dead_canary(&self) -> Option<isize> {
        let row = |y: usize| self.start + y * self.pitch;
        let between = (1..self.rows).flat_map(|y| row(y - 1) + self.row_bytes..row(y));
        let after = row(self.rows - 1) + self.row_bytes..self.bytes.len();
        let mut outside = (0..self.start).chain(between).chain(after);
        let dead = outside.find(|&at| self.bytes[at] != CANARY)?;
        Some(dead as isize - self.start as isize)
    }
}

impl Place {
    fn bits(&self) -> u32 {
        (((1u64 << self.depth) - 1) << self.shift) as u32
    }
}

impl Storage {
    /// The bits of `place`'s word that hold any component.
    fn used_bits(&self, place: &Place) -> u32 {
        if self.word_bytes == 4 {
            u32::MAX
        } else {
            place.bits()
        }
    }
}

fn word_of(bytes: &[u8]) -> u32 {
    let bytes = bytes.iter().rev();
    bytes.fold(0, |word, &byte| word << 8 | u32::from(byte))
}
