//! Decodes one call's files into its batch: baseline JPEGs on the GPU, and the rest on host threads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cuda_core::{Context, Stream};
use cuda_filters::{FrameRef, Region};
use media::{Error, Result, av};
use rayon::prelude::*;

use super::file::File;
use super::lanes::{self, Lane};
use crate::batch::{Batch, Row, Rows};
use crate::fork::lock;
use crate::pending::Failure;
use crate::picture::Picture;

/// A call's files are read and decoded in groups, which bound the memory that it takes.
const MOST_GROUP_BYTES: u64 = 256 << 20;
const MOST_GROUP_PIXELS: u64 = 128 << 20;

pub enum Source {
    File(File),
    /// An array that the call has borrowed.
    Array(Picture),
}

pub struct Job {
    pub sources: Vec<Source>,
    /// What the caller's list is called.
    pub argument: &'static str,
    pub are_arrays_on_gpu: bool,
    pub rows: Rows,
    pub batch: Arc<Batch>,
    pub gpu: Option<Context>,
    pub is_cancelled: Arc<AtomicBool>,
    pub failures: Mutex<BTreeMap<usize, Arc<Error>>>,
}

/// A file's bytes, with its source's index.
type Read<'a> = (usize, &'a [u8]);

impl Job {
    /// The batch and the arrays must stay borrowed until this returns and its writers' work is done.
    pub unsafe fn run(self) -> Result<Vec<Failure>> {
        // SAFETY: the caller vouches for the batch and the arrays.
        unsafe { self.fill_batch() }?;
        let failures = std::mem::take(&mut *lock(&self.failures));
        let failure = |(index, error): (usize, _)| Failure {
            name: match &self.sources[index] {
                Source::File(file) => file.name(self.argument, index),
                Source::Array(_) => format!("{}[{index}]", self.argument),
            },
            slots: self.rows[index].iter().map(|row| row.index).collect(),
            index,
            error,
        };
        Ok(failures.into_iter().map(failure).collect())
    }

    /// As [`Self::run`].
    unsafe fn fill_batch(&self) -> Result<()> {
        let mut lane = self.gpu.as_ref().map(Lane::take).transpose()?;
        let stream = lane.as_ref().map(|lane| lane.stream.clone());
        let mut files = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            match source {
                _ if self.rows[index].is_empty() => {}
                Source::File(file) => files.push((index, file)),
                Source::Array(picture) => {
                    // SAFETY: the caller vouches for the array.
                    unsafe { self.fill_from_array(index, picture, stream.as_ref()) }?
                }
            }
        }
        // Files that are all in memory need no reading, for which threads would have to be woken.
        let in_memory = files
            .iter()
            .map(|&(index, file)| Some((index, file.in_memory()?)));
        match in_memory.collect::<Option<Vec<_>>>() {
            Some(contents) => self.decode(&contents, lane.as_mut())?,
            None => self.read_and_decode(&files, lane.as_mut())?,
        }
        lane.into_iter().for_each(Lane::give_back);
        self.check_cancelled()
    }

    fn read_and_decode(&self, files: &[(usize, &File)], mut lane: Option<&mut Lane>) -> Result<()> {
        let threads = &self.batch.threads;
        let lengths = threads.install(|| {
            files
                .par_iter()
                .map(|(_, file)| file.bytes_to_read())
                .collect()
        });
        for group in groups(files, lengths, MOST_GROUP_BYTES) {
            self.check_cancelled()?;
            let read = group.par_iter().filter_map(|&(index, file)| {
                Some((index, self.unless_failed(index, file.read())?))
            });
            let contents: Vec<_> = threads.install(|| read.collect());
            let contents =
                Vec::from_iter(contents.iter().map(|(index, bytes)| (*index, &bytes[..])));
            self.decode(&contents, lane.as_deref_mut())?;
        }
        Ok(())
    }

    fn decode(&self, files: &[Read<'_>], lane: Option<&mut Lane>) -> Result<()> {
        match lane {
            Some(lane) => self.decode_on_gpu(files, lane)?,
            None => self.decode_on_host(files, None),
        }
        Ok(())
    }

    fn check_cancelled(&self) -> Result<()> {
        match self.is_cancelled.load(Relaxed) {
            true => Err(av::Error::Cancelled.into()),
            false => Ok(()),
        }
    }

    fn unless_failed<T>(&self, index: usize, outcome: Result<T>) -> Option<T> {
        outcome
            .map_err(|error| lock(&self.failures).insert(index, Arc::new(error)))
            .ok()
    }

    /// The array must be borrowed.
    unsafe fn fill_from_array(
        &self,
        index: usize,
        picture: &Picture,
        stream: Option<&Stream>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the array, and a writer follows the work that made it.
        let frame = unsafe {
            match stream.filter(|_| self.are_arrays_on_gpu) {
                Some(stream) => picture.on_gpu(stream)?.into(),
                None => picture.on_host()?.into(),
            }
        };
        self.fill_from(index, frame, stream)
    }

    /// Fills each row of one source from its whole picture.
    fn fill_from(&self, index: usize, frame: FrameRef<'_>, stream: Option<&Stream>) -> Result<()> {
        stream.map_or(Ok(()), |stream| self.batch.add_writer(stream))?;
        let frame = self.batch.retagged(frame);
        let region = |row: &Row| {
            self.batch.check(frame.desc(), row.index)?;
            let mut region = self.batch.region_of(row, Region::whole(0, frame.desc()))?;
            region.source = 0;
            Ok(region)
        };
        // On a GPU, rows that follow each other share an upload and a launch.
        let are_joined = |one: &Row, next: &Row| stream.is_some() && one.index + 1 == next.index;
        for rows in self.rows[index].chunk_by(are_joined) {
            let regions: Vec<_> = rows.iter().map(region).collect::<Result<_>>()?;
            // SAFETY: the job has the batch, and a row is written only from its own source, by one
            // thread at a time. On the host there is one region.
            unsafe { self.batch.fill(rows[0].index, &[frame], &regions, stream) }?;
        }
        Ok(())
    }

    fn decode_on_host(&self, files: &[Read<'_>], stream: Option<&Stream>) {
        let threads = &self.batch.threads;
        let decode = |&(index, bytes): &Read<'_>| {
            let picture = self
                .check_cancelled()
                .and_then(|()| media::decode_picture(bytes));
            Some((index, self.unless_failed(index, picture)?))
        };
        let fill = |(index, picture): (usize, media::Picture)| {
            let outcome = self.fill_from(index, picture.frame.view().into(), stream);
            self.unless_failed(index, outcome);
        };
        if self.batch.takes_turns() {
            for files in files.chunks(threads.current_num_threads()) {
                let pictures: Vec<_> =
                    threads.install(|| files.par_iter().filter_map(decode).collect());
                pictures.into_iter().for_each(fill);
            }
        } else if !files.is_empty() {
            threads.install(|| files.par_iter().filter_map(decode).for_each(fill));
        }
    }

    fn decode_on_gpu(&self, files: &[Read<'_>], lane: &mut Lane) -> Result<()> {
        let stream = lane.stream.clone();
        let sizes = Vec::from_iter(
            files
                .iter()
                .map(|(_, bytes)| jpeg::Header::read(bytes).ok().map(|it| it.upright_size())),
        );
        let pixels = sizes
            .iter()
            .map(|size| size.map_or(0, |it| u64::from(it.width) * u64::from(it.height)));
        for group in groups(files, pixels.collect(), MOST_GROUP_PIXELS) {
            self.check_cancelled()?;
            let is_queued = self.queue_jpegs(group, lane)?;
            let files_where = |is_left: &dyn Fn(usize) -> bool| {
                Vec::from_iter(
                    (0..group.len())
                        .filter(|&it| is_left(it))
                        .map(|it| group[it]),
                )
            };
            self.decode_on_host(&files_where(&|it| !is_queued[it]), Some(&stream));
            if is_queued.contains(&true) {
                // The host's decoder names the damage, or reads what the kernels could not.
                let outcomes = lane.batch.outcomes()?;
                self.decode_on_host(
                    &files_where(&|it| is_queued[it] && outcomes[it].is_err()),
                    Some(&stream),
                );
            }
        }
        Ok(())
    }

    /// Queues the decoding and the filtering of the files that the GPU takes, and says which those are.
    fn queue_jpegs(&self, files: &[Read<'_>], lane: &mut Lane) -> Result<Vec<bool>> {
        let Lane {
            stream,
            batch: decoded,
        } = lane;
        let decoder = self.decoder_for(files, stream.context());
        let inputs = files
            .iter()
            .map(|&(index, bytes)| match self.crop_of(index) {
                Some(edges) => jpeg::Input::new(bytes).with_crop(edges),
                None => jpeg::Input::new(bytes),
            });
        let inputs = Vec::from_iter(inputs);
        let decode = |decoder: &Arc<jpeg::Decoder>| {
            self.batch
                .threads
                .install(|| decoder.decode(stream, &inputs, decoded))
        };
        // With no NVRTC, or no room on the GPU, the host decodes them all.
        if !matches!(decoder.as_ref().map(decode), Some(Ok(()))) {
            return Ok(vec![false; files.len()]);
        }
        self.batch.add_writer(stream)?;
        let mut frames = Vec::new();
        let mut slots = Vec::new();
        let mut is_queued = vec![false; files.len()];
        for (place, picture) in decoded.pictures().enumerate() {
            let Ok(picture) = picture else { continue };
            if picture.header().has_icc_profile() && may_be_hdr(files[place].1) {
                continue;
            }
            let rows = &self.rows[files[place].0];
            if rows
                .iter()
                .any(|row| self.batch.check(picture.desc(), row.index).is_err())
            {
                continue;
            }
            let size = picture.header().upright_size();
            let whole = Region::new(0, [0.0, 0.0, size.width as f32, size.height as f32]);
            for row in rows {
                let mut region = picture.in_frame(self.batch.region_of(row, whole)?);
                region.source = frames.len();
                slots.push((row.index, region));
            }
            frames.push(self.batch.retagged(decoded.frame(stream, place)?.into()));
            is_queued[place] = true;
        }
        slots.sort_by_key(|&(slot, _)| slot);
        for run in slots.chunk_by(|one, next| one.0 + 1 == next.0) {
            let regions = Vec::from_iter(run.iter().map(|&(_, region)| region));
            // SAFETY: the job has the batch, these rows are its sources' own, and the stream is a writer.
            unsafe { self.batch.fill(run[0].0, &frames, &regions, Some(stream)) }?;
        }
        Ok(is_queued)
    }

    /// `None` if no file is a JPEG. While the decoder's kernels compile, so does the batch's.
    fn decoder_for(&self, files: &[Read<'_>], context: &Context) -> Option<Arc<jpeg::Decoder>> {
        let mut headers = files.iter().map(|(_, bytes)| jpeg::Header::read(bytes));
        let header = headers.find_map(Result::ok)?;
        lanes::decoder(context, || {
            // Filling the batch meets any error again, and reports it.
            let _ = self.batch.prepare_for_rgb(context, header.turn());
        })
    }

    /// The edges round all of a source's boxes. `None` if all of it is wanted.
    fn crop_of(&self, index: usize) -> Option<[f32; 4]> {
        let rows = self.rows[index].iter();
        let boxes = rows.map(|row| {
            row.has_box()
                .then(|| self.batch.region_of(row, row.region).ok())?
                .map(|it| it.edges)
        });
        let around = |[left, top, right, bottom]: [f32; 4], other: [f32; 4]| {
            [
                left.min(other[0]),
                top.min(other[1]),
                right.max(other[2]),
                bottom.max(other[3]),
            ]
        };
        boxes.reduce(|all, edges| Some(around(all?, edges?)))?
    }
}

/// Whether a JPEG's profile may name PQ or HLG. Only the host's decoder reads that, for the tone map.
fn may_be_hdr(file: &[u8]) -> bool {
    const HEADER_BYTES: usize = 128 << 10;
    memchr::memmem::find(&file[..file.len().min(HEADER_BYTES)], b"cicp\0\0\0\0").is_some()
}

/// `items` in groups whose weights add up to at most `most`, or that have only one item.
fn groups<T>(items: &[T], weights: Vec<u64>, most: u64) -> Vec<&[T]> {
    let mut groups = Vec::new();
    let mut start = 0;
    let mut total = 0;
    for (index, weight) in weights.into_iter().enumerate() {
        if total + weight > most && index > start {
            groups.push(&items[start..index]);
            start = index;
            total = 0;
        }
        total += weight;
    }
    groups.extend(Some(&items[start..]).filter(|rest| !rest.is_empty()));
    groups
}
