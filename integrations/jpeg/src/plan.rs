//! Works out a batch's memory and launches from its headers, and writes what is uploaded. It needs
//! no device.

use std::collections::HashMap;

use bytemuck::Zeroable;
use cuda_core::PlaneShape;
use rayon::prelude::*;

use crate::abi::{self, Area, Group, Report, Strip, THREADS, TILE_HEIGHT, TILE_WIDTH, Tile};
use crate::baseline::Baseline;
use crate::huffman::Codes;
use crate::layout::{Counts, Layout, ROUNDS};
use crate::markers::Markers;
use crate::{Error, Header, Input, Picture, Refusal, Result, scan};

/// The most device memory that the pictures of one batch may need. The kernels count a batch's
/// blocks and chunks in 32 bits.
pub const MAX_BATCH_BYTES: u64 = 16 << 30;

/// The kernels' functions, in the order in which they run.
pub const KERNELS: [&str; 6] = [
    "synchronize",
    "tally_chunks",
    "sum_tallies",
    "locate_blocks",
    "decode_blocks",
    "convert_colors",
];

/// One launch, with [`THREADS`] threads in each thread block.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The index in [`KERNELS`].
    pub kernel: usize,
    pub thread_blocks: u32,
    pub round: u32,
}

impl Launch {
    pub fn name(&self) -> &'static str {
        KERNELS[self.kernel]
    }
}

/// Where the results for one input will be.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The index of its report.
    pub report: usize,
    pub frame_at: usize,
    pub shape: PlaneShape,
}

/// A file that the kernels are given.
struct Job<'a> {
    input_index: usize,
    file: Baseline<'a>,
    picture: abi::Picture,
}

/// A batch, before any of it is on a device.
#[derive(Default)]
pub struct Plan<'a> {
    /// One for each input.
    pub pictures: Vec<Result<(Picture, Place), Refusal>>,
    jobs: Vec<Job<'a>>,
    /// Most files have the standard's tables, so each table is uploaded once.
    tables: Vec<Codes<'a>>,
    table_indices: HashMap<Codes<'a>, u32>,
    groups: Vec<Group>,
    strips: Vec<Strip>,
    tiles: Vec<Tile>,
    counts: Counts,
}

impl<'a> Plan<'a> {
    /// Reads the headers, and finds where each scan ends.
    pub fn new(inputs: &[Input<'a>]) -> Result<Self> {
        let inputs: Vec<_> = inputs.par_iter().map(|it| it.without_trailer()).collect();
        let mut plan = Self::default();
        for input in &inputs {
            let picture = plan.add(input);
            plan.pictures.push(picture);
            let bytes = plan.layout().device_bytes();
            if bytes > MAX_BATCH_BYTES {
                let pictures = plan.pictures.len();
                return Err(Error::BatchTooLarge { pictures, bytes });
            }
        }
        Ok(plan)
    }

    /// The memory that the accepted pictures need.
    pub fn layout(&self) -> Layout {
        Layout::new(&self.counts)
    }

    /// There are none if every input was refused by its headers.
    pub fn launches(&self) -> Vec<Launch> {
        let Counts {
            pictures,
            groups,
            strips,
            tiles,
            ..
        } = self.counts;
        // The rounds and the thread blocks of each of `KERNELS`.
        let shapes = [
            (ROUNDS, groups),
            (1, groups),
            (1, pictures),
            (1, groups),
            (1, strips),
            (1, tiles),
        ];
        let mut launches = Vec::new();
        for (kernel, (rounds, thread_blocks)) in shapes.into_iter().enumerate() {
            launches.extend((0..rounds).map(|round| Launch {
                kernel,
                thread_blocks: thread_blocks as u32,
                round,
            }));
        }
        launches.retain(|launch| launch.thread_blocks > 0);
        launches
    }

    /// Fills the front of `upload`, on the threads of the current rayon pool. A picture whose
    /// restart markers are wrong is refused here.
    pub fn write(&mut self, upload: &mut [u8]) {
        let layout = self.layout();
        self.write_scans(&layout, upload);
        let tables = layout.tables.of(upload).par_iter_mut();
        (tables.zip(&self.tables).with_min_len(32))
            .for_each(|(table, codes)| *table = codes.table());
        for (picture, job) in layout.pictures.of(upload).iter_mut().zip(&self.jobs) {
            *picture = job.picture;
        }
        layout.groups.of(upload).copy_from_slice(&self.groups);
        layout.strips.of(upload).copy_from_slice(&self.strips);
        layout.tiles.of(upload).copy_from_slice(&self.tiles);
    }

    fn write_scans(&mut self, layout: &Layout, upload: &mut [u8]) {
        let (front, mut free_bytes) = upload.split_at_mut(layout.scans.bytes.start);
        let mut free_chunks = layout.chunks.of(front);
        let mut rooms = Vec::with_capacity(self.jobs.len());
        for job in &self.jobs {
            let bytes = free_bytes.split_off_mut(..scan::room_bytes(&job.file));
            let chunks = free_chunks.split_off_mut(..scan::room_chunks(&job.file));
            rooms.push(bytes.zip(chunks).expect("the layout counts every scan"));
        }
        let copies = self.jobs.par_iter().zip(rooms).map(|(job, room)| {
            let (bytes, chunks) = room;
            scan::copy(&job.file, job.picture.first_chunk, bytes, chunks)
        });
        let chunk_counts: Vec<_> = copies.collect();
        for (job, chunk_count) in self.jobs.iter_mut().zip(chunk_counts) {
            match chunk_count {
                Ok(count) => job.picture.chunk_count = count,
                Err(refusal) => self.pictures[job.input_index] = Err(refusal),
            }
        }
    }

    fn add(&mut self, input: &Input<'a>) -> Result<(Picture, Place), Refusal> {
        let markers = Markers::read(input.file)?;
        let file = Baseline::new(&markers)?;
        let picture = Picture::new(input, Header::of(&markers))?;
        let place = Place {
            report: self.jobs.len(),
            frame_at: self.counts.frame_bytes,
            shape: picture.shape(),
        };
        let job = Job {
            input_index: self.pictures.len(),
            picture: self.describe(&file, &picture),
            file,
        };
        self.share_out(&job);
        self.counts = Counts {
            pictures: self.jobs.len() + 1,
            tables: self.tables.len(),
            groups: self.groups.len(),
            strips: self.strips.len(),
            tiles: self.tiles.len(),
            chunks: self.counts.chunks + scan::room_chunks(&job.file),
            blocks: self.counts.blocks + (job.window_mcus() * job.picture.mcu.blocks) as usize,
            scan_bytes: self.counts.scan_bytes + scan::room_bytes(&job.file),
            frame_bytes: place.frame_at + place.shape.pitch_bytes * place.shape.rows,
        };
        self.jobs.push(job);
        Ok((picture, place))
    }

    /// The next picture, as the kernels take it.
    fn describe(&mut self, file: &Baseline<'a>, picture: &Picture) -> abi::Picture {
        let mut components = [abi::Component::zeroed(); 3];
        for (target, component) in components.iter_mut().zip(&file.components) {
            *target = abi::Component {
                sampling: component.sampling,
                tables: component.codes.map(|codes| self.table_index(codes)),
                quantizers: component.quantizers,
            };
        }
        let crop = picture.header().stored(picture.crop());
        abi::Picture {
            scan_at: self.counts.scan_bytes as u64,
            frame_at: self.counts.frame_bytes as u64,
            frame_pitch: picture.shape().pitch_bytes as u64,
            first_chunk: self.counts.chunks as u32,
            chunk_count: 0,
            first_block: self.counts.blocks as u32,
            mcus_across: file.mcus_across(),
            mcu_count: file.mcu_count(),
            interval_mcus: file.interval_mcus(),
            component_count: file.components.len() as u32,
            mcu: file.mcu(),
            crop: Area {
                x: crop.x,
                y: crop.y,
                width: crop.width,
                height: crop.height,
            },
            window: file.window(crop),
            components,
        }
    }

    fn table_index(&mut self, codes: Codes<'a>) -> u32 {
        *self.table_indices.entry(codes).or_insert_with(|| {
            self.tables.push(codes);
            self.tables.len() as u32 - 1
        })
    }

    /// Shares the next picture's scan, blocks and pixels out among thread blocks.
    fn share_out(&mut self, job: &Job<'_>) {
        let starts = |count: u32, step: u32| (0..count).step_by(step as usize);
        let picture = self.jobs.len() as u32;
        for chunk in starts(scan::room_chunks(&job.file) as u32, THREADS) {
            self.groups.push(Group {
                picture,
                first_chunk: job.picture.first_chunk + chunk,
            });
        }
        for (component, index) in job.file.components.iter().zip(0..) {
            for first_block in starts(job.window_mcus() * component.sampling.blocks(), THREADS) {
                self.strips.push(Strip {
                    picture,
                    component: index,
                    first_block,
                });
            }
        }
        for y in starts(job.picture.crop.height, TILE_HEIGHT) {
            for x in starts(job.picture.crop.width, TILE_WIDTH) {
                self.tiles.push(Tile { picture, x, y });
            }
        }
    }
}

impl Job<'_> {
    fn window_mcus(&self) -> u32 {
        self.picture.window.width * self.picture.window.height
    }
}

impl Report {
    /// What the kernels have found.
    pub fn outcome(&self) -> Result<(), Refusal> {
        if self.is_out_of_step != 0 {
            Err(Refusal::OutOfStep)
        } else if self.has_bad_scan != 0 {
            Err(Refusal::Damaged(
                "its scan does not hold exactly its blocks",
            ))
        } else if self.has_bad_block != 0 {
            Err(Refusal::Damaged("a block's coefficients are too large"))
        } else {
            Ok(())
        }
    }
}
