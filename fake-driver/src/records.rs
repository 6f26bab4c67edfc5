//! What the fake driver reports.

/// How many of each resource exist. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    /// References to contexts.
    pub contexts: usize,
    /// Streams.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Memory pools.
    pub pools: usize,
    /// Device allocations whose free has not been queued.
    pub device_allocations: usize,
    /// Pinned allocations.
    pub pinned_allocations: usize,
    /// Loaded modules.
    pub modules: usize,
    /// Texture objects.
    pub textures: usize,
    /// Graphs and their instances.
    pub graphs: usize,
}

impl Live {
    pub(crate) fn count(kinds: &[String]) -> Self {
        let count = |kind: &str| kinds.iter().filter(|live| *live == kind).count();
        Self {
            contexts: count("context"),
            streams: count("stream"),
            events: count("event"),
            pools: count("pool"),
            device_allocations: count("device memory"),
            pinned_allocations: count("pinned memory"),
            modules: count("module"),
            textures: count("texture"),
            graphs: count("graph"),
        }
    }
}

/// One kernel launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's symbol.
    pub kernel: String,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_memory_bytes: u32,
    /// Whether it was a programmatic dependent launch.
    pub overlaps: bool,
}

impl Launch {
    pub(crate) fn parse(line: &str) -> Self {
        let (kernel, numbers) = line.split_once(' ').unwrap();
        let n: Vec<u32> = numbers
            .split(' ')
            .map(|number| number.parse().unwrap())
            .collect();
        Self {
            kernel: kernel.to_owned(),
            grid: [n[0], n[1], n[2]],
            block: [n[3], n[4], n[5]],
            shared_memory_bytes: n[6],
            overlaps: n[7] == 1,
        }
    }
}
