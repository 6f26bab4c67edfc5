//! A list of picture files as frames. The files ahead are decoded meanwhile, one on each core.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::{panic, vec};

use av::Time;

use super::frame::{Frame, FrameInfo, Item, Warning};
use super::input::SourceOptions;
use super::packed::frames_before;
use crate::error::{Error, Result, damaged, ensure};
use crate::pictures::{self, Picture};

pub struct List {
    /// The files that no thread has started on.
    waiting: vec::IntoIter<PathBuf>,
    decoding: VecDeque<(PathBuf, JoinHandle<Result<Picture>>)>,
    ready: VecDeque<Item>,
    /// When the next frame starts. A tick is one frame.
    clock: Time,
    /// How many files the wanted part has.
    pub file_count: u64,
}

impl List {
    pub fn new(mut paths: Vec<PathBuf>, options: &SourceOptions<'_>) -> Result<Self> {
        ensure!(!paths.is_empty(), Error::NoFrames);
        let rate = options.rate();
        let files_before = |time| usize::try_from(frames_before(time, rate)).unwrap_or(usize::MAX);
        let start = options.start.unwrap_or_default();
        if let Some(duration) = options.duration {
            paths.truncate(files_before(start.saturating_add(duration)));
        }
        paths.drain(..files_before(start).min(paths.len()));
        ensure!(!paths.is_empty(), Error::EmptyPart);
        Ok(Self {
            file_count: paths.len() as u64,
            waiting: paths.into_iter(),
            decoding: VecDeque::new(),
            ready: VecDeque::new(),
            clock: Time::new(0, rate.inverse()),
        })
    }

    /// Decodes as far as the first file that can be read.
    pub fn first(&mut self) -> Result<FrameInfo> {
        while self.read_file()? {
            if let Some(Item::Frame(frame)) = self.ready.back() {
                return Ok(frame.info().clone());
            }
        }
        Err(match self.ready.front() {
            Some(Item::Warning(first)) => damaged!("none of its pictures can be read; {first}"),
            _ => Error::NoFrames,
        })
    }

    pub fn next_item(&mut self) -> Result<Option<Item>> {
        if self.ready.is_empty() {
            self.read_file()?;
        }
        Ok(self.ready.pop_front())
    }

    /// Makes the next file's items ready, and says whether there was a file.
    fn read_file(&mut self) -> Result<bool> {
        self.decode_ahead()?;
        let Some((path, thread)) = self.decoding.pop_front() else {
            return Ok(false);
        };
        match thread
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic))
        {
            Ok(picture) => {
                for &text in &picture.warnings {
                    let path = path.clone();
                    let warning = Warning::PictureFile { path, text };
                    self.ready.push_back(Item::Warning(warning));
                }
                let duration = Time::new(1, self.clock.tick);
                let frame = Frame::of_picture(picture, [self.clock, duration]);
                self.ready.push_back(Item::Frame(Box::new(frame)));
                self.clock = self.clock + duration;
            }
            Err(error) => {
                let cause = error.to_string();
                let warning = Warning::LeftOut { path, cause };
                self.ready.push_back(Item::Warning(warning));
            }
        }
        Ok(true)
    }

    /// The threads are not rayon's, as the frames that are ready need those to be filtered.
    fn decode_ahead(&mut self) -> Result<()> {
        while self.decoding.len() <= rayon::current_num_threads()
            && let Some(path) = self.waiting.next()
        {
            let own_path = path.clone();
            let thread = thread::Builder::new().spawn(move || decode(&own_path));
            let thread = thread.map_err(cuda_filters::Error::Thread)?;
            self.decoding.push_back((path, thread));
        }
        Ok(())
    }
}

impl Drop for List {
    fn drop(&mut self) {
        for (_, thread) in self.decoding.drain(..) {
            let _unwanted = thread.join();
        }
    }
}

fn decode(path: &Path) -> Result<Picture> {
    pictures::decode_first(&pictures::read_picture_file(path)?)
}
