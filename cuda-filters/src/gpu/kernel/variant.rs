//! A kernel with a shape compiled in, as a program for NVRTC.

use bytemuck::Pod;
use cuda_core::Program;

use super::{KernelKind, basic, portable};

macro_rules! kernel_files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../kernels/", $name)))),+]
    };
}

pub(crate) const HEADERS: &[(&str, &str)] = &kernel_files![
    "abi/basic.cuh",
    "abi/jobs.cuh",
    "abi/mover.cuh",
    "abi/pixels.cuh",
    "abi/portable.cuh",
    "abi/regions.cuh",
    "abi/non_linear.cuh",
    "abi/tensor.cuh",
    "abi/tiled.cuh",
    "abi/two_step.cuh",
    "common/any_shape.cuh",
    "common/axis.cuh",
    "common/color_matrix.cuh",
    "common/device_list.cuh",
    "common/finish.cuh",
    "common/fragment.cuh",
    "common/hardware.cuh",
    "common/jobs.cuh",
    "common/kahan.cuh",
    "common/transfer.cuh",
    "common/params.cuh",
    "common/patches.cuh",
    "common/pixels.cuh",
    "common/run.cuh",
    "common/samples.cuh",
    "common/tile.cuh",
    "regions/cell.cuh",
    "regions/march.cuh",
    "regions/matrix.cuh",
    "regions/panel.cuh",
    "regions/strip.cuh",
    "tensor/codes.cuh",
    "tensor/direct.cuh",
    "tensor/patch.cuh",
    "tensor/products.cuh",
    "tensor/ring.cuh",
    "tensor/slab.cuh",
    "tensor/weights.cuh"
];

/// All that is compiled. It holds no frame size, so many placements share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub kind: KernelKind,
    /// The kernel's `SHAPE`.
    pub shape: Vec<u32>,
    /// The frames or records that its parameters have room for.
    pub capacity: usize,
    pub params_bytes: usize,
}

impl KernelKind {
    /// The name of the kernel's function.
    pub(crate) fn entry_point(self) -> &'static str {
        match self {
            Self::Mover => "move_samples",
            Self::TensorCore => "resample_on_tensor_cores",
            Self::TwoStep => "resample_in_two_steps",
            Self::Portable => "resample_portably",
            Self::Regions => "resample_regions",
            Self::Basic => "resample_with_any_shape",
        }
    }

    /// The name and the text of the kernel's file.
    pub(crate) fn source(self) -> (&'static str, &'static str) {
        let [mover, tensor, two_step, portable, regions, basic] = kernel_files![
            "mover.cu",
            "tensor.cu",
            "two_step.cu",
            "portable.cu",
            "regions.cu",
            "basic.cu"
        ];
        match self {
            Self::Mover => mover,
            Self::TensorCore => tensor,
            Self::TwoStep => two_step,
            Self::Portable => portable,
            Self::Regions => regions,
            Self::Basic => basic,
        }
    }

    /// The kernel as PTX that reads its shape from its parameters, for the two that have that.
    pub(crate) fn ptx(self) -> Option<&'static str> {
        match self {
            Self::Portable => Some(portable::PTX),
            Self::Basic => Some(basic::PTX),
            Self::Mover | Self::TensorCore | Self::TwoStep | Self::Regions => None,
        }
    }
}

impl Variant {
    pub(super) fn new(
        kind: KernelKind,
        shape: &impl Pod,
        capacity: usize,
        params_bytes: usize,
    ) -> Self {
        let shape = bytemuck::pod_collect_to_vec(bytemuck::bytes_of(shape));
        Self {
            kind,
            shape,
            capacity,
            params_bytes,
        }
    }

    pub fn program(&self) -> Program {
        let (name, source) = self.kind.source();
        let add = |program: Program, &(name, source)| program.header(name, source);
        HEADERS.iter().fold(self.program_of(name, source), add)
    }

    /// `source` with this variant's options, and no headers.
    pub fn program_of(&self, name: &'static str, source: &str) -> Program {
        let words = Vec::from_iter(self.shape.iter().map(|word| word.cast_signed().to_string()));
        let check = format!("static_assert(sizeof(Params) == {});\n", self.params_bytes);
        Program::new(name, [source, &check].concat())
            .option("--std=c++17")
            .define("SHAPE_WORDS", words.join(","))
            .define("CAPACITY", self.capacity)
    }
}
