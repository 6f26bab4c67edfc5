//! The functions of expressions.

use std::f64::consts::TAU;

/// A function's name, the fewest and most arguments that it takes, and its value. Arguments that
/// are left out are zero.
pub(super) type Function = (&'static str, [usize; 2], Formula);

/// The value of a function or an operator.
pub(super) type Formula = fn([f64; 3]) -> f64;

// `min` and `max` compare plainly, so that a NaN has the effect that it has in FFmpeg.
#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    ("abs",     [1, 1], |[x, ..]| x.abs()),
    ("acos",    [1, 1], |[x, ..]| x.acos()),
    ("asin",    [1, 1], |[x, ..]| x.asin()),
    ("atan",    [1, 1], |[x, ..]| x.atan()),
    ("atan2",   [2, 2], |[y, x, _]| y.atan2(x)),
    ("between", [3, 3], |[x, low, high]| (low..=high).contains(&x).into()),
    ("bitand",  [2, 2], |[x, y, _]| of_integers(x, y, |x, y| x & y)),
    ("bitor",   [2, 2], |[x, y, _]| of_integers(x, y, |x, y| x | y)),
    ("ceil",    [1, 1], |[x, ..]| x.ceil()),
    ("clip",    [3, 3], |[x, low, high]| if low <= high { x.clamp(low, high) } else { f64::NAN }),
    ("cos",     [1, 1], |[x, ..]| x.cos()),
    ("cosh",    [1, 1], |[x, ..]| x.cosh()),
    ("eq",      [2, 2], |[x, y, _]| (x == y).into()),
    ("exp",     [1, 1], |[x, ..]| x.exp()),
    ("floor",   [1, 1], |[x, ..]| x.floor()),
    ("gauss",   [1, 1], |[x, ..]| (-x * x / 2.0).exp() / TAU.sqrt()),
    ("gcd",     [2, 2], |[x, y, _]| of_integers(x, y, common_divisor)),
    ("gt",      [2, 2], |[x, y, _]| (x > y).into()),
    ("gte",     [2, 2], |[x, y, _]| (x >= y).into()),
    ("hypot",   [2, 2], |[x, y, _]| x.hypot(y)),
    ("if",      [2, 3], |[test, yes, no]| if test != 0.0 { yes } else { no }),
    ("ifnot",   [2, 3], |[test, yes, no]| if test == 0.0 { yes } else { no }),
    ("isinf",   [1, 1], |[x, ..]| x.is_infinite().into()),
    ("isnan",   [1, 1], |[x, ..]| x.is_nan().into()),
    ("lerp",    [3, 3], |[from, to, share]| from + (to - from) * share),
    ("log",     [1, 1], |[x, ..]| x.ln()),
    ("lt",      [2, 2], |[x, y, _]| (x < y).into()),
    ("lte",     [2, 2], |[x, y, _]| (x <= y).into()),
    ("max",     [2, 2], |[x, y, _]| if x > y { x } else { y }),
    ("min",     [2, 2], |[x, y, _]| if x < y { x } else { y }),
    ("mod",     [2, 2], |[x, y, _]| x - (x / y).floor() * y),
    ("not",     [1, 1], |[x, ..]| (x == 0.0).into()),
    ("pow",     [2, 2], |[x, y, _]| x.powf(y)),
    ("round",   [1, 1], |[x, ..]| x.round()),
    ("sgn",     [1, 1], |[x, ..]| f64::from(x > 0.0) - f64::from(x < 0.0)),
    ("sin",     [1, 1], |[x, ..]| x.sin()),
    ("sinh",    [1, 1], |[x, ..]| x.sinh()),
    ("sqrt",    [1, 1], |[x, ..]| x.sqrt()),
    ("squish",  [1, 1], |[x, ..]| 1.0 / (1.0 + (4.0 * x).exp())),
    ("tan",     [1, 1], |[x, ..]| x.tan()),
    ("tanh",    [1, 1], |[x, ..]| x.tanh()),
    ("trunc",   [1, 1], |[x, ..]| x.trunc()),
];

fn of_integers(x: f64, y: f64, function: fn(i128, i128) -> i128) -> f64 {
    if x.is_nan() || y.is_nan() {
        return f64::NAN;
    }
    function((x as i64).into(), (y as i64).into()) as f64
}

fn common_divisor(x: i128, y: i128) -> i128 {
    if y == 0 {
        x.abs()
    } else {
        common_divisor(y, x % y)
    }
}
