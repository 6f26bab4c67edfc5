//! Passes a fixed set of carriers round a circuit of threads: reader, filter, each writer, reader.
//!
//! Every link is a queue, so order is kept. A station that stops drops its two ends: the stations after
//! it finish what they were given, and those before it find no one to send to.

use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, Scope, ScopedJoinHandle};

use crate::{Error, Result};

/// The memory of one frame in flight, with its rows and planes packed.
pub(super) trait Carrier: Send {
    /// The source frame, once nothing reads it.
    fn source(&mut self) -> Result<&mut [u8]>;

    /// One plan's output, once it is complete.
    fn output(&self, index: usize) -> Result<&[u8]>;
}

/// Reads on this thread until `read` has no more or a station fails, and counts the frames.
pub(super) fn circulate<S: Carrier, E: From<Error> + Send>(
    carriers: &mut [S],
    mut filter: impl FnMut(&mut S) -> Result<()> + Send,
    mut read: impl FnMut(&mut [u8]) -> Result<bool, E>,
    writers: Vec<impl FnMut(&[u8]) -> Result<(), E> + Send>,
) -> Result<u64, E> {
    thread::scope(|scope| {
        let (to_filter, mut tail) = channel();
        let mut stations = vec![append(scope, &mut tail, move |carrier| {
            Ok(filter(carrier)?)
        })?];
        for (index, mut write) in writers.into_iter().enumerate() {
            let work = move |carrier: &mut S| write(carrier.output(index)?);
            stations.push(append(scope, &mut tail, work)?);
        }
        let frames = feed(carriers.iter_mut().chain(&tail), &mut read, to_filter);
        // A later station's failure is at an earlier frame.
        for station in stations.into_iter().rev() {
            station
                .join()
                .unwrap_or_else(|panic| resume_unwind(panic))?;
        }
        frames
    })
}

fn feed<'a, S: Carrier, E: From<Error>>(
    free: impl Iterator<Item = &'a mut S>,
    read: &mut impl FnMut(&mut [u8]) -> Result<bool, E>,
    next: Sender<&'a mut S>,
) -> Result<u64, E> {
    let mut frames = 0;
    for carrier in free {
        if !read(carrier.source()?)? || next.send(carrier).is_err() {
            break;
        }
        frames += 1;
    }
    Ok(frames)
}

/// Starts a thread that works on each carrier from `tail`, and makes its results the new tail.
fn append<'scope, 'carrier: 'scope, S: Carrier, E: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    tail: &mut Receiver<&'carrier mut S>,
    mut work: impl FnMut(&mut S) -> Result<(), E> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<(), E>>> {
    let (next, results) = channel();
    let carriers = std::mem::replace(tail, results);
    let station = move || {
        for carrier in carriers {
            work(carrier)?;
            if next.send(carrier).is_err() {
                break;
            }
        }
        Ok(())
    };
    let spawned = thread::Builder::new().spawn_scoped(scope, station);
    spawned.map_err(Error::Thread)
}
