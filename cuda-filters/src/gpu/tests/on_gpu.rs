//! The shared tests on a real GPU.

use cuda_core::{ComputeCapability, Context, Device, DeviceBuffer, Plane, PlaneShape, Stream};

use super::precompiled;
use super::rule::{Rule, assert_follows, fastest, without_compiler, without_tables};
use crate::testing::{Backend, Tally, backend_tests};
use crate::{
    Converter, DeviceFrameMut, DeviceFrameRef, FrameDesc, HostFrameMut, HostFrameRef, KernelKind,
    Result,
};

/// A stream on the first GPU. Kernels are kept on disk, so that a second run need not compile them.
pub(crate) fn stream() -> Stream {
    precompiled::keep_kernels();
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

/// How a test's converter is set up.
#[derive(Clone, Copy)]
struct Setup {
    has_tables: bool,
    has_compiler: bool,
    rule: Rule,
}

/// Runs each plan through a converter of its own, which must take the kernels of the rule.
fn converting(tally: Tally, setup: Setup) -> Box<Backend<'static>> {
    let stream = stream();
    Box::new(move |plan, source, output| {
        let context = stream.context();
        let mut converter = Converter::new(plan.ops(), crate::Backend::InPlace);
        if !setup.has_compiler {
            converter = converter.without_compiler(context)?;
        }
        if setup.has_tables {
            converter.prepare(&stream, source.desc())?;
        } else {
            converter = converter.with_varied_sizes();
        }
        let kernels = converter.kernels(context, source.desc())?;
        let has_compiler = converter.missing_compiler().is_none();
        assert_eq!(has_compiler, setup.has_compiler, "this test needs NVRTC");
        // The rules that need a compiler are those of cards whose tensor cores the kernels use.
        if !has_compiler || context.compute_capability() >= ComputeCapability::new(8, 0) {
            assert_follows(setup.rule, plan, &kernels);
        }
        tally.add(&kernels);
        if precompiled::is_dry_run() {
            // The fake driver writes no pixels, and a test that failed here would not reach its later kernels.
            return crate::testing::cpu(plan, source, output);
        }
        on_twins(&stream, source, output, |source, output| {
            converter.run(source, output)
        })
    })
}

mod tuned {
    use super::*;

    const SETUP: Setup = Setup {
        has_tables: true,
        has_compiler: true,
        rule: fastest,
    };
    backend_tests!(
        #[ignore = "needs a GPU"]
        |tally| converting(tally, SETUP)
    );
}

mod table_free {
    use super::*;

    const SETUP: Setup = Setup {
        has_tables: false,
        has_compiler: true,
        rule: without_tables,
    };
    backend_tests!(
        #[ignore = "needs a GPU"]
        |tally| converting(tally, SETUP)
    );
}

mod basic {
    use super::*;

    const SETUP: Setup = Setup {
        has_tables: true,
        has_compiler: false,
        rule: without_compiler,
    };
    backend_tests!(
        #[ignore = "needs a GPU"]
        |tally| converting(tally, SETUP)
    );
}

mod portable {
    use super::*;

    const SETUP: Setup = Setup {
        has_tables: false,
        has_compiler: false,
        rule: |_| &[KernelKind::Portable],
    };
    backend_tests!(
        #[ignore = "needs a GPU"]
        |tally| converting(tally, SETUP)
    );
}
