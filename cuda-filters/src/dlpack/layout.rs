//! Finds a frame's planes in a DLPack tensor, by its type, shape and strides.

use dlpark::TensorRef;
use dlpark::ffi::{DLDataType, DLDataTypeCode};

use super::refusal;
use crate::describe::Encoding;
use crate::{FrameDesc, Result, TensorAxes, TensorLayout};

pub(super) struct Layout {
    desc: FrameDesc,
    tensor: TensorLayout,
}

impl Layout {
    pub fn of(desc: &FrameDesc) -> Result<Self> {
        let tensor = TensorLayout::of(desc).ok_or_else(|| {
            refusal(format_args!(
                "the planes of a {desc} frame have rows of different lengths"
            ))
        })?;
        Ok(Self {
            desc: *desc,
            tensor,
        })
    }

    pub fn shape(&self) -> &[usize] {
        self.tensor.shape()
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
        let planes = self.offsets_and_pitches(&strides).ok_or_else(|| {
            refusal(format_args!(
                "its strides are {strides:?}, but a frame's rows must have no gaps inside them, \
                 and rows and planes must follow each other"
            ))
        })?;
        let placed = |(offset, pitch): (usize, usize)| {
            let start = address.checked_add(offset as u64);
            let start = start.ok_or_else(|| refusal("its addresses overflow"))?;
            Ok((start, pitch))
        };
        planes.into_iter().map(placed).collect()
    }

    fn check_type_and_shape(&self, tensor: &TensorRef<'_>) -> Result<()> {
        let format = self.desc.format();
        if tensor.dtype() != self.data_type() {
            return Err(refusal(format_args!(
                "it holds {}, but {format} needs {}",
                type_name(tensor.dtype()),
                format.word_type()
            )));
        }
        let is_one = |length: &i64| *length == 1;
        let given = tensor.shape().iter().copied();
        let needed = self.shape().iter().map(|&length| length as i64);
        if !given.skip_while(is_one).eq(needed.skip_while(is_one)) {
            return Err(refusal(format_args!(
                "its shape is {:?}, but a {} frame is {:?}",
                tensor.shape(),
                self.desc,
                self.shape()
            )));
        }
        Ok(())
    }

    /// Each plane's offset and pitch in bytes, if a frame can have these strides.
    fn offsets_and_pitches(&self, strides: &[i64]) -> Option<Vec<(usize, usize)>> {
        let [outer, middle, _] = self.byte_strides(strides)?;
        let planes = 0..self.desc.format().plane_count();
        match self.tensor.axes() {
            TensorAxes::Interleaved => Some(vec![(0, outer)]),
            TensorAxes::Planar => Some(planes.map(|plane| (plane * outer, middle)).collect()),
            TensorAxes::Stacked => self.stacked_planes(outer),
        }
    }

    /// The planes of a tensor whose rows are `pitch` bytes apart. A plane with other rows than the
    /// tensor's, such as the chroma of `yuv420p`, can only be packed.
    fn stacked_planes(&self, pitch: usize) -> Option<Vec<(usize, usize)>> {
        let row_bytes = self.desc.planes().next()?.row_bytes;
        let is_packed = pitch == row_bytes;
        let mut offset = 0;
        let mut planes = Vec::new();
        for plane in self.desc.planes() {
            if !is_packed && plane.row_bytes != row_bytes {
                return None;
            }
            let pitch = if is_packed { plane.row_bytes } else { pitch };
            planes.push((offset, pitch));
            offset += plane.rows * pitch;
        }
        Some(planes)
    }

    /// The stride in bytes of each axis of the shape, if a frame can have them. Each times its axis's
    /// length fits in a `usize`.
    fn byte_strides(&self, strides: &[i64]) -> Option<[usize; 3]> {
        let word_bytes = self.desc.format().word_bytes() as usize;
        let row_axis = usize::from(self.tensor.axes() == TensorAxes::Planar);
        let mut given = strides.iter().rev();
        let mut bytes = [0; 3];
        // The bytes that the axes after this one reach over.
        let mut extent = word_bytes;
        for (axis, &length) in self.shape().iter().enumerate().rev() {
            // The stride of an axis of one element means nothing.
            bytes[axis] = match given.next().filter(|_| length > 1) {
                Some(&stride) => usize::try_from(stride).ok()?.checked_mul(word_bytes)?,
                None => extent,
            };
            let is_inside_a_row = axis > row_axis;
            if bytes[axis] < extent || (is_inside_a_row && bytes[axis] != extent) {
                return None;
            }
            extent += bytes[axis].checked_mul(length)? - bytes[axis];
        }
        Some(bytes)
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
