//! The workspace's README and the pages of `docs/`, so that their Rust snippets are doctests.
//! The README of each library is that library's own documentation, and is tested there.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
