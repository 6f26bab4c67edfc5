//! The reader's end of a running pipeline.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender};

use super::fields::Fields;
use super::output::{InFlightFrame, Parcel, Slot, Work};
use super::source::{InputFrame, SourceFrame, SourcePool};
use crate::{Converter, Error, FrameDesc, Result};

/// Sends frames and messages of type `M` to a running [`Pipeline`](super::Pipeline)'s outputs. Each
/// output gets its own in order. A call blocks while the output has all its frames in flight.
///
/// Outputs are numbered from 0, and a call with a number that there is not panics.
pub struct Feeder<'a, M> {
    pub(super) source: FrameDesc,
    pub(super) pool: &'a Arc<SourcePool>,
    pub(super) links: Vec<Link<'a, M>>,
    pub(super) has_failed: &'a AtomicBool,
}

/// The queues to one output and back.
pub(super) struct Link<'a, M> {
    pub parcels: SyncSender<Parcel<'a, M>>,
    pub free_slots: Receiver<&'a mut Slot>,
    /// A slot that has been waited for, and not used yet.
    pub next_slot: Option<&'a mut Slot>,
    pub converter: Option<Arc<Converter>>,
}

impl<'a, M> Feeder<'a, M> {
    /// Whether an output has failed. Nothing more reaches that one, so stop reading.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Has `read` write a frame like the pipeline's source, laid out as in a raw file. On a GPU it
    /// writes straight into pinned memory. This first waits until every output has room for the frame.
    ///
    /// It gives the frame with what `read` gave. It gives `None` if `read` does, or if an output has failed.
    pub fn fill<T, E: From<Error>>(
        &mut self,
        read: impl FnOnce(&mut [u8]) -> Result<Option<T>, E>,
    ) -> Result<Option<(InputFrame, T)>, E> {
        if !self.links.iter_mut().all(Link::wait_for_slot) || self.has_failed() {
            return Ok(None);
        }
        InputFrame::filled(self.pool, &self.source, read)
    }

    /// Takes a frame that is in its owner's memory. It may have any description. It is filtered where
    /// it lies if it can be, and otherwise passes through one of the pipeline's own frames.
    pub fn borrow(&self, frame: Arc<dyn SourceFrame>) -> InputFrame {
        InputFrame::lent(self.pool, frame)
    }

    /// Has `frame` filtered for an output, whose writer gets it with `message`. If the output has a
    /// `tile`, the frame takes the sheet's next cell, and the writer gets only the message.
    pub fn send_frame(&mut self, output: usize, frame: &mut InputFrame, message: M) {
        self.send_work(output, message, || Ok(Work::Frame(frame.share()?)));
    }

    /// As [`Self::send_frame`], for the frame that is made from one field of `frame`.
    pub fn send_field(
        &mut self,
        output: usize,
        frame: &mut InputFrame,
        mut fields: Fields<&mut InputFrame>,
        message: M,
    ) {
        self.send_work(output, message, || {
            let previous = fields.previous.take().map(InputFrame::share).transpose()?;
            let next = fields.next.take().map(InputFrame::share).transpose()?;
            Ok(Work::Field(
                frame.share()?,
                fields.with_neighbours(previous, next),
            ))
        });
    }

    /// Ends the sheet of an output that has a `tile`. Its writer gets the sheet with `message`.
    pub fn send_sheet(&mut self, output: usize, message: M) {
        self.send_work(output, message, || Ok(Work::Sheet));
    }

    /// `work` is called once the output has room, as it may take frames from the pool.
    fn send_work(&mut self, output: usize, message: M, work: impl FnOnce() -> Result<Work>) {
        let link = &mut self.links[output];
        link.wait_for_slot();
        let Some(slot) = link.next_slot.take() else {
            return self.has_failed.store(true, Ordering::Relaxed);
        };
        let frame = InFlightFrame {
            work: work(),
            slot,
            converter: link.converter.clone(),
        };
        self.post(output, message, Some(frame));
    }

    /// Gives an output's writer a message with no frame.
    pub fn send(&mut self, output: usize, message: M) {
        self.post(output, message, None);
    }

    /// Makes another converter filter the frames that are sent to an output from now on, or with
    /// `None` the output's own again. It is for what a frame's description cannot say.
    pub fn substitute(&mut self, output: usize, converter: Option<Arc<Converter>>) {
        self.links[output].converter = converter;
    }

    fn post(&self, output: usize, message: M, frame: Option<InFlightFrame<'a>>) {
        if self.links[output]
            .parcels
            .send(Parcel { message, frame })
            .is_err()
        {
            self.has_failed.store(true, Ordering::Relaxed);
        }
    }
}

impl<M> Link<'_, M> {
    /// Says whether there is a slot. There is none only if the output has failed.
    fn wait_for_slot(&mut self) -> bool {
        if self.next_slot.is_none() {
            self.next_slot = self.free_slots.recv().ok();
        }
        self.next_slot.is_some()
    }
}

impl<M> fmt::Debug for Feeder<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feeder").finish_non_exhaustive()
    }
}
