//! The far end of an output: what a transcoder writes to.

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
