//! Which of an input's streams are read: the best video, and the rest of its programme.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use av_sys::{
    AV_DISPOSITION_DEFAULT, AVCodecParameters, AVDISCARD_ALL, AVDISCARD_DEFAULT, AVFormatContext,
    AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVMEDIA_TYPE_VIDEO, AVProgram, AVStream,
};

use super::input::Input;
use crate::raw::{Borrowed, Fields, lookup, slice_at};

pub(crate) struct Selection {
    pub video: usize,
    /// Every other stream of the video's programme.
    pub others: Vec<usize>,
    /// The streams of other programmes, and those that came too late.
    ignored: HashSet<usize>,
    /// Those of `others` in a transport stream that have had no packet yet. Each may turn out to
    /// carry on from another.
    unmet: HashSet<usize>,
    /// For each stream that carries on where another stopped, that other.
    successors: HashMap<usize, usize>,
}

/// What a packet's stream is to the selection.
pub(super) enum Arrival {
    /// It is this stream, or carries it on.
    Of(usize),
    /// It is new in the programme.
    New,
    /// It takes the video's place, with another codec.
    OtherVideo,
    Ignored,
}

impl Selection {
    /// `None` if there is no video.
    pub(super) fn of(input: &Input) -> Option<Self> {
        let streams = input.context.streams();
        let video = best_video(&streams)?;
        let programmes = Programmes::of(input);
        let own = programmes.holding(video);
        let is_own = |&index: &usize| {
            own.is_some_and(|own| own.contains(&index)) || programmes.holding(index).is_none()
        };
        let (others, foreign): (Vec<_>, Vec<_>) = (0..streams.len())
            .filter(|&index| index != video)
            .partition(is_own);
        let may_move = input.is_one_of(&["mpegts"]);
        Some(Self {
            video,
            ignored: HashSet::from_iter(foreign),
            unmet: others.iter().copied().filter(|_| may_move).collect(),
            others,
            successors: HashMap::new(),
        })
    }

    /// Makes FFmpeg skip what is not needed. Audio is always read, since it tells a jump of the
    /// clock from a frame that is held.
    pub(super) fn apply(&self, input: &Input, has_subtitles: bool) {
        for stream in input.context.streams() {
            let is_skipped = match stream.kind() {
                _ if !self.others.contains(&stream.index()) => {
                    self.ignored.contains(&stream.index())
                }
                AVMEDIA_TYPE_AUDIO => false,
                AVMEDIA_TYPE_SUBTITLE => !has_subtitles,
                kind => kind != AVMEDIA_TYPE_VIDEO || !self.unmet.contains(&stream.index()),
            };
            let discard = if is_skipped {
                AVDISCARD_ALL
            } else {
                AVDISCARD_DEFAULT
            };
            // SAFETY: this may be changed at any time.
            unsafe { stream.set(AVStream::discard, discard) };
        }
    }

    /// Places the stream of a packet. A broadcast may gain streams as it goes, or move them to other
    /// PIDs. A stream is [new](Arrival::New) once, and is then ignored unless it is added to `others`.
    pub(super) fn meet(&mut self, input: &Input, index: usize) -> Arrival {
        if let Some(&old) = self.successors.get(&index) {
            return Arrival::Of(old);
        }
        let is_selected = index == self.video || self.others.contains(&index);
        if is_selected && !self.unmet.remove(&index) {
            return Arrival::Of(index);
        }
        if self.ignored.contains(&index) {
            return Arrival::Ignored;
        }
        let arrival = self.place(input, index);
        match arrival {
            Arrival::Of(old) => {
                self.others.retain(|&other| other != index);
                self.successors.insert(index, old);
            }
            Arrival::OtherVideo => _ = self.unmet.insert(index),
            Arrival::New | Arrival::Ignored if is_selected => return Arrival::Of(index),
            Arrival::New | Arrival::Ignored => _ = self.ignored.insert(index),
        }
        arrival
    }

    /// What a stream is, going by what the input lists as its first packet comes.
    fn place(&self, input: &Input, index: usize) -> Arrival {
        let streams = input.context.streams();
        let programmes = Programmes::of(input);
        // A playlist goes on listing the streams of its earlier segments.
        let has_stopped = |old: usize| {
            let is_listed = self
                .line_of(old)
                .any(|index| programmes.holding(index).is_some());
            input.is_playlist() || !is_listed && programmes.holding(index).is_some()
        };
        let is_own = programmes.holding(index).is_none_or(|programme| {
            has_stopped(self.video)
                || self
                    .line_of(self.video)
                    .any(|video| programme.contains(&video))
        });
        let selected = self.others.iter().copied().chain([self.video]);
        let old = selected
            .filter(|&old| {
                old != index && streams[old].codec() == streams[index].codec() && has_stopped(old)
            })
            .min_by_key(|&old| (old != self.video, self.line_of(old).count(), old));
        match (old, streams[index].kind()) {
            _ if !is_own => Arrival::Ignored,
            (Some(old), _) => Arrival::Of(old),
            (None, AVMEDIA_TYPE_VIDEO) if has_stopped(self.video) => Arrival::OtherVideo,
            (None, AVMEDIA_TYPE_AUDIO | AVMEDIA_TYPE_SUBTITLE) => Arrival::New,
            _ => Arrival::Ignored,
        }
    }

    /// A stream, and those that have carried it on.
    fn line_of(&self, first: usize) -> impl Iterator<Item = usize> {
        let later = self
            .successors
            .iter()
            .filter(move |&(_, &old)| old == first);
        later.map(|(&index, _)| index).chain([first])
    }
}

/// The streams of each programme: a broadcast's channels, or a playlist's renditions.
struct Programmes(Vec<Vec<usize>>);

impl Programmes {
    fn of(input: &Input) -> Self {
        let context = &input.context;
        // SAFETY: the context owns its programmes, and each of them its list of so many indices.
        let streams = unsafe {
            let count = context.get(AVFormatContext::nb_programs);
            let programmes = Borrowed::list(context.get(AVFormatContext::programs), count);
            programmes.into_iter().map(|programme| {
                let count = programme.get(AVProgram::nb_stream_indexes) as usize;
                let indices = slice_at(programme.get(AVProgram::stream_index), count);
                indices.iter().map(|&index| index as usize).collect()
            })
        };
        Self(streams.collect())
    }

    fn holding(&self, stream: usize) -> Option<&Vec<usize>> {
        self.0.iter().find(|programme| programme.contains(&stream))
    }
}

/// Of the videos that are marked as the default, or else of all, the one with most pixels, and then
/// most bits. A single picture comes last, and cover art is no video.
fn best_video(streams: &[Borrowed<'_, AVStream>]) -> Option<usize> {
    let rank = |stream: &&Borrowed<'_, AVStream>| {
        let is_moving = stream.get(AVStream::nb_frames) != 1;
        let is_default = stream.get(AVStream::disposition) & AV_DISPOSITION_DEFAULT != 0;
        let pixels: i64 = stream.size().map(i64::from).iter().product();
        let advertised =
            lookup(&stream.metadata(), "variant_bitrate").and_then(|rate| rate.parse().ok());
        let measured = stream
            .child(AVStream::codecpar)
            .map(|it| it.get(AVCodecParameters::bit_rate));
        Reverse((is_moving, is_default, pixels, advertised.or(measured)))
    };
    let videos = streams
        .iter()
        .filter(|stream| stream.kind() == AVMEDIA_TYPE_VIDEO && !stream.is_cover_art());
    videos.min_by_key(rank).map(|stream| stream.index())
}
