//! What the kernels are told about a batch, and what they hand on to each other.

use bytemuck::{Pod, Zeroable};

use super::{At, Int};

/// The threads of a thread block, in every kernel.
pub const THREADS: u32 = 128;

/// The part of a scan that one thread reads. It is an odd number of words, so that the threads of
/// a warp start in different banks of shared memory.
pub const CHUNK_BYTES: u32 = 252;

/// How far past a chunk's end a thread may load.
pub const OVERREAD_BYTES: u32 = 16;

/// A Huffman code of up to this length is found with one lookup.
pub const SHORT_BITS: u32 = 10;

/// An entry of a `Table` has three fields. The lowest is the length of the code and its value
/// together. The next is the length of the value. The highest is the step: how many coefficients
/// the symbol moves on by.
pub const SIZE_SHIFT: u32 = 5;
pub const STEP_SHIFT: u32 = 9;

/// The step of the symbol that ends a block early.
pub const END_OF_BLOCK: u32 = 64;

/// The pixels that one thread converts in each row, and those of one thread block.
pub const RUN: u32 = 4;
pub const TILE_WIDTH: u32 = 128;
pub const TILE_HEIGHT: u32 = 32;

/// A Huffman table.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Table {
    /// The entry for each value of the next `SHORT_BITS` bits, or 0 if no short code starts them.
    pub short_entries: [u16; 1024],
    /// Every entry, in the order of the codes.
    pub entries: [u16; 256],
    /// For each length over `SHORT_BITS`: the lowest 16 bits that start with no code so short.
    pub limits: [Int; 8],
    /// For each of those lengths: what to add to a code to get its index in `entries`.
    pub offsets: [i32; 8],
}

/// Up to `CHUNK_BYTES` of one restart interval. A scan with no restart markers is one interval.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Chunk {
    /// Where the chunk starts and its interval ends, in bytes from the start of the scan.
    pub start: Int,
    pub interval_end: Int,
    /// The interval's number in the picture.
    pub interval: Int,
    /// The index in the batch of the interval's first chunk.
    pub first_of_interval: Int,
}

/// The blocks of a minimum coded unit.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Mcu {
    pub blocks: Int,
    /// Two bits for each block, from the lowest: its component.
    pub components: u32,
}

/// A rectangle of pixels or of MCUs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Area {
    pub x: Int,
    pub y: Int,
    pub width: Int,
    pub height: Int,
}

/// How a component is sampled.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sampling {
    /// Its blocks in an MCU, and how many blocks of other components come before them.
    pub blocks_across: Int,
    pub blocks_down: Int,
    pub blocks_before: Int,
    /// Its samples in the whole picture.
    pub width: Int,
    pub height: Int,
}

/// Y, Cb or Cr.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Component {
    pub sampling: Sampling,
    /// The indices of its DC table and its AC table.
    pub tables: [Int; 2],
    /// In zigzag order.
    pub quantizers: [u16; 64],
}

/// A picture that the kernels decode.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Picture {
    /// The offsets in bytes of its scan and its frame.
    pub scan_at: u64,
    pub frame_at: u64,
    pub frame_pitch: u64,
    pub first_chunk: Int,
    /// Zero if the host has found the scan damaged.
    pub chunk_count: Int,
    /// The index in the batch of the window's first block. Each block has a `Location` and 64 samples.
    pub first_block: Int,
    pub mcus_across: Int,
    pub mcu_count: Int,
    pub interval_mcus: Int,
    pub component_count: Int,
    pub mcu: Mcu,
    /// The pixels of the frame, as the picture is stored.
    pub crop: Area,
    /// The MCUs that those pixels depend on.
    pub window: Area,
    pub components: [Component; 3],
}

/// A thread block's share of a scan: up to `THREADS` chunks, from this one of the batch.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Group {
    pub picture: Int,
    pub first_chunk: Int,
}

/// A thread block's share of a plane: up to `THREADS` blocks, counted along the rows of the window.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Strip {
    pub picture: Int,
    pub component: Int,
    pub first_block: Int,
}

/// A thread block's share of a frame.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Tile {
    pub picture: Int,
    pub x: Int,
    pub y: Int,
}

/// The decoder's packed state at a chunk's first symbol, and at the first symbol after the chunk.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct States {
    pub entry: u32,
    pub exit: u32,
}

/// How many blocks start in some chunks, and the sum of each component's DC differences. All wrap.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Tally {
    pub blocks: u32,
    pub dc: [u32; 3],
}

/// The bit of the scan at which a block's AC coefficients start, and its DC coefficient.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Location {
    pub bit: u32,
    pub dc: i32,
}

/// What is wrong with a picture. No kernel reads a flag that it may also raise.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Report {
    pub is_out_of_step: Int,
    pub has_bad_scan: Int,
    pub has_bad_block: Int,
}

/// The parameter of every kernel. The arrays up to `scans` are uploaded, and kernels write the rest.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Params {
    /// Those whose headers were accepted.
    pub pictures: At<Picture>,
    /// Pictures may share these.
    pub tables: At<Table>,
    /// One for each thread block of the kernels that read chunks.
    pub groups: At<Group>,
    /// One for each thread block of `decode_blocks`.
    pub strips: At<Strip>,
    /// One for each thread block of `convert_colors`.
    pub tiles: At<Tile>,
    /// Each picture has room for the most that it can have.
    pub chunks: At<Chunk>,
    /// They have no stuffed bytes and no markers.
    pub scans: At<u8>,
    /// One for each picture.
    pub reports: At<Report>,
    /// One for each chunk.
    pub states: At<States>,
    /// For each round and each group: the exit state of the group's last chunk.
    pub borders: At<u32>,
    /// One for each chunk.
    pub tallies: At<Tally>,
    /// One for each block of each window, in the order of the scan.
    pub locations: At<Location>,
    /// The planes of each window, one after another.
    pub samples: At<u8>,
    /// Rows of packed RGB.
    pub frames: At<u8>,
    /// The length of `groups`.
    pub group_count: Int,
    /// How many launches of `synchronize` came before this one.
    pub round: Int,
}
