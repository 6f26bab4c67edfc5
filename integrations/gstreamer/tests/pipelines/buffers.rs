//! Single buffers and events, and properties that change between them.

use std::sync::mpsc;

use gst::prelude::*;
use gst_video::prelude::*;
use gst_video::{
    VideoAffineTransformationMeta, VideoBufferFlags, VideoCaptionMeta, VideoCaptionType,
    VideoCropMeta, VideoFrameFlags, VideoInfo, VideoMeta, VideoRegionOfInterestMeta,
};

use crate::rig::{Rig, bytes, first_of_two, noise};
use crate::support::{Raw, assert_same, test};

const SOURCE: Raw = Raw("NV12", 96, 54);

fn address(buffer: &gst::BufferRef) -> usize {
    buffer.peek_memory(0).as_ptr().addr()
}

/// A frame of which only a rectangle is visible.
fn cropped(rect: (u32, u32, u32, u32)) -> gst::Buffer {
    let mut buffer = noise(SOURCE);
    VideoMeta::add_from_info(buffer.make_mut(), VideoFrameFlags::empty(), &SOURCE.info()).unwrap();
    VideoCropMeta::add(buffer.make_mut(), rect);
    buffer
}

#[test]
fn properties_change_while_playing_and_an_unchanged_frame_is_not_copied() {
    test(|scene| {
        let rig = Rig::around(SOURCE, "", "cuframe name=it");
        for (direction, to, chain) in [
            ("identity", SOURCE, "null"),
            ("horiz", SOURCE, "hflip"),
            ("vert", SOURCE, "vflip"),
            ("90r", Raw("NV12", 54, 96), "transpose=clock"),
            ("identity", SOURCE, "null"),
        ] {
            let element = rig.element("it");
            let input = noise(SOURCE);
            element.set_property_from_str("video-direction", direction);
            let made = rig.filter(input.clone());
            let expected = scene.expected(SOURCE, chain);
            assert_same(&to.packed(&bytes(&made)), first_of_two(&expected), chain);
            let is_shared = address(made.buffer().unwrap()) == address(&input);
            assert_eq!(is_shared, chain == "null", "{direction}");
        }
    });
}

#[test]
fn the_method_the_borders_and_the_tone_map_change_while_playing() {
    test(|scene| {
        let to = Raw("NV12", 32, 32);
        let elements = format!("cuframe name=it ! {},pixel-aspect-ratio=1/1", to.caps());
        let rig = Rig::around(SOURCE, ",colorimetry=bt2100-pq", &elements);
        let area = "scale=32:32:interp_algo=area";
        for (property, value, chain) in [
            ("add-borders", "true", "scale=32:18,pad=32:32:0:6"),
            ("add-borders", "false", "scale=32:32"),
            ("method", "area", area),
            (
                "tone-map",
                "hable",
                &format!("{area}:in_transfer=pq,tonemap_cuda=hable"),
            ),
            ("tone-map", "auto", area),
        ] {
            rig.element("it").set_property_from_str(property, value);
            let made = rig.filter(noise(SOURCE));
            let expected = scene.expected(SOURCE, chain);
            assert_same(&bytes(&made), first_of_two(&expected), chain);
        }
    });
}

#[test]
fn downstream_may_ask_for_another_size_while_playing() {
    test(|scene| {
        let rig = Rig::around(SOURCE, "", "cuframe ! capsfilter name=size");
        for to in [Raw("NV12", 48, 28), SOURCE, Raw("NV12", 128, 72)] {
            rig.element("size")
                .set_property_from_str("caps", &to.caps());
            let chain = format!("scale={}:{}", to.1, to.2);
            let made = rig.filter(noise(SOURCE));
            let expected = scene.expected(SOURCE, &chain);
            assert_same(&bytes(&made), first_of_two(&expected), &chain);
        }
    });
}

#[test]
fn a_video_meta_gives_the_strides_and_the_order_of_the_planes() {
    test(|scene| {
        let info = VideoInfo::builder(gst_video::VideoFormat::Nv12, 96, 54)
            .offset(&[4001, 3])
            .stride(&[131, 99])
            .size(4001 + 131 * 54)
            .build()
            .unwrap();
        let mut input = gst::Buffer::from_mut_slice(SOURCE.padded(&SOURCE.noise(1), &info));
        VideoMeta::add_from_info(input.make_mut(), VideoFrameFlags::empty(), &info).unwrap();
        let elements = format!("cuframe ! {}", Raw("NV12", 48, 28).caps());
        let made = Rig::around(SOURCE, "", &elements).filter(input);
        let expected = scene.expected(SOURCE, "scale=48:28");
        assert_same(&bytes(&made), first_of_two(&expected), "odd strides");
    });
}

/// The caps are the same on both pads, but downstream would show the wrong part of a frame that passed.
#[test]
fn a_moving_crop_is_applied_where_nothing_else_changes() {
    test(|scene| {
        let rig = Rig::around(Raw("NV12", 48, 28), "", "cuframe");
        for (x, y) in [(8, 4), (20, 10)] {
            let made = rig.filter(cropped((x, y, 48, 28)));
            let expected = scene.expected(SOURCE, &format!("crop=48:28:{x}:{y}"));
            assert_same(&bytes(&made), first_of_two(&expected), "a crop");
            assert!(made.buffer().unwrap().meta::<VideoCropMeta>().is_none());
        }
    });
}

#[test]
fn a_crop_is_still_applied_when_downstream_stops_asking_for_a_scale() {
    test(|scene| {
        let visible = Raw("NV12", 48, 28);
        let rig = Rig::around(visible, "", "cuframe ! capsfilter name=size");
        for to in [Raw("NV12", 24, 14), visible] {
            rig.element("size")
                .set_property_from_str("caps", &to.caps());
            let made = rig.filter(cropped((8, 4, 48, 28)));
            let chain = format!("crop=48:28:8:4,scale={}:{}", to.1, to.2);
            let expected = scene.expected(SOURCE, &chain);
            assert_same(&bytes(&made), first_of_two(&expected), &chain);
        }
    });
}

#[test]
fn each_frame_of_a_mixed_stream_says_whether_it_is_interlaced() {
    test(|scene| {
        let (from, to) = (Raw("NV12", 96, 56), Raw("NV12", 48, 28));
        let elements = format!("cuframe video-direction=vert ! {}", to.caps());
        let rig = Rig::around(from, ",interlace-mode=mixed", &elements);
        let bottom = VideoBufferFlags::INTERLACED;
        let progressive = VideoBufferFlags::empty();
        let top = bottom | VideoBufferFlags::TFF;
        for (flags, order, flipped) in [
            (top, "tff", bottom),
            (progressive, "prog", progressive),
            (bottom, "bff", top),
        ] {
            let mut input = noise(from);
            input.make_mut().set_video_flags(flags);
            let made = rig.filter(input);
            let expected = scene.expected(from, &format!("setfield={order},vflip,scale=48:28"));
            assert_same(&bytes(&made), first_of_two(&expected), order);
            assert_eq!(made.buffer().unwrap().video_flags() & top, flipped);
        }
    });
}

/// Halves the picture, turns it to 27x48, and puts it 10 columns from the left.
const TURNED: &str = "cuframe name=it video-direction=90r \
    ! video/x-raw,format=RGB,width=47,height=48,pixel-aspect-ratio=1/1";

#[test]
fn metas_are_kept_moved_or_left_out() {
    test(|_| {
        let mut input = cropped((0, 0, 96, 54));
        let buffer = input.make_mut();
        buffer.set_pts(gst::ClockTime::SECOND);
        VideoCaptionMeta::add(buffer, VideoCaptionType::Cea608Raw, &[1, 2]);
        VideoRegionOfInterestMeta::add(buffer, "face", (20, 10, 40, 8));
        VideoAffineTransformationMeta::add(buffer, None);
        let made = Rig::around(SOURCE, "", TURNED).filter(input);
        let made = made.buffer().unwrap();
        assert_eq!(made.pts(), Some(gst::ClockTime::SECOND));
        assert_eq!(made.meta::<VideoCaptionMeta>().unwrap().data(), [1, 2]);
        let region = made.meta::<VideoRegionOfInterestMeta>().unwrap();
        assert_eq!(region.rect(), (28, 10, 4, 20));
        assert!(made.meta::<VideoCropMeta>().is_none());
        assert!(made.meta::<VideoAffineTransformationMeta>().is_none());
        assert!(made.iter_meta::<VideoMeta>().all(|meta| meta.width() == 47));
    });
}

/// Sends each event of this type that crosses a pad of the element.
fn events(rig: &Rig, pad: &str, kind: gst::EventType) -> mpsc::Receiver<gst::Event> {
    let (sender, events) = mpsc::channel();
    let pad = rig.element("it").static_pad(pad).unwrap();
    pad.add_probe(gst::PadProbeType::EVENT_BOTH, move |_, probe| {
        if let Some(event) = probe.event().filter(|event| event.type_() == kind) {
            sender.send(event.clone()).unwrap();
        }
        gst::PadProbeReturn::Ok
    });
    events
}

#[test]
fn a_pointer_is_mapped_back_to_the_input() {
    test(|_| {
        let rig = Rig::around(SOURCE, "", TURNED);
        let seen = events(&rig, "sink", gst::EventType::Navigation);
        rig.filter(noise(SOURCE));
        let movement = gst_video::NavigationEvent::new_mouse_move(32.0, 10.0).build();
        rig.element("out").send_event(movement);
        let event = seen.try_recv().unwrap();
        let at = |name| event.structure().unwrap().get::<f64>(name).unwrap();
        assert_eq!([at("pointer_x"), at("pointer_y")], [20.0, 10.0]);
    });
}

#[test]
fn an_orientation_tag_that_is_followed_is_not_passed_on() {
    test(|_| {
        for (direction, expected) in [("auto", "rotate-0"), ("identity", "rotate-90")] {
            let tagger = "taginject tags=image-orientation=rotate-90";
            let elements = format!("{tagger} ! cuframe name=it video-direction={direction}");
            let rig = Rig::around(SOURCE, "", &elements);
            let seen = events(&rig, "src", gst::EventType::Tag);
            rig.filter(noise(SOURCE));
            let event = seen.try_recv().unwrap();
            let gst::EventView::Tag(tags) = event.view() else {
                unreachable!()
            };
            let orientation = tags.tag().get::<gst::tags::ImageOrientation>().unwrap();
            assert_eq!(orientation.get(), expected);
        }
    });
}
