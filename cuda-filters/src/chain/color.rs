//! FFmpeg's colour syntax.

use css_named_colors::NamedColor;

use crate::Color;

/// A name or `RRGGBB[AA]`, then perhaps `@` and an opacity.
pub(super) fn color(text: &str) -> Result<Color, String> {
    let (base, alpha) = match text.split_once('@') {
        Some((base, alpha)) => (base, Some(alpha)),
        None => (text, None),
    };
    let base = base.to_ascii_lowercase();
    let mut color = named(&base).or_else(|| hexadecimal(&base)).ok_or(
        "a colour is a CSS name such as black, white or gray, or 0xRRGGBB, #RRGGBB or 0xRRGGBBAA",
    )?;
    if let Some(alpha) = alpha {
        color.0[3] = opacity(alpha).ok_or("the opacity after '@' is 0 to 1, or 0x00 to 0xff")?;
    }
    Ok(color)
}

fn named(name: &str) -> Option<Color> {
    let (red, green, blue) = NamedColor::from_name(name)?.rgb()?;
    Some(Color::rgb(red, green, blue))
}

fn hexadecimal(text: &str) -> Option<Color> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix('#'));
    let digits = digits.unwrap_or(text);
    let value = u32::from_str_radix(digits, 16).ok()?;
    match digits.len() {
        _ if digits.starts_with('+') => None,
        6 => Some(Color((value << 8 | 0xff).to_be_bytes())),
        8 => Some(Color(value.to_be_bytes())),
        _ => None,
    }
}

fn opacity(text: &str) -> Option<u8> {
    if let Some(digits) = text.strip_prefix("0x") {
        return u8::from_str_radix(digits, 16).ok();
    }
    let share: f64 = text.parse().ok()?;
    (0.0..=1.0)
        .contains(&share)
        .then_some((255.0 * share) as u8)
}
