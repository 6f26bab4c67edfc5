//! Deinterlaces a frame before an output's other stages.

use cuda_core::Stream;

use super::scratch::{Scratch, ScratchPool};
use crate::{Deinterlacer, DeviceFrameRef, Field, FieldOrder, FrameRef, HostFrameRef, Result};

/// Which field of a frame becomes a frame of its own, and the frames round it.
///
/// The result keeps the frame's description, so what filters it next must assume that it is progressive.
#[derive(Clone, Copy, Debug)]
pub struct Fields<F> {
    /// The order of the fields in the frame's visible rows, whatever its description says.
    pub order: FieldOrder,
    /// The field.
    pub field: Field,
    /// The frame before. It is not used if it has another format or size.
    pub previous: Option<F>,
    /// The frame after, likewise.
    pub next: Option<F>,
}

impl<F> Fields<F> {
    /// The first field of a frame that has no neighbours.
    pub fn alone(order: FieldOrder) -> Self {
        Self {
            order,
            field: Field::First,
            previous: None,
            next: None,
        }
    }

    /// The same field, with its neighbours in another form.
    pub fn with_neighbours<G>(&self, previous: Option<G>, next: Option<G>) -> Fields<G> {
        Fields {
            order: self.order,
            field: self.field,
            previous,
            next,
        }
    }
}

/// A deinterlacer with the memory for its results.
#[derive(Debug)]
pub(super) struct FieldStage {
    deinterlacer: Deinterlacer,
    results: ScratchPool,
}

impl FieldStage {
    pub fn new() -> Self {
        Self {
            deinterlacer: Deinterlacer::new(),
            results: ScratchPool::default(),
        }
    }

    /// The result lies where `frame` does.
    pub fn run<'a>(&self, frame: FrameRef<'a>, fields: Fields<FrameRef<'a>>) -> Result<Scratch> {
        let desc = frame.desc();
        let order = fields.order.shifted(desc.crop().y);
        let is_alike = |other: &FrameRef<'_>| {
            other.desc().format() == desc.format() && other.desc().size() == desc.size()
        };
        let previous = fields.previous.filter(is_alike);
        let next = fields.next.filter(is_alike);
        let stream = stream_of(frame);
        let mut result = self.results.take(desc, stream)?;
        let output = result.view_mut(stream)?;
        let current = with_field_order(frame, order)?;
        self.deinterlacer
            .run(previous, current, next, fields.field, output)?;
        Ok(result)
    }
}

/// The stream that a frame on a GPU is bound to.
pub(super) fn stream_of(frame: FrameRef<'_>) -> Option<&Stream> {
    match frame {
        FrameRef::Host(_) => None,
        FrameRef::Device(frame) => Some(frame.stream()),
    }
}

fn with_field_order(frame: FrameRef<'_>, order: FieldOrder) -> Result<FrameRef<'_>> {
    let desc = frame.desc().with_field_order(order);
    Ok(match frame {
        FrameRef::Host(frame) => HostFrameRef::from_planes(&desc, frame.planes())?.into(),
        FrameRef::Device(frame) => DeviceFrameRef::from_planes(&desc, frame.planes())?.into(),
    })
}
