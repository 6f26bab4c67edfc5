//! Lets FFmpeg read and write Rust's files and pipes, and keeps their errors as they were.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use av_sys::{AVERROR_EOF, AVERROR_EXTERNAL, AVIOContext, AVSEEK_FORCE, AVSEEK_SIZE};
use positioned_io::ReadAt;

use crate::library::av;
use crate::raw::{Borrowed, Fields, Owned};
use crate::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// A whole file in memory, which any number of readers may share.
#[derive(Clone)]
pub(crate) struct Memory(pub Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for Memory {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// Where the bytes come from or go.
pub(crate) enum Channel {
    /// A regular file, which can seek, or else a pipe or a device.
    File(File),
    Memory(Cursor<Memory>),
    Pipe(Box<dyn Read + Send>),
    /// A file that something else is writing, and the place to read next.
    Shared(File, u64),
    /// Throws them away.
    Sink,
}

impl Channel {
    /// A way to read back what is written to `file`, if the system has one.
    pub fn reading_back(file: &File) -> Option<Self> {
        let is_readable = |file: &File| file.read_at(0, &mut [0]).is_ok();
        let readable = file.try_clone().ok().filter(is_readable);
        // `File::create` opens a file for writing only.
        #[cfg(target_os = "linux")]
        let readable = readable.or_else(|| {
            let number = std::os::fd::AsRawFd::as_raw_fd(file);
            File::open(format!("/proc/self/fd/{number}")).ok()
        });
        readable.map(|file| Self::Shared(file, 0))
    }
}

/// The first and last bytes of an input: enough for the largest page of Ogg.
#[derive(Default)]
pub(crate) struct Edges {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

struct State {
    channel: Channel,
    /// What a read fills first. FFmpeg's own buffer may be uninitialised, and at the end of the input
    /// it must stay as it is.
    scratch: Vec<u8>,
    /// The last bytes that were read, if the channel cannot seek.
    tail: Option<Vec<u8>>,
    /// The first failure. FFmpeg only learns that there was one.
    error: Option<io::Error>,
}

pub(crate) struct Io {
    context: Owned<AVIOContext>,
    /// A box that the callbacks share. They run only inside calls on the context's owner.
    state: NonNull<State>,
}

// SAFETY: the state is `Send`, and only this value and its context point to it.
unsafe impl Send for Io {}

impl Io {
    pub fn reading(channel: Channel) -> Result<Self> {
        Self::new(channel, false)
    }

    pub fn writing(channel: Channel) -> Result<Self> {
        Self::new(channel, true)
    }

    fn new(channel: Channel, writes: bool) -> Result<Self> {
        let can_seek = match &channel {
            Channel::File(file) => file.metadata()?.is_file(),
            Channel::Pipe(_) => false,
            Channel::Memory(_) | Channel::Shared(..) | Channel::Sink => true,
        };
        let state = NonNull::from(Box::leak(Box::new(State {
            channel,
            scratch: Vec::new(),
            tail: (!can_seek).then(Vec::new),
            error: None,
        })));
        // SAFETY: the buffer is FFmpeg's own and of that size, and the state outlives the context.
        unsafe {
            let buffer = (av().av_malloc)(BUFFER_BYTES);
            let context = if buffer.is_null() {
                buffer.cast()
            } else {
                let size = BUFFER_BYTES as c_int;
                let seek = can_seek.then_some(seek as _);
                (av().avio_alloc_context)(
                    buffer.cast(),
                    size,
                    writes.into(),
                    state.as_ptr().cast(),
                    Some(read),
                    Some(write),
                    seek,
                )
            };
            match Owned::new(context, free_context) {
                Ok(context) => Ok(Self { context, state }),
                Err(error) => {
                    (av().av_free)(buffer);
                    drop(Box::from_raw(state.as_ptr()));
                    Err(error)
                }
            }
        }
    }

    pub fn raw(&self) -> *mut AVIOContext {
        self.context.raw()
    }

    pub fn can_seek(&self) -> bool {
        self.context.get(AVIOContext::seekable) != 0
    }

    /// A pipe has only its tail.
    pub fn edges(&self) -> Edges {
        // SAFETY: no callback is running, as no call into FFmpeg is.
        let state = unsafe { self.state.as_ref() };
        if let Channel::Memory(memory) = &state.channel {
            let bytes = memory.get_ref().as_ref();
            let count = bytes.len().min(BUFFER_BYTES);
            return Edges {
                head: bytes[..count].to_vec(),
                tail: bytes[bytes.len() - count..].to_vec(),
            };
        }
        let (Channel::File(file), None) = (&state.channel, &state.tail) else {
            return Edges {
                head: Vec::new(),
                tail: state.tail.clone().unwrap_or_default(),
            };
        };
        let length = file.metadata().map_or(0, |metadata| metadata.len());
        let count = length.min(BUFFER_BYTES as u64);
        let [head, tail] = [0, length - count].map(|start| {
            let mut bytes = vec![0; count as usize];
            file.read_exact_at(start, &mut bytes)
                .map(|()| bytes)
                .unwrap_or_default()
        });
        Edges { head, tail }
    }

    /// `outcome`, unless the channel has failed since the last call. That is then the true cause.
    pub fn explain<T>(&mut self, outcome: Result<T>) -> Result<T> {
        // SAFETY: no callback is running, as no call into FFmpeg is.
        let error = unsafe { self.state.as_mut() }.error.take();
        error.map_or(outcome, |error| Err(Error::Io(error)))
    }
}

impl Drop for Io {
    fn drop(&mut self) {
        // SAFETY: the state came from a box, and freeing the context calls no callback.
        drop(unsafe { Box::from_raw(self.state.as_ptr()) });
    }
}

unsafe extern "C" fn free_context(context: *mut *mut AVIOContext) {
    // SAFETY: the context is alive. Its buffer is ours to free, although FFmpeg may have replaced it.
    unsafe {
        if let Some(live) = Borrowed::new(*context) {
            (av().av_free)(live.get(AVIOContext::buffer).cast());
        }
        (av().avio_context_free)(context);
    }
}

/// Runs `work` on the channel of `state`, which must be an [`Io`]'s, and gives FFmpeg its outcome.
unsafe fn on_channel(
    state: *mut c_void,
    mut work: impl FnMut(&mut Channel) -> io::Result<i64>,
) -> i64 {
    // SAFETY: the state is alive, and nothing else uses it during a call into FFmpeg.
    let state = unsafe { &mut *state.cast::<State>() };
    loop {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut state.channel)));
        match outcome.unwrap_or_else(|_| Err(io::Error::other("the reader panicked"))) {
            Ok(value) => return value,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                state.error.get_or_insert(error);
                return AVERROR_EXTERNAL.into();
            }
        }
    }
}

unsafe extern "C" fn read(state: *mut c_void, buffer: *mut u8, size: c_int) -> c_int {
    // SAFETY: FFmpeg passes our state, and nothing else uses it during the call.
    let mut scratch = std::mem::take(unsafe { &mut (*state.cast::<State>()).scratch });
    scratch.resize(BUFFER_BYTES, 0);
    let bytes = &mut scratch[..BUFFER_BYTES.min(size as usize)];
    let work = |channel: &mut Channel| {
        let count = match channel {
            Channel::File(file) => file.read(bytes)?,
            Channel::Memory(memory) => memory.read(bytes)?,
            Channel::Pipe(pipe) => pipe.read(bytes)?.min(bytes.len()),
            Channel::Shared(file, place) => {
                let count = file.read_at(*place, bytes)?;
                *place += count as u64;
                count
            }
            Channel::Sink => 0,
        };
        // SAFETY: FFmpeg's buffer has room for `size` bytes, and these are no more.
        unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), count) };
        Ok(if count == 0 {
            AVERROR_EOF.into()
        } else {
            count as i64
        })
    };
    // SAFETY: FFmpeg passes our state, and nothing else uses it during the call.
    let (count, state) = unsafe { (on_channel(state, work), &mut *state.cast::<State>()) };
    if let Some(tail) = &mut state.tail {
        tail.extend(&bytes[..count.max(0) as usize]);
        if tail.len() > 2 * BUFFER_BYTES {
            tail.drain(..tail.len() - BUFFER_BYTES);
        }
    }
    state.scratch = scratch;
    count as c_int
}

unsafe extern "C" fn write(state: *mut c_void, bytes: *const u8, size: c_int) -> c_int {
    // SAFETY: FFmpeg passes our state, and so many bytes.
    unsafe {
        let bytes = slice::from_raw_parts(bytes, size as usize);
        on_channel(state, |channel| {
            if let Channel::File(file) = channel {
                file.write_all(bytes)?;
            }
            Ok(size.into())
        }) as c_int
    }
}

unsafe extern "C" fn seek(state: *mut c_void, offset: i64, whence: c_int) -> i64 {
    let work = |channel: &mut Channel| {
        let wants_length = whence & !AVSEEK_FORCE == AVSEEK_SIZE;
        let file: &mut dyn Seek = match channel {
            Channel::File(file) if wants_length => return Ok(file.metadata()?.len() as i64),
            Channel::Memory(memory) if wants_length => {
                return Ok(memory.get_ref().as_ref().len() as i64);
            }
            Channel::File(file) => file,
            Channel::Memory(memory) => memory,
            Channel::Shared(_, place) if whence & !AVSEEK_FORCE == libc::SEEK_SET => {
                *place = offset as u64;
                return Ok(offset);
            }
            Channel::Shared(..) | Channel::Pipe(_) => return Ok(-i64::from(libc::ESPIPE)),
            Channel::Sink => return Ok(offset),
        };
        let to = match whence & !AVSEEK_FORCE {
            libc::SEEK_CUR => SeekFrom::Current(offset),
            libc::SEEK_END => SeekFrom::End(offset),
            _ if offset < 0 => return Ok(-i64::from(libc::EINVAL)),
            _ => SeekFrom::Start(offset as u64),
        };
        // A damaged file may ask for any place. FFmpeg copes with a refusal, so it is no failure.
        Ok(file
            .seek(to)
            .map_or(-i64::from(libc::EINVAL), |place| place as i64))
    };
    // SAFETY: FFmpeg passes our state.
    unsafe { on_channel(state, work) }
}
