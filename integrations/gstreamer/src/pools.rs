//! Answers allocation queries: the pool that is offered upstream, and the one that outputs come from.

use anyhow::{Context, Result};
use gst::prelude::*;
use gst::query::Allocation;
use gst_video::{
    BUFFER_POOL_OPTION_VIDEO_META, VideoBufferPool, VideoCropMeta, VideoInfo, VideoMeta,
};

use crate::cuda::{CudaStream, Gpu};

/// How many buffers a pool starts with, and the most that it makes. Zero is no limit.
type Counts = (u32, u32);

/// Offers upstream a pool, any strides and a crop rectangle. On a GPU the pool has the stream of the
/// outputs, so that the work of upstream, this element and downstream is in order without any wait.
pub fn propose(query: &mut Allocation, gpu: Option<&Gpu>) -> Result<()> {
    let caps = caps(query)?;
    if query.allocation_pools().next().is_none() {
        let (pool, size) = new_pool(&caps, (0, 0), gpu)?;
        query.add_allocation_pool(Some(&pool), size, 0, 0);
    }
    query.add_allocation_meta::<VideoMeta>(None);
    query.add_allocation_meta::<VideoCropMeta>(None);
    Ok(())
}

/// Puts the pool for the outputs first in `query`: downstream's if it will do, or else a new one.
pub fn decide(query: &mut Allocation, mut gpu: Option<&mut Gpu>) -> Result<()> {
    let caps = caps(query)?;
    let offer = query.allocation_pools().next();
    let (offered, least_size, min, max) = offer.clone().unwrap_or_default();
    let counts = (min, max);
    let taken = match &mut gpu {
        Some(gpu) => offered
            .filter(|pool| gpu.context().owns_pool(pool))
            .and_then(|pool| {
                if let Some(stream) = gpu.context().stream_of_pool(&pool) {
                    gpu.prefer(stream);
                }
                let size = configure(&pool, &caps, 0, counts, true, Some(gpu.stream())).ok()?;
                Some((pool, size))
            }),
        None => offered.and_then(|pool| {
            let has_meta = query.find_allocation_meta::<VideoMeta>().is_some();
            let size = configure(&pool, &caps, least_size, counts, has_meta, None).ok()?;
            Some((pool, size))
        }),
    };
    let (pool, size) = taken.map_or_else(|| new_pool(&caps, counts, gpu.as_deref()), Ok)?;
    match offer {
        Some(_) => query.set_nth_allocation_pool(0, Some(&pool), size, min, max),
        None => query.add_allocation_pool(Some(&pool), size, min, max),
    }
    Ok(())
}

fn caps(query: &Allocation) -> Result<gst::Caps> {
    query.get_owned().0.context("the query has no caps")
}

fn new_pool(caps: &gst::Caps, counts: Counts, gpu: Option<&Gpu>) -> Result<(gst::BufferPool, u32)> {
    let pool = match gpu {
        Some(gpu) => gpu.context().new_pool()?,
        None => VideoBufferPool::new().upcast(),
    };
    let size = configure(&pool, caps, 0, counts, true, gpu.map(Gpu::stream))?;
    Ok((pool, size))
}

/// Returns the size of the pool's buffers, which on a GPU have wider rows than the caps imply.
fn configure(
    pool: &gst::BufferPool,
    caps: &gst::Caps,
    least_size: u32,
    (min, max): Counts,
    has_meta: bool,
    stream: Option<&CudaStream>,
) -> Result<u32> {
    let size = u32::try_from(VideoInfo::from_caps(caps)?.size())?.max(least_size);
    let mut config = pool.config();
    config.set_params(Some(caps), size, min, max);
    if has_meta {
        config.add_option(BUFFER_POOL_OPTION_VIDEO_META);
    }
    if let Some(stream) = stream {
        stream.write_into(&mut config);
    }
    pool.set_config(config)
        .with_context(|| format!("cannot make buffers for {caps}"))?;
    Ok(pool.config().params().map_or(size, |params| params.1))
}
