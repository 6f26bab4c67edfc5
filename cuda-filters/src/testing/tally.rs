//! Counts the kernels that run a table of jobs, so that a GPU's log says what was tested.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use crate::KernelKind;
use crate::cache::lock;

/// Clones count together. Dropping the last one prints the counts, if there are any.
#[derive(Clone)]
pub struct Tally(Arc<Counts>);

struct Counts {
    table: &'static str,
    runs: Mutex<BTreeMap<String, usize>>,
}

impl Tally {
    pub fn new(table: &'static str) -> Self {
        Self(Arc::new(Counts {
            table,
            runs: Mutex::default(),
        }))
    }

    pub fn add(&self, kernels: &[KernelKind]) {
        let mut runs = lock(&self.0.runs);
        for kernel in kernels {
            *runs.entry(format!("{kernel:?}")).or_default() += 1;
        }
    }
}

impl Drop for Counts {
    fn drop(&mut self) {
        let runs = lock(&self.runs);
        if !runs.is_empty() {
            let mut counts = runs
                .iter()
                .map(|(kernel, runs)| format!("{kernel} x{runs}"));
            let line = format!("kernels: {}: {}\n", self.table, counts.join(", "));
            // The test harness would hide what `eprintln!` prints.
            _ = io::stderr().write_all(line.as_bytes());
        }
    }
}
