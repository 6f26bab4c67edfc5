//! Which encoder suits a container, and the options that it gets unless the user says otherwise.

use std::ffi::c_int;
use std::ptr;

use av_sys::{AV_CODEC_CONFIG_PIX_FORMAT, AVCodec, AVMEDIA_TYPE_VIDEO};
use cuda_filters::PixelFormat;

use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, c_string, text};
use crate::tags::{NO_FORMAT, format_name, format_of};
use crate::{Container, Hdr};

pub(super) type Codec = Borrowed<'static, AVCodec>;

/// The encoder for a GPU, and those in software from the best on.
pub(super) fn usual_encoders(
    container: Container,
    format: PixelFormat,
) -> (&'static str, &'static [&'static str]) {
    match (container, format.depth()) {
        (Container::WebM, _) => (
            "av1_nvenc",
            &["libvpx-vp9", "libsvtav1", "libaom-av1", "libvpx"],
        ),
        (_, ..=8) => ("h264_nvenc", &["libx264", "libopenh264", "libx265"]),
        // Few players take H.264 of more than 8 bits.
        _ => ("hevc_nvenc", &["libx265", "libx264", "libopenh264"]),
    }
}

/// The video encoder of that name, if this build has it.
pub(super) fn find(name: &str) -> Option<Codec> {
    // SAFETY: the name is a C string, and a codec is a constant.
    let codec = unsafe {
        Borrowed::new((av().avcodec_find_encoder_by_name)(
            c_string(name).ok()?.as_ptr(),
        ))
    }?;
    (codec.get(AVCodec::type_) == AVMEDIA_TYPE_VIDEO).then_some(codec)
}

impl Codec {
    pub fn name(self) -> String {
        // SAFETY: a codec's name is a constant C string.
        unsafe { text(self.get(AVCodec::name)) }
    }

    /// The formats that it takes and cuframe has. It is empty if it does not say.
    pub fn formats(self) -> Vec<PixelFormat> {
        self.format_numbers()
            .into_iter()
            .filter_map(format_of)
            .collect()
    }

    /// The number under which it takes `format`. JPEG's encoder has only the `yuvj` ones.
    pub fn number_of(self, format: PixelFormat) -> Option<c_int> {
        let numbers = self
            .format_numbers()
            .into_iter()
            .filter(|&number| format_of(number) == Some(format));
        numbers.min_by_key(|&number| format_name(number) != format.name())
    }

    pub fn takes_device_frames(self) -> bool {
        self.format_numbers()
            .into_iter()
            .any(|number| format_name(number) == "cuda")
    }

    /// FFmpeg has a function for this from 7.1 on, and a field up to 8.
    fn format_numbers(self) -> Vec<c_int> {
        let mut list = self.try_get(AVCodec::pix_fmts).unwrap_or(ptr::null());
        // SAFETY: either way the list is null, or a constant with its end mark.
        unsafe {
            if let Some((ask, kind)) = av()
                .avcodec_get_supported_config
                .zip(AV_CODEC_CONFIG_PIX_FORMAT.at(major()))
            {
                ask(
                    ptr::null(),
                    self.raw(),
                    kind,
                    0,
                    (&raw mut list).cast(),
                    ptr::null_mut(),
                );
            }
            let numbers = (0..).map_while(|index| (!list.is_null()).then(|| *list.add(index)));
            numbers.take_while(|&number| number != NO_FORMAT).collect()
        }
    }
}

/// Our defaults, and then the user's options, which override them.
pub(super) fn options(
    encoder: &str,
    given: &[(String, String)],
    hdr: &Hdr,
) -> Vec<(String, String)> {
    let sets_rate = given
        .iter()
        .any(|(key, _)| ["b", "cq", "crf", "qp", "rc"].contains(&key.as_str()));
    let usual: &[(&str, &str)] = match encoder {
        // NVENC's own default is 2 Mbit/s at any size.
        _ if encoder.ends_with("_nvenc") && !sets_rate => &[("b", "0"), ("cq", "23")],
        // The defaults of these two make a few frames a second.
        "libvpx-vp9" => &[("cpu-used", "4"), ("row-mt", "1")],
        "libaom-av1" => &[("cpu-used", "6"), ("row-mt", "1")],
        _ => &[],
    };
    let usual = usual
        .iter()
        .map(|&(key, value)| (key.to_owned(), value.to_owned()));
    let mut options = Vec::from_iter(usual.chain(given.iter().cloned()));
    if encoder == "libx265" {
        // x265 prints to standard error by itself.
        let ours = ["log-level=error".to_owned()]
            .into_iter()
            .chain(hdr.x265_parameters());
        let theirs = given
            .iter()
            .filter(|(key, _)| key == "x265-params")
            .map(|(_, value)| value.clone());
        options.push((
            "x265-params".to_owned(),
            Vec::from_iter(ours.chain(theirs)).join(":"),
        ));
    }
    options
}
