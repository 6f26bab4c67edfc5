//! A machine that runs the real kernels, built for the host.

use std::cell::RefCell;

use cuda_core::{ComputeCapability, LaunchConfig};
use host_kernels::{Launch, Memory as Rows};

use crate::gpu::kernel::abi::pixels::Frame;
use crate::gpu::kernel::{Hardware, Variant};
use crate::gpu::machine::{Launcher, Machine};
use crate::{FrameDesc, HostFrameMut, HostFrameRef, KernelKind, Result};

/// A card with less shared memory and few multiprocessors, which takes other tiles.
pub(crate) const SMALL_CARD: Hardware = Hardware {
    capability: ComputeCapability::new(8, 6),
    multiprocessors: 2,
    shared_bytes: 99 << 10,
    ..Hardware::H100
};

/// A card whose tensor cores the kernels cannot use.
pub(super) const OLD_CARD: Hardware = Hardware {
    capability: ComputeCapability::new(7, 5),
    shared_bytes: 64 << 10,
    ..SMALL_CARD
};

/// Each test keeps the memory that it has added borrowed for as long as it launches.
pub(crate) struct Host {
    hardware: Hardware,
    has_compiler: bool,
    /// All that launches may touch, apart from their tables.
    memory: Vec<Rows>,
    launched: RefCell<Vec<KernelKind>>,
}

impl Host {
    pub fn new(hardware: Hardware) -> Self {
        Self {
            hardware,
            has_compiler: true,
            memory: Vec::new(),
            launched: RefCell::default(),
        }
    }

    pub fn without_compiler(self) -> Self {
        Self {
            has_compiler: false,
            ..self
        }
    }

    /// The kernel of each launch so far.
    pub fn launched(self) -> Vec<KernelKind> {
        self.launched.into_inner()
    }

    pub fn source(&mut self, frame: HostFrameRef<'_>) -> Frame {
        let planes = frame
            .planes()
            .map(|plane| (plane.bytes.as_ptr() as u64, plane.pitch_bytes));
        self.add(frame.desc(), planes, false)
    }

    pub fn output(&mut self, frame: &mut HostFrameMut<'_>) -> Frame {
        let desc = *frame.desc();
        let planes = frame
            .planes_mut()
            .map(|plane| (plane.bytes.as_mut_ptr() as u64, plane.pitch_bytes));
        self.add(&desc, planes, true)
    }

    /// Lets launches read `values`, and gives their address.
    pub fn readable<T>(&mut self, values: &[T]) -> u64 {
        self.memory.push(one_row(values));
        values.as_ptr() as u64
    }

    pub fn writable<T>(&mut self, values: &mut [T]) -> u64 {
        let row = one_row(values);
        let address = values.as_mut_ptr() as u64;
        self.memory.push(Rows {
            address,
            is_writable: true,
            ..row
        });
        address
    }

    fn add(
        &mut self,
        desc: &FrameDesc,
        planes: impl Iterator<Item = (u64, usize)>,
        is_writable: bool,
    ) -> Frame {
        let mut frame = Frame::default();
        for (p, ((address, pitch), size)) in planes.zip(desc.planes()).enumerate() {
            (frame.planes[p], frame.pitches[p]) = (address, pitch as u32);
            let [pitch_bytes, row_bytes, rows] =
                [pitch, size.row_bytes, size.rows].map(|n| n as u64);
            self.memory.push(Rows {
                address,
                pitch_bytes,
                row_bytes,
                rows,
                is_writable,
                is_constant: false,
            });
        }
        frame
    }
}

fn one_row<T>(values: &[T]) -> Rows {
    let bytes = size_of_val(values) as u64;
    Rows {
        address: values.as_ptr() as u64,
        pitch_bytes: bytes.max(1),
        row_bytes: bytes,
        rows: 1,
        is_writable: false,
        is_constant: false,
    }
}

pub(crate) struct Kernel {
    kind: KernelKind,
    /// `None` for embedded PTX.
    shape: Option<Vec<u32>>,
}

impl Machine for Host {
    type Kernel = Kernel;
    type Tables = Vec<u128>;

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn compiled(&self, variant: &Variant, shared_bytes: u32) -> Result<Option<Self::Kernel>> {
        assert!(shared_bytes <= self.hardware.shared_bytes);
        // These two are built for the host only in the form that reads its shape from its parameters.
        let has_shape = !matches!(variant.kind, KernelKind::Warp | KernelKind::Deinterlace);
        Ok(self.has_compiler.then(|| Kernel {
            kind: variant.kind,
            shape: has_shape.then(|| variant.shape.clone()),
        }))
    }

    fn embedded(&self, variant: &Variant) -> Result<Self::Kernel> {
        Ok(Kernel {
            kind: variant.kind,
            shape: None,
        })
    }

    fn upload(&self, tables: &[u8]) -> Result<(Self::Tables, u64)> {
        let tables: Vec<u128> = bytemuck::pod_collect_to_vec(tables);
        let address = tables.as_ptr() as u64;
        Ok((tables, address))
    }

    fn resident_blocks(&self, _: &Self::Kernel, _: u32, _: u32) -> Result<u32> {
        Ok(3)
    }
}

impl Launcher<Self> for Host {
    fn launch(
        &self,
        kernel: &Kernel,
        tables: Option<&Vec<u128>>,
        config: LaunchConfig,
        params: &[u8],
    ) -> Result<()> {
        let kind = kernel.kind;
        self.launched.borrow_mut().push(kind);
        let tables = tables.map(|tables| Rows {
            is_constant: true,
            ..one_row(tables)
        });
        let launch = Launch {
            kernel: kind.entry_point(),
            shape: kernel.shape.as_deref(),
            params,
            grid: config.grid,
            threads: config.block[0],
            shared_bytes: config.shared_memory_bytes,
            starts_early: true,
            memory: &[tables.as_slice(), &self.memory].concat(),
        };
        // SAFETY: the tables are borrowed here, and the tests keep the rest borrowed.
        unsafe { launch.run() }.unwrap_or_else(|fault| panic!("{kind}: {fault}"));
        Ok(())
    }
}
