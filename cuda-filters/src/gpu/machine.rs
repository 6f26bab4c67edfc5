//! What loads and launches kernels. The code above these two traits knows nothing of CUDA, so the
//! tests drive the kernels that are built for the host through it too.

use cuda_core::LaunchConfig;

use super::kernel::{Hardware, Variant};
use crate::Result;

/// Gets kernels ready.
pub(crate) trait Machine {
    type Kernel;
    type Tables;

    fn hardware(&self) -> &Hardware;

    /// The variant, for blocks that take `shared_bytes`. `None` if there is no compiler.
    fn compiled(&self, variant: &Variant, shared_bytes: u32) -> Result<Option<Self::Kernel>>;

    /// The variant's kernel as embedded PTX, which reads its shape from its parameters. That needs
    /// no compiler.
    fn embedded(&self, variant: &Variant) -> Result<Self::Kernel>;

    /// The tables in the machine's memory, and their address. They are complete when this returns,
    /// so a kernel may read them before it waits for the one ahead of it.
    fn upload(&self, tables: &[u8]) -> Result<(Self::Tables, u64)>;

    /// How many such blocks the machine runs at once.
    fn resident_blocks(
        &self,
        kernel: &Self::Kernel,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32>;
}

/// Queues kernels, in order.
pub(crate) trait Launcher<M: Machine> {
    fn launch(
        &self,
        kernel: &M::Kernel,
        tables: Option<&M::Tables>,
        config: LaunchConfig,
        params: &[u8],
    ) -> Result<()>;
}
