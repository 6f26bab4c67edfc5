//! The frames that an encoder is given for a video: their format, their fields and their transfer.

use cuda_filters::{
    ChromaSiting, Convert, Family, FieldOrder, FrameDesc, Op, PixelFormat, Plan, Range,
};

use super::choice::is_nvenc;
use super::{Settings, Video};
use crate::raw::lookup;
use crate::{Container, Error, Result};

/// The formats that a GPU's encoder takes from device memory.
pub(super) const DEVICE_FORMATS: [PixelFormat; 2] = [PixelFormat::NV12, PixelFormat::P010LE];

/// The codecs that are made for playing, and not for editing or archiving.
const DELIVERY: &str = "av1 h263 h263p h264 hevc mjpeg mpeg1video mpeg2video mpeg4 msmpeg4v2 \
    msmpeg4v3 theora vp8 vp9 vvc wmv1 wmv2";

/// Of their encoders, those that can flag fields.
const FIELD_ENCODERS: [&str; 5] = ["libx264", "libx264rgb", "h264_nvenc", "mpeg2video", "mpeg4"];

pub(super) fn is_for_delivery(standard: &str) -> bool {
    DELIVERY.split_whitespace().any(|known| known == standard)
}

/// What an encoder says of itself.
pub(super) struct Offer {
    pub name: String,
    pub standard: String,
    /// It is empty if the encoder takes any.
    pub formats: Vec<PixelFormat>,
}

/// How a video's frames become an encoder's.
#[derive(Clone, Copy)]
pub(super) struct Fitting {
    pub deinterlaces: bool,
    pub tone_maps: bool,
    pub desc: FrameDesc,
}

impl Offer {
    pub fn fit(&self, container: Container, video: &Video, settings: &Settings) -> Result<Fitting> {
        let given = video.desc;
        let format = self.format_for(container, video, settings);
        let deinterlaces =
            given.field_order() != FieldOrder::Progressive && !self.flags_fields(settings);
        let is_cut = format.depth() <= 8 && given.format().depth() > 8;
        let tone_maps = is_cut && given.tags().is_hdr() && !video.has_fixed_transfer;
        let mut convert = if tone_maps {
            Convert::hdr_to_sdr(format)
        } else {
            Convert::to(format)
        };
        if self.name == "mjpeg" {
            convert = convert.with_range(Range::Full);
        }
        // NVENC does not say where chroma lies, so players take it to be on the left.
        if is_nvenc(&self.name) && format.subsampling() != [1, 1] {
            convert = convert.with_siting(ChromaSiting::Left);
        }
        let ops = Vec::from_iter(
            deinterlaces
                .then_some(Op::Deinterlace)
                .into_iter()
                .chain([Op::Convert(convert)]),
        );
        let desc = *Plan::new(&given, &ops)?.output();
        self.check_sides(&desc)?;
        Ok(Fitting {
            deinterlaces,
            tone_maps,
            desc,
        })
    }

    fn flags_fields(&self, settings: &Settings) -> bool {
        let given = |key| lookup(&settings.options, key);
        match self.standard.as_str() {
            // Plain DNxHD can, and is what a bit rate asks for. DNxHR cannot.
            "dnxhd" => given("profile").map_or(given("b").is_some(), |profile| profile == "dnxhd"),
            standard => !is_for_delivery(standard) || FIELD_ENCODERS.contains(&self.name.as_str()),
        }
    }

    fn format_for(&self, container: Container, video: &Video, settings: &Settings) -> PixelFormat {
        let given = video.desc.format();
        let is_usual = video.takes_usual_format && is_for_delivery(&self.standard);
        // Of the delivery codecs, players know only the alpha that Matroska keeps for VP8 and VP9.
        let holds_alpha = if self.name.starts_with("libvpx") {
            container.is_matroska()
        } else {
            !is_usual
        };
        let mut formats = self.usable_formats(settings);
        let keeps_alpha =
            given.has_alpha() && holds_alpha && formats.iter().any(|format| format.has_alpha());
        if keeps_alpha || !holds_alpha {
            formats.retain(|format| format.has_alpha() == keeps_alpha);
        }
        let wanted = if is_usual {
            given.nearest_of([PixelFormat::YUV420P, PixelFormat::YUV420P10LE])
        } else {
            given
        };
        // Of two formats that hold the same, the video's own comes first, unless another can stay on the GPU.
        let on_gpu = DEVICE_FORMATS
            .into_iter()
            .filter(|_| settings.stream.is_some());
        let preferred = Vec::from_iter(
            on_gpu
                .chain([wanted])
                .filter(|format| formats.contains(format)),
        );
        wanted.nearest_of(preferred.into_iter().chain(formats))
    }

    /// Its formats, less those that it lists and does not really keep, or that its profile forbids.
    fn usable_formats(&self, settings: &Settings) -> Vec<PixelFormat> {
        let has_ten_bits = |subsampling| {
            self.formats
                .iter()
                .any(|it| it.depth() == 10 && it.subsampling() == subsampling)
        };
        let profile = lookup(&settings.options, "profile");
        let is_usable = |format: &PixelFormat| {
            let is_444 = format.subsampling() == [1, 1];
            let depth = format.depth();
            match (self.standard.as_str(), profile) {
                // NVENC turns RGB into 4:2:0 by itself, and cuts deeper samples to 10 bits without rounding.
                _ if is_nvenc(&self.name) => {
                    format.family() == Family::Yuv
                        && (depth <= 10 || !has_ten_bits(format.subsampling()))
                }
                // Players know no other alpha in VP9.
                ("vp9", _) if format.has_alpha() => *format == PixelFormat::YUVA420P,
                ("prores", Some("4" | "5" | "4444" | "4444xq")) | ("dnxhd", Some("dnxhr_444")) => {
                    is_444
                }
                ("prores", Some(profile)) if profile != "auto" => !is_444,
                ("dnxhd", Some("dnxhr_hqx")) => !is_444 && depth == 10,
                ("dnxhd", Some("dnxhr_lb" | "dnxhr_sq" | "dnxhr_hq")) => depth == 8,
                _ => true,
            }
        };
        self.formats.iter().copied().filter(is_usable).collect()
    }

    /// H.264 and HEVC cannot state a size that splits a chroma sample, and NVENC does not check.
    fn check_sides(&self, desc: &FrameDesc) -> Result<()> {
        let [across, down] = desc.format().subsampling();
        let is_whole =
            desc.size().width.is_multiple_of(across) && desc.size().height.is_multiple_of(down);
        if is_whole || !["h264", "hevc"].contains(&self.standard.as_str()) {
            return Ok(());
        }
        let reason = format!("{} needs even sides in {}", self.standard, desc.format());
        Err(Error::ffmpeg(
            format!("encode {desc} with {}", self.name),
            reason,
        ))
    }
}

#[cfg(test)]
mod tests {
    use cuda_filters::{ColorTags, Ratio, Transfer};

    use super::*;

    /// The formats in FFmpeg 7.1's nvenc.c.
    const NVENC: &str = "yuv420p nv12 p010le yuv444p p016le yuv444p16le bgr0 bgra rgb0 rgba x2rgb10le x2bgr10le gbrp gbrp16le";

    fn fit(name: &str, formats: &str, video: Video) -> Result<Fitting> {
        let offer = Offer {
            name: name.to_owned(),
            standard: name.trim_end_matches("_nvenc").to_owned(),
            formats: formats
                .split(' ')
                .map(|name| name.parse().unwrap())
                .collect(),
        };
        offer.fit(Container::Mp4, &video, &Settings::default())
    }

    fn video(format: &str, size: &str) -> Video {
        Video::new(&FrameDesc::from_names(format, size).unwrap(), Ratio::ONE)
    }

    #[test]
    fn nvenc_gets_only_yuv_that_it_keeps_with_chroma_on_the_left() {
        for (given, taken) in [
            ("rgb24", "yuv444p"),
            ("gbrp", "yuv444p"),
            ("p016le", "p010le"),
            ("yuv420p12le", "p010le"),
        ] {
            let desc = fit("hevc_nvenc", NVENC, video(given, "64x64"))
                .unwrap()
                .desc;
            assert_eq!(desc.format().name(), taken, "{given}");
        }
        let mut centred = video("yuv420p", "64x64");
        centred.desc = centred
            .desc
            .with_tags(ColorTags::default().with_siting(ChromaSiting::Center));
        assert_eq!(
            fit("h264_nvenc", NVENC, centred)
                .unwrap()
                .desc
                .tags()
                .siting,
            Some(ChromaSiting::Left)
        );
    }

    #[test]
    fn odd_sides_are_refused_before_nvenc_sees_them() {
        let refusal = fit("h264_nvenc", NVENC, video("yuv420p", "641x360"))
            .err()
            .unwrap();
        assert!(
            refusal.to_string().contains("needs even sides"),
            "{refusal}"
        );
        assert!(fit("h264_nvenc", NVENC, video("yuv444p", "641x361")).is_ok());
    }

    #[test]
    fn hdr_that_an_encoder_cuts_to_8_bits_is_tone_mapped_unless_its_transfer_is_fixed() {
        let mut hdr = video("p010le", "64x64");
        hdr.desc = hdr
            .desc
            .with_tags(ColorTags::default().with_transfer(Transfer::PQ));
        let transfer = |video| {
            fit("mpeg2video", "yuv420p yuv422p", video)
                .unwrap()
                .desc
                .tags()
                .transfer
        };
        assert_eq!(transfer(hdr), Some(Transfer::BT709));
        assert_eq!(transfer(hdr.with_fixed_transfer()), Some(Transfer::PQ));
    }
}
