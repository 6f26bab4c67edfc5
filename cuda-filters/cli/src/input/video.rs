//! The inputs that FFmpeg's libraries read.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use av::{Hdr, Reader, Time, Warning};
use cuda_filters::Ratio;

use super::{Frame, Item, Source};
use crate::args::Args;
use crate::backend::Site;

/// Only warnings come before the first frame, and its captions. A file with no frames gives more.
const MOST_READ_AHEAD: usize = 200;

pub struct Video {
    pub reader: Reader,
    /// What was read up to the first frame, which the outputs are planned from.
    read_ahead: VecDeque<av::Item>,
    pub first: Source,
    pub hdr: Hdr,
    /// The first frame's.
    pub icc_profile: Option<Vec<u8>>,
    pub tick: Ratio,
    has_other_streams: bool,
    /// Where `--duration` ends it.
    end: Option<Time>,
}

impl Video {
    /// Opens the video, goes to the part that `args` ask for, and decodes its first frame.
    pub fn start(
        open: impl FnOnce() -> Result<Reader>,
        args: &Args,
        site: &Site<'_>,
        has_other_streams: bool,
    ) -> Result<Self> {
        let mut reader = site.while_gpu_starts(open)?;
        if let Some(stream) = site.gpu()? {
            reader = reader.with_gpu(stream);
        }
        if has_other_streams {
            reader = reader.with_other_streams();
        }
        if let Some(seek) = args.seek {
            reader.start_at(seek.into())?;
        }
        if let Some(duration) = args.duration {
            reader.end_at(duration.into());
        }
        let mut read_ahead = VecDeque::new();
        while let Some(item) = reader.next() {
            let item = item?;
            if read_ahead.len() < MOST_READ_AHEAD || matches!(item, av::Item::Frame(_)) {
                read_ahead.push_back(item);
            }
            if let Some(av::Item::Frame(frame)) = read_ahead.back() {
                let (first, hdr, tick) = (Source::of(frame), frame.hdr(), frame.time().tick);
                let icc_profile = frame.icc_profile().map(<[u8]>::to_vec);
                return Ok(Self {
                    reader,
                    read_ahead,
                    first,
                    hdr,
                    icc_profile,
                    tick,
                    has_other_streams,
                    end: args.duration.map(Time::from),
                });
            }
        }
        match read_ahead
            .iter()
            .find(|item| matches!(item, av::Item::Warning(Warning::Damage { .. })))
        {
            Some(av::Item::Warning(damage)) => bail!("no frame can be decoded: {damage}"),
            _ if args.seek.or(args.duration).is_some() => {
                bail!("it has no frame in the part that --seek and --duration give")
            }
            _ => bail!("it has no frames"),
        }
    }

    pub fn next_item(&mut self) -> Result<Option<Item>> {
        loop {
            let item = self
                .read_ahead
                .pop_front()
                .map(Ok)
                .or_else(|| self.reader.next());
            return Ok(match item.transpose()? {
                Some(av::Item::Frame(frame)) => Some(Item::Frame(Box::new(Frame::decoded(frame)))),
                Some(av::Item::Packet(packet)) => Some(Item::Packet(packet)),
                Some(av::Item::Warning(warning)) => Some(Item::Warning(warning)),
                Some(_) => continue,
                None => None,
            });
        }
    }

    /// Says whether there are other streams, which then end at `time` at the latest.
    pub fn end_other_streams_at(&mut self, time: Time) -> bool {
        self.reader
            .end_at(self.end.map_or(time, |end| end.min(time)));
        self.has_other_streams
    }
}
