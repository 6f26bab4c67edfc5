//! Masks of labels, read as pictures whose samples the nearest resampler moves unchanged.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use cuda_filters::{PixelFormat, RegionFilter};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::array::{Array, Axis, TYPES};
use crate::error::{chosen, raised};
use crate::limits::check_counts;
use crate::picture::{Picture, Unfit};
use crate::place::Call;
use crate::settings::Settings;

/// The filters of one `Preprocess`, by their format and padding. None is dropped, as a CUDA graph may
/// hold its kernels.
pub type Filters = HashMap<(PixelFormat, [u16; 4]), Arc<RegionFilter>>;

/// A type of labels, and the format whose pixel has as many bytes.
pub struct Labels<'a> {
    element_type: &'a str,
    format: PixelFormat,
}

impl<'a> Labels<'a> {
    pub fn of_type(element_type: &'a str) -> PyResult<Self> {
        let types = TYPES.map(|(name, _, bits)| (name, bits));
        let format = match chosen("masks", element_type, &types)? {
            8 => PixelFormat::GRAY,
            16 => PixelFormat::GRAY16LE,
            32 => PixelFormat::RGBA,
            _ => PixelFormat::RGBA64LE,
        };
        Ok(Self {
            element_type,
            format,
        })
    }

    /// The filter that pads with the label whose bits are `pad`.
    pub fn filter(
        &self,
        settings: &Settings,
        pad: u64,
        filters: &mut Filters,
    ) -> PyResult<Arc<RegionFilter>> {
        let bits = 8 * self.format.word_bytes();
        let samples = [0, 1, 2, 3].map(|n| ((pad >> (n * bits)) % (1 << bits)) as u16);
        if let Some(filter) = filters.get(&(self.format, samples)) {
            return Ok(filter.clone());
        }
        let slots = settings.slots_for_labels(self.format)?;
        let filter = RegionFilter::new(&slots.with_pad_samples(samples)).map_err(raised)?;
        let filter = Arc::new(filter);
        filters.insert((self.format, samples), filter.clone());
        Ok(filter)
    }

    /// `masks` is a list of arrays, or one array of three axes.
    pub fn read(&self, call: &mut Call, masks: &Bound<'_, PyAny>) -> PyResult<Vec<Picture>> {
        let Ok(list) = masks.cast::<PyList>() else {
            return call.read_batch("masks", masks, 3, |mask| self.as_picture(mask));
        };
        check_counts(list.len(), 0)?;
        let read = |(index, mask)| {
            let name = format_args!("masks[{index}]");
            call.read(name, &[mask], |arrays| self.as_picture(&arrays[0]))
        };
        list.iter().enumerate().map(read).collect()
    }

    fn as_picture(&self, mask: &Array) -> Result<Picture, Unfit> {
        if mask.element_type != self.element_type {
            return Err(Unfit::Wrong(format!(
                "it holds {}, but the first mask holds {}",
                mask.element_type, self.element_type
            )));
        }
        let mut pixels = match mask.shape()[..] {
            [_, _] => mask.clone(),
            [1, _, _] => mask.at(0),
            _ => {
                return Err(Unfit::Wrong(format!(
                    "a mask is (H, W) or (1, H, W), but this has the shape {:?}",
                    mask.shape()
                )));
            }
        };
        pixels.element_type = self.format.word_type();
        pixels.element_bytes = self.format.word_bytes() as usize;
        pixels.axes.push(Axis {
            length: mask.element_bytes / pixels.element_bytes,
            stride_bytes: pixels.element_bytes as isize,
        });
        Picture::of_format(slice::from_ref(&pixels), self.format)
    }
}
