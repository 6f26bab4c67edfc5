//! The shared tests on a real GPU.

use cuda_core::{Context, Device, DeviceBuffer, Overlap, Plane, PlaneShape, Stream};

use crate::gpu::placement::crop_kernels;
use crate::gpu::{Choice, Gpu, Placement, Workspace};
use crate::testing::{Backend, backend_tests};
use crate::{
    DeviceFrameMut, DeviceFrameRef, FrameDesc, GpuFilter, HostFrameMut, HostFrameRef, Plan, Result,
};

/// A stream on the first GPU. Kernels are kept on disk, so that a second run need not compile them.
pub(crate) fn stream() -> Stream {
    cuda_core::set_user_disk_cache();
    let device = Device::new(0).expect("this test needs a GPU");
    Stream::new(&Context::primary(&device).unwrap()).unwrap()
}

/// A copy of a host plane with the same pitch and alignment. The allocation ends where the last
/// row does, so compute-sanitizer sees any access past it.
pub(super) struct Twin {
    buffer: DeviceBuffer<u8>,
    offset: usize,
    shape: PlaneShape,
}

impl Twin {
    const MARGIN: u8 = 0x5a;

    fn new(
        stream: &Stream,
        desc: &FrameDesc,
        plane: usize,
        bytes: &[u8],
        pitch_bytes: usize,
    ) -> Self {
        let size = desc.planes().nth(plane).unwrap();
        let offset = bytes.as_ptr() as usize % 256;
        let contents = [&vec![Self::MARGIN; offset], bytes].concat();
        let shape = PlaneShape {
            pitch_bytes,
            row_bytes: size.row_bytes,
            rows: size.rows,
        };
        Self {
            buffer: DeviceBuffer::from_slice(stream, &contents).unwrap(),
            offset,
            shape,
        }
    }

    pub fn of_planes(stream: &Stream, frame: HostFrameRef<'_>) -> Vec<Self> {
        let planes = frame.planes().enumerate();
        planes
            .map(|(p, plane)| Self::new(stream, frame.desc(), p, plane.bytes, plane.pitch_bytes))
            .collect()
    }

    pub fn planes<'a>(twins: &'a [Self], stream: &'a Stream) -> impl Iterator<Item = Plane<'a>> {
        twins.iter().map(|twin| {
            twin.buffer
                .view(stream)
                .unwrap()
                .plane(twin.offset, twin.shape)
                .unwrap()
        })
    }
}

/// Runs `work` on twins of the frames.
pub(crate) fn on_twins(
    stream: &Stream,
    source: HostFrameRef<'_>,
    mut output: HostFrameMut<'_>,
    work: impl FnOnce(DeviceFrameRef<'_>, DeviceFrameMut<'_>) -> Result<()>,
) -> Result<()> {
    let (from, to) = (*source.desc(), *output.desc());
    let sources = Twin::of_planes(stream, source);
    let mut outputs = Vec::from_iter(
        output
            .planes_mut()
            .enumerate()
            .map(|(p, plane)| Twin::new(stream, &to, p, plane.bytes, plane.pitch_bytes)),
    );
    let written = outputs.iter_mut().map(|twin| {
        twin.buffer
            .view_mut(stream)
            .unwrap()
            .plane(twin.offset, twin.shape)
            .unwrap()
    });
    work(
        DeviceFrameRef::from_planes(&from, Twin::planes(&sources, stream))?,
        DeviceFrameMut::from_planes(&to, written)?,
    )?;
    for (twin, plane) in outputs.iter().zip(output.planes_mut()) {
        let contents = twin.buffer.to_vec(stream)?;
        assert!(
            contents[..twin.offset]
                .iter()
                .all(|&byte| byte == Twin::MARGIN)
        );
        plane.bytes.copy_from_slice(&contents[twin.offset..]);
    }
    Ok(())
}

fn with(make: fn(&Context, &Plan) -> Result<GpuFilter>) -> Box<Backend<'static>> {
    let stream = stream();
    Box::new(move |plan, source, output| {
        let mut filter = make(stream.context(), plan)?;
        assert!(filter.missing_compiler().is_none(), "this test needs NVRTC");
        on_twins(&stream, source, output, |source, output| {
            filter.run(&stream, source, output)
        })
    })
}

/// Runs a placement alone, so that no kernel for changed crops has to be compiled beside it. Only a
/// frame that needs one takes a whole filter.
fn placed(choice: Choice) -> Box<Backend<'static>> {
    let (stream, mut filtered) = (stream(), with(GpuFilter::new));
    Box::new(move |plan, source, output| {
        if choice != Choice::TableFree && source.desc().crop() != plan.source().crop() {
            return filtered(plan, source, output);
        }
        let gpu = Gpu::new(stream.context())?;
        let placement = Placement::new(&gpu, plan, choice)?;
        assert!(gpu.missing_compiler().is_none(), "this test needs NVRTC");
        let mut workspace = Workspace::default();
        workspace.make_room(&gpu, &placement)?;
        on_twins(&stream, source, output, |source, mut output| {
            let frames = [(source, output.reborrow())];
            workspace.run(&stream, Overlap::Programmatic, (&placement, &[]), frames)
        })
    })
}

/// Runs a plan as a machine with no NVRTC does.
fn uncompiled() -> Box<Backend<'static>> {
    let (stream, choice) = (stream(), Choice::Fastest(1));
    Box::new(move |plan, source, output| {
        let gpu = Gpu::new(stream.context())?.without_compiler();
        let placement = Placement::new(&gpu, plan, choice)?;
        let for_crops = crop_kernels(&gpu, plan, choice)?;
        let mut workspace = Workspace::default();
        workspace.make_room(&gpu, &placement)?;
        on_twins(&stream, source, output, |source, mut output| {
            let frames = [(source, output.reborrow())];
            workspace.run(
                &stream,
                Overlap::Programmatic,
                (&placement, &for_crops),
                frames,
            )
        })
    })
}

mod tuned {
    use super::*;
    backend_tests!(
        #[ignore = "needs a GPU"]
        placed(Choice::Fastest(1))
    );
}

mod table_free {
    use super::*;
    backend_tests!(
        #[ignore = "needs a GPU"]
        placed(Choice::TableFree)
    );
}

mod basic {
    use super::*;
    backend_tests!(
        #[ignore = "needs a GPU"]
        uncompiled()
    );
}

mod portable {
    use super::*;
    backend_tests!(
        #[ignore = "needs a GPU"]
        with(GpuFilter::portable)
    );
}
