//! Finds the CUDA context that the rest of the pipeline uses, in the order that `GstContext` lays down.

use anyhow::Result;
use gst::prelude::*;

use super::CudaContext;

/// The type of the `GstContext`, and also the name of its field.
pub const CONTEXT_TYPE: &str = "gst.cuda.context";

/// Takes a context on `device` that the element was given, or a neighbour's, or the application's.
/// With none, it creates one and tells the pipeline. Other elements may query this one meanwhile.
pub fn find_context(element: &gst::Element, device: Option<u32>) -> Result<CudaContext> {
    let suitable = |shared: &gst::ContextRef| {
        CudaContext::inside(shared).filter(|it| device.is_none_or(|device| device == it.device()))
    };
    let given = || suitable(&*element.context(CONTEXT_TYPE)?);
    let of_peer = |pad: &gst::Pad| {
        let mut query = gst::query::Context::new(CONTEXT_TYPE);
        pad.peer_query(&mut query).then_some(())?;
        suitable(query.context()?)
    };
    // A message is refused only by an element with no bus, which has nobody to tell.
    let post = |message| drop(element.post_message(message));
    let found = given()
        .or_else(|| element.src_pads().iter().find_map(of_peer))
        .or_else(|| element.sink_pads().iter().find_map(of_peer))
        .or_else(|| {
            let need = gst::message::NeedContext::builder(CONTEXT_TYPE);
            post(need.src(element).build());
            given()
        });
    if let Some(found) = found {
        return Ok(found);
    }
    let context = CudaContext::new(device.unwrap_or(0))?;
    let shared = context.to_shared();
    element.set_context(&shared);
    post(
        gst::message::HaveContext::builder(shared)
            .src(element)
            .build(),
    );
    Ok(context)
}
