//! What to compile.

use std::borrow::Cow;
use std::fmt::Display;

use super::{Digest, digest};
use crate::Result;

type Text = Cow<'static, str>;

/// CUDA C++ source, with everything that decides what it compiles to.
///
/// NVRTC has no standard headers. Files that it finds on disk through an `-I` option are not part
/// of the cache key, so give headers that may change to [`header`](Self::header).
///
/// ```
/// # use cuda_core::Program;
/// let program = Program::new("scale.cu", include_str!("../../examples/saxpy.cu"))
///     .header("config.cuh", "constexpr int TILE = 32;")
///     .define("CHANNELS", 3)
///     .option("--std=c++17");
/// assert_eq!(program.name(), "scale.cu");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub(super) name: Text,
    pub(super) source: Text,
    pub(super) headers: Vec<(Text, Text)>,
    pub(super) options: Vec<Text>,
    pub(super) name_expressions: Vec<Text>,
    pub(super) is_split: bool,
}

impl Program {
    /// A program whose messages will call its source `name`.
    pub fn new(name: impl Into<Text>, source: impl Into<Text>) -> Self {
        Self {
            name: name.into(),
            source: source.into(),
            headers: Vec::new(),
            options: Vec::new(),
            name_expressions: Vec::new(),
            is_split: false,
        }
    }

    /// Adds a header that `#include "name"` finds. Each needs a name of its own.
    #[must_use]
    pub fn header(mut self, name: impl Into<Text>, source: impl Into<Text>) -> Self {
        self.headers.push((name.into(), source.into()));
        self
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(self, name: &str, value: impl Display) -> Self {
        self.option(format!("-D{name}={value}"))
    }

    /// Adds one NVRTC option, such as `--fmad=false`. The architecture is set when compiling.
    #[must_use]
    pub fn option(mut self, option: impl Into<Text>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Instantiates a C++ name, such as `scale<float, 3>` or `&table`, so that a module finds it by
    /// the same text.
    #[must_use]
    pub fn name_expression(mut self, expression: impl Into<Text>) -> Self {
        self.name_expressions.push(expression.into());
        self
    }

    /// Lets NVRTC 12.6 and later optimise its functions on several threads. A program with several
    /// long functions then compiles sooner.
    #[must_use]
    pub fn split_compile(mut self) -> Self {
        self.is_split = true;
        self
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn digest(&self) -> Result<Digest> {
        let Self {
            name,
            source,
            headers,
            options,
            name_expressions,
            is_split,
        } = self;
        digest(&(
            "program",
            name,
            source,
            headers,
            options,
            name_expressions,
            is_split,
        ))
    }
}
