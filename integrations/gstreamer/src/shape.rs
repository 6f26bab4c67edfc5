//! Keeps the shape in which a picture is displayed: by the output's size or its pixel aspect ratio.
//! The choices are those of GStreamer's own scalers.

use cuda_filters::{FrameDesc, Ratio, Size};

const ASPECT: &str = "pixel-aspect-ratio";

pub fn any_aspect() -> gst::FractionRange {
    gst::FractionRange::new((1, i32::MAX), (i32::MAX, 1))
}

/// Fixes the width, height and pixel aspect ratio in `offer`, for a `picture` that is already turned.
///
/// It keeps the size if the pixel aspect ratio can make up for that, else the height, else the width.
pub fn fixate(offer: &mut gst::StructureRef, picture: &FrameDesc) -> Size {
    let width = nearest_side(offer, "width", picture.size().width.into());
    let height = nearest_side(offer, "height", picture.size().height.into());
    let needed = aspect_at(picture, Size::new(width, height));
    let aspect = nearest_aspect(offer, needed);

    let shape = picture.display_aspect() / aspect.value();
    let best_width = f64::from(height) * shape;
    let best_height = f64::from(width) / shape;
    let by_height = Size::new(nearest_side(offer, "width", best_width), height);
    let by_width = Size::new(width, nearest_side(offer, "height", best_height));
    let error = |size: Size| (f64::from(size.width) / f64::from(size.height) / shape).ln();
    let keeps_height = f64::from(by_height.width) == best_width.round()
        || f64::from(by_width.height) != best_height.round()
            && error(by_height).abs() <= error(by_width).abs();
    let size = if keeps_height { by_height } else { by_width };

    offer.set("width", size.width as i32);
    offer.set("height", size.height as i32);
    if offer.has_field(ASPECT) || aspect != Ratio::ONE {
        offer.set(ASPECT, fraction(aspect));
    }
    size
}

/// The pixel aspect ratio with which `picture` keeps its shape at `size`.
fn aspect_at(picture: &FrameDesc, size: Size) -> Ratio {
    let own = picture.size();
    let aspect = picture.sample_aspect();
    let aspect = aspect.unwrap_or(Ratio::ONE);
    let product = |terms: [u32; 3]| terms.map(u64::from).iter().product();
    let wide = product([aspect.numerator(), own.width, size.height]);
    let high = product([aspect.denominator(), own.height, size.width]);
    Ratio::new(wide, high).unwrap_or(Ratio::ONE)
}

fn nearest_side(offer: &gst::StructureRef, name: &str, wanted: f64) -> u32 {
    let mut trial = offer.to_owned();
    let wanted = wanted.round() as i32;
    trial.fixate_field_nearest_int(name, wanted);
    trial.get(name).unwrap_or(wanted).max(1) as u32
}

fn nearest_aspect(offer: &gst::StructureRef, wanted: Ratio) -> Ratio {
    let mut trial = offer.to_owned();
    if trial.has_field(ASPECT) {
        trial.fixate_field_nearest_fraction(ASPECT, fraction(wanted));
    }
    let ratio = |found: gst::Fraction| {
        Ratio::new(
            found.numer().try_into().ok()?,
            found.denom().try_into().ok()?,
        )
    };
    trial.get(ASPECT).ok().and_then(ratio).unwrap_or(wanted)
}

/// A ratio's terms always fit.
fn fraction(ratio: Ratio) -> gst::Fraction {
    gst::Fraction::new(ratio.numerator() as i32, ratio.denominator() as i32)
}
