//! Transfer functions, gamuts and tone maps, from the equations of ITU-R BT.1886, BT.2100, BT.2087 and BT.2390, and IEC 61966-2-1.
//! It counts in nits.

use crate::{Primaries, ToneMap, Transfer};

const WHITE: f64 = 203.0;

const M1: f64 = 0.159_301_757_812_5;
const M2: f64 = 78.843_75;
const C1: f64 = 0.835_937_5;
const C2: f64 = 18.851_562_5;
const C3: f64 = 18.6875;

const A: f64 = 0.178_832_77;
const B: f64 = 1.0 - 4.0 * A;

type Rgb = [f64; 3];

pub(super) struct TransferGamut {
    transfers: [Transfer; 2],
    /// The colours of the source's primaries, in terms of the output's.
    primaries: [Rgb; 3],
    tone_map: ToneMap,
    peak: f64,
}

impl TransferGamut {
    pub fn new(
        from: (Primaries, Transfer),
        to: (Primaries, Transfer),
        tone_map: ToneMap,
        peak: f64,
    ) -> Self {
        Self {
            transfers: [from.1, to.1],
            primaries: in_xyz(from.0).map(|color| amounts(in_xyz(to.0), color)),
            tone_map,
            peak: peak.min(brightest_of(from.1)),
        }
    }

    pub fn convert(&self, codes: Rgb) -> Rgb {
        let light = decoded(self.transfers[0], codes.map(|code| code.clamp(0.0, 1.0)));
        let mixed = |c: usize| (0..3).map(|i| light[i] * self.primaries[i][c]).sum::<f64>();
        let light = [0, 1, 2].map(|c| mixed(c).max(0.0));
        let brightest = light.into_iter().fold(1e-30, f64::max);
        let gain = self.toned(brightest) / brightest;
        encoded(self.transfers[1], light.map(|nits| nits * gain)).map(|code| code.clamp(0.0, 1.0))
    }

    fn toned(&self, nits: f64) -> f64 {
        let top = brightest_of(self.transfers[1]);
        let x = nits.min(self.peak) / top;
        let peak = self.peak / top;
        let hable = |x: f64| {
            let [a, b, c, d, e, f] = [0.15, 0.5, 0.1, 0.2, 0.02, 0.3];
            (x * (a * x + c * b) + d * e) / (x * (a * x + b) + d * f) - e / f
        };
        top * match self.tone_map {
            _ if peak <= 1.0 => (nits / top).min(1.0),
            ToneMap::Clip => x.min(1.0),
            ToneMap::Reinhard => x / (x + 1.0) * (peak + 1.0) / peak,
            ToneMap::Hable => hable(x).max(0.0) / hable(peak),
            ToneMap::Mobius if x <= 0.3 => x,
            ToneMap::Mobius => {
                let j: f64 = 0.3;
                let a = -j * j * (peak - 1.0) / (j * j - 2.0 * j + peak);
                let b = (j * j - 2.0 * j * peak + peak) / (peak - 1.0);
                (b + j).powi(2) / (b - a) * (x + a) / (x + b)
            }
            ToneMap::Bt2390 => {
                let e = to_pq(x * top) / to_pq(self.peak);
                let most = to_pq(top) / to_pq(self.peak);
                let knee = 2.0 * most - 1.0;
                let t = (e - knee) / (1.0 - knee);
                let spline = (2.0 * t.powi(3) - 3.0 * t * t + 1.0) * knee
                    + (t.powi(3) - 2.0 * t * t + t) * (1.0 - knee)
                    + (3.0 * t * t - 2.0 * t.powi(3)) * most;
                if e < knee {
                    x
                } else {
                    from_pq(spline * to_pq(self.peak)) / top
                }
            }
        }
    }
}

fn brightest_of(transfer: Transfer) -> f64 {
    match transfer {
        Transfer::PQ => 10_000.0,
        Transfer::HLG => 1000.0,
        _ => WHITE,
    }
}

fn gamma_of(transfer: Transfer) -> f64 {
    match transfer.0 {
        4 => 2.2,
        5 => 2.8,
        8 => 1.0,
        _ => 2.4,
    }
}

fn decoded(transfer: Transfer, codes: Rgb) -> Rgb {
    match transfer {
        Transfer::PQ => codes.map(from_pq),
        Transfer::HLG => {
            let scene = codes.map(|code| match code {
                ..=0.5 => code * code / 3.0,
                _ => (((code - hlg_c()) / A).exp() + B) / 12.0,
            });
            scene.map(|part| 1000.0 * luminance(scene).powf(0.2) * part)
        }
        Transfer::SRGB => codes.map(|code| match code {
            ..=0.040_45 => WHITE * code / 12.92,
            _ => WHITE * ((code + 0.055) / 1.055).powf(2.4),
        }),
        _ => codes.map(|code| WHITE * code.powf(gamma_of(transfer))),
    }
}

fn encoded(transfer: Transfer, light: Rgb) -> Rgb {
    match transfer {
        Transfer::PQ => light.map(to_pq),
        Transfer::HLG => {
            let gain = (luminance(light).max(1e-30) / 1000.0).powf(-0.2 / 1.2) / 1000.0;
            light.map(|nits| match 12.0 * nits * gain {
                scene @ ..=1.0 => scene.sqrt() / 2.0,
                scene => A * (scene - B).ln() + hlg_c(),
            })
        }
        Transfer::SRGB => light.map(|nits| match nits / WHITE {
            dark @ ..=0.003_130_8 => 12.92 * dark,
            bright => 1.055 * bright.powf(1.0 / 2.4) - 0.055,
        }),
        _ => light.map(|nits| (nits / WHITE).powf(1.0 / gamma_of(transfer))),
    }
}

fn hlg_c() -> f64 {
    0.5 - A * (4.0 * A).ln()
}

fn luminance([r, g, b]: Rgb) -> f64 {
    0.2627 * r + 0.678 * g + 0.0593 * b
}

fn from_pq(code: f64) -> f64 {
    let root = code.powf(1.0 / M2);
    10_000.0 * ((root - C1).max(0.0) / (C2 - C3 * root)).powf(1.0 / M1)
}

fn to_pq(nits: f64) -> f64 {
    let raised = (nits / 10_000.0).powf(M1);
    ((C1 + C2 * raised) / (1.0 + C3 * raised)).powf(M2)
}

/// The red, green and blue that add up to D65, in CIE XYZ.
fn in_xyz(primaries: Primaries) -> [Rgb; 3] {
    let [x, y] = match primaries {
        Primaries::BT709 => [[0.64, 0.30, 0.15], [0.33, 0.60, 0.06]],
        Primaries::BT470BG => [[0.64, 0.29, 0.15], [0.33, 0.60, 0.06]],
        Primaries::SMPTE170M => [[0.63, 0.31, 0.155], [0.34, 0.595, 0.07]],
        Primaries::BT2020 => [[0.708, 0.17, 0.131], [0.292, 0.797, 0.046]],
        Primaries::DISPLAY_P3 => [[0.68, 0.265, 0.15], [0.32, 0.69, 0.06]],
        other => panic!("the reference lacks {other:?}"),
    };
    let colors = [0, 1, 2].map(|c| [x[c], y[c], 1.0 - x[c] - y[c]]);
    let scales = amounts(colors, [0.3127 / 0.329, 1.0, 0.3583 / 0.329]);
    [0, 1, 2].map(|c| colors[c].map(|part| part * scales[c]))
}

/// How much of each of `colors` adds up to `wanted`, by Cramer's rule.
fn amounts(colors: [Rgb; 3], wanted: Rgb) -> Rgb {
    let volume = |[a, b, c]: [Rgb; 3]| {
        a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0])
            + a[2] * (b[0] * c[1] - b[1] * c[0])
    };
    [0, 1, 2].map(|c| {
        let mut replaced = colors;
        replaced[c] = wanted;
        volume(replaced) / volume(colors)
    })
}
