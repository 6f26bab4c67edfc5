//! The far end of an output: what a transcoder writes to, and what is done there with each message.

use std::sync::Arc;

use av::{Packet, Time};
use cuda_filters::pipeline::Delivery;
use cuda_filters::{FrameDesc, FrameMut, HostFrameRef};

use super::schedule::Showings;
use crate::error::{Error, Result};
use crate::route::Route;
use crate::sink::Sink;

/// What a [`Transcoder`](crate::Transcoder) writes one output to, on a thread of that output's own.
///
/// `&mut Sink` is one. Implement it to give each picture a file of its own, to lock a sink, or to
/// report a sink's warnings as they come.
pub trait Destination: Send {
    /// The error that ends the job.
    type Error: From<Error> + Send;

    /// Lends `work` the sink. For PNG and JPEG, each call writes one picture, and `route` is what
    /// that picture has come along, so a new sink can be made from it.
    fn with_sink(
        &mut self,
        route: &Route,
        work: impl FnOnce(&mut Sink) -> Result<()>,
    ) -> Result<(), Self::Error>;
}

impl Destination for &mut Sink {
    type Error = Error;

    fn with_sink(&mut self, _: &Route, work: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
        work(self)
    }
}

/// What the reading thread sends to an output's thread.
pub enum Message {
    /// It comes with the frame.
    Frame(Arc<Route>, Showings),
    Packet(Arc<Packet>),
    /// The output has had its last frame, which ends at this time.
    End(Time),
    /// The next frame cannot take the output's route.
    Failure(Error),
}

/// A destination's error, in a form that the pipeline's own errors convert to.
pub struct Failure<E>(pub E);

impl<E: From<Error>> From<cuda_filters::Error> for Failure<E> {
    fn from(error: cuda_filters::Error) -> Self {
        Self(Error::from(error).into())
    }
}

/// Does what one message asks of the output whose first route is `route`.
pub fn write<D: Destination>(
    destination: &mut D,
    route: &Route,
    message: Message,
    delivery: Delivery<'_>,
) -> Result<(), D::Error> {
    match message {
        Message::Frame(route, showings) => write_frame(destination, &route, showings, delivery),
        Message::Packet(packet) => destination.with_sink(route, |sink| sink.copy(&packet)),
        Message::End(time) => destination.with_sink(route, |sink| {
            sink.end_at(time);
            Ok(())
        }),
        Message::Failure(error) => Err(error.into()),
    }
}

/// The sink is lent anew for each showing, so that a destination's lock is never held for long.
fn write_frame<D: Destination>(
    destination: &mut D,
    route: &Route,
    showings: Showings,
    delivery: Delivery<'_>,
) -> Result<(), D::Error> {
    let failure = |cause| Error::Filters(cause).in_filter(showings.first.time);
    let mut timings = showings.each();
    match delivery {
        Delivery::Packed(frame) if route.kind().is_video() => {
            destination.with_sink(route, |sink| {
                let source = HostFrameRef::from_packed(route.plan().output(), frame)?;
                copy_to_encoder(source, sink.encoder_frame()?)
            })?;
            timings.try_for_each(|timing| destination.with_sink(route, |sink| sink.encode(timing)))
        }
        Delivery::Packed(frame) => {
            timings.try_for_each(|_| destination.with_sink(route, |sink| sink.write(frame)))
        }
        Delivery::Unfiltered(frame) => {
            destination.with_sink(route, |sink| {
                frame.filter_into(sink.encoder_frame()?).map_err(failure)
            })?;
            timings.try_for_each(|timing| destination.with_sink(route, |sink| sink.encode(timing)))
        }
        Delivery::Failed(cause) => Err(failure(cause).into()),
        Delivery::NoFrame => Ok(()),
    }
}

/// Copies a packed frame into an encoder's, whose rows may have gaps between them.
fn copy_to_encoder(source: HostFrameRef<'_>, output: FrameMut<'_>) -> Result<()> {
    let shape = |desc: &FrameDesc| (desc.size(), desc.format());
    let mut output = match output {
        FrameMut::Host(output) if shape(output.desc()) == shape(source.desc()) => output,
        _ => return Err(Error::Misuse("another route opened the sink's encoder")),
    };
    for (from, to) in source.planes().zip(output.planes_mut()) {
        let rows = from.bytes.chunks(from.pitch_bytes);
        for (row, place) in rows.zip(to.bytes.chunks_mut(to.pitch_bytes)) {
            place[..row.len()].copy_from_slice(row);
        }
    }
    Ok(())
}
