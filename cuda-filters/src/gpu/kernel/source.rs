//! The kernels' sources, as programs for NVRTC.

use cuda_core::Program;

use super::abi::{FramePair, Setup};
use super::{KernelKind, Recipe};

macro_rules! kernel_files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../kernels/", $name)))),+]
    };
}

const HEADERS: [(&str, &str); 12] = kernel_files![
    "axis.cuh",
    "codes.cuh",
    "fragment.cuh",
    "hardware.cuh",
    "params.cuh",
    "patch.cuh",
    "pixels.cuh",
    "run.cuh",
    "samples.cuh",
    "slab.cuh",
    "tile.cuh",
    "weights.cuh"
];

impl KernelKind {
    /// The name of the kernel's function.
    pub(crate) fn entry_point(self) -> &'static str {
        match self {
            Self::Mover => "move_samples",
            Self::TensorCore => "resample_on_tensor_cores",
            Self::TwoStep => "resample_in_two_steps",
            Self::Portable => "resample_portably",
        }
    }

    /// The kernel with `shape` compiled in. It compiles only if its structs are as large as ours.
    pub(super) fn program(self, shape: &[u32], params_bytes: usize) -> Program {
        let [mover, tensor, two_step, portable] =
            kernel_files!["mover.cu", "tensor.cu", "two_step.cu", "portable.cu"];
        let (name, source) = match self {
            Self::Mover => mover,
            Self::TensorCore => tensor,
            Self::TwoStep => two_step,
            Self::Portable => portable,
        };
        let words = Vec::from_iter(shape.iter().map(|word| word.cast_signed().to_string()));
        let shape_bytes = size_of_val(shape);
        let checks = format!(
            "static_assert(sizeof(Shape) == {shape_bytes} && sizeof(Params) == {params_bytes});\n"
        );
        let program = Program::new(name, [source, &checks].concat())
            .option("--std=c++17")
            .define("SHAPE_WORDS", words.join(","));
        HEADERS
            .into_iter()
            .fold(program, |program, (name, source)| {
                program.header(name, source)
            })
    }
}

impl Recipe {
    pub fn program(&self) -> Program {
        let params_bytes = size_of::<Setup>() + self.frames * size_of::<FramePair>();
        self.kind
            .program(&self.shape, params_bytes)
            .define("FRAMES", self.frames)
    }
}
