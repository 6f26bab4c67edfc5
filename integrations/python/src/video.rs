//! A video file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use media::Selection;
use media::av::IndexedVideo;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::error::{named, wrong};

/// A call that blocks looks for Ctrl-C this often.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// A video's count of frames, its height and width, its usual rate and its duration.
type Facts = (usize, (u32, u32), Option<f64>, f64);

#[pyclass(frozen, module = "cuframe._native")]
pub struct Video(pub media::Video);

#[pymethods]
impl Video {
    /// `source` is a whole file as bytes, or a path.
    #[new]
    fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(match source.is_instance_of::<PyBytes>() {
            true => media::Video::from_bytes(source.extract::<PyBackedBytes>()?),
            false => media::Video::from_path(source.extract::<PathBuf>()?),
        }))
    }

    #[getter]
    fn is_open(&self) -> bool {
        self.0.opened().is_some()
    }

    fn facts(&self, py: Python<'_>) -> PyResult<Facts> {
        let index = self.open(py)?;
        let size = self.0.size().map_err(|error| named(&self.0, &error))?;
        Ok((
            index.times().len(),
            (size.height, size.width),
            index.frame_rate().map(|rate| rate.value()),
            index.duration().seconds(),
        ))
    }

    fn times(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        Ok(self
            .open(py)?
            .times()
            .iter()
            .map(|time| time.seconds())
            .collect())
    }

    fn numbers(&self, kind: &str, values: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
        let numbers = selection(kind, values)?.numbers(self.open(values.py())?);
        numbers.map_err(|error| named(&self.0, &error))
    }
}

impl Video {
    fn open(&self, py: Python<'_>) -> PyResult<&Arc<IndexedVideo>> {
        let mut interruption = None;
        let mut last_look = Instant::now();
        let goes_on = || {
            if last_look.elapsed() > SIGNAL_INTERVAL {
                interruption = Python::attach(|py| py.check_signals()).err();
                last_look = Instant::now();
            }
            interruption.is_none()
        };
        let opened = py.detach(|| self.0.open_while(goes_on));
        match interruption {
            Some(interruption) => Err(interruption),
            None => opened.map_err(|error| named(&self.0, &error)),
        }
    }
}

/// A selection as the package's `Clip` holds it.
pub fn selection(kind: &str, values: &Bound<'_, PyAny>) -> PyResult<Selection> {
    Ok(match kind {
        "numbers" => Selection::Numbers(values.extract()?),
        "times" => Selection::Times(values.extract()?),
        "count" => Selection::Spread(values.extract()?),
        "fps" => Selection::Rate(values.extract()?),
        _ => {
            return Err(wrong(
                "a clip",
                format_args!("'{kind}' is no way to choose frames"),
            ));
        }
    })
}
