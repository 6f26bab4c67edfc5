//! Reads just enough of a video's packets to tell where decoding can start, and what it can skip.

mod nal;

use av_sys::{AV_CODEC_PROP_INTRA_ONLY, AV_PKT_DATA_NEW_EXTRADATA};

use self::nal::{NalStream, Standard};
use super::decoder::has_alpha;
use super::track::Track;
use crate::{Packet, Result};

/// The start code of MPEG-1's and MPEG-2's sequence header.
const MPEG_SEQUENCE_HEADER: [u8; 4] = [0, 0, 1, 0xb3];

/// What one packet is.
#[derive(Clone, Copy)]
pub(super) struct PacketKind {
    /// Whether a decoder that starts here gives the right frames, from this packet's own on.
    /// FFmpeg also flags the start of a gradual refresh as a key frame, and that is no entry point.
    pub is_entry_point: bool,
    /// Whether a decoder knows from this packet alone that no other frame refers to its frame.
    pub is_safe_to_skip: bool,
    /// VP8 and VP9 have packets that only serve as references.
    pub has_frame: bool,
}

/// It must be given the packets in their order.
#[derive(Clone)]
pub(super) enum Bitstream {
    Nal(NalStream),
    Mpeg,
    Vp8,
    Vp9,
    Av1,
    IntraOnly,
}

impl Bitstream {
    /// `None` for a codec whose streams are never cut.
    pub fn new(track: &Track) -> Option<Self> {
        Some(match track.codec.as_str() {
            "h264" => Self::Nal(NalStream::new(Standard::H264, track.extradata())),
            "hevc" => Self::Nal(NalStream::new(Standard::Hevc, track.extradata())),
            "mpeg1video" | "mpeg2video" => Self::Mpeg,
            // The alpha is a second stream, with key frames of its own.
            "vp8" | "vp9" if has_alpha(track.stream()) => return None,
            "vp8" => Self::Vp8,
            "vp9" => Self::Vp9,
            "av1" => Self::Av1,
            // These may have a palette or tables that only their first packet brings.
            "rawvideo" | "ffv1" => return None,
            _ if track.stream().has_property(AV_CODEC_PROP_INTRA_ONLY) => Self::IntraOnly,
            _ => return None,
        })
    }

    pub fn read(&mut self, packet: &Packet) -> PacketKind {
        let data = packet.data();
        let usual = |is_entry_point| PacketKind {
            is_entry_point: is_entry_point && packet.is_key(),
            is_safe_to_skip: false,
            has_frame: true,
        };
        match self {
            Self::Nal(stream) => stream.read(data, packet.new_extradata()),
            Self::Mpeg => PacketKind {
                is_safe_to_skip: true,
                ..usual(data.starts_with(&MPEG_SEQUENCE_HEADER))
            },
            Self::Vp8 => {
                let tag = data.first().copied().unwrap_or(1);
                PacketKind {
                    has_frame: tag & 0x10 != 0,
                    ..usual(tag & 1 == 0)
                }
            }
            Self::Vp9 => {
                let (is_key, has_frame) = vp9_flags(data);
                PacketKind {
                    has_frame,
                    ..usual(is_key)
                }
            }
            Self::Av1 => usual(starts_with_av1_sequence_header(data)),
            Self::IntraOnly => usual(true),
        }
    }

    /// What must be put before the packet that was read last, for a decoder that starts there.
    pub fn prefix(&self) -> Vec<u8> {
        match self {
            Self::Nal(stream) => stream.earlier_parameter_sets(),
            _ => Vec::new(),
        }
    }

    /// The first packet for a decoder that may have had other parameter sets, even another file's.
    pub fn first_packet(&self, packet: Packet, prefix: &[u8], track: &Track) -> Result<Packet> {
        let Self::Nal(stream) = self else {
            return Ok(packet);
        };
        let mut packet = packet.with_prefix(prefix)?;
        packet.starts_at_recovery_point = stream.is_at_recovery_point;
        if stream.needs_extradata()
            && packet.new_extradata().is_none()
            && !track.extradata().is_empty()
        {
            packet.add_side_data(AV_PKT_DATA_NEW_EXTRADATA, track.extradata())?;
        }
        Ok(packet)
    }

    /// Spares a decoder as much as is safe of the work on a frame that is not wanted.
    pub fn mark_unwanted(&self, packet: &mut Packet, kind: PacketKind) {
        packet.may_be_skipped = kind.is_safe_to_skip;
        // VP9 and AV1 can show an old frame again, and FFmpeg would then discard that too.
        packet.may_stay_on_nvdec = matches!(self, Self::Nal(_));
    }
}

/// Whether a packet of VP9 starts with a key frame, and whether it shows a frame (VP9 6.2 and annex B).
fn vp9_flags(data: &[u8]) -> (bool, bool) {
    let first = data.first().copied().unwrap_or(0);
    let is_profile_3 = first & 0x30 == 0x30;
    let flags = first << (4 + u8::from(is_profile_3));
    let [shows_old, is_inter, is_shown] = [0x80, 0x40, 0x20].map(|bit| flags & bit != 0);
    let is_superframe = data.last().is_some_and(|last| last & 0xe0 == 0xc0);
    (
        !shows_old && !is_inter,
        shows_old || is_shown || is_superframe,
    )
}

/// Only a temporal delimiter, of two bytes, may come before it (AV1 5.3.2 and 7.5).
fn starts_with_av1_sequence_header(data: &[u8]) -> bool {
    let rest = data.strip_prefix(&[0x12, 0]).unwrap_or(data);
    rest.first().is_some_and(|header| header >> 3 == 1)
}
