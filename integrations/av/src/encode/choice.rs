//! Which encoder suits a container, and the options that it gets unless the user says otherwise.

use cuda_filters::{FrameDesc, PixelFormat};

use super::format::is_for_delivery;
use super::{Settings, Video};
use crate::raw::lookup;
use crate::{Container, Error, Result};

/// The keys inside `x265-params` and `svtav1-params` that say how a frame's memory is laid out.
const RESHAPING: &str =
    "input-res input-csp input-depth color-format w h width height source-width source-height";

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

pub(super) fn is_nvenc(encoder: &str) -> bool {
    encoder.ends_with("_nvenc")
}

/// Whether an encoder of the libavformat `major` puts HDR10's metadata into its own stream.
pub(super) fn writes_hdr_metadata(encoder: &str, major: u32) -> bool {
    match encoder {
        "libx265" => true,
        "libx264" | "libsvtav1" => major >= 61,
        "hevc_nvenc" | "av1_nvenc" => major >= 62,
        _ => false,
    }
}

/// What NVENC would lose of a video that the encoder in software keeps, if anything.
pub(super) fn loss_on_nvenc(container: Container, video: &Video) -> Option<&'static str> {
    if container == Container::WebM && video.desc.format().has_alpha() {
        Some("NVENC would drop the alpha")
    } else if container == Container::Ts && !video.hdr.is_empty() {
        // It writes that only from FFmpeg 8 on, and only in builds with recent headers.
        Some("NVENC may drop the HDR metadata, which ts has no place for")
    } else {
        None
    }
}

/// Refuses parameters that would change an encoder's idea of the frames behind FFmpeg's back.
pub(super) fn check_parameters(given: &[(String, String)]) -> Result<()> {
    let lists = given.iter().filter(|(key, _)| key.ends_with("-params"));
    let mut keys = lists
        .flat_map(|(_, list)| list.split(':'))
        .filter_map(|pair| pair.split('=').next());
    let is_reshaping = |key: &&str| {
        let key = key.replace(['\\', '\''], "").replace('_', "-");
        RESHAPING
            .split(' ')
            .any(|known| known == key.trim().trim_start_matches('-'))
    };
    keys.find(is_reshaping)
        .map_or(Ok(()), |key| Err(Error::ReshapingOption(key.to_owned())))
}

/// Our defaults, and then the user's options, which override them. `standard` is the encoder's codec,
/// and `desc` is what it takes. An encoder ignores the defaults that it does not know.
pub(super) fn options(
    encoder: &str,
    standard: &str,
    desc: &FrameDesc,
    video: &Video,
    settings: &Settings,
) -> Vec<(String, String)> {
    let given = &settings.options;
    let has = |keys: &[&str]| keys.iter().any(|key| lookup(given, key).is_some());
    let format = desc.format();
    let mut usual = vec![("a53cc", "1")];
    // NVENC's own default is 2 Mbit/s at any size. AV1 counts its quality to 63, and the others to 51.
    if is_nvenc(encoder) && !has(&["b", "cq", "qp"]) {
        usual.extend([
            ("b", "0"),
            ("cq", if standard == "av1" { "32" } else { "23" }),
        ]);
    }
    usual.extend(match (encoder, format.subsampling(), format.depth()) {
        ("h264_nvenc", [2, 2], 8) => &[("profile", "high")][..],
        // The defaults of these two make a few frames a second.
        ("libvpx-vp9", ..) => &[("cpu-used", "4"), ("row-mt", "1")],
        ("libaom-av1", ..) => &[("cpu-used", "6"), ("row-mt", "1")],
        ("libvpx", ..) if format.has_alpha() => &[("auto-alt-ref", "0")],
        // Plain DNxHD takes only a few sizes, each at a few bit rates.
        ("dnxhd", ..) if has(&["b"]) => &[],
        ("dnxhd", [1, 1], _) => &[("profile", "dnxhr_444")],
        ("dnxhd", _, 8) => &[("profile", "dnxhr_hq")],
        ("dnxhd", ..) => &[("profile", "dnxhr_hqx")],
        _ => &[],
    });
    let mut options = Vec::from_iter(
        usual
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned())),
    );
    let aligns = settings.aligns_key_frames && is_for_delivery(standard);
    if aligns {
        options.extend(no_key_frames_unasked(encoder, video, lookup(given, "g")));
    }
    options.extend(given.iter().cloned());
    if encoder == "libx265" {
        // x265 prints to standard error by itself.
        let mut parameters = vec!["log-level=error".to_owned()];
        parameters.extend(aligns.then(|| "scenecut=0:open-gop=0".to_owned()));
        parameters.extend(video.hdr.x265_parameters());
        parameters.extend(lookup(given, "x265-params").map(str::to_owned));
        options.push(("x265-params".to_owned(), parameters.join(":")));
    }
    options
}

/// The options with which an encoder makes a key frame where it is told to, and nowhere else.
fn no_key_frames_unasked(
    encoder: &str,
    video: &Video,
    given_length: Option<&str>,
) -> Vec<(String, String)> {
    // SVT-AV1 takes no orders before FFmpeg 6.1, so it counts the frames. The others get a GOP that
    // is too long ever to be reached.
    let seconds = if encoder == "libsvtav1" { 2.0 } else { 10.0 };
    let frames = video.frame_rate.map_or(25.0, |rate| rate.value()) * seconds;
    let length = given_length.map_or_else(|| frames.round().max(1.0).to_string(), str::to_owned);
    // x264 turns its detection off at zero, where MPEG-2's encoder is most eager.
    let threshold = if encoder.starts_with("libx264") {
        "0"
    } else {
        "1000000000"
    };
    let options = [
        ("g", length.as_str()),
        ("keyint_min", &length),
        ("sc_threshold", threshold),
        ("no-scenecut", "1"),
        ("forced-idr", "1"),
    ];
    options
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

#[cfg(test)]
mod tests {
    use cuda_filters::Ratio;

    use super::*;
    use crate::ContentLight;

    fn video(format: PixelFormat) -> Video {
        Video::new(&FrameDesc::new(format, 64, 64).unwrap(), Ratio::ONE)
    }

    #[test]
    fn nvenc_gets_constant_quality_unless_a_rate_is_given() {
        let video = video(PixelFormat::NV12);
        for (standard, given, quality, profile) in [
            ("h264", ("rc", "vbr"), Some("23"), Some("high")),
            ("h264", ("b", "5M"), None, Some("high")),
            ("h264", ("profile", "main"), Some("23"), Some("main")),
            ("hevc", ("cq", "30"), Some("30"), None),
            ("av1", ("preset", "p5"), Some("32"), None),
        ] {
            let settings = Settings::default().with_option(given.0, given.1);
            let options = options(
                &format!("{standard}_nvenc"),
                standard,
                &video.desc,
                &video,
                &settings,
            );
            assert_eq!(
                (lookup(&options, "cq"), lookup(&options, "profile")),
                (quality, profile),
                "{given:?}"
            );
        }
    }

    #[test]
    fn nvenc_is_passed_over_where_it_would_lose_something() {
        let mut hdr = video(PixelFormat::P010LE);
        hdr.hdr.content_light = Some(ContentLight {
            max_nits: 1000,
            max_average_nits: 400,
        });
        assert!(loss_on_nvenc(Container::Ts, &hdr).is_some());

        assert!(loss_on_nvenc(Container::Mp4, &hdr).is_none());
        assert!(loss_on_nvenc(Container::WebM, &video(PixelFormat::RGBA)).is_some());
    }
}
