//! `overlay` and `overlay_cuda`, with a file in place of FFmpeg's second input.

use std::sync::Arc;

use super::ChainError;
use super::options::{Computed, EVAL_MODES, Options, Signature, evaluate_pair};
use super::variables::{OVERLAYING, Values};
use crate::{FrameDesc, HostFrame, Result};

pub(super) const NAMES: [&str; 2] = ["overlay", "overlay_cuda"];
pub(super) const OPTIONS: Signature = &[&["x"], &["y"], &["file"], &["eval"]];

/// A picture, and where it goes on each frame.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub(super) picture: Arc<HostFrame>,
    pub(super) corner: [Computed; 2],
}

/// The name of the picture's file, and the expressions for its corner.
pub(super) fn parse(options: &Options) -> Result<(String, [Computed; 2]), ChainError> {
    let file = options.required("file")?.text.clone();
    options.choice("eval", EVAL_MODES)?;
    let x = options.computed("x", "0", OVERLAYING)?;
    let y = options.computed("y", "0", OVERLAYING)?;
    Ok((file, [x, y]))
}

impl Overlay {
    /// The picture.
    pub fn picture(&self) -> &Arc<HostFrame> {
        &self.picture
    }

    /// Where the picture's top left corner goes on `canvas`. It may lie outside.
    pub fn corner(&self, canvas: &FrameDesc) -> Result<[i32; 2]> {
        let mut values = Values::of(canvas);
        values.output = self.picture.desc().size().sides().map(f64::from);
        evaluate_pair(&self.corner, &mut values, |values, axis, value| {
            values.position[axis] = value;
        });
        let x = self.corner[0].whole(values.position[0].trunc())?;
        let y = self.corner[1].whole(values.position[1].trunc())?;
        Ok([x, y])
    }
}
