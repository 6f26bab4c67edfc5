//! Frames in CUDA memory. These tests need a GPU, GStreamer 1.24 or later with its plugin nvcodec,
//! and an `ffmpeg` with libx265.

use std::{fs, thread};

use cuda_core::{Context, Device};
use gst::prelude::*;

use crate::rig::{Holdings, Rig, bytes, first_of_two, noise, start_and_stop};
use crate::support::{Launched, Raw, Scene, assert_same, command, succeed, test, test_alone};

const DOWNLOAD: &str = "cudadownload ! video/x-raw";
const SINK: &str = "appsink name=out sync=false max-buffers=1";
const SDR: &str = "format=yuv420p,setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709";
const PQ: &str =
    "format=yuv420p10le,setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";

fn in_cuda(raw: Raw) -> String {
    let Raw(format, width, height) = raw;
    format!("video/x-raw(memory:CUDAMemory),format={format},width={width},height={height}")
}

fn ffmpeg(arguments: &str) {
    let mut ffmpeg = command("ffmpeg");
    succeed(ffmpeg.args(["-v", "error"]).args(arguments.split(' ')));
}

/// An HEVC file of 24 frames that all differ, so that one that is read too early or too late shows.
fn clip(scene: &Scene, size: &str, colors: &str) -> String {
    let frames = scene.file(&Raw("I420", 64, 36).noise(24));
    let clip = scene.path("mp4");
    let input = format!("-f rawvideo -pixel_format yuv420p -video_size 64x36 -i {frames}");
    let filters = format!("-vf scale={size},setsar=1,{colors}:range=tv");
    let codec = "-c:v libx265 -preset ultrafast -x265-params log-level=error";
    ffmpeg(&format!("{input} {filters} {codec} {clip}"));
    clip
}

fn decoder(clip: &str) -> String {
    format!("filesrc location={clip} ! qtdemux ! h265parse ! nvh265dec")
}

fn expected(scene: &Scene, clip: &str, chain: &str) -> Vec<u8> {
    scene.program(&format!("--backend cuda -i {clip} --vf {chain}"))
}

/// Runs `source` through the element, and checks that both its pads had CUDA memory.
fn launch(scene: &Scene, source: &str, properties: &str, to: Raw) -> Launched {
    let caps = in_cuda(to) + ",pixel-aspect-ratio=1/1";
    let pipeline = format!("{source} ! cuframe name=it{properties} ! {caps} ! {DOWNLOAD}");
    let made = scene.launch(&pipeline);
    for pad in ["sink", "src"] {
        let caps = made.caps(pad).to_string();
        assert!(caps.contains("(memory:CUDAMemory)"), "{pad} had {caps}");
    }
    assert!(!made.log.contains("slower kernel"), "{}", made.log);
    made
}

fn check_decoded(scene: &Scene, colors: &str, properties: &str, to: Raw, chain: &str) {
    let clip = clip(scene, "1280:720", colors);
    let made = launch(scene, &decoder(&clip), properties, to);
    let what = format!("{chain}, from {}", made.caps("sink"));
    assert_same(&made.bytes, &expected(scene, &clip, chain), &what);
}

#[test]
#[ignore = "needs a GPU"]
fn decoded_8_bit_frames_give_the_programs_bytes() {
    let to = Raw("NV12", 640, 360);
    let chain = "scale=640:360,format=nv12";
    test(move |scene| check_decoded(scene, SDR, "", to, chain));
}

#[test]
#[ignore = "needs a GPU"]
fn decoded_10_bit_frames_give_the_programs_bytes() {
    let to = Raw("P010_10LE", 640, 360);
    let chain = "scale=640:360,format=p010le";
    test(move |scene| check_decoded(scene, PQ, "", to, chain));
}

#[test]
#[ignore = "needs a GPU"]
fn decoded_hdr_is_tone_mapped_as_by_the_program() {
    let chain = "scale=640:360,tonemap_cuda=hable:format=nv12";
    test(move |scene| check_decoded(scene, PQ, " tone-map=hable", Raw("NV12", 640, 360), chain));
}

/// The decoder lends its own surfaces, and decodes no further until it has one back.
#[test]
#[ignore = "needs a GPU"]
fn a_decoder_with_two_surfaces_does_not_starve() {
    test(|scene| {
        let clip = clip(scene, "1280:720", SDR);
        let source = decoder(&clip) + " num-output-surfaces=2";
        let made = launch(scene, &source, "", Raw("NV12", 640, 360));
        let expected = expected(scene, &clip, "scale=640:360,format=nv12");
        assert_same(&made.bytes, &expected, &source);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_decoded_size_changes_in_mid_stream() {
    test(|scene| {
        let mut stream = Vec::new();
        let mut frames = Vec::new();
        for size in ["1280:720", "1536:864"] {
            let clip = clip(scene, size, SDR);
            let bare = scene.path("hevc");
            ffmpeg(&format!("-i {clip} -c copy {bare}"));
            stream.extend(fs::read(bare).unwrap());
            frames.extend(expected(scene, &clip, "scale=640:360,format=nv12"));
        }
        let file = scene.file(&stream);
        let source = format!("filesrc location={file} ! h265parse ! nvh265dec");
        let made = launch(scene, &source, "", Raw("NV12", 640, 360));
        assert_same(&made.bytes, &frames, &source);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn an_odd_size_is_turned_converted_and_given_borders() {
    test(|scene| {
        let (from, to) = (Raw("I420", 321, 181), Raw("RGBA", 201, 107));
        let source = scene.source(from, "") + " ! cudaupload";
        let made = launch(scene, &source, " video-direction=90r", to);
        let chain = "transpose=clock,scale=60:107,format=rgba,pad=201:107:70:0";
        assert_same(&made.bytes, &scene.expected_on("cuda", from, chain), chain);
    });
}

/// `cudaupload` writes on the element's stream, so it gets each buffer back before that has been read.
#[test]
#[ignore = "needs a GPU"]
fn an_input_that_is_used_again_at_once_is_read_first() {
    test(|scene| {
        let from = Raw("NV12", 1280, 720);
        let file = scene.file(&from.noise(24));
        let size = from.info().size();
        let source = format!("filesrc location={file} blocksize={size} ! {}", from.caps());
        let to = in_cuda(Raw("NV12", 640, 360));
        let elements = format!("cudaupload ! cuframe name=it ! {to} ! queue ! {DOWNLOAD}");
        let made = scene.launch(&format!("{source},pixel-aspect-ratio=1/1 ! {elements}"));
        let input = format!("{file} --in-format nv12 --in-size 1280x720");
        let expected = expected(scene, &input, "scale=640:360");
        assert_same(&made.bytes, &expected, &elements);
    });
}

/// The host writes to pinned memory, from which the upload of the last frame may still be queued.
#[test]
#[ignore = "needs a GPU"]
fn an_input_that_the_host_writes_again_at_once_is_uploaded_first() {
    test(|scene| {
        // At this width, rows in CUDA memory have no gaps.
        let (from, to) = (Raw("NV12", 1536, 864), Raw("NV12", 640, 360));
        let filter = format!("cuframe name=it ! {}", in_cuda(to));
        let elements = format!("cudaupload ! {filter} ! queue ! {DOWNLOAD}");
        let rig = Rig::around(from, ",pixel-aspect-ratio=1/1", &elements);
        rig.filter(noise(from));
        let pad = rig.element("it").static_pad("sink").unwrap();
        let mut query = gst::query::Allocation::new(pad.current_caps().as_ref(), true);
        assert!(pad.query(&mut query));
        let pool = query.allocation_pools().next().unwrap().0.unwrap();
        pool.set_active(true).unwrap();

        let frames = from.noise(24);
        for frame in frames.chunks(from.info().size()) {
            let mut buffer = pool.acquire_buffer(None).unwrap();
            buffer.make_mut().copy_from_slice(0, frame).unwrap();
            pad.chain(buffer).unwrap();
        }
        let made = Vec::from_iter((0..24).flat_map(|_| bytes(&rig.pull().unwrap())));
        let file = scene.file(&frames);
        let input = format!("{file} --in-format nv12 --in-size 1536x864");
        assert_same(&made, &expected(scene, &input, "scale=640:360"), &elements);
    });
}

/// Both neighbours can also pass system memory through, and `cudaupload` would rather do that.
#[test]
#[ignore = "needs a GPU"]
fn uploaded_frames_are_filtered_on_the_gpu_without_caps_that_say_so() {
    test(|scene| {
        let source = scene.source(Raw("NV12", 64, 36), "");
        let elements = format!("cudaupload ! cuframe name=it ! {DOWNLOAD},width=32");
        let caps = scene.launch(&format!("{source} ! {elements}")).caps("sink");
        assert!(caps.to_string().contains("(memory:CUDAMemory)"), "{caps}");
    });
}

/// The second pipeline has a context of its own, and is given frames that lie in the first one's.
#[test]
#[ignore = "needs a GPU"]
fn a_frame_brings_its_own_context_and_stream() {
    test(|scene| {
        let (from, to) = (Raw("NV12", 1280, 720), Raw("NV12", 640, 360));
        let uploader = Rig::around(from, "", &format!("cudaupload ! {}", in_cuda(from)));
        let uploaded = uploader.filter(noise(from));
        let elements = format!("cuframe cuda-device-id=0 ! {} ! {DOWNLOAD}", in_cuda(to));
        let rig = Rig::new(&format!("appsrc name=in ! {elements} ! {SINK}"));
        let caps = uploaded.caps_owned();
        let uploaded = uploaded.buffer().unwrap().copy();
        rig.element("in").set_property("caps", caps);
        rig.play();
        let expected = scene.expected_on("cuda", from, "scale=640:360");
        for _ in 0..3 {
            let made = bytes(&rig.filter(uploaded.clone()));
            assert_same(&made, first_of_two(&expected), "a foreign frame");
        }
        // The element lets go of its input though no further frame comes. If not, this test hangs.
        while !uploaded.is_writable() {
            thread::yield_now();
        }
        rig.push(noise(from));
        assert!(rig.error().contains("not in CUDA memory"));
    });
}

/// Four share a context, and four have one each.
#[test]
#[ignore = "needs a GPU"]
fn eight_pipelines_decode_at_once() {
    test(|scene| {
        let clip = clip(scene, "1280:720", SDR);
        let source = decoder(&clip);
        let to = in_cuda(Raw("NV12", 640, 360));
        let pipeline = format!("{source} ! cuframe ! {to} ! {DOWNLOAD} ! {SINK}");
        let rigs = [(); 8].map(|()| Rig::new(&pipeline));
        rigs[0].0.set_state(gst::State::Ready).unwrap();
        let shared = rigs[0].0.context("gst.cuda.context").unwrap();
        rigs[1..4].iter().for_each(|rig| rig.0.set_context(&shared));
        let expected = expected(scene, &clip, "scale=640:360,format=nv12");
        rigs.iter().for_each(Rig::play);
        thread::scope(|scope| {
            for rig in &rigs {
                scope.spawn(|| assert_same(&rig.pull_all(), &expected, &pipeline));
            }
        });
    });
}

/// All share one context, since making one takes some tenths of a second. Each of its streams, pools
/// and memories holds a reference to it, so its count shows a leak of any of them.
#[test]
#[ignore = "needs a GPU"]
fn two_hundred_starts_and_stops_leak_nothing() {
    test_alone(|_| {
        let source = "videotestsrc num-buffers=4 pattern=black";
        let (from, to) = (Raw("NV12", 1280, 720), in_cuda(Raw("NV12", 960, 540)));
        let elements = format!("{} ! cudaupload ! cuframe name=it ! {to}", from.caps());
        let pipeline = format!("{source} ! {elements} ! {SINK}");
        let shared = start_and_stop(&pipeline, None).unwrap();
        let cuda: gst::Object = shared.structure().get("gst.cuda.context").unwrap();
        let run = |pairs| (0..pairs).for_each(|_| drop(start_and_stop(&pipeline, Some(&shared))));
        let meter = Context::primary(&Device::new(0).unwrap()).unwrap();
        let free_bytes = || meter.memory_info().unwrap().free_bytes;
        run(9);
        let holdings = Holdings::now();
        let references = cuda.ref_count();
        let free_before = free_bytes();
        run(90);
        assert_eq!(cuda.ref_count(), references, "references to the context");
        let lost_bytes = free_before.saturating_sub(free_bytes());
        assert!(lost_bytes <= 32 << 20, "the GPU lost {lost_bytes} bytes");
        Holdings::now().assert_flat_since(&holdings);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn vuya_is_offered_in_cuda_memory_only_where_gstreamer_can_allocate_it() {
    test(|_| {
        let element = gst::ElementFactory::make("cuframe").build().unwrap();
        let offered = element.static_pad("sink").unwrap().pad_template_caps();
        let takes = |format| {
            offered.can_intersect(&in_cuda(Raw(format, 64, 36)).parse::<gst::Caps>().unwrap())
        };
        let (major, minor, ..) = gst::version();
        assert!(takes("NV12"));
        assert_eq!(takes("VUYA"), (major, minor) >= (1, 26));
    });
}
