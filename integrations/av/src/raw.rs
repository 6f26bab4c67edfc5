//! Pointers to FFmpeg's structs that are known to be alive, and its dictionaries and strings.

use std::ffi::{CStr, CString, c_char};
use std::io;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use av_sys::{
    AV_DICT_IGNORE_SUFFIX, AV_INPUT_BUFFER_PADDING_SIZE, AVDictionary, AVDictionaryEntry, Field,
    OptionalField,
};

use crate::library::{av, major};
use crate::{Error, Result, log};

/// Access to the fields of a struct.
///
/// # Safety
///
/// `raw` must give a live `S` of the loaded FFmpeg, which no other thread is changing.
pub(crate) unsafe trait Fields<S> {
    fn raw(&self) -> *mut S;

    fn place<T>(&self, field: Field<S, T>) -> *mut T {
        field.of(self.raw(), major())
    }

    fn get<T: Copy>(&self, field: Field<S, T>) -> T {
        // SAFETY: the struct is alive, and has a `T` there in this version.
        unsafe { *self.place(field) }
    }

    /// The field's value, if this version has it.
    fn try_get<T: Copy>(&self, field: OptionalField<S, T>) -> Option<T> {
        // SAFETY: as in `get`.
        field.of(self.raw(), major()).map(|place| unsafe { *place })
    }

    /// The struct that a field points to, which FFmpeg keeps alive with this one.
    fn child<T>(&self, field: Field<S, *mut T>) -> Option<Borrowed<'_, T>> {
        // SAFETY: each such field that av-sys has is null, or holds a struct that this one owns.
        unsafe { Borrowed::new(self.get(field).cast_const()) }
    }

    /// A struct that lies inside this one.
    fn member<T>(&self, field: Field<S, T>) -> Borrowed<'_, T> {
        // SAFETY: the member is part of a live struct, so its address is not null.
        Borrowed(
            unsafe { NonNull::new_unchecked(self.place(field)) },
            PhantomData,
        )
    }

    /// # Safety
    ///
    /// FFmpeg must allow its user to set this field to this value, at this time.
    unsafe fn set<T>(&self, field: Field<S, T>, value: T) {
        // SAFETY: the struct is alive, and the caller vouches for the change.
        unsafe { self.place(field).write(value) }
    }

    /// As [`Self::set`], if this version has the field.
    unsafe fn try_set<T>(&self, field: OptionalField<S, T>, value: T) {
        if let Some(place) = field.of(self.raw(), major()) {
            // SAFETY: as in `set`.
            unsafe { place.write(value) }
        }
    }
}

/// A struct that something else keeps alive.
pub(crate) struct Borrowed<'a, S>(NonNull<S>, PhantomData<&'a S>);

impl<S> Clone for Borrowed<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Borrowed<'_, S> {}

impl<'a, S: 'a> Borrowed<'a, S> {
    /// `None` for a null pointer. Any other must be to an `S` that lives for `'a`.
    pub unsafe fn new(pointer: *const S) -> Option<Self> {
        NonNull::new(pointer.cast_mut()).map(|pointer| Self(pointer, PhantomData))
    }

    /// Each of `count` pointers from `first` on, which must be to structs that live for `'a`.
    pub unsafe fn list(first: *mut *mut S, count: u32) -> Vec<Self> {
        // SAFETY: the caller vouches for the list and its members.
        let member = |index| unsafe { Self::new(*first.add(index)) };
        (0..count as usize).filter_map(member).collect()
    }
}

// SAFETY: `new`'s caller vouched for the struct.
unsafe impl<S> Fields<S> for Borrowed<'_, S> {
    fn raw(&self) -> *mut S {
        self.0.as_ptr()
    }
}

/// A struct that is freed with this value.
pub(crate) struct Owned<S> {
    pointer: NonNull<S>,
    free: unsafe extern "C" fn(*mut *mut S),
}

impl<S> Owned<S> {
    /// Takes over a struct that `free` frees. A null pointer means that memory ran out.
    pub unsafe fn new(pointer: *mut S, free: unsafe extern "C" fn(*mut *mut S)) -> Result<Self> {
        let pointer = NonNull::new(pointer).ok_or_else(Error::out_of_memory)?;
        Ok(Self { pointer, free })
    }
}

// SAFETY: the struct lives until this value is dropped.
unsafe impl<S> Fields<S> for Owned<S> {
    fn raw(&self) -> *mut S {
        self.pointer.as_ptr()
    }
}

/// A struct that FFmpeg lets one thread use after another.
trait Movable {}

impl Movable for av_sys::AVBufferRef {}
impl Movable for av_sys::AVCodecContext {}
impl Movable for av_sys::AVFormatContext {}
impl Movable for av_sys::AVFrame {}
impl Movable for av_sys::AVIOContext {}
impl Movable for av_sys::AVPacket {}
impl Movable for av_sys::SwrContext {}

// SAFETY: this value is the struct's only owner, and the struct is tied to no thread.
unsafe impl<S: Movable> Send for Owned<S> {}

impl<S> Drop for Owned<S> {
    fn drop(&mut self) {
        // Some encoders print statistics as they close.
        // SAFETY: `new`'s caller gave up the struct, and named the function that frees it.
        log::catching(|| unsafe { (self.free)(&mut self.pointer.as_ptr()) });
    }
}

/// Options, by name.
pub(crate) struct Dictionary(pub *mut AVDictionary);

impl Dictionary {
    /// Of two values for one key, the later counts.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut dictionary = Self(ptr::null_mut());
        for (key, value) in pairs {
            // SAFETY: the dictionary is our own.
            unsafe { set_entry(&mut dictionary.0, key, value) }?;
        }
        Ok(dictionary)
    }

    pub fn entries(&self) -> Vec<(String, String)> {
        // SAFETY: the dictionary is our own.
        unsafe { entries(self.0) }
    }
}

impl Drop for Dictionary {
    fn drop(&mut self) {
        // SAFETY: the dictionary is our own, or null.
        unsafe { (av().av_dict_free)(&mut self.0) }
    }
}

/// `dictionary` must point to a dictionary that may be changed, or to null.
unsafe fn set_entry(dictionary: *mut *mut AVDictionary, key: &str, value: &str) -> Result<()> {
    let key = c_string(key)?;
    let value = c_string(value)?;
    // SAFETY: the caller vouches for the dictionary, and FFmpeg copies both strings.
    let set = || unsafe { (av().av_dict_set)(dictionary, key.as_ptr(), value.as_ptr(), 0) };
    log::call("set an option", set).map(drop)
}

/// As [`set_entry`], for each key and value.
pub(crate) unsafe fn set_entries(
    dictionary: *mut *mut AVDictionary,
    entries: &[(String, String)],
) -> Result<()> {
    // SAFETY: the caller vouches for the dictionary.
    entries
        .iter()
        .try_for_each(|(key, value)| unsafe { set_entry(dictionary, key, value) })
}

/// Removes `key`, if it is there. `dictionary` must point to a dictionary that may be changed, or to null.
pub(crate) unsafe fn remove_entry(dictionary: *mut *mut AVDictionary, key: &str) -> Result<()> {
    let key = c_string(key)?;
    // SAFETY: the caller vouches for the dictionary, and a null value removes the key.
    let remove = || unsafe { (av().av_dict_set)(dictionary, key.as_ptr(), ptr::null(), 0) };
    log::call("remove a tag", remove).map(drop)
}

/// The keys and values of a live dictionary. A null one has none.
pub(crate) unsafe fn entries(dictionary: *const AVDictionary) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut last = ptr::null();
    // SAFETY: the caller vouches for the dictionary, whose entries hold C strings.
    unsafe {
        let after =
            |last| (av().av_dict_get)(dictionary, c"".as_ptr(), last, AV_DICT_IGNORE_SUFFIX);
        while let Some(entry) = Borrowed::new(after(last)) {
            let key = entry.get(AVDictionaryEntry::key);
            let value = entry.get(AVDictionaryEntry::value);
            found.push((text(key), text(value)));
            last = entry.raw();
        }
    }
    found
}

/// The value of `key`, in either case.
pub(crate) fn lookup<'a>(entries: &'a [(String, String)], key: &str) -> Option<&'a str> {
    let found = entries
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case(key));
    found.map(|(_, value)| value.as_str())
}

/// The `count` values from `first` on, which must stay as they are for `'a`. A null pointer gives none.
pub(crate) unsafe fn slice_at<'a, T>(first: *mut T, count: usize) -> &'a [T] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: the caller vouches for the values.
    unsafe { std::slice::from_raw_parts(first, count) }
}

/// A copy of `bytes` with the zeros after it that FFmpeg's parsers need. FFmpeg must take it over.
pub(crate) fn padded_copy(bytes: &[u8]) -> Result<*mut u8> {
    // SAFETY: the new memory is longer than `bytes`.
    unsafe {
        let copy = (av().av_mallocz)(bytes.len() + AV_INPUT_BUFFER_PADDING_SIZE as usize);
        let copy = NonNull::new(copy.cast::<u8>()).ok_or_else(Error::out_of_memory)?;
        copy.as_ptr()
            .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(copy.as_ptr())
    }
}

/// A copy of a C string. A null pointer gives an empty one.
pub(crate) unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the string.
    unsafe { CStr::from_ptr(string) }
        .to_string_lossy()
        .into_owned()
}

pub(crate) fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    Ok(CString::new(bytes).map_err(io::Error::from)?)
}
