//! Levels and matrices, from the equations of ITU-R BT.601, BT.709 and BT.2020.

use crate::testing::Job;
use crate::testing::formats::{Number, Storage};
use crate::{Color, FieldOrder, Matrix, Range, Size};

/// What the numbers on one side of a job mean.
struct Side {
    storage: Storage,
    range: Range,
    matrix: Matrix,
}

pub(super) struct Colors {
    source: Side,
    output: Side,
    is_flattened: bool,
    carries_unused_bits: bool,
}

pub fn usual_matrix(size: Size) -> Matrix {
    match (size.width, size.height) {
        (..1280, ..=576) => Matrix::Bt601,
        _ => Matrix::Bt709,
    }
}

impl Colors {
    pub fn of(job: &Job) -> Self {
        let (from, to) = (Storage::of(job.source), Storage::of(job.output));
        let usual_range = |storage: &Storage| {
            if storage.has('u') {
                Range::Limited
            } else {
                Range::Full
            }
        };
        let in_range = job.in_range.unwrap_or(usual_range(&from));
        let in_matrix = job.in_matrix.unwrap_or(usual_matrix(job.size));
        let kept_range = (from.colors() == to.colors()).then_some(in_range);
        let kept_matrix = from.has('u').then_some(in_matrix);
        let gray_matrix = (to.colors() == "y").then_some(Matrix::Bt601);
        Self {
            output: Side {
                range: job.out_range.or(kept_range).unwrap_or(usual_range(&to)),
                matrix: job
                    .out_matrix
                    .or(kept_matrix)
                    .or(gray_matrix)
                    .unwrap_or(usual_matrix(job.output_size())),
                storage: to,
            },
            source: Side {
                storage: from,
                range: in_range,
                matrix: in_matrix,
            },
            is_flattened: job.flattens(),
            carries_unused_bits: job.source == job.output
                && !job.is_non_linear()
                && (!job.deinterlaces || job.fields == FieldOrder::Progressive)
                && job.edges.is_none()
                && job.scaled_size() == job.cropped_size(),
        }
    }

    pub fn keeps_matrix(&self) -> bool {
        self.source.matrix == self.output.matrix
    }

    /// An output component as shares of the source's components, and a constant.
    pub fn shares(&self, name: char) -> (Vec<(char, f64)>, f64) {
        match name {
            'a' if self.source.storage.has('a') && !self.is_flattened => (vec![('a', 1.0)], 0.0),
            'x' if self.carries_unused_bits => (vec![('x', 1.0)], 0.0),
            'a' | 'x' => (Vec::new(), 1.0),
            _ => {
                let inputs = self.source.storage.colors().chars();
                let share = |input| {
                    (
                        input,
                        self.output.component(name, self.source.rgb_of(input)),
                    )
                };
                (
                    inputs
                        .map(share)
                        .filter(|(_, share)| share.abs() > 1e-12)
                        .collect(),
                    0.0,
                )
            }
        }
    }

    pub fn fill(&self, name: char, color: Color) -> f64 {
        let [r, g, b, a] = color.0.map(|code| f64::from(code) / 255.0);
        match name {
            'a' => a,
            'x' => 1.0,
            _ => self.output.component(name, [r, g, b]),
        }
    }

    /// The colour of the source's components at these values.
    pub fn source_rgb(&self, values: impl Iterator<Item = (char, f64)>) -> [f64; 3] {
        values.fold([0.0; 3], |rgb, (name, value)| {
            let unit = self.source.rgb_of(name);
            [0, 1, 2].map(|c| rgb[c] + value * unit[c])
        })
    }

    pub fn output_value(&self, name: char, rgb: [f64; 3]) -> f64 {
        self.output.component(name, rgb)
    }

    pub fn source_levels(&self, name: char) -> (f64, f64) {
        self.source.levels(name)
    }

    pub fn output_levels(&self, name: char) -> (f64, f64) {
        self.output.levels(name)
    }
}

impl Side {
    /// The code of the value 0, and the codes from there to the value 1.
    fn levels(&self, name: char) -> (f64, f64) {
        if self.storage.number != Number::Integer {
            return (0.0, 1.0);
        }
        let codes = 2f64.powi(self.storage.depth_of(name) as i32);
        match (name, self.range) {
            ('u' | 'v', Range::Full) => (codes / 2.0, codes - 1.0),
            ('u' | 'v', Range::Limited) => (codes / 2.0, codes * (240.0 - 16.0) / 256.0),
            ('a' | 'x', _) | (_, Range::Full) => (0.0, codes - 1.0),
            (_, Range::Limited) => (codes / 16.0, codes * (235.0 - 16.0) / 256.0),
        }
    }

    fn luma_weights(&self) -> [f64; 3] {
        match self.matrix {
            Matrix::Bt601 => [0.299, 0.587, 0.114],
            Matrix::Bt709 => [0.2126, 0.7152, 0.0722],
            Matrix::Bt2020 => [0.2627, 0.6780, 0.0593],
            Matrix::Fcc => [0.30, 0.59, 0.11],
            Matrix::Smpte240m => [0.212, 0.701, 0.087],
        }
    }

    fn component(&self, name: char, [r, g, b]: [f64; 3]) -> f64 {
        let [kr, kg, kb] = self.luma_weights();
        let y = kr * r + kg * g + kb * b;
        match name {
            'r' => r,
            'g' => g,
            'b' => b,
            'u' => 0.5 * (b - y) / (1.0 - kb),
            'v' => 0.5 * (r - y) / (1.0 - kr),
            _ => y,
        }
    }

    /// The colour whose component `name` is 1, and whose others are 0.
    fn rgb_of(&self, name: char) -> [f64; 3] {
        let is = |other| f64::from(name == other);
        if self.storage.has('r') {
            return ['r', 'g', 'b'].map(is);
        }
        let [kr, kg, kb] = self.luma_weights();
        let y = is('y');
        let r = y + 2.0 * (1.0 - kr) * is('v');
        let b = y + 2.0 * (1.0 - kb) * is('u');
        [r, (y - kr * r - kb * b) / kg, b]
    }
}
