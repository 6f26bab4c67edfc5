//! What the streaming thread does when caps, settings or the CUDA context change, and with each frame.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_video::VideoOrientationMethod;

use super::Element;
use crate::conversion::Conversion;
use crate::cuda::{self, CudaContext, CudaMemory, Gpu};
use crate::describe::FixedCaps;
use crate::formats::Memory;
use crate::settings::Settings;
use crate::{frame, lock};

impl Element {
    pub(super) fn conversion(&self) -> Option<Arc<Conversion>> {
        lock(&self.state).conversion.clone()
    }

    /// Makes the settings that the application has asked for the ones to negotiate with.
    pub(super) fn take_settings(&self) -> Settings {
        let settings = *lock(&self.requested);
        lock(&self.state).settings = settings;
        settings
    }

    /// Plans for these caps, with the converter of the `previous` conversion if that will do.
    pub(super) fn plan(
        &self,
        input: FixedCaps,
        output: FixedCaps,
        previous: Option<&Conversion>,
    ) -> Result<()> {
        let settings = lock(&self.state).settings;
        let conversion = Arc::new(Conversion::new(input, output, settings, previous)?);
        let mut state = lock(&self.state);
        let passes_through = conversion.changes_nothing && !state.must_crop;
        let replaced = state.conversion.replace(conversion);
        drop(state);
        if passes_through != self.obj().is_passthrough() {
            self.obj().set_passthrough(passes_through);
            // Upstream's buffers now go to another element, which may take other strides and metas.
            if replaced.is_some() {
                self.obj().reconfigure_sink();
            }
        }
        Ok(())
    }

    /// Follows whatever has changed since the last frame. The base class then negotiates again, but
    /// says nothing if it arrives at the same caps, so the conversion is made for those at once.
    pub(super) fn follow_changes(&self, input: &gst::BufferRef) -> Result<()> {
        let Some(conversion) = self.conversion() else {
            return Ok(());
        };
        let has_new_settings = self.take_settings() != conversion.settings;
        let starts_cropping = self.needs_crop(&conversion, input)? && self.obj().is_passthrough();
        if has_new_settings || starts_cropping {
            self.plan(
                conversion.input.clone(),
                conversion.output.clone(),
                Some(&conversion),
            )?;
            self.obj().reconfigure_src();
        }
        if conversion.memory == Memory::Cuda
            && !self.obj().is_passthrough()
            && self.adopt(&conversion, input)?
        {
            // The old converter would keep the old context alive.
            self.plan(conversion.input.clone(), conversion.output.clone(), None)?;
            self.obj().reconfigure_src();
        }
        Ok(())
    }

    /// A crop rectangle is noted even while frames are filtered, or the next caps might pass them through.
    fn needs_crop(&self, conversion: &Conversion, input: &gst::BufferRef) -> Result<bool> {
        if input.meta::<gst_video::VideoCropMeta>().is_none() {
            return Ok(false);
        }
        let source = frame::source(input, &conversion.input).context("the input is damaged")?;
        let is_cropped = source.crop() != conversion.input.desc.crop();
        let mut state = lock(&self.state);
        state.must_crop |= is_cropped && !state.downstream_crops;
        Ok(state.must_crop)
    }

    /// Moves to the input's CUDA context, and says whether that is another one.
    fn adopt(&self, conversion: &Conversion, input: &gst::BufferRef) -> Result<bool> {
        let memory = CudaMemory::of(input).context("the input will not do")?;
        if (lock(&self.state).context.as_ref()).is_some_and(|own| memory.is_in(own)) {
            return Ok(false);
        }
        let context = memory.context();
        let found = context.device();
        let wanted = conversion.settings.device().unwrap_or(found);
        ensure!(
            found == wanted,
            "the input is on the CUDA device {found}, but cuda-device-id is {wanted}"
        );
        self.move_to(context)?;
        Ok(true)
    }

    /// Finds a CUDA context, unless the element has one.
    pub(super) fn open_gpu(&self) -> Result<()> {
        let state = lock(&self.state);
        let is_open = state.context.is_some();
        let device = state.settings.device();
        drop(state);
        if is_open {
            return Ok(());
        }
        self.move_to(cuda::find_context(self.obj().upcast_ref(), device)?)
    }

    fn move_to(&self, context: CudaContext) -> Result<()> {
        *lock(&self.gpu) = Some(Gpu::new(context.clone())?);
        lock(&self.state).context = Some(context);
        Ok(())
    }

    /// Lends `work` the GPU if the negotiated frames are on one.
    pub(super) fn with_gpu(&self, work: impl FnOnce(Option<&mut Gpu>) -> Result<()>) -> Result<()> {
        if self.conversion().context("there are no caps yet")?.memory == Memory::System {
            return work(None);
        }
        self.open_gpu()?;
        work(lock(&self.gpu).as_mut())
    }

    pub(super) fn filter(&self, input: &gst::Buffer, output: &mut gst::BufferRef) -> Result<()> {
        let conversion = self.conversion().context("there are no caps yet")?;
        let source = frame::source(input, &conversion.input).context("the input is damaged")?;
        frame::flag_fields(&conversion, &source, output)?;
        let mut warning = None;
        self.with_gpu(|gpu| match gpu {
            Some(gpu) => {
                gpu.filter(&conversion, &source, input, output)?;
                warning = gpu.new_warning(&conversion);
                Ok(())
            }
            None => frame::filter_on_host(&conversion, &source, input, output),
        })?;
        if let Some(reason) = warning {
            let kind = gst::LibraryError::Init;
            gst::element_imp_warning!(self, kind, ("cuframe runs a slower kernel: {reason}"));
        }
        Ok(())
    }

    /// Notes the orientation in a tag event. If the element follows it, the event that is returned
    /// says that the picture is upright, so that a sink does not turn it again.
    pub(super) fn note_orientation(&self, event: &gst::event::Tag) -> Option<gst::Event> {
        let orientation = VideoOrientationMethod::from_tag(event.tag())?;
        let mut requested = lock(&self.requested);
        match event.tag().scope() {
            gst::TagScope::Global => requested.global_orientation = Some(orientation),
            _ => requested.stream_orientation = Some(orientation),
        }
        requested.follows_orientation_tag().then(|| {
            let mut tags = event.tag_owned();
            tags.make_mut()
                .add::<gst::tags::ImageOrientation>(&"rotate-0", gst::TagMergeMode::Replace);
            gst::event::Tag::builder(tags)
                .seqnum(event.seqnum())
                .build()
        })
    }
}
