//! The element `cuframe`: its type, its pads and its properties.

mod streaming;
mod transform;

use std::sync::{Arc, LazyLock, Mutex};

use gst::glib;
use gst::subclass::prelude::*;
use gst_video::ffi::{GstVideoDirection, GstVideoDirectionInterface, gst_video_direction_get_type};

use crate::conversion::Conversion;
use crate::cuda::{CudaContext, Gpu};
use crate::settings::Settings;
use crate::{formats, lock};

glib::wrapper! {
    pub struct Cuframe(ObjectSubclass<Element>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object,
        @implements VideoDirection;
}

glib::wrapper! {
    /// The interface by which players find an element that can turn video. gstreamer-rs lacks it.
    pub struct VideoDirection(Interface<GstVideoDirection, GstVideoDirectionInterface>);

    match fn {
        type_ => || gst_video_direction_get_type(),
    }
}

// SAFETY: the interface has no methods to fill in, and its one property is among the element's.
unsafe impl IsImplementable<Element> for VideoDirection {}

/// No lock is held while another element is called, as that one may query this one in turn.
#[derive(Default)]
pub struct Element {
    /// As the application last set them.
    requested: Mutex<Settings>,
    state: Mutex<State>,
    /// Only the streaming thread uses it, and keeps it locked while it queues a frame.
    gpu: Mutex<Option<Gpu>>,
}

/// What is known between a start and a stop.
#[derive(Default)]
struct State {
    /// They change only between frames, so that one negotiation sees one set.
    settings: Settings,
    conversion: Option<Arc<Conversion>>,
    /// The context of `gpu`, for the queries of other threads.
    context: Option<CudaContext>,
    downstream_crops: bool,
    /// Whether a frame with these input caps has had a crop rectangle that downstream would ignore.
    must_crop: bool,
}

#[glib::object_subclass]
impl ObjectSubclass for Element {
    const NAME: &'static str = "GstCuframe";
    type Type = Cuframe;
    type ParentType = gst_base::BaseTransform;
    type Interfaces = (VideoDirection,);
}

impl ObjectImpl for Element {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, property: &glib::ParamSpec) {
        lock(&self.requested).set(property.name(), value);
    }

    fn property(&self, _id: usize, property: &glib::ParamSpec) -> glib::Value {
        let value = lock(&self.requested).get(property.name());
        value.unwrap_or_else(|| property.default_value().clone())
    }
}

impl GstObjectImpl for Element {}

impl ElementImpl for Element {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "cuframe video converter and scaler",
                "Filter/Converter/Video/Scaler/Colorspace",
                "Crops, scales, turns, converts and tone maps video in one pass, with CUDA or on the CPU",
                "The cuframe authors",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| {
            let caps = formats::template();
            let pads = [
                ("sink", gst::PadDirection::Sink),
                ("src", gst::PadDirection::Src),
            ];
            let template = |(name, direction)| {
                gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &caps).ok()
            };
            pads.into_iter().filter_map(template).collect()
        });
        &TEMPLATES
    }
}
