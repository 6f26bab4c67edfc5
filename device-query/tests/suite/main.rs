//! device-query's tests, in one executable. Those marked as needing a GPU run with `--ignored`.

mod attributes;
mod check;
mod library;
mod nvidia_smi;
mod program;
mod report;
mod search;
