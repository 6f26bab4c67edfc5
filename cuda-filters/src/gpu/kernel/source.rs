//! The kernels' sources, as programs for NVRTC.

use cuda_core::Program;

use super::abi::{FramePair, Setup};
use super::{KernelKind, Recipe};

macro_rules! kernel_files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../kernels/", $name)))),+]
    };
}

const HEADERS: [(&str, &str); 9] = kernel_files![
    "fragment.cuh",
    "hardware.cuh",
    "params.cuh",
    "patch.cuh", "pixels.cuh",
    "run.cuh",
    "slab.cuh", "tile.cuh", "weights.cuh"
];

impl KernelKind {
    /// The name of the kernel's function.
    pub(crate) fn entry_point(self) -> &'static str {
        match self {
            Self::Mover => "move_samples",
            Self::TensorCore => "resample_on_tensor_cores",
            Self::Portable => "resample_portably",
        }
    }
}

impl Recipe {
    pub fn program(&self) -> Program {
        let [mover, tensor] = kernel_files!["mover.cu", "tensor.cu"];
        let (name, source) = if self.kind == KernelKind::Mover {
            mover
        } else {
            tensor
        };
        let words: Vec<String> = self
            .shape
            .iter()
            .map(|word| word.cast_signed().to_string())
            .collect();
        let shape_bytes = size_of_val(self.shape.as_slice());
        let params_bytes = size_of::<Setup>() + self.frames * size_of::<FramePair>();
        let checks = format!(
            "static_assert(sizeof(Shape) == {shape_bytes} && sizeof(Params) == {params_bytes});\n"
        );
        let program = Program::new(name, [source, &checks].concat())
            .option("--std=c++17")
            .define("FRAMES", self.frames)
            .define("SHAPE_WORDS", words.join(","));
        let program = crate::gpu::KNOBS.with_borrow(|k| {
            k.iter()
                .filter(|k| k.0.starts_with('_'))
                .fold(program, |p, k| p.define(&k.0, k.1))
        });
        if let Ok(dir) = std::env::var("KERNELS") {
            let read = |n: &str| std::fs::read_to_string(format!("{dir}/{n}")).unwrap();
            let p = Program::new(name, read(name))
                .option("--std=c++17")
                .define("FRAMES", self.frames)
                .define("SHAPE_WORDS", words.join(","));
            let p = crate::gpu::KNOBS.with_borrow(|k| {
                k.iter()
                    .filter(|k| k.0.starts_with('_'))
                    .fold(p, |p, k| p.define(&k.0, k.1))
            });
            return HEADERS
                .into_iter()
                .fold(p, |p, (n, _)| p.header(n, read(n)));
        }
        HEADERS
            .into_iter()
            .fold(program, |program, (name, source)| {
                program.header(name, source)
            })
    }
}
