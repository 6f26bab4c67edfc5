//! Converts text subtitles and captions to the kind that a container holds.
//!
//! FFmpeg decodes each kind to lines of ASS, and encodes each from those.

use std::ffi::c_int;
use std::ops::Range;

use av_sys::{AVCodecContext, AVMEDIA_TYPE_SUBTITLE, AVSubtitle, AVSubtitleRect, SUBTITLE_ASS};
use cuda_filters::Ratio;

use crate::codec::{Codec, Context};
use crate::library::{av, major};
use crate::packet::Part;
use crate::raw::{Borrowed, Fields, c_string, padded_copy, slice_at, text};
use crate::time::{rational, tick_of_rate};
use crate::{Error, Packet, Result, Time, log};

/// The most that one subtitle may take once it is encoded.
const MOST_BYTES: usize = 64 << 10;

/// A line of ASS has so many fields, of which the last is the text.
const ASS_FIELDS: usize = 9;

struct Cue {
    span: Range<Time>,
    line: String,
}

pub(super) struct TextConverter {
    decoder: Context,
    pub encoder: Context,
    /// An mp4 shows one subtitle at a time. So those that overlap wait here, and are merged.
    showing: Option<Vec<Cue>>,
    /// The time up to which those have been given.
    given_until: Time,
}

fn millisecond() -> Ratio {
    tick_of_rate(1000).unwrap_or(Ratio::ONE)
}

impl TextConverter {
    /// `decoder` is not yet open, and `name` is that of FFmpeg's encoder.
    pub fn new(mut decoder: Context, name: &str) -> Result<Self> {
        let action = &format!("convert it to {name}");
        let codec = Codec::encoder(name, AVMEDIA_TYPE_SUBTITLE);
        let mut encoder = codec
            .ok_or_else(|| Error::ffmpeg(action, "this build has no such encoder"))?
            .context()?;
        // SAFETY: each field is set before its context is opened. The decoder owns a header of that
        // size, and the encoder takes over the copy.
        unsafe {
            decoder.set(AVCodecContext::pkt_timebase, rational(millisecond()));
            decoder.open(action, &[])?;
            let size = decoder.get(AVCodecContext::subtitle_header_size);
            let header = slice_at(decoder.get(AVCodecContext::subtitle_header), size as usize);
            encoder.set(AVCodecContext::subtitle_header, padded_copy(header)?);
            encoder.set(AVCodecContext::subtitle_header_size, header.len() as c_int);
            encoder.set(AVCodecContext::time_base, rational(millisecond()));
        }
        encoder.open(action, &[])?;
        Ok(Self {
            decoder,
            encoder,
            showing: (name == "mov_text").then(Vec::new),
            given_until: Time::ZERO,
        })
    }

    /// Takes the next packet, or `None` at the end, and gives those that are then ready.
    pub fn convert(&mut self, packet: Option<&Packet>, part: Part) -> Result<Vec<Packet>> {
        let mut packet = packet.map_or_else(|| Packet::empty(millisecond()), Packet::share)?;
        packet.retime(millisecond(), Time::ZERO);
        let mut ready = Vec::new();
        for Cue { span, line } in self.decode(&packet)? {
            let cue = Cue {
                span: part.clip(span),
                line,
            };
            if cue.span.is_empty() {
                continue;
            }
            ready.extend(self.advance(cue.span.start)?);
            match &mut self.showing {
                Some(showing) => showing.push(cue),
                None => ready.push(self.encode(&cue)?),
            }
        }
        Ok(ready)
    }

    /// Gives the merged subtitles as far as `time`, before which no other starts.
    pub fn advance(&mut self, time: Time) -> Result<Vec<Packet>> {
        let mut merged = Vec::new();
        while let Some(showing) = &mut self.showing {
            showing.retain(|cue| cue.span.end > self.given_until);
            let Some(end) = showing
                .iter()
                .map(|cue| cue.span.end.min(time))
                .min()
                .filter(|&end| end > self.given_until)
            else {
                break;
            };
            let texts = showing[1..]
                .iter()
                .filter_map(|cue| cue.line.splitn(ASS_FIELDS, ',').last());
            let line = texts.fold(showing[0].line.clone(), |line, text| {
                line + r"{\r}\N" + text
            });
            merged.push(Cue {
                span: self.given_until..end,
                line,
            });
            self.given_until = end;
        }
        self.given_until = self.given_until.max(time);
        merged.iter().map(|cue| self.encode(cue)).collect()
    }

    /// When the last of the subtitles that wait ends.
    pub fn waits_until(&self) -> Option<Time> {
        self.showing.iter().flatten().map(|cue| cue.span.end).max()
    }

    fn decode(&mut self, packet: &Packet) -> Result<Vec<Cue>> {
        let mut memory = zeroed(AVSubtitle::SIZE.at(major()));
        // SAFETY: the memory is as large as a subtitle, which the decoder fills in. Its rectangles
        // are read before they are freed.
        unsafe {
            let subtitle = Borrowed::new(memory.as_mut_ptr().cast::<AVSubtitle>())
                .ok_or_else(Error::out_of_memory)?;
            let decode = || {
                (av().avcodec_decode_subtitle2)(
                    self.decoder.raw(),
                    subtitle.raw(),
                    &mut 0,
                    packet.raw.raw(),
                )
            };
            log::call("decode a subtitle", decode)?;
            let time = Time::from_file_ticks(subtitle.get(AVSubtitle::pts)).unwrap_or(Time::ZERO);
            let [start, end] = [AVSubtitle::start_display_time, AVSubtitle::end_display_time]
                .map(|field| time + Time::new(subtitle.get(field).into(), millisecond()));
            let rectangles = Borrowed::list(
                subtitle.get(AVSubtitle::rects),
                subtitle.get(AVSubtitle::num_rects),
            );
            let lines = rectangles
                .into_iter()
                .map(|rectangle| text(rectangle.get(AVSubtitleRect::ass).cast_const()));
            let cues = lines
                .filter(|line| !line.is_empty() && !is_drawing(line))
                .map(|line| Cue {
                    span: start..end,
                    line,
                })
                .collect();
            (av().avsubtitle_free)(subtitle.raw());
            Ok(cues)
        }
    }

    fn encode(&mut self, cue: &Cue) -> Result<Packet> {
        let line = c_string(cue.line.as_str())?;
        let mut memory =
            [AVSubtitle::SIZE, AVSubtitleRect::SIZE].map(|size| zeroed(size.at(major())));
        let mut bytes = vec![0; MOST_BYTES];
        // SAFETY: zeros are a valid subtitle and a valid rectangle. The encoder only reads them and the
        // line, and writes at most so many bytes.
        let length = unsafe {
            let subtitle = Borrowed::new(memory[0].as_mut_ptr().cast::<AVSubtitle>())
                .ok_or_else(Error::out_of_memory)?;
            let rectangle = Borrowed::new(memory[1].as_mut_ptr().cast::<AVSubtitleRect>())
                .ok_or_else(Error::out_of_memory)?;
            let mut rectangles = [rectangle.raw()];
            rectangle.set(AVSubtitleRect::type_, SUBTITLE_ASS);
            rectangle.set(AVSubtitleRect::ass, line.as_ptr().cast_mut());
            subtitle.set(AVSubtitle::rects, rectangles.as_mut_ptr());
            subtitle.set(AVSubtitle::num_rects, 1);
            let encode = || {
                (av().avcodec_encode_subtitle)(
                    self.encoder.raw(),
                    bytes.as_mut_ptr(),
                    MOST_BYTES as c_int,
                    subtitle.raw(),
                )
            };
            log::call("encode a subtitle", encode)?
        };
        let mut packet = Packet::with_data(&bytes[..length as usize], millisecond())?;
        packet.set_span(cue.span.clone());
        Ok(packet)
    }
}

/// Whether a line is a shape, whose "text" is a list of points.
fn is_drawing(line: &str) -> bool {
    let mut overrides = line
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'));
    overrides.any(|(tags, _)| {
        tags.split('\\')
            .any(|tag| matches!(tag.as_bytes(), [b'p', b'1'..=b'9']))
    })
}

/// So many bytes of zeros, aligned for any of FFmpeg's structs.
fn zeroed(bytes: usize) -> Vec<u64> {
    vec![0; bytes.div_ceil(size_of::<u64>())]
}
