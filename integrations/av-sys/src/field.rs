//! What differs among FFmpeg's major versions, as data.

use std::marker::PhantomData;

const MAJORS: usize = 5;

/// One of the major versions that the bindings serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Major(usize);

impl Major {
    /// All of them, from the oldest to the newest.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..MAJORS).map(Self)
    }

    /// The major version of libavformat and libavcodec.
    pub fn number(self) -> u32 {
        crate::LIBAVFORMAT_VERSION_MAJOR.at(self)
    }
}

/// A value for each major version.
#[derive(Clone, Copy, Debug)]
pub struct ByMajor<T>(pub(crate) [T; MAJORS]);

impl<T: Copy> ByMajor<T> {
    /// The value in one version.
    pub fn at(self, major: Major) -> T {
        self.0[major.0]
    }
}

/// A field of type `T` in the struct `S`.
pub struct Field<S, T> {
    offsets: ByMajor<usize>,
    types: PhantomData<fn(S) -> T>,
}

impl<S, T> Field<S, T> {
    pub(crate) const fn new(offsets: [usize; MAJORS]) -> Self {
        Self {
            offsets: ByMajor(offsets),
            types: PhantomData,
        }
    }

    /// The field's address in a struct that the libraries of `major` made.
    pub fn of(self, owner: *mut S, major: Major) -> *mut T {
        owner.wrapping_byte_add(self.offsets.at(major)).cast()
    }
}

/// A field that only some major versions have.
pub struct OptionalField<S, T> {
    offsets: ByMajor<Option<usize>>,
    types: PhantomData<fn(S) -> T>,
}

impl<S, T> OptionalField<S, T> {
    pub(crate) const fn new(offsets: [Option<usize>; MAJORS]) -> Self {
        Self {
            offsets: ByMajor(offsets),
            types: PhantomData,
        }
    }

    /// As [`Field::of`], or `None` if that version lacks the field.
    pub fn of(self, owner: *mut S, major: Major) -> Option<*mut T> {
        Some(owner.wrapping_byte_add(self.offsets.at(major)?).cast())
    }
}
