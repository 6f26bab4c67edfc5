//! NVIDIA's headers and libraries, fetched with pip at pinned versions and kept under `target/`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// One of NVIDIA's Python packages.
pub struct Wheel {
    name: &'static str,
    version: &'static str,
    /// The folder that it unpacks into, under `nvidia/`.
    folder: &'static str,
}

/// The source of `cuda.h`.
pub const RUNTIME: Wheel = Wheel {
    name: "nvidia-cuda-runtime-cu12",
    version: "12.9.79",
    folder: "cuda_runtime",
};

/// The source of `nvrtc.h`, and the compiler for tests on a machine that has none.
pub const NVRTC: Wheel = Wheel {
    name: "nvidia-cuda-nvrtc-cu12",
    version: "12.9.86",
    folder: "cuda_nvrtc",
};

/// The first NVRTC of CUDA 12. Every CUDA 12 driver accepts its PTX, which is not so of later ones.
pub const OLDEST_NVRTC: Wheel = Wheel {
    version: "12.0.76",
    ..NVRTC
};

/// The compiler of a bundle's kernels. They are used only on a machine whose own NVRTC is 13.0 too.
pub const NVRTC_13: Wheel = Wheel {
    name: "nvidia-cuda-nvrtc",
    version: "13.0.88",
    folder: "cu13",
};

impl Wheel {
    /// Returns the folder that holds the wheel's shared libraries, fetching it the first time.
    pub fn fetch_libraries(&self, shell: &Shell) -> Result<PathBuf> {
        Ok(self
            .fetch(shell)?
            .join(if cfg!(windows) { "bin" } else { "lib" }))
    }

    /// Returns the folder that holds the wheel's `include/` and `lib/`, fetching it the first time.
    pub fn fetch(&self, shell: &Shell) -> Result<PathBuf> {
        let Self {
            name,
            version,
            folder,
        } = self;
        let store = shell.create_dir("target/wheels")?;
        let unpacked = store.join(format!("{name}-{version}"));
        if !unpacked.exists() {
            eprintln!("fetching {name} {version}");
            // Renamed once complete, so that an interrupted download is never taken for a whole one.
            let partial = store.join(format!("{name}-{version}.partial"));
            shell.remove_path(&partial)?;
            let python = if cfg!(windows) { "python" } else { "python3" };
            cmd!(
                shell,
                "{python} -m pip install --quiet --no-deps --only-binary=:all:"
            )
            .arg("--target")
            .arg(&partial)
            .arg(format!("{name}=={version}"))
            .env("PIP_ROOT_USER_ACTION", "ignore")
            .quiet()
            .run()
            .with_context(|| format!("cannot fetch {name}: this needs Python 3 with pip"))?;
            std::fs::rename(&partial, &unpacked)?;
        }
        Ok(unpacked.join("nvidia").join(folder))
    }
}
