//! The floor: what it costs only to read a job's source and write its output.

use cuda_core::{LaunchConfig, Overlap, Program, Stream};

use crate::timing::{Group, buffer_pool, measure, turn};

const CHUNK_BYTES: usize = 16;

/// The parameter of `floor.cu`.
#[repr(C)]
struct Move {
    source: u64,
    source_chunks: usize,
    output: u64,
    output_chunks: usize,
}

/// Times the floor in plain launches, and in launches that overlap as the filters' do.
pub fn add(group: &mut Group<'_>, stream: &Stream, read_bytes: usize, written_bytes: usize) {
    for (name, overlap) in [
        ("plain floor", Overlap::None),
        ("floor", Overlap::Programmatic),
    ] {
        measure(group, name, stream, || {
            let program = Program::new("floor.cu", include_str!("floor.cu"));
            let kernel = stream
                .context()
                .load_program(&program)?
                .kernel::<Move>("move_bytes")?;
            let mut sources = buffer_pool(stream, read_bytes)?;
            let mut outputs = buffer_pool(stream, written_bytes)?;
            let blocks = (read_bytes.max(written_bytes) / CHUNK_BYTES).div_ceil(1024);
            let config =
                LaunchConfig::new([blocks.try_into()?, 1, 1], [256, 1, 1]).with_overlap(overlap);
            Ok(move |number| {
                let source = turn(&mut sources, number, 1)[0].view(stream)?;
                let output = turn(&mut outputs, number, 1)[0].view_mut(stream)?;
                let parameter = Move {
                    source: source.address(),
                    source_chunks: read_bytes / CHUNK_BYTES,
                    output: output.address(),
                    output_chunks: written_bytes / CHUNK_BYTES,
                };
                // SAFETY: the layouts match, and the kernel waits for the previous one and stays
                // inside these views. Threads race only on the first chunk, which is never read.
                Ok(unsafe { stream.launch(&kernel, config, &parameter) }?)
            })
        });
    }
}
