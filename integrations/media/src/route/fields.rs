//! Deinterlaces for an output that cannot flag fields, if its chain does not.

use cuda_filters::{Deinterlacer, FieldOrder, FrameDesc, Op, Result, Turn};

use super::defaults::Rules;

/// The operations of one plain chain.
#[derive(Clone, Debug)]
pub struct ChainOps {
    pub ops: Vec<Op>,
    /// Whether the frame is deinterlaced without the chain asking.
    pub adds_deinterlace: bool,
    /// The order of the frame's fields, if that is left to the adaptive deinterlacer. The operations
    /// then take the frame as progressive.
    pub adaptive_order: Option<FieldOrder>,
}

impl Rules {
    /// The operations of the plain chain at `index`, on frames like `source`.
    pub fn chain_ops(
        &self,
        index: usize,
        source: &FrameDesc,
        needs_progressive: bool,
    ) -> Result<ChainOps> {
        let chain = &self.chain.chains()[index];
        if !needs_progressive {
            return Ok(ChainOps {
                ops: chain.ops(source)?,
                adds_deinterlace: false,
                adaptive_order: None,
            });
        }
        let mut ops = chain.ops(&source.after(&[Op::Deinterlace])?)?;
        // A `setfield` at the chain's start says what the stored frame really is.
        let is_tag = |op: &&Op| matches!(op, Op::Assume(_) | Op::AssumeFieldOrder(_));
        let (tags, rest) = ops.split_at(ops.iter().take_while(is_tag).count());
        let handles_fields = |op: &Op| matches!(op, Op::Deinterlace | Op::AssumeFieldOrder(_));
        let order = source.with_turn(None).after(tags)?.field_order();
        let adds_first = !rest.iter().any(handles_fields) && order != FieldOrder::Progressive;
        let is_adaptive = adds_first && index == 0 && self.gains_from_both_fields(source)?;
        if adds_first {
            let op = match is_adaptive {
                true => Op::AssumeFieldOrder(FieldOrder::Progressive),
                false => Op::Deinterlace,
            };
            ops.insert(tags.len(), op);
        }
        // A `setfield` further on may have made fields again.
        let adds_last = source.after(&ops)?.field_order() != FieldOrder::Progressive;
        ops.extend(adds_last.then_some(Op::Deinterlace));
        Ok(ChainOps {
            ops,
            adds_deinterlace: adds_first || adds_last,
            adaptive_order: is_adaptive.then_some(order),
        })
    }

    /// One field has all the rows that a picture of half the height can show, and costs nothing extra.
    fn gains_from_both_fields(&self, source: &FrameDesc) -> Result<bool> {
        if self.plans_each_frame || Deinterlacer::check(source).is_err() {
            return Ok(false);
        }
        Ok(row_scale(source, &self.own_ops(source)?)? > 0.5)
    }
}

/// By how much `ops` scale the distance between the stored rows of `source`.
fn row_scale(source: &FrameDesc, ops: &[Op]) -> Result<f64> {
    let is_quarter = |turn| !matches!(turn, Turn::Hflip | Turn::Vflip | Turn::Reversal);
    let mut is_sideways = source.turn().is_some_and(is_quarter);
    let mut picture = source.after(&[Op::Deinterlace])?;
    let mut scale = 1.0;
    for op in ops {
        let before = picture.size();
        picture = op.describe(&picture.with_field_order(FieldOrder::Progressive))?;
        let after = picture.size();
        match *op {
            Op::Scale(..) if is_sideways => {
                scale *= f64::from(after.width) / f64::from(before.width)
            }
            Op::Scale(..) => scale *= f64::from(after.height) / f64::from(before.height),
            Op::Turn(turn) => is_sideways ^= is_quarter(turn),
            _ => {}
        }
    }
    Ok(scale)
}
