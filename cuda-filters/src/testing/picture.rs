//! A frame's samples as plain numbers, apart from how any format stores them.

use std::collections::BTreeMap;

use super::formats::{Number, Storage};
use crate::FrameDesc;

/// The samples of one component, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f64>,
}

impl Samples {
    pub fn from_fn([width, height]: [usize; 2], mut at: impl FnMut(usize, usize) -> f64) -> Self {
        let values = (0..width * height).map(|i| at(i % width, i / width));
        Self {
            width,
            height,
            values: values.collect(),
        }
    }

    pub fn at(&self, x: usize, y: usize) -> f64 {
        self.values[y * self.width + x]
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn([self.height, self.width], |x, y| self.at(y, x))
    }
}

/// Codes by component: `y`, `u`, `v`, `r`, `g`, `b`, `a`, and `x` for a pixel's unused bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture(pub BTreeMap<char, Samples>);

impl Picture {
    /// The picture whose sample of a component at (x, y) of that component's plane is `at`.
    pub fn from_fn(desc: &FrameDesc, mut at: impl FnMut(char, usize, usize) -> f64) -> Self {
        let storage = Storage::of(desc.format());
        let components = storage.places.iter().map(|place| {
            let size = storage.size_of(place.name, desc.size());
            let samples = Samples::from_fn(size, |x, y| at(place.name, x, y));
            (place.name, samples)
        });
        Self(components.collect())
    }

    /// One colour: Y, U and V or R, G and B. Other components are zero.
    pub fn flat(desc: &FrameDesc, codes: [u32; 3]) -> Self {
        Self::from_fn(desc, |name, _, _| {
            let index = "yuv".find(name).or("rgb".find(name));
            index.map_or(0.0, |index| codes[index].into())
        })
    }

    /// Every code equally likely. Floats run a little past 0 and 1, and are exact in their format.
    pub fn noise(desc: &FrameDesc, seed: u64) -> Self {
        let storage = Storage::of(desc.format());
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(desc, |name, _, _| match storage.number {
            Number::Integer => random.u32(..1 << storage.depth_of(name)).into(),
            Number::BFloat => f64::from(random.i32(-6..135)) / 128.0,
            _ => f64::from(random.i32(-50..1075)) / 1024.0,
        })
    }

    /// A component's samples, row by row.
    pub fn codes(&self, name: char) -> Vec<u32> {
        let values = self.0[&name].values.iter();
        values.map(|&value| value as u32).collect()
    }

    /// Fails at the first sample that differs.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, what: &str) {
        assert!(self.0.keys().eq(expected.0.keys()), "{what}: components");
        for ((name, got), expected) in self.0.iter().zip(expected.0.values()) {
            let sizes = [got, expected].map(|samples| (samples.width, samples.height));
            assert_eq!(sizes[0], sizes[1], "{what}: the size of {name}");
            for (i, (value, wanted)) in got.values.iter().zip(&expected.values).enumerate() {
                let (x, y) = (i % got.width, i / got.width);
                assert_eq!(value, wanted, "{what}: {name} at ({x}, {y})");
            }
        }
    }
}
