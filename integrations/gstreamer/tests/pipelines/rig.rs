//! Pipelines in this process, for what `gst-launch-1.0` cannot do.

use std::fs;

use gst::prelude::*;
use gst_app::{AppSink, AppSrc};

use crate::support::{PATIENCE, Raw};

/// A pipeline that stops when it is dropped. Its ends may be named `in` and `out`.
pub struct Rig(pub gst::Pipeline);

impl Rig {
    pub fn new(description: &str) -> Self {
        Self(gst::parse::launch(description).unwrap().downcast().unwrap())
    }

    /// Plays `elements` between the test's own source of `raw` frames, and its own sink.
    pub fn around(raw: Raw, fields: &str, elements: &str) -> Self {
        let source = format!("appsrc name=in format=time caps={}{fields}", raw.caps());
        let sink = "appsink name=out sync=false enable-last-sample=false";
        let rig = Self::new(&format!("{source} ! {elements} ! {sink}"));
        rig.play();
        rig
    }

    pub fn play(&self) {
        let outcome = self.0.set_state(gst::State::Playing);
        assert!(outcome.is_ok(), "{}", self.error());
    }

    pub fn element(&self, name: &str) -> gst::Element {
        self.0.by_name(name).unwrap()
    }

    pub fn push(&self, buffer: gst::Buffer) {
        let source: AppSrc = self.element("in").downcast().unwrap();
        source.push_buffer(buffer).unwrap();
    }

    /// The next frame, or `None` at the end of the stream.
    pub fn pull(&self) -> Option<gst::Sample> {
        let sink: AppSink = self.element("out").downcast().unwrap();
        loop {
            let sample = sink.try_pull_sample(gst::ClockTime::from_mseconds(50));
            let error = self
                .0
                .bus()
                .unwrap()
                .pop_filtered(&[gst::MessageType::Error]);
            assert!(error.is_none(), "{error:?}");
            if sample.is_some() || sink.is_eos() {
                return sample;
            }
        }
    }

    pub fn filter(&self, buffer: gst::Buffer) -> gst::Sample {
        self.push(buffer);
        self.pull().unwrap()
    }

    /// The bytes of all the frames that are still to come.
    pub fn pull_all(&self) -> Vec<u8> {
        let samples = std::iter::from_fn(|| self.pull());
        samples.flat_map(|sample| bytes(&sample)).collect()
    }

    /// Waits for the first error.
    pub fn error(&self) -> String {
        let bus = self.0.bus().unwrap();
        let patience = PATIENCE.as_secs() / 2;
        let patience = gst::ClockTime::from_seconds(patience);
        let message = bus.timed_pop_filtered(patience, &[gst::MessageType::Error]);
        match message.expect("there was no error").view() {
            gst::MessageView::Error(error) => error.error().to_string(),
            _ => unreachable!(),
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let outcome = self.0.set_state(gst::State::Null);
        assert!(outcome.is_ok() || std::thread::panicking());
    }
}

pub fn bytes(sample: &gst::Sample) -> Vec<u8> {
    sample.buffer().unwrap().map_readable().unwrap().to_vec()
}

/// The first of the two frames of noise that the program is given.
pub fn noise(raw: Raw) -> gst::Buffer {
    gst::Buffer::from_mut_slice(raw.padded(&raw.noise(1), &raw.info()))
}

pub fn first_of_two(frames: &[u8]) -> &[u8] {
    &frames[..frames.len() / 2]
}

/// What this process holds.
#[derive(Debug)]
pub struct Holdings {
    pub resident_bytes: usize,
    pub files: usize,
    pub threads: usize,
}

impl Holdings {
    pub fn now() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kibibytes = resident.unwrap().trim().trim_end_matches(" kB");
        let count = |folder| fs::read_dir(folder).unwrap().count();
        Self {
            resident_bytes: kibibytes.parse::<usize>().unwrap() << 10,
            files: count("/proc/self/fd"),
            threads: count("/proc/self/task"),
        }
    }

    /// GLib keeps a few idle threads, and the allocator some freed frames. A leak of one thread, one
    /// file or one frame in each of 180 rounds is far more.
    pub fn assert_flat_since(&self, before: &Self) {
        let is_flat = self.resident_bytes <= before.resident_bytes + (48 << 20)
            && self.files <= before.files + 4
            && self.threads <= before.threads + 4;
        assert!(is_flat, "from {before:?} to {self:?}");
    }
}

/// Starts and stops a pipeline twice: once after its first frame, and once at its end. Checks that the
/// element `it` is then freed. Returns the pipeline's CUDA context, which is the given one, if any.
pub fn start_and_stop(description: &str, cuda: Option<&gst::Context>) -> Option<gst::Context> {
    let rig = Rig::new(description);
    if let Some(cuda) = cuda {
        rig.0.set_context(cuda);
    }
    rig.play();
    assert!(rig.pull().is_some());
    rig.0.set_state(gst::State::Null).unwrap();
    rig.play();
    assert_eq!(std::iter::from_fn(|| rig.pull()).count(), 4);
    let element = rig.element("it");
    let cuda = rig.0.context("gst.cuda.context");
    drop(rig);
    assert_eq!(element.ref_count(), 1, "something still holds the element");
    cuda
}
