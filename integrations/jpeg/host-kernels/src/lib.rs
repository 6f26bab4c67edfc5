//! Decodes a batch as the GPU does, with the real plan and the real `.cu` files built as C++.
//!
//! Every access is checked for alignment, and against the bounds of the batch's arrays. Two writes
//! to one byte in a launch are a fault, and all memory starts as junk. It says nothing about speed.

use std::ffi::{CStr, CString, c_char};
use std::ops::Range;

use jpeg::cuda_filters::HostFrame;
use jpeg::testing::{Addresses, Params, Plan};
use jpeg::{Input, Picture, Refusal};

/// What became of one input.
pub type Decoded = Result<(Picture, HostFrame), Refusal>;

/// The machine's `Memory`: rows that a kernel may use.
#[repr(C)]
struct Memory {
    address: u64,
    pitch_bytes: u64,
    row_bytes: u64,
    rows: u64,
    is_writable: bool,
    is_constant: bool,
}

unsafe extern "C" {
    fn run_jpeg_kernel(
        name: *const c_char,
        thread_blocks: u32,
        params: &Params,
        memory: *const Memory,
        memory_count: usize,
    ) -> *const c_char;
}

/// Stands in for a device buffer.
struct Buffer(Vec<u128>);

impl Buffer {
    fn junk(bytes: usize) -> Self {
        Self(vec![u128::from_ne_bytes([0xa5; 16]); bytes.div_ceil(16)])
    }

    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    fn address(&mut self) -> u64 {
        self.0.as_mut_ptr().expose_provenance() as u64
    }
}

/// Decodes `inputs` as one batch.
///
/// # Panics
///
/// If a kernel faults, if a picture that the kernels refuse is not black, or if the batch is too
/// large.
pub fn decode(inputs: &[Input<'_>]) -> Vec<Decoded> {
    let mut plan = Plan::new(inputs).unwrap();
    let layout = plan.layout();
    let mut upload = Buffer::junk(layout.upload_bytes);
    let mut scratch = Buffer::junk(layout.scratch_bytes);
    let mut frames = Buffer::junk(layout.frame_bytes);
    plan.write(upload.bytes());
    run_kernels(&plan, &mut upload, &mut scratch, &mut frames);

    let reports = layout.reports.of(scratch.bytes());
    let frames = frames.bytes();
    let results = plan.pictures.into_iter().map(|entry| {
        let (picture, place) = entry?;
        let rows = frames[place.frame_at..].chunks(place.shape.pitch_bytes);
        let rows = rows.take(place.shape.rows);
        let pixels = Vec::from_iter(rows.map(|row| &row[..place.shape.row_bytes])).concat();
        let outcome = reports[place.report].outcome();
        assert!(
            outcome.is_ok() || pixels.iter().all(|&byte| byte == 0),
            "a refused picture is not black"
        );
        let frame = HostFrame::from_packed(picture.desc(), pixels).unwrap();
        outcome.map(|()| (picture, frame))
    });
    results.collect()
}

fn run_kernels(plan: &Plan<'_>, upload: &mut Buffer, scratch: &mut Buffer, frames: &mut Buffer) {
    let addresses = Addresses {
        upload: upload.address(),
        scratch: scratch.address(),
        frames: frames.address(),
    };
    let array = |buffer: u64, bytes: &Range<usize>| Memory {
        address: buffer + bytes.start as u64,
        pitch_bytes: bytes.len() as u64,
        row_bytes: bytes.len() as u64,
        rows: 1,
        is_writable: buffer != addresses.upload,
        is_constant: false,
    };
    let layout = plan.layout();
    // The machine searches these in order, so the busiest come first.
    let memory = [
        array(addresses.scratch, &layout.samples.bytes),
        array(addresses.frames, &(0..layout.frame_bytes)),
        array(addresses.upload, &layout.pictures.bytes),
        array(addresses.upload, &layout.scans.bytes),
        array(addresses.upload, &layout.tables.bytes),
        array(addresses.upload, &layout.groups.bytes),
        array(addresses.upload, &layout.strips.bytes),
        array(addresses.upload, &layout.tiles.bytes),
        array(addresses.upload, &layout.chunks.bytes),
        array(addresses.scratch, &layout.reports.bytes),
        array(addresses.scratch, &layout.states.bytes),
        array(addresses.scratch, &layout.borders.bytes),
        array(addresses.scratch, &layout.tallies.bytes),
        array(addresses.scratch, &layout.locations.bytes),
    ];
    for launch in plan.launches() {
        let name = CString::new(launch.name()).unwrap();
        let params = layout.params(addresses, launch.round);
        // SAFETY: the other side's `Params` is generated from this one. The machine skips any access
        // outside `memory`, which lies in three buffers that are borrowed exclusively.
        let fault = unsafe {
            run_jpeg_kernel(
                name.as_ptr(),
                launch.thread_blocks,
                &params,
                memory.as_ptr(),
                memory.len(),
            )
        };
        if !fault.is_null() {
            // SAFETY: a fault is a C string that lasts until this thread's next launch.
            panic!("{}: {:?}", launch.name(), unsafe { CStr::from_ptr(fault) });
        }
    }
}
