//! The element's answers to `GstBaseTransform`. Each failure is posted as an error with its cause.

use gst::query::Allocation;
use gst::subclass::prelude::*;
use gst::{CoreError, FlowError, FlowSuccess, LoggableError, ResourceError, StreamError};
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::{VideoCropMeta, VideoInfo};

use super::Element;
use crate::describe::FixedCaps;
use crate::formats::{self, Memory};
use crate::{LOG, cuda, lock, metas, negotiate, pools};

impl Element {
    fn report(&self, kind: impl gst::MessageErrorDomain, error: &anyhow::Error) -> LoggableError {
        gst::element_imp_error!(self, kind, ("{error:#}"));
        gst::loggable_error!(LOG, "{error:#}")
    }

    fn stop_flow(&self, error: &anyhow::Error) -> FlowError {
        self.report(StreamError::Failed, error);
        FlowError::Error
    }

    fn note_downstream_metas(&self, query: &Allocation) {
        let crops = query.find_allocation_meta::<VideoCropMeta>().is_some();
        lock(&self.state).downstream_crops = crops;
    }
}

impl BaseTransformImpl for Element {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    // The same caps may still need a flip.
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    /// A CUDA context is slow to make, so it waits for caps that need one. A chosen device's is made
    /// now, so that the elements upstream find it when they start.
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        if self.take_settings().device().is_some() && cuda::is_available() {
            self.open_gpu()
                .map_err(|error| gst::error_msg!(ResourceError::NotFound, ("{error:#}")))?;
        }
        Ok(())
    }

    /// Waits for the GPU, and lets go of its context, its streams and the inputs.
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        let gpu = lock(&self.gpu).take();
        let state = std::mem::take(&mut *lock(&self.state));
        drop((gpu, state));
        let mut requested = lock(&self.requested);
        requested.stream_orientation = None;
        requested.global_orientation = None;
        Ok(())
    }

    fn transform_caps(
        &self,
        _direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let reachable = negotiate::reachable(caps);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&reachable, gst::CapsIntersectMode::First),
            None => reachable,
        })
    }

    fn fixate_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        offers: gst::Caps,
    ) -> gst::Caps {
        if direction != gst::PadDirection::Sink {
            return self.parent_fixate_caps(direction, caps, offers);
        }
        let settings = lock(&self.state).settings;
        negotiate::fixate(caps, &offers, &settings).unwrap_or_else(|error| {
            self.report(CoreError::Negotiation, &error);
            gst::Caps::new_empty()
        })
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), LoggableError> {
        if self
            .conversion()
            .is_some_and(|conversion| conversion.input.caps != *input)
        {
            lock(&self.state).must_crop = false;
        }
        let plan = || {
            self.plan(
                FixedCaps::new(input)?,
                FixedCaps::new(output)?,
                self.conversion().as_deref(),
            )
        };
        plan().map_err(|error| self.report(CoreError::Negotiation, &error))
    }

    fn unit_size(&self, caps: &gst::Caps) -> Option<usize> {
        VideoInfo::from_caps(caps).ok().map(|info| info.size())
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        if let gst::QueryViewMut::Context(query) = query.view_mut()
            && query.context_type() == cuda::CONTEXT_TYPE
            && let Some(context) = &lock(&self.state).context
        {
            query.set_context(Some(&context.to_shared()));
            return true;
        }
        let is_answered = BaseTransformImplExt::parent_query(self, direction, query);
        if let gst::QueryViewMut::Caps(query) = query.view_mut()
            && let Some(caps) = query.result().map(formats::cuda_first)
        {
            query.set_result(&caps);
        }
        is_answered
    }

    fn propose_allocation(
        &self,
        decided: Option<&Allocation>,
        query: &mut Allocation,
    ) -> Result<(), LoggableError> {
        // Buffers pass through, so downstream answers.
        if decided.is_none() {
            let outcome = self.parent_propose_allocation(None, query);
            self.note_downstream_metas(query);
            return outcome;
        }
        // Upstream can do without an answer, so this is no error of the element's.
        self.with_gpu(|gpu| pools::propose(query, gpu.as_deref()))
            .map_err(|error| gst::loggable_error!(LOG, "{error:#}"))
    }

    fn decide_allocation(&self, query: &mut Allocation) -> Result<(), LoggableError> {
        self.note_downstream_metas(query);
        self.with_gpu(|gpu| pools::decide(query, gpu))
            .map_err(|error| self.report(ResourceError::Settings, &error))?;
        // The base class adds downstream's allocator and alignment, which only system memory has.
        match self.conversion().map(|conversion| conversion.memory) {
            Some(Memory::System) => self.parent_decide_allocation(query),
            _ => Ok(()),
        }
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        let mut replacement = None;
        match event.view() {
            gst::EventView::StreamStart(_) => lock(&self.requested).stream_orientation = None,
            gst::EventView::Caps(_) => drop(self.take_settings()),
            gst::EventView::Tag(tags) => replacement = self.note_orientation(tags),
            _ => {}
        }
        self.parent_sink_event(replacement.unwrap_or(event))
    }

    fn src_event(&self, mut event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Navigation
            && let Some(conversion) = self.conversion()
        {
            metas::move_pointer(&conversion, &mut event);
        }
        self.parent_src_event(event)
    }

    fn submit_input_buffer(
        &self,
        is_discont: bool,
        input: gst::Buffer,
    ) -> Result<FlowSuccess, FlowError> {
        self.follow_changes(&input)
            .map_err(|error| self.stop_flow(&error))?;
        self.parent_submit_input_buffer(is_discont, input)
    }

    fn copy_metadata(
        &self,
        input: &gst::BufferRef,
        output: &mut gst::BufferRef,
    ) -> Result<(), LoggableError> {
        self.parent_copy_metadata(input, output)?;
        if let Some(conversion) = self.conversion() {
            metas::move_regions(&conversion, output);
        }
        Ok(())
    }

    fn transform_meta<'a>(
        &self,
        output: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _input: &'a gst::BufferRef,
    ) -> bool {
        let conversion = self.conversion();
        conversion.is_some_and(|conversion| metas::carry(&conversion, &meta, output))
    }

    fn transform(
        &self,
        input: &gst::Buffer,
        output: &mut gst::BufferRef,
    ) -> Result<FlowSuccess, FlowError> {
        self.filter(input, output)
            .map_err(|error| self.stop_flow(&error))?;
        Ok(FlowSuccess::Ok)
    }
}
