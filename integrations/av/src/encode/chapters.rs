//! An input's chapters, cut to what an output holds of it.

use std::ffi::c_int;
use std::ops::Range;

use av_sys::{AVChapter, AVFormatContext};
use cuda_filters::Ratio;

use super::muxer::Muxer;
use crate::library::{av, major};
use crate::packet::Part;
use crate::raw::{Borrowed, Fields, entries, set_entries};
use crate::time::{ratio, rational};
use crate::{Error, Reader, Result, Time, log};

pub(super) struct Chapter {
    id: i64,
    tick: Ratio,
    span: Range<Time>,
    tags: Vec<(String, String)>,
}

/// The chapters of a reader's part, with its times.
pub(super) fn read(reader: &Reader) -> Vec<Chapter> {
    let input = reader.demuxer().context();
    let chapter = |original: Borrowed<'_, AVChapter>| {
        let tick = ratio(original.get(AVChapter::time_base))?;
        let [start, end] = [AVChapter::start, AVChapter::end].map(|field| {
            reader
                .demuxer()
                .since_start(Time::new(original.get(field), tick).precise())
                - reader.origin()
        });
        let part = Part {
            start: Some(Time::ZERO),
            ..reader.part()
        };
        Some(Chapter {
            id: original.get(AVChapter::id),
            tick,
            span: Some(part.clip(start..end)).filter(|span| !span.is_empty())?,
            // SAFETY: the chapter owns its dictionary.
            tags: unsafe { entries(original.get(AVChapter::metadata).cast_const()) },
        })
    };
    // SAFETY: the input owns its chapters.
    let all = unsafe {
        Borrowed::list(
            input.get(AVFormatContext::chapters),
            input.get(AVFormatContext::nb_chapters),
        )
    };
    all.into_iter().filter_map(chapter).collect()
}

/// Gives a muxer the chapters before `end`. A muxer that can seek takes them until it writes its index.
pub(super) fn write(muxer: &mut Muxer, chapters: Vec<Chapter>, end: Option<Time>) -> Result<()> {
    for Chapter {
        id,
        tick,
        span,
        tags,
    } in chapters
    {
        let span = Part::default().until(end).clip(span);
        let [start, end] = [span.start, span.end].map(|time| time.with_tick(tick).ticks);
        if start >= end {
            continue;
        }
        // SAFETY: FFmpeg has no function that makes a chapter, but frees those in the list. A zeroed
        // one is valid, and no call into the muxer is under way.
        unsafe {
            let memory = (av().av_mallocz)(AVChapter::SIZE.at(major()));
            let chapter =
                Borrowed::new(memory.cast::<AVChapter>()).ok_or_else(Error::out_of_memory)?;
            let list = muxer.context.place(AVFormatContext::chapters);
            let count = muxer.context.place(AVFormatContext::nb_chapters);
            log::call("copy a chapter", || {
                (av().av_dynarray_add_nofree)(list.cast(), count.cast::<c_int>(), memory)
            })
            .inspect_err(|_| (av().av_free)(memory))?;
            chapter.set(AVChapter::id, id);
            chapter.set(AVChapter::time_base, rational(tick));
            chapter.set(AVChapter::start, start);
            chapter.set(AVChapter::end, end);
            set_entries(chapter.place(AVChapter::metadata), &tags)?;
        }
    }
    Ok(())
}
