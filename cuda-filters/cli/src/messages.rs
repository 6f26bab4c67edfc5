//! Puts the libraries' errors and findings into words, with the flags and the file names that they do not know.

use std::fmt::Debug;

use anyhow::anyhow;
use cuda_filters::{FieldOrder, FrameDesc, Size, Transfer};
use media::{Error, Loss, Route};

use crate::report::wrong_call;

/// A failure to open the input that has this `name`.
pub fn of_opening(error: Error, name: &str) -> anyhow::Error {
    let error = match error {
        Error::NotRaw => wrong_call("it is y4m, and --in-format and --in-size are for raw frames"),
        Error::EmptyPart => anyhow!("it has no frame in the part that --seek and --duration give"),
        Error::UnknownKind(_) => anyhow!("{error}\nRaw frames need --in-format and --in-size"),
        error => error.into(),
    };
    error.context(format!("cannot read {name}"))
}

/// A failure of that input once it is open.
pub fn of_reading(error: Error, name: &str) -> anyhow::Error {
    match error {
        Error::Read { number, cause } => anyhow!("cannot read frame {number} of {name}: {cause}"),
        Error::EmptyPart => anyhow!("{name} has no frame from --seek on"),
        error => anyhow!("cannot read all of {name}: {error}"),
    }
}

/// A failure to parse a chain, or to plan an output.
pub fn of_planning(error: Error) -> anyhow::Error {
    match error {
        Error::Chain(_) | Error::Fps { .. } | Error::FormatNotHeld { .. } => wrong_call(error),
        error => error.into(),
    }
}

/// A failure to open an encoder for frames like `desc`. `codec` is what `--codec` names.
pub fn of_encoder(error: Error, desc: &FrameDesc, codec: Option<&str>) -> anyhow::Error {
    let Error::Ffmpeg(refusal) = &error else {
        return of_planning(error);
    };
    if is_wrong_call(refusal) {
        return wrong_call(error);
    }
    match encoder_advice(desc, codec) {
        Some(advice) => anyhow!("{error}; end the chain with {advice}"),
        None => error.into(),
    }
}

fn is_wrong_call(error: &av::Error) -> bool {
    match error {
        av::Error::BothEncoders { in_software, .. } => is_wrong_call(in_software),
        av::Error::NoEncoder(_)
        | av::Error::NoAudioEncoder(_)
        | av::Error::UnknownOption { .. }
        | av::Error::ReshapingOption(_) => true,
        _ => false,
    }
}

/// Most encoders take only whole chroma samples of 4:2:0, in each field. Most cards encode H.264
/// at 8 bits only.
fn encoder_advice(desc: &FrameDesc, codec: Option<&str>) -> Option<String> {
    let Size { width, height } = desc.size();
    let rows = match desc.field_order() {
        FieldOrder::Progressive => 2,
        _ => 4,
    };
    if width % 2 != 0 || height % rows != 0 {
        let mut advice = format!("crop={}:{}", width / 2 * 2, height / rows * rows);
        if width % 2 == 0 && height % 2 == 0 {
            advice += ", or start it with yadif, as only interlaced video needs that";
        }
        return Some(advice);
    }
    (codec == Some("h264_nvenc") && desc.format().depth() > 8).then(|| "format=nv12".to_owned())
}

/// A failure to start an output's file.
pub fn of_starting(error: Error) -> anyhow::Error {
    match error {
        Error::Ffmpeg(av::Error::AudioLost { .. }) => {
            anyhow!("{error}; --audio none leaves the sound out")
        }
        error => error.into(),
    }
}

/// What a route does that its chain does not ask for, and what the output with this `name` loses.
pub fn of_route(route: &Route, name: &str) -> media::Result<Vec<String>> {
    let output = route.plan().output();
    let mut lines = Vec::new();
    if route.adds_tone_map() {
        let is_srgb = output.tags().transfer == Some(Transfer::SRGB);
        let space = if is_srgb { "sRGB" } else { "BT.709" };
        lines.push(format!(
            "{name} cannot hold HDR, so it is tone mapped to {space}: tonemap_cuda has the choices"
        ));
    }
    if let Some(matrix) = route.added_matrix() {
        lines.push(format!(
            "warning: y4m has no tag for the matrix, so {name} is converted to {}, which readers assume at its \
             size: scale's out_color_matrix names another",
            lower_case(matrix)
        ));
    }
    if route.adds_deinterlace() {
        lines.push(format!("{name} cannot flag fields, so it is deinterlaced"));
    }
    for loss in route.losses()? {
        lines.push(format!("warning: {}", of_loss(loss, output, name)));
    }
    Ok(lines)
}

fn of_loss(loss: Loss, output: &FrameDesc, name: &str) -> String {
    let what = match loss {
        Loss::Siting { actual, assumed } => {
            return format!(
                "y4m has no tag for {} with chroma siting {actual:?}, so {name} will be read as \
                 {assumed:?}: out_chroma_loc=left avoids that",
                output.format()
            );
        }
        Loss::Matrix { actual, assumed } => {
            let [actual, assumed] = [actual, assumed].map(lower_case);
            return format!(
                "y4m has no tag for the matrix, which is {actual}, and at this size {name} will be \
                 read as {assumed}: tell its reader, or convert with scale's out_color_matrix={assumed}"
            );
        }
        Loss::Primaries => "primaries",
        Loss::Transfer => "transfer",
        _ => "primaries and transfer",
    };
    format!("{name} has no tag for its {what}, so its colours will look different")
}

fn lower_case(tag: impl Debug) -> String {
    format!("{tag:?}").to_lowercase()
}
