//! The element's properties.

use cuda_filters::{Resampler, ToneMap, Turn};
use gst::glib;
use gst::prelude::*;
use gst_video::VideoOrientationMethod as Direction;

/// The highest luminance that PQ can store.
const MOST_NITS: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCuframeMethod")]
pub enum Method {
    #[enum_value(name = "The nearest sample", nick = "nearest-neighbour")]
    Nearest,
    #[enum_value(name = "A triangle", nick = "bilinear")]
    Bilinear,
    #[enum_value(name = "The Catmull-Rom cubic", nick = "bicubic")]
    Bicubic,
    #[enum_value(name = "Lanczos, with three lobes", nick = "lanczos")]
    Lanczos,
    #[enum_value(name = "The mean of what lies under each sample", nick = "area")]
    Area,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCuframeToneMap")]
pub enum ToneCurve {
    #[enum_value(
        name = "BT.2390, if downstream asks for SDR or for 8-bit RGB",
        nick = "auto"
    )]
    Auto,
    #[enum_value(name = "The curve of ITU-R BT.2390", nick = "bt2390")]
    Bt2390,
    #[enum_value(name = "Hable's filmic curve", nick = "hable")]
    Hable,
    #[enum_value(name = "Reinhard's curve", nick = "reinhard")]
    Reinhard,
    #[enum_value(name = "A straight line, and then a hyperbola", nick = "mobius")]
    Mobius,
    #[enum_value(name = "No curve: dim what is too bright", nick = "clip")]
    Clip,
}

/// The properties, and what the stream's tags add to them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    device_id: i32,
    pub add_borders: bool,
    direction: Direction,
    method: Method,
    antialias: bool,
    tone_curve: ToneCurve,
    peak_nits: u32,
    /// The `image-orientation` in the tags of this stream, and in those of the whole file.
    pub stream_orientation: Option<Direction>,
    pub global_orientation: Option<Direction>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            device_id: -1,
            add_borders: true,
            direction: Direction::Identity,
            method: Method::Bicubic,
            antialias: true,
            tone_curve: ToneCurve::Auto,
            peak_nits: 0,
            stream_orientation: None,
            global_orientation: None,
        }
    }
}

impl Settings {
    pub fn properties() -> Vec<glib::ParamSpec> {
        let usual = Self::default();
        vec![
            glib::ParamSpecInt::builder("cuda-device-id")
                .nick("CUDA device")
                .blurb("The GPU for frames in CUDA memory; -1 takes whichever they are on")
                .minimum(-1)
                .default_value(usual.device_id)
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("add-borders")
                .nick("Add borders")
                .blurb("Keep the picture's shape with black borders, where the output's differs")
                .default_value(usual.add_borders)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder_with_default("video-direction", usual.direction)
                .nick("Video direction")
                .blurb("How to turn or mirror the picture; auto follows its orientation tag")
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder_with_default("method", usual.method)
                .nick("Method")
                .blurb("The curve that weighs the source's samples")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("antialias")
                .nick("Antialias")
                .blurb("Widen the curve when shrinking, so that every source sample counts")
                .default_value(usual.antialias)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder_with_default("tone-map", usual.tone_curve)
                .nick("Tone map")
                .blurb("The curve that makes PQ and HLG video SDR")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("peak-nits")
                .nick("Peak")
                .blurb("The source's peak luminance, for the tone map; 0 takes it from the caps")
                .maximum(MOST_NITS)
                .mutable_playing()
                .build(),
        ]
    }

    /// GObject has checked the name, the type and the range.
    pub fn set(&mut self, name: &str, value: &glib::Value) {
        fn store<'a, T: glib::value::FromValue<'a>>(field: &mut T, value: &'a glib::Value) {
            if let Ok(value) = value.get() {
                *field = value;
            }
        }
        match name {
            "cuda-device-id" => store(&mut self.device_id, value),
            "add-borders" => store(&mut self.add_borders, value),
            "video-direction" if value.get() == Ok(Direction::Custom) => {
                gst::warning!(crate::LOG, "the video-direction custom is not supported");
            }
            "video-direction" => store(&mut self.direction, value),
            "method" => store(&mut self.method, value),
            "antialias" => store(&mut self.antialias, value),
            "tone-map" => store(&mut self.tone_curve, value),
            "peak-nits" => store(&mut self.peak_nits, value),
            _ => {}
        }
    }

    pub fn get(&self, name: &str) -> Option<glib::Value> {
        Some(match name {
            "cuda-device-id" => self.device_id.to_value(),
            "add-borders" => self.add_borders.to_value(),
            "video-direction" => self.direction.to_value(),
            "method" => self.method.to_value(),
            "antialias" => self.antialias.to_value(),
            "tone-map" => self.tone_curve.to_value(),
            "peak-nits" => self.peak_nits.to_value(),
            _ => return None,
        })
    }

    /// The GPU that the user chose, if any.
    pub fn device(&self) -> Option<u32> {
        self.device_id.try_into().ok()
    }

    pub fn follows_orientation_tag(&self) -> bool {
        self.direction == Direction::Auto
    }

    pub fn turn(&self) -> Option<Turn> {
        let direction = match self.direction {
            Direction::Auto => self.stream_orientation.or(self.global_orientation)?,
            direction => direction,
        };
        match direction {
            Direction::_90r => Some(Turn::Clock),
            Direction::_180 => Some(Turn::Reversal),
            Direction::_90l => Some(Turn::Cclock),
            Direction::Horiz => Some(Turn::Hflip),
            Direction::Vert => Some(Turn::Vflip),
            Direction::UlLr => Some(Turn::CclockFlip),
            Direction::UrLl => Some(Turn::ClockFlip),
            _ => None,
        }
    }

    pub fn resampler(&self) -> Resampler {
        let resampler = match self.method {
            Method::Nearest => Resampler::NEAREST,
            Method::Bilinear => Resampler::BILINEAR,
            Method::Bicubic => Resampler::BICUBIC,
            Method::Lanczos => Resampler::LANCZOS,
            Method::Area => Resampler::AREA,
        };
        if self.antialias {
            resampler
        } else {
            resampler.aliased()
        }
    }

    /// The curve that the user named. With one, HDR becomes SDR even if downstream takes either.
    pub fn tone_map(&self) -> Option<ToneMap> {
        match self.tone_curve {
            ToneCurve::Auto => None,
            ToneCurve::Bt2390 => Some(ToneMap::Bt2390),
            ToneCurve::Hable => Some(ToneMap::Hable),
            ToneCurve::Reinhard => Some(ToneMap::Reinhard),
            ToneCurve::Mobius => Some(ToneMap::Mobius),
            ToneCurve::Clip => Some(ToneMap::Clip),
        }
    }

    pub fn peak_nits(&self) -> Option<u16> {
        self.peak_nits.try_into().ok().filter(|&nits| nits > 0)
    }
}
