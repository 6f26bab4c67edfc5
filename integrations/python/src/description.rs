//! A frame's format and colour tags, by their names in a chain.

use std::borrow::Cow;

use cuda_filters::{
    AlphaMode, ChromaSiting, ColorTags, Matrix, PixelFormat, Primaries, Range, Transfer,
};
use pyo3::prelude::*;

use crate::error::wrong;

/// The matrix, range, siting, primaries, transfer and alpha, as `TAGS` in `_frame.py` orders them.
pub type TagNames = [Option<String>; 6];

/// All that a `Frame` says of its arrays. With no format, they are RGB or gray by their shape.
#[pyclass(frozen, module = "cuframe._native")]
pub struct Description {
    pub format: Option<PixelFormat>,
    pub tags: ColorTags,
}

#[pymethods]
impl Description {
    #[new]
    fn new(format: Option<&str>, tags: TagNames) -> PyResult<Self> {
        let named = format.map(PixelFormat::parse_with_range).transpose();
        let (format, implied_range) = named.map_err(|error| wrong("format", error))?.unzip();
        let [matrix, range, siting, primaries, transfer, alpha] = tags;
        let mut tags = ColorTags::default();
        tags.matrix = read_tag("matrix", matrix, Matrix::from_name)?;
        tags.range = read_tag("range", range, Range::from_name)?.or(implied_range.flatten());
        tags.siting = read_tag("siting", siting, ChromaSiting::from_name)?;
        tags.primaries = read_tag("primaries", primaries, Primaries::from_name)?;
        tags.transfer = read_tag("transfer", transfer, Transfer::from_name)?;
        tags.alpha = read_tag("alpha", alpha, AlphaMode::from_name)?;
        Ok(Self { format, tags })
    }
}

fn read_tag<T>(
    argument: &str,
    name: Option<String>,
    from_name: fn(&str) -> cuda_filters::Result<Option<T>>,
) -> PyResult<Option<T>> {
    name.map_or(Ok(None), |name| from_name(&name))
        .map_err(|error| wrong(argument, error))
}

/// The names that [`Description::new`] reads as `tags`.
pub fn names_of(tags: &ColorTags) -> TagNames {
    [
        tags.matrix.map(Matrix::name).map(String::from),
        tags.range.map(Range::name).map(String::from),
        tags.siting.map(ChromaSiting::name).map(String::from),
        tags.primaries.map(Primaries::name).map(Cow::into_owned),
        tags.transfer.map(Transfer::name).map(Cow::into_owned),
        tags.alpha.map(AlphaMode::name).map(String::from),
    ]
}
