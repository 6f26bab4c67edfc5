//! Opens an output's encoder, and says what to do if that fails.

use anyhow::{Result, anyhow};
use av::{Container, Encoder, Error, Video};
use cuda_filters::{FieldOrder, FrameDesc, Size};

use crate::args::Rung;
use crate::backend::Site;
use crate::report::wrong_call;

pub fn open(container: Container, video: &Video, rung: &Rung, site: &Site<'_>) -> Result<Encoder> {
    let settings = site
        .gpu()?
        .into_iter()
        .fold(rung.settings.clone(), av::Settings::with_gpu);
    Encoder::new(container, video, &settings).map_err(|error| {
        if is_wrong_call(&error) {
            return wrong_call(error);
        }
        match advice(&error, &video.desc) {
            Some(advice) => anyhow!("{error}; end the chain with {advice}"),
            None => error.into(),
        }
    })
}

fn is_wrong_call(error: &Error) -> bool {
    match error {
        Error::BothEncoders { in_software, .. } => is_wrong_call(in_software),
        Error::NoEncoder(_)
        | Error::NoAudioEncoder(_)
        | Error::UnknownOption { .. }
        | Error::ReshapingOption(_) => true,
        _ => false,
    }
}

/// Most encoders take only whole chroma samples of 4:2:0, in each field. Most cards encode H.264
/// at 8 bits only.
fn advice(error: &Error, desc: &FrameDesc) -> Option<String> {
    let Size { width, height } = desc.size();
    let rows = if desc.field_order() == FieldOrder::Progressive {
        2
    } else {
        4
    };
    if width % 2 != 0 || height % rows != 0 {
        return Some(format!("crop={}:{}", width / 2 * 2, height / rows * rows));
    }
    error
        .to_string()
        .contains("10 bit encode not supported")
        .then(|| "format=nv12".to_owned())
}
