//! What plans make of descriptions and operations.

mod chains;
mod changes;
mod folding;
mod later;
mod mapping;
mod refusals;
mod tags;
mod turns;

use crate::{FrameDesc, Op, PixelFormat, Plan, Rect};

fn frame(format: PixelFormat) -> FrameDesc {
    FrameDesc::new(format, 64, 48).unwrap()
}

#[track_caller]
fn plan(source: FrameDesc, ops: &[Op]) -> Plan {
    Plan::new(&source, ops).unwrap()
}

fn crop(x: u32, y: u32, width: u32, height: u32) -> Op {
    Op::Crop(Rect::new(x, y, width, height))
}
