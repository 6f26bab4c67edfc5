//! A plan in words.

use std::fmt;

use super::transfer::WHITE_NITS;
use super::{NonLinear, Pass, Plan, TransferGamut, Weights};
use crate::{Color, FieldOrder, FrameDesc, Size, Turn};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "source: {}", Tagged(&self.passes[0].source))?;
        for assumption in self.assumptions() {
            writeln!(f, "  assumed: {assumption}")?;
        }
        for (index, pass) in self.passes.iter().enumerate() {
            writeln!(f, "pass {}: {} to {}", index + 1, pass.source, pass.output)?;
            explain_geometry(f, pass)?;
            explain_non_linear(f, pass)?;
            explain_taps(f, pass)?;
        }
        write!(f, "output: {}", Tagged(self.output()))
    }
}

fn explain_geometry(f: &mut fmt::Formatter<'_>, pass: &Pass) -> fmt::Result {
    let geometry = &pass.geometries[0];
    let [x, y] = geometry.spans;
    if geometry.window() != pass.source.size().into() {
        writeln!(f, "  crop: {}", geometry.window())?;
    }
    if x.is_scaled() || y.is_scaled() {
        writeln!(f, "  scale: to {}", Size::new(x.scaled, y.scaled))?;
    }
    let [x, y] = if geometry.swap { [y, x] } else { [x, y] };
    let is_done = |turn: &&Turn| {
        turn.orientation().swap == geometry.swap && turn.orientation().flip == [x.flip, y.flip]
    };
    if let Some(turn) = Turn::ALL.iter().find(is_done) {
        writeln!(f, "  turn: {turn:?}")?;
    }
    if (x.shown, y.shown) != (x.scaled, y.scaled) {
        writeln!(
            f,
            "  keep: {}x{} at ({}, {})",
            x.shown, y.shown, x.skip, y.skip
        )?;
    }
    if geometry.is_padded() {
        writeln!(f, "  pad: the picture at ({}, {})", x.offset, y.offset)?;
    }
    match geometry.field.map(|field| field.output) {
        Some(Some(_)) => writeln!(f, "  interlaced: field by field"),
        Some(None) => writeln!(f, "  deinterlace: from the earlier field"),
        None => Ok(()),
    }
}

fn explain_non_linear(f: &mut fmt::Formatter<'_>, pass: &Pass) -> fmt::Result {
    let Some(NonLinear { steps, .. }) = pass.parts[0].color.non_linear else {
        return Ok(());
    };
    if steps.premultiplies {
        writeln!(f, "  alpha: colours count by their opacity")?;
    }
    match steps.transfer_gamut {
        Some(TransferGamut { tone, tone_map, .. }) if tone.has_curve() => {
            let nits = f64::from(tone.peak) * WHITE_NITS;
            writeln!(
                f,
                "  transfer: tone mapped by {tone_map:?}, from a peak of {nits:.0} nits"
            )?;
        }
        Some(_) => writeln!(f, "  transfer and gamut: converted")?,
        None => {}
    }
    if let Some(Color([red, green, blue, _])) = steps.background {
        writeln!(f, "  flatten: onto #{red:02x}{green:02x}{blue:02x}")?;
    }
    Ok(())
}

fn explain_taps(f: &mut fmt::Formatter<'_>, pass: &Pass) -> fmt::Result {
    let geometry = &pass.geometries[0];
    if geometry.only_moves() {
        return writeln!(f, "  taps: 1 (samples only move)");
    }
    writeln!(f, "  resampler: {}", geometry.resampler)?;
    let grid_name = |subsampling| {
        if subsampling == [1, 1] {
            "full-size"
        } else {
            "chroma"
        }
    };
    for part in &pass.parts {
        for input in &part.inputs {
            let [x, y] = part
                .axes(geometry, &input.grid)
                .map(|axis| Weights::new(&axis).most_taps());
            let [from, to] = [input, &part.output].map(|layout| grid_name(layout.grid.subsampling));
            writeln!(
                f,
                "  taps: {x} across, {y} down, from {from} to {to} samples"
            )?;
        }
    }
    Ok(())
}

/// A description with the tags that it has.
struct Tagged<'a>(&'a FrameDesc);

impl fmt::Display for Tagged<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let desc = self.0;
        let tags = self.0.tags();
        write!(f, "{desc}")?;
        if let Some(range) = tags.range {
            write!(f, ", range {range:?}")?;
        }
        if let Some(matrix) = tags.matrix {
            write!(f, ", matrix {matrix:?}")?;
        }
        if let Some(siting) = tags
            .siting
            .filter(|_| desc.format().subsampling() != [1, 1])
        {
            write!(f, ", chroma siting {siting:?}")?;
        }
        if let Some(primaries) = tags.primaries {
            write!(f, ", primaries {primaries}")?;
        }
        if let Some(transfer) = tags.transfer {
            write!(f, ", transfer {transfer}")?;
        }
        if let Some(alpha) = tags.alpha.filter(|_| desc.format().has_alpha()) {
            write!(f, ", alpha {alpha:?}")?;
        }
        if let Some(aspect) = desc.sample_aspect() {
            write!(f, ", sample aspect {aspect}")?;
        }
        if desc.field_order() != FieldOrder::Progressive {
            write!(f, ", fields {:?}", desc.field_order())?;
        }
        Ok(())
    }
}
