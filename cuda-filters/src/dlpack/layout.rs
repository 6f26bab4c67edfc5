//! The tensor that a frame is.

use dlpark::TensorRef;
use dlpark::ffi::{DLDataType, DLDataTypeCode};

use super::refusal;
use crate::describe::Encoding;
use crate::{FrameDesc, Result};

/// How a frame's words are arranged along a tensor's axes.
#[derive(Clone, Copy, PartialEq)]
enum Axes {
    /// Rows, pixels, channels.
    Interleaved,
    /// Planes, rows, pixels.
    Planar,
    /// The rows of one plane after another's, then the words of a row.
    Stacked,
}

pub(super) struct Layout {
    desc: FrameDesc,
    axes: Axes,
    /// For [`Axes::Stacked`], the first is 1.
    shape: [usize; 3],
}

impl Layout {
    pub fn of(desc: &FrameDesc) -> Result<Self> {
        let (format, sizes) = (desc.format(), Vec::from_iter(desc.planes()));
        let word_bytes = format.word_bytes() as usize;
        let channels = |plane| format.plane_group(plane).0 as usize / word_bytes;
        let (rows, words) = (sizes[0].rows, sizes[0].row_bytes / word_bytes);
        let is_like_the_first = |plane: usize| channels(plane) == 1 && sizes[plane] == sizes[0];
        let (axes, shape) = if (0..sizes.len()).all(is_like_the_first) {
            (Axes::Planar, [sizes.len(), rows, words])
        } else if sizes.len() == 1 {
            (Axes::Interleaved, [rows, words / channels(0), channels(0)])
        } else if sizes
            .iter()
            .all(|size| size.row_bytes == sizes[0].row_bytes)
        {
            (
                Axes::Stacked,
                [1, sizes.iter().map(|size| size.rows).sum(), words],
            )
        } else {
            return Err(refusal(format_args!(
                "the planes of a {} {format} frame have rows of different lengths",
                desc.size()
            )));
        };
        Ok(Self {
            desc: *desc,
            axes,
            shape,
        })
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[usize::from(self.axes == Axes::Stacked)..]
    }

    pub fn data_type(&self) -> DLDataType {
        let format = self.desc.format();
        let code = match format.encoding() {
            Encoding::Integer => DLDataTypeCode::UINT,
            Encoding::Half | Encoding::Float => DLDataTypeCode::FLOAT,
            Encoding::BFloat => DLDataTypeCode::BFLOAT,
        };
        DLDataType::scalar(code, 8 * format.word_bytes() as u8)
    }

    /// The address and pitch of each plane, in a tensor whose first element is at `address`.
    /// No two rows overlap.
    pub fn planes(&self, tensor: &TensorRef<'_>, address: u64) -> Result<Vec<(u64, usize)>> {
        self.check_type_and_shape(tensor)?;
        let strides = tensor.strides_or_compact().map_err(refusal)?;
        let [outer, middle] = self.byte_strides(&strides).ok_or_else(|| {
            refusal(format_args!(
                "its strides are {strides:?}, but a frame's rows must have no gaps inside them, \
                 and rows and planes must follow each other"
            ))
        })?;
        let mut rows_above = 0;
        let plane = |(index, size): (usize, crate::PlaneSize)| {
            let (offset, pitch) = match self.axes {
                Axes::Interleaved => (0, outer),
                Axes::Planar => (index * outer, middle),
                Axes::Stacked => (rows_above * middle, middle),
            };
            rows_above += size.rows;
            let start = address.checked_add(offset as u64);
            Ok((
                start.ok_or_else(|| refusal("its addresses overflow"))?,
                pitch,
            ))
        };
        self.desc.planes().enumerate().map(plane).collect()
    }

    fn check_type_and_shape(&self, tensor: &TensorRef<'_>) -> Result<()> {
        let (format, given, needed) = (self.desc.format(), tensor.dtype(), self.data_type());
        if given != needed {
            let (given, needed) = (type_name(given), type_name(needed));
            return Err(refusal(format_args!(
                "it holds {given}, but {format} needs {needed}"
            )));
        }
        let given = tensor
            .shape()
            .iter()
            .copied()
            .skip_while(|&length| length == 1);
        let needed = self.shape.map(|length| length as i64).into_iter();
        if !given.eq(needed.skip_while(|&length| length == 1)) {
            return Err(refusal(format_args!(
                "its shape is {:?}, but a {} {format} frame is {:?}",
                tensor.shape(),
                self.desc.size(),
                self.shape()
            )));
        }
        Ok(())
    }

    /// The strides of the first two axes, if a frame can have them. Each times its axis's length
    /// fits in a `usize`.
    fn byte_strides(&self, strides: &[i64]) -> Option<[usize; 2]> {
        let word_bytes = self.desc.format().word_bytes() as usize;
        let (mut given, mut bytes) = (strides.iter().rev(), [0; 3]);
        // The bytes that the axes after this one reach over.
        let mut extent = word_bytes;
        for axis in [2, 1, 0] {
            let (length, stride) = (self.shape[axis], given.next());
            // The stride of an axis of one element means nothing.
            bytes[axis] = match stride.filter(|_| length > 1) {
                Some(&stride) => usize::try_from(stride).ok()?.checked_mul(word_bytes)?,
                None => extent,
            };
            let is_inside_a_row = axis == 2 || (axis == 1 && self.axes == Axes::Interleaved);
            if bytes[axis] < extent || (is_inside_a_row && bytes[axis] != extent) {
                return None;
            }
            extent += bytes[axis].checked_mul(length)? - bytes[axis];
        }
        Some([bytes[0], bytes[1]])
    }
}

fn type_name(data_type: DLDataType) -> String {
    let DLDataType { code, bits, lanes } = data_type;
    match (code, lanes) {
        (DLDataTypeCode::INT, 1) => format!("int{bits}"),
        (DLDataTypeCode::UINT, 1) => format!("uint{bits}"),
        (DLDataTypeCode::FLOAT, 1) => format!("float{bits}"),
        (DLDataTypeCode::BFLOAT, 1) => format!("bfloat{bits}"),
        _ => format!("{lanes} lanes of {bits} bits with type code {}", code.0),
    }
}
