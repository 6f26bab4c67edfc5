//! A frame's format and colour tags, by their names in a chain.

use cuda_filters::{Chain, ColorTags, FrameDesc, Op, PixelFormat, Primaries, Transfer};
use pyo3::prelude::*;

use crate::error::wrong;

/// Each tag's name in `Frame`, and its option in `setparams`.
const TAGS: [(&str, &str); 6] = [
    ("matrix", "colorspace"),
    ("range", "range"),
    ("siting", "chroma_location"),
    ("primaries", "color_primaries"),
    ("transfer", "color_trc"),
    ("alpha", "alpha_mode"),
];

pub type TagNames = [Option<String>; TAGS.len()];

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
        let named = FrameDesc::from_names(format.unwrap_or("gray"), "1x1");
        let mut desc = named.map_err(|error| wrong("format", error))?;
        for ((argument, option), value) in TAGS.iter().zip(tags) {
            let Some(value) = value else { continue };
            if !value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                return Err(wrong(argument, format_args!("'{value}' is no name")));
            }
            let tagged = || {
                let chain: Chain = format!("setparams={option}={value}").parse()?;
                let ops = chain.ops(&desc)?;
                ops.iter()
                    .try_fold(desc, |desc, op| Op::describe(op, &desc))
            };
            desc = tagged().map_err(|error| wrong(argument, error))?;
        }
        Ok(Self {
            format: format.map(|_| desc.format()),
            tags: desc.tags(),
        })
    }
}

/// The names that [`Description::new`] reads as `tags`.
pub fn names_of(tags: &ColorTags) -> TagNames {
    fn variant(tag: Option<impl std::fmt::Debug>) -> Option<String> {
        tag.map(|tag| format!("{tag:?}").to_lowercase())
    }
    let primaries = tags.primaries.map(|primaries| match primaries {
        Primaries::BT709 => "bt709".to_owned(),
        Primaries::BT2020 => "bt2020".to_owned(),
        Primaries::DISPLAY_P3 => "p3".to_owned(),
        Primaries(number) => number.to_string(),
    });
    let transfer = tags.transfer.map(|transfer| match transfer {
        Transfer::BT709 | Transfer::LINEAR | Transfer::SRGB | Transfer::PQ | Transfer::HLG => {
            transfer.to_string().to_lowercase().replace('.', "")
        }
        Transfer(number) => number.to_string(),
    });
    [
        variant(tags.matrix),
        variant(tags.range),
        variant(tags.siting),
        primaries,
        transfer,
        variant(tags.alpha),
    ]
}
