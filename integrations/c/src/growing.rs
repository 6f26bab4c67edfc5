//! Structs that start with their own size, so that a caller may have an older or a newer header.
//!
//! A member that the caller's struct lacks is taken as zero. One that this library lacks must be zero.

use std::slice;

use crate::{CUFRAME_ERROR_UNSUPPORTED, Failure, Result, not_null};

/// No struct will ever be longer, so a larger size is one that was never set.
const MOST_BYTES: usize = 4096;

/// # Safety
///
/// The type must be `repr(C)`, start with its size as a `usize`, and be valid with any bytes.
pub(crate) unsafe trait Growing: Copy + Default {
    /// Its size in the first release.
    const LEAST_BYTES: usize;
}

/// # Safety
///
/// `given` must be null, or point to as many bytes as its first member says.
pub(crate) unsafe fn read<T: Growing>(given: *const T, role: &str) -> Result<T> {
    let given = not_null(given.cast_mut(), role)?.cast::<u8>().as_ptr();
    // SAFETY: every version of the struct starts with its size.
    let size = unsafe { given.cast::<usize>().read() };
    if !(T::LEAST_BYTES..=MOST_BYTES).contains(&size) {
        return Err(Failure::invalid(format!(
            "the struct_size of {role} is {size}, but the struct has {} bytes",
            size_of::<T>()
        )));
    }
    let known = size.min(size_of::<T>());
    let mut value = T::default();
    // SAFETY: the caller vouches for `size` bytes, and a `T` may hold any.
    let unknown = unsafe {
        given.copy_to_nonoverlapping((&raw mut value).cast(), known);
        slice::from_raw_parts(given.add(known), size - known)
    };
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(Failure {
            status: CUFRAME_ERROR_UNSUPPORTED,
            message: format!(
                "a member past byte {known} of {role} is set, and libcuframe {} does not know that member",
                env!("CARGO_PKG_VERSION")
            ),
        });
    }
    Ok(value)
}

/// Reads an array, whose stride is the size that its structs give.
///
/// # Safety
///
/// Unless `count` is zero, `first` must be null or point to that many structs, each as [`read`] needs.
pub(crate) unsafe fn read_array<T: Growing>(
    first: *const T,
    count: usize,
    role: &str,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mut given = first;
    for _ in 0..count {
        // SAFETY: the caller vouches for the struct, which starts with its size and is followed by the next.
        unsafe {
            values.push(read(given, role)?);
            given = given.byte_add(given.cast::<usize>().read());
        }
    }
    Ok(values)
}

/// Writes the members that both sides know.
///
/// # Safety
///
/// [`read`] must have taken `place`, and it must be writable.
pub(crate) unsafe fn write<T: Growing>(place: *mut T, value: &T) {
    // SAFETY: the place has as many bytes as its first member says.
    unsafe {
        let known = place.cast::<usize>().read().min(size_of::<T>());
        let bytes = std::ptr::from_ref(value).cast::<u8>();
        bytes.copy_to_nonoverlapping(place.cast(), known);
    }
}
