// `cargo xtask api` puts each of the released manual's `rust,ignore` snippets into this function.
// They are fragments, which take these names for granted.

use cuda_core::{Context, DeviceBuffer, Program, Stream};
use cuda_filters::*;

const SOURCE: &str = "";
const CONFIG: &str = "";

#[repr(C)]
struct Parameters(u32);

fn fragment(
    context: Context,
    stream: Stream,
    source: FrameDesc,
    frame: DeviceFrame,
    photo: DeviceFrame,
    sources: [DeviceFrameRef<'_>; 2],
    mut tensor: DeviceBuffer<u8>,
    mut batch: DeviceBuffer<u8>,
    boxes: DeviceBuffer<f32>,
    detection: [f64; 4],
    plan: Plan,
    filter: RegionFilter,
    converters: Vec<Converter>,
    read: fn(&mut [u8]) -> anyhow::Result<bool>,
    writers: Vec<fn(&[u8]) -> anyhow::Result<()>>,
) -> anyhow::Result<()> {
    SNIPPET
    Ok(())
}
