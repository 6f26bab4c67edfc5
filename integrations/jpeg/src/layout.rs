//! Where a batch's arrays lie in its three buffers: the upload, the scratch memory and the frames.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::abi::{
    At, Chunk, Group, Location, Params, Picture, Report, States, Strip, Table, Tally, Tile,
};

/// The launches of `synchronize`. Each carries the true state over one more group of chunks, so a
/// scan may stay out of step for at least three groups, which is 96 kB.
pub const ROUNDS: u32 = 4;

/// Every array starts at a multiple of this.
const ALIGNMENT_BYTES: usize = 256;

/// How many of each thing a batch has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub pictures: usize,
    pub tables: usize,
    pub groups: usize,
    pub strips: usize,
    pub tiles: usize,
    pub chunks: usize,
    pub blocks: usize,
    pub scan_bytes: usize,
    pub frame_bytes: usize,
}

/// The addresses of the three buffers, each a multiple of 16.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// What the host writes.
    pub upload: u64,
    /// What the kernels hand on to each other, and their reports.
    pub scratch: u64,
    /// The pixels.
    pub frames: u64,
}

/// An array in a buffer.
#[derive(Debug)]
pub struct Section<T> {
    pub bytes: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Section<T> {
    /// Adds an array to a buffer that has `end` bytes so far.
    fn after(end: &mut usize, len: usize) -> Self {
        let start = *end;
        let bytes = start..start + len * size_of::<T>();
        *end = bytes.end.next_multiple_of(ALIGNMENT_BYTES);
        Self {
            bytes,
            element: PhantomData,
        }
    }

    /// The array in a buffer on the host, which must be aligned to 8 bytes.
    pub fn of<'a>(&self, buffer: &'a mut [u8]) -> &'a mut [T] {
        bytemuck::cast_slice_mut(&mut buffer[self.bytes.clone()])
    }

    fn at(&self, buffer: u64) -> At<T> {
        At::new(buffer + self.bytes.start as u64)
    }
}

/// [`Params`] says what each array is for.
#[derive(Debug)]
pub struct Layout {
    pub pictures: Section<Picture>,
    pub tables: Section<Table>,
    pub groups: Section<Group>,
    pub strips: Section<Strip>,
    pub tiles: Section<Tile>,
    pub chunks: Section<Chunk>,
    /// The last array of the upload.
    pub scans: Section<u8>,
    pub upload_bytes: usize,

    pub reports: Section<Report>,
    pub states: Section<States>,
    pub borders: Section<u32>,
    pub tallies: Section<Tally>,
    pub locations: Section<Location>,
    pub samples: Section<u8>,
    pub scratch_bytes: usize,

    pub frame_bytes: usize,
    group_count: usize,
}

impl Layout {
    pub fn new(counts: &Counts) -> Self {
        let mut upload = 0;
        let mut scratch = 0;
        Self {
            pictures: Section::after(&mut upload, counts.pictures),
            tables: Section::after(&mut upload, counts.tables),
            groups: Section::after(&mut upload, counts.groups),
            strips: Section::after(&mut upload, counts.strips),
            tiles: Section::after(&mut upload, counts.tiles),
            chunks: Section::after(&mut upload, counts.chunks),
            scans: Section::after(&mut upload, counts.scan_bytes),
            upload_bytes: upload,
            reports: Section::after(&mut scratch, counts.pictures),
            states: Section::after(&mut scratch, counts.chunks),
            borders: Section::after(&mut scratch, ROUNDS as usize * counts.groups),
            tallies: Section::after(&mut scratch, counts.chunks),
            locations: Section::after(&mut scratch, counts.blocks),
            samples: Section::after(&mut scratch, 64 * counts.blocks),
            scratch_bytes: scratch,
            frame_bytes: counts.frame_bytes,
            group_count: counts.groups,
        }
    }

    pub fn device_bytes(&self) -> u64 {
        (self.upload_bytes + self.scratch_bytes + self.frame_bytes) as u64
    }

    pub fn params(&self, addresses: Addresses, round: u32) -> Params {
        Params {
            pictures: self.pictures.at(addresses.upload),
            tables: self.tables.at(addresses.upload),
            groups: self.groups.at(addresses.upload),
            strips: self.strips.at(addresses.upload),
            tiles: self.tiles.at(addresses.upload),
            chunks: self.chunks.at(addresses.upload),
            scans: self.scans.at(addresses.upload),
            reports: self.reports.at(addresses.scratch),
            states: self.states.at(addresses.scratch),
            borders: self.borders.at(addresses.scratch),
            tallies: self.tallies.at(addresses.scratch),
            locations: self.locations.at(addresses.scratch),
            samples: self.samples.at(addresses.scratch),
            frames: At::new(addresses.frames),
            group_count: self.group_count as u32,
            round,
        }
    }
}
