//! The arguments `matrices`, `quads` and `index`, as warps.

use cuda_core::{DeviceRef, Pod, Stream};
use cuda_filters::{Error, Region, Result, Warp, WarpList};
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::{raised, wrong};
use crate::limits::check_rows;
use crate::picture::host_bytes;
use crate::place::{Call, Place};
use crate::target::{Slots, Target};
use crate::task::{List, Output, Plan, WHOLE};

/// The addresses of matrices on a GPU, and of their sources' indices.
pub struct GpuWarps {
    pub count: usize,
    matrices: u64,
    rows: usize,
    sources: Option<u64>,
}

impl GpuWarps {
    /// The arrays must be ready on `stream`, and stay borrowed until its work is done.
    pub unsafe fn on<'a>(&self, stream: &'a Stream) -> Result<WarpList<'a>> {
        // SAFETY: the caller vouches for the array, which has an index for each matrix.
        let sources = |address| unsafe { DeviceRef::from_raw(stream, address, self.count) };
        let length = self.count * self.rows * 3;
        Ok(WarpList::Device {
            // SAFETY: the caller vouches for the array, which has this length.
            matrices: unsafe { DeviceRef::from_raw(stream, self.matrices, length) }?,
            rows: self.rows,
            sources: self.sources.map(sources).transpose()?,
        })
    }
}

pub fn read_matrices(
    call: &mut Call,
    pictures: usize,
    matrices: &Bound<'_, PyAny>,
    index: Option<&Bound<'_, PyAny>>,
    are_on_gpu: bool,
    output: &Output<'_, '_>,
) -> PyResult<Plan> {
    let place = (!are_on_gpu).then_some(&Place::Host);
    let matrices = call.borrow("matrices", matrices, place)?;
    let [count, rows @ (2 | 3), 3] = matrices.shape()[..] else {
        return Err(misshapen("matrices", &matrices, "(N, 2, 3) or (N, 3, 3)"));
    };
    check_count("matrices", count, pictures, index.is_some())?;
    let shape = [count, rows, 3];
    if place.is_none() && call.place.gpu().is_some() {
        let matrices = matrices.readable("matrices", &shape, "float32")?;
        let borrow = |index| {
            let index = call.borrow("index", index, None)?;
            index.readable("index", &[count], "int32")
        };
        let warps = GpuWarps {
            count,
            matrices: matrices.start,
            rows,
            sources: index.map(borrow).transpose()?.map(|index| index.start),
        };
        return Ok(Plan {
            list: List::GpuWarps(warps),
            target: Target::Warped(Slots::borrow(call, count, output)?, Vec::new()),
        });
    }
    let sources = read_index(call, index, count, pictures)?;
    let matrices: Vec<[f64; 3]> = copied("matrices", &matrices, &shape, "float64")?;
    let warp = |(source, matrix): (usize, &[[f64; 3]])| {
        let last = matrix.get(2).copied().unwrap_or([0.0, 0.0, 1.0]);
        Warp::perspective(source, [matrix[0], matrix[1], last])
    };
    let warps = sources.into_iter().zip(matrices.chunks(rows)).map(warp);
    plan_on_host(call, "matrices", warps.collect(), pictures, output)
}

pub fn read_quads(
    call: &mut Call,
    pictures: usize,
    quads: &Bound<'_, PyAny>,
    index: Option<&Bound<'_, PyAny>>,
    output: &Output<'_, '_>,
) -> PyResult<Plan> {
    let quads = call.borrow("quads", quads, Some(&Place::Host))?;
    let [count, 4, 2] = quads.shape()[..] else {
        return Err(misshapen("quads", &quads, "(N, 4, 2)"));
    };
    check_count("quads", count, pictures, index.is_some())?;
    let sources = read_index(call, index, count, pictures)?;
    let quads: Vec<[[f64; 2]; 4]> = copied("quads", &quads, &[count, 4, 2], "float64")?;
    let size = output.filter.slot().size();
    let warp = |(source, corners)| Warp::from_quad(source, corners, size);
    let warps = sources.into_iter().zip(quads).map(warp);
    plan_on_host(call, "quads", warps.collect(), pictures, output)
}

/// `name` is the argument that the warps come from.
fn plan_on_host(
    call: &mut Call,
    name: &str,
    warps: Vec<Warp>,
    pictures: usize,
    output: &Output<'_, '_>,
) -> PyResult<Plan> {
    // A wrong matrix must not pass for a fault of its file.
    let checked = output.filter.slots().check_warps(&warps, pictures);
    checked.map_err(|error| match error {
        Error::SingularWarp(index) | Error::WarpShrinks { index, .. } => {
            wrong(format_args!("{name}[{index}]"), error)
        }
        _ => raised(error),
    })?;
    let regions = warps.iter().map(|warp| Region::new(warp.source, WHOLE));
    Ok(Plan {
        list: List::Host(regions.collect()),
        target: Target::Warped(Slots::borrow(call, warps.len(), output)?, warps),
    })
}

fn misshapen(name: &str, array: &Array, shapes: &str) -> PyErr {
    let shape = array.shape();
    wrong(
        name,
        format_args!("its shape is {shape:?}, but must be {shapes}"),
    )
}

fn check_count(name: &str, count: usize, pictures: usize, has_index: bool) -> PyResult<()> {
    let has_sources = count == pictures || pictures == 1 || has_index && pictures > 0;
    if count > 0 && !has_sources {
        let reason = format_args!("there are {count} {name} and {pictures} pictures");
        return Err(wrong(
            "index",
            format_args!("{reason}, so it must name the picture of each"),
        ));
    }
    check_rows(name, count)
}

/// The source of each of `count` warps on the host.
fn read_index(
    call: &mut Call,
    index: Option<&Bound<'_, PyAny>>,
    count: usize,
    pictures: usize,
) -> PyResult<Vec<usize>> {
    let Some(index) = index else {
        return Ok(match pictures {
            1 => vec![0; count],
            _ => (0..count).collect(),
        });
    };
    let index = call.borrow("index", index, Some(&Place::Host))?;
    let index: Vec<i64> = copied("index", &index, &[count], "int64")?;
    let source = |(row, picture): (usize, i64)| match usize::try_from(picture) {
        Ok(source) if source < pictures => Ok(source),
        _ => Err(wrong(
            format_args!("index[{row}]"),
            format_args!("it names picture {picture}, but there are {pictures}"),
        )),
    };
    index.into_iter().enumerate().map(source).collect()
}

/// The elements of an array that the call has borrowed on the host.
fn copied<T: Pod>(
    name: &str,
    array: &Array,
    shape: &[usize],
    element_type: &str,
) -> PyResult<Vec<T>> {
    let range = array.readable(name, shape, element_type)?;
    if range.is_empty() {
        return Ok(Vec::new());
    }
    // SAFETY: these are the elements of a borrowed array in host memory, and the GIL is held.
    Ok(bytemuck::pod_collect_to_vec(unsafe { &*host_bytes(range) }))
}
