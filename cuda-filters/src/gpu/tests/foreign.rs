//! A context, a stream, surfaces and a graph that all belong to cudarc.

use std::sync::Arc;

use cuda_core::{Context, DeviceBuffer, Stream};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaGraph, CudaSlice, CudaStream, DevicePtr, result};

use super::alone::alone;
use crate::testing::{Case, Job};
use crate::{
    Backend, Converter, DeviceFrameMut, DeviceFrameRef, FrameDesc, Op, PixelFormat as F, Plan,
    Region, RegionFilter, Slots, Turn,
};

/// What a surface holds outside its picture.
const PADDING: u8 = 0x5a;

/// An NV12 surface as a decoder makes it: one allocation, with chroma after the coded height.
struct Surface {
    memory: CudaSlice<u8>,
    address: u64,
    desc: FrameDesc,
    pitch: usize,
}

impl Surface {
    fn new(owner: &Arc<CudaStream>, desc: &FrameDesc, pitch: usize) -> Self {
        let rows = Self::coded_height(desc) * 3 / 2;
        let memory = owner.clone_htod(&vec![PADDING; pitch * rows]).unwrap();
        let address = memory.device_ptr(owner).0;
        Self {
            memory,
            address,
            desc: *desc,
            pitch,
        }
    }

    fn coded_height(desc: &FrameDesc) -> usize {
        (desc.size().height as usize + 1).next_multiple_of(16)
    }

    fn offsets(&self) -> [usize; 2] {
        [0, self.pitch * Self::coded_height(&self.desc)]
    }

    /// Where each row of the picture lies, in a packed frame's order.
    fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let planes = self.desc.planes().zip(self.offsets());
        planes.flat_map(move |(size, offset)| {
            let starts = (0..size.rows).map(move |y| offset + y * self.pitch);
            starts.map(move |start| start..start + size.row_bytes)
        })
    }

    fn write(&mut self, packed: &[u8]) {
        let mut bytes = vec![PADDING; self.memory.len()];
        for (at, &byte) in self.rows().flatten().zip(packed) {
            bytes[at] = byte;
        }
        let owner = self.memory.stream().clone();
        owner.memcpy_htod(&bytes, &mut self.memory).unwrap();
        owner.synchronize().unwrap();
    }

    /// The picture, packed. Panics if anything round it was written.
    fn read(&self) -> Vec<u8> {
        let mut bytes = self.memory.stream().clone_dtoh(&self.memory).unwrap();
        self.memory.stream().synchronize().unwrap();
        let take = |at: usize| std::mem::replace(&mut bytes[at], PADDING);
        let packed = self.rows().flatten().map(take).collect();
        assert_eq!(bytes.iter().position(|&byte| byte != PADDING), None);
        packed
    }

    fn planes(&self) -> [(u64, usize); 2] {
        self.offsets()
            .map(|offset| (self.address + offset as u64, self.pitch))
    }

    fn view<'a>(&'a self, stream: &'a Stream) -> DeviceFrameRef<'a> {
        // SAFETY: the rows lie in `memory`, and all work on it, its freeing too, is on one stream.
        unsafe { DeviceFrameRef::from_raw(stream, &self.desc, &self.planes()) }.unwrap()
    }

    fn view_mut<'a>(&'a mut self, stream: &'a Stream) -> DeviceFrameMut<'a> {
        // SAFETY: as for `view`, and the pitch is at least a row.
        unsafe { DeviceFrameMut::from_raw(stream, &self.desc, &self.planes()) }.unwrap()
    }
}

fn borrow(owner: &Arc<CudaStream>) -> Stream {
    let context = owner.context();
    // SAFETY: each handle is kept alive by the `Arc` that goes with it.
    unsafe {
        let context = Context::from_raw(context.cu_ctx().cast(), Some(context.clone())).unwrap();
        Stream::from_raw(&context, owner.cu_stream().cast(), Some(owner.clone())).unwrap()
    }
}

fn scale_and_turn() -> Job {
    Job::new(F::NV12, 642, 360)
        .scale(426, 238)
        .turn(Turn::Clock)
}

#[test]
#[ignore = "needs a GPU"]
fn a_decoders_surfaces_are_read_and_written_in_place() {
    alone(|| {
        let contexts =
            [CudaContext::new(0), CudaContext::new_non_primary(0, 0)].map(Result::unwrap);
        let bystander = CudaContext::new_non_primary(0, 0).unwrap();
        let jobs = [
            scale_and_turn(),
            Job::new(F::NV12, 642, 360).turn(Turn::Clock),
        ];
        let pitches = [[651, 367], [768, 512]];
        for (context, job, pitches) in itertools::iproduct!(&contexts, jobs, pitches) {
            let owner = context.new_stream().unwrap();
            let plan = job.plan();
            let case = Case::new(job, 1);
            let mut source = Surface::new(&owner, plan.source(), pitches[0]);
            source.write(case.source().as_bytes());

            for current in [context, &bystander] {
                let mut output = Surface::new(&owner, plan.output(), pitches[1]);
                current.bind_to_thread().unwrap();
                let stream = borrow(&owner);
                let converter = Converter::new(plan.ops(), Backend::InPlace);
                converter
                    .run(source.view(&stream), output.view_mut(&stream))
                    .unwrap();
                assert_eq!(result::ctx::get_current().unwrap(), Some(current.cu_ctx()));
                drop((converter, stream));
                assert_eq!(result::ctx::get_current().unwrap(), Some(current.cu_ctx()));

                context.bind_to_thread().unwrap();
                case.assert_made(&output.read());
            }
            assert_eq!(source.read(), case.source().as_bytes());
        }
    });
}

/// The graph of what `work` queues, captured in the strictest mode.
fn capture(owner: &Arc<CudaStream>, work: impl FnOnce()) -> CudaGraph {
    owner
        .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)
        .unwrap();
    work();
    owner
        .end_capture(CUgraphInstantiate_flags(0))
        .unwrap()
        .unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn frames_batches_and_regions_replay_in_the_owners_graph() {
    alone(|| {
        let owner = CudaContext::new(0).unwrap().new_stream().unwrap();
        let stream = &borrow(&owner);
        let job = scale_and_turn();
        let box_job = Job::new(F::NV12, 642, 360).scale(32, 32).output(F::RGBPF32);
        let plan = job.plan();
        let regions = [Region::new(0, [11.0, 20.0, 111.0, 95.0])];
        let mut source = Surface::new(&owner, plan.source(), 651);
        let [mut output, mut batched] = [(); 2].map(|()| Surface::new(&owner, plan.output(), 256));
        let mut tensor = DeviceBuffer::<u8>::zeroed(stream, 3 * 32 * 32 * 4).unwrap();
        let converter = Converter::new(plan.ops(), Backend::InPlace);
        let boxes = RegionFilter::new(&Slots::new(F::RGBPF32, 32, 32)).unwrap();

        converter.prepare(stream, plan.source()).unwrap();
        converter.prepare_batch(stream, plan.source()).unwrap();
        boxes.prepare(stream.context(), plan.source()).unwrap();
        let graph = capture(&owner, || {
            let source = source.view(stream);
            let slots = tensor.view_mut(stream).unwrap();
            converter.run(source, output.view_mut(stream)).unwrap();
            converter
                .run_batch([(source, batched.view_mut(stream))])
                .unwrap();
            boxes.run(stream, &[source], &regions, slots).unwrap();
        });
        assert!(
            output.read().iter().all(|&byte| byte == PADDING),
            "a capture runs nothing"
        );

        for seed in 0..3 {
            let case = Case::new(job, seed);
            source.write(case.source().as_bytes());
            graph.launch().unwrap();
            case.assert_made(&output.read());
            case.assert_made(&batched.read());
            let boxed = box_job.visible(11, 20, 100, 75);
            Case::new(boxed, seed).assert_made(&tensor.to_vec(stream).unwrap());
        }
        drop((graph, converter, boxes, tensor));
        let fresh = DeviceBuffer::from_slice(stream, &[7u8; 100]).unwrap();
        assert_eq!(fresh.to_vec(stream).unwrap(), [7; 100]);
        assert!(stream.context().take_drop_error().is_none());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn two_passes_replay_as_they_run_directly() {
    alone(|| {
        let owner = CudaContext::new(0).unwrap().new_stream().unwrap();
        let stream = &borrow(&owner);
        let job = scale_and_turn();
        let plan = Plan::new(&job.desc(), &[Op::scale(160, 10), Op::scale(400, 226)]).unwrap();
        let mut source = Surface::new(&owner, plan.source(), 768);
        let [mut replayed, mut direct] = [(); 2].map(|()| Surface::new(&owner, plan.output(), 512));
        let converter = Converter::new(plan.ops(), Backend::InPlace);
        let kernels = converter.prepare(stream, plan.source()).unwrap();
        assert_eq!(kernels.len(), 2);
        assert_eq!(kernels[0], crate::KernelKind::TwoStep);

        let graph = capture(&owner, || {
            converter
                .run(source.view(stream), replayed.view_mut(stream))
                .unwrap();
        });
        for seed in 0..3 {
            let before = replayed.read();
            source.write(Case::new(job, seed).source().as_bytes());
            graph.launch().unwrap();
            converter
                .run(source.view(stream), direct.view_mut(stream))
                .unwrap();
            assert!(replayed.read() == direct.read() && replayed.read() != before);
        }
    });
}
