//! A kernel with a shape compiled in, as a program for NVRTC.

use bytemuck::Pod;
use cuda_core::Program;

use super::KernelKind;

macro_rules! kernel_files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../kernels/", $name)))),+]
    };
}

pub(crate) const HEADERS: &[(&str, &str)] = &kernel_files![
    "abi/basic.cuh",
    "abi/blend.cuh",
    "abi/deinterlace.cuh",
    "abi/jobs.cuh",
    "abi/mover.cuh",
    "abi/pixels.cuh",
    "abi/portable.cuh",
    "abi/regions.cuh",
    "abi/non_linear.cuh",
    "abi/tensor.cuh",
    "abi/tiled.cuh",
    "abi/two_step.cuh",
    "abi/warp.cuh",
    "blend/over.cuh",
    "blend/words.cuh",
    "common/any_shape.cuh",
    "common/axis.cuh",
    "common/color_matrix.cuh",
    "common/device_list.cuh",
    "common/finish.cuh",
    "common/fragment.cuh",
    "common/gather.cuh",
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
            Self::Warp => "warp_pictures",
            Self::Blend => "blend_layer",
            Self::Deinterlace => "deinterlace_field",
        }
    }

    /// The name and the text of the kernel's file.
    pub(crate) fn source(self) -> (&'static str, &'static str) {
        let [file] = match self {
            Self::Mover => kernel_files!["mover.cu"],
            Self::TensorCore => kernel_files!["tensor.cu"],
            Self::TwoStep => kernel_files!["two_step.cu"],
            Self::Portable => kernel_files!["portable.cu"],
            Self::Regions => kernel_files!["regions.cu"],
            Self::Basic => kernel_files!["basic.cu"],
            Self::Warp => kernel_files!["warp.cu"],
            Self::Blend => kernel_files!["blend.cu"],
            Self::Deinterlace => kernel_files!["deinterlace.cu"],
        };
        file
    }

    /// The kernel as PTX that reads any shape from its parameters, if it has that form.
    /// `cargo xtask codegen` compiles it.
    pub(crate) fn ptx(self) -> Option<&'static str> {
        let [(_, ptx)] = match self {
            Self::Portable => kernel_files!["portable.ptx"],
            Self::Basic => kernel_files!["basic.ptx"],
            Self::Warp => kernel_files!["warp.ptx"],
            Self::Blend => kernel_files!["blend.ptx"],
            Self::Deinterlace => kernel_files!["deinterlace.ptx"],
            Self::Mover | Self::TensorCore | Self::TwoStep | Self::Regions => return None,
        };
        Some(ptx)
    }
}

impl Variant {
    pub fn new(kind: KernelKind, shape: &impl Pod, capacity: usize, params_bytes: usize) -> Self {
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
        let program = HEADERS.iter().fold(self.program_of(name, source), add);
        match self.kind {
            KernelKind::Regions => program.split_compile(),
            _ => program,
        }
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
