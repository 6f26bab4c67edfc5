//! Raw frames, and the two programs that filter them: `gst-launch-1.0` and `cuframe`.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use cuda_filters::FrameDesc;
use gst_video::{VideoFormat, VideoInfo};
use tempfile::TempDir;

/// A test that takes longer than this has hung.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// GStreamer's name for each format, and the program's.
const FORMATS: &str = "I420=yuv420p YV12=yv12 NV12=nv12 NV21=nv21 P010_10LE=p010le P012_LE=p012le
    P016_LE=p016le I420_10LE=yuv420p10le I420_12LE=yuv420p12le Y42B=yuv422p I422_10LE=yuv422p10le
    I422_12LE=yuv422p12le Y444=yuv444p Y444_10LE=yuv444p10le Y444_12LE=yuv444p12le Y444_16LE=yuv444p16le
    VUYA=vuya RGBA=rgba BGRA=bgra RGBx=rgb0 BGRx=bgr0 ARGB=argb ABGR=abgr RGB=rgb24 BGR=bgr24
    RGB10A2_LE=rgb10a2le BGR10A2_LE=bgr10a2le RGBP=rgbp BGRP=bgrp GBR=gbrp GBRA=gbrap GBR_10LE=gbrp10le
    GBR_12LE=gbrp12le GBR_16LE=gbrp16le YUY2=yuyv422 UYVY=uyvy422 YVYU=yvyu422 NV16=nv16 NV24=nv24
    Y41B=yuv411p A420=yuva420p xRGB=0rgb xBGR=0bgr RGBA64_LE=rgba64le BGRA64_LE=bgra64le GRAY8=gray
    GRAY16_LE=gray16le";

/// The formats that this version of GStreamer knows.
pub fn formats() -> Vec<&'static str> {
    let rows = FORMATS.split_whitespace();
    let names = rows.map(|row| row.split_once('=').unwrap().0);
    let is_known = |name: &&str| VideoFormat::from_string(name) != VideoFormat::Unknown;
    names.filter(is_known).collect()
}

/// A format, by GStreamer's name, with a width and a height.
#[derive(Clone, Copy, Debug)]
pub struct Raw(pub &'static str, pub u32, pub u32);

impl Raw {
    pub fn caps(self) -> String {
        let Self(format, width, height) = self;
        format!("video/x-raw,format={format},width={width},height={height},framerate=30/1")
    }

    pub fn program_format(self) -> &'static str {
        let mut rows = FORMATS.split_whitespace();
        let name = rows.find_map(|row| row.strip_prefix(self.0)?.strip_prefix('='));
        name.unwrap()
    }

    pub fn info(self) -> VideoInfo {
        VideoInfo::from_caps(&self.caps().parse::<gst::Caps>().unwrap()).unwrap()
    }

    fn desc(self) -> FrameDesc {
        FrameDesc::new(self.program_format().parse().unwrap(), self.1, self.2).unwrap()
    }

    /// Frames of noise with no gaps, as the program reads them. In noise, every wrong tap shows.
    pub fn noise(self, frames: usize) -> Vec<u8> {
        let mut state = u64::from(self.1 * self.2);
        let byte = |_| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 56) as u8
        };
        (0..frames * self.desc().packed_bytes()).map(byte).collect()
    }

    /// Where each row lies in a frame that is laid out as `info` says.
    pub fn rows(self, info: &VideoInfo) -> Vec<std::ops::Range<usize>> {
        let mut rows = Vec::new();
        for (plane, size) in self.desc().planes().enumerate() {
            let start = |row| info.offset()[plane] + row * info.stride()[plane] as usize;
            rows.extend((0..size.rows).map(|row| start(row)..start(row) + size.row_bytes));
        }
        rows
    }

    /// Puts frames with no gaps into the layout of `info`.
    pub fn padded(self, mut packed: &[u8], info: &VideoInfo) -> Vec<u8> {
        let mut frames = Vec::new();
        while !packed.is_empty() {
            let mut frame = vec![0xAA; info.size()];
            for row in self.rows(info) {
                frame[row.clone()].copy_from_slice(packed.split_off(..row.len()).unwrap());
            }
            frames.extend(frame);
        }
        frames
    }

    /// Takes the gaps out of frames in GStreamer's usual layout.
    pub fn packed(self, padded: &[u8]) -> Vec<u8> {
        let info = self.info();
        assert_eq!(padded.len() % info.size(), 0, "not whole frames: {self:?}");
        let rows = self.rows(&info);
        let frames = padded.chunks(info.size());
        let rows = frames.flat_map(|frame| rows.iter().map(|row| &frame[row.clone()]));
        rows.flatten().copied().collect()
    }
}

/// A test's folder, and the programs that it runs there.
pub struct Scene {
    folder: TempDir,
    files: AtomicUsize,
}

/// Tests that measure the process or the GPU hold this alone.
static MACHINE: RwLock<()> = RwLock::new(());

/// Runs a test beside others, and fails it if it hangs.
pub fn test(body: impl FnOnce(&Scene) + Send + 'static) {
    let _shared = MACHINE.read().unwrap_or_else(PoisonError::into_inner);
    watch(body);
}

/// As [`test`], while no other runs.
pub fn test_alone(body: impl FnOnce(&Scene) + Send + 'static) {
    let _alone = MACHINE.write().unwrap_or_else(PoisonError::into_inner);
    watch(body);
}

fn watch(body: impl FnOnce(&Scene) + Send + 'static) {
    let (finished, outcome) = mpsc::channel();
    thread::spawn(move || {
        gst::init().unwrap();
        let plugin = gst::ElementFactory::find("cuframe");
        assert!(plugin.is_some(), "GST_PLUGIN_PATH has no libgstcuframe.so");
        body(&Scene {
            folder: TempDir::new().unwrap(),
            files: AtomicUsize::new(0),
        });
        finished.send(()).unwrap();
    });
    match outcome.recv_timeout(PATIENCE) {
        Ok(()) => {}
        Err(mpsc::RecvTimeoutError::Timeout) => panic!("it hung"),
        Err(mpsc::RecvTimeoutError::Disconnected) => panic!("it failed, as said above"),
    }
}

/// What a pipeline wrote, and what `gst-launch-1.0 -v` said.
pub struct Launched {
    pub bytes: Vec<u8>,
    pub log: String,
}

impl Launched {
    /// The last caps on a pad of the element that is named `it`.
    pub fn caps(&self, pad: &str) -> gst::Caps {
        let mark = format!(":it.GstPad:{pad}: caps = ");
        let mut all = self.log.lines().filter_map(|line| line.split_once(&mark));
        let last = all.rfind(|(_, caps)| *caps != "NULL");
        // Decoders add these flags. Their type has no name here until a pipeline in this process uses it.
        let fields = last.expect(&self.log).1.split(", ");
        let fields = fields.filter(|field| !field.starts_with("multiview-flags="));
        Vec::from_iter(fields).join(", ").parse().unwrap()
    }

    /// A field of the output's caps, as text.
    pub fn field(&self, name: &str) -> Option<String> {
        use gst::prelude::*;
        let caps = self.caps("src");
        let value = caps.structure(0).unwrap().value(name).ok()?;
        let text = value.get().ok();
        text.or_else(|| Some(value.serialize().unwrap().into()))
    }
}

impl Scene {
    pub fn path(&self, extension: &str) -> String {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        let path = self.folder.path().join(format!("{number}.{extension}"));
        path.into_os_string().into_string().unwrap()
    }

    pub fn file(&self, bytes: &[u8]) -> String {
        let path = self.path("raw");
        fs::write(&path, bytes).unwrap();
        path
    }

    /// The start of a pipeline that gives two frames of noise. `fields` are added to its caps, and
    /// may overrule the square pixels.
    pub fn source(&self, raw: Raw, fields: &str) -> String {
        let info = raw.info();
        let caps = raw.caps();
        let file = self.file(&raw.padded(&raw.noise(2), &info));
        let size = info.size();
        format!("filesrc location={file} blocksize={size} ! {caps},pixel-aspect-ratio=1/1{fields}")
    }

    /// What the program makes of those two frames on the CPU.
    pub fn expected(&self, raw: Raw, chain: &str) -> Vec<u8> {
        self.expected_on("cpu", raw, chain)
    }

    pub fn expected_on(&self, backend: &str, raw: Raw, chain: &str) -> Vec<u8> {
        let file = self.file(&raw.noise(2));
        let format = raw.program_format();
        let Raw(_, width, height) = raw;
        let input = format!("-i {file} --in-format {format} --in-size {width}x{height}");
        self.program(&format!("--backend {backend} {input} --vf {chain}"))
    }

    pub fn program(&self, arguments: &str) -> Vec<u8> {
        let program = env::var_os("CUFRAME_PROGRAM").map_or("cuframe".into(), PathBuf::from);
        let output = self.path("raw");
        succeed(
            command(program)
                .args(arguments.split(' '))
                .args(["-o", &output]),
        );
        fs::read(output).unwrap()
    }

    /// Runs a pipeline into a file. A warning from GLib, such as a failed precondition, fails it.
    pub fn launch(&self, pipeline: &str) -> Launched {
        let file = self.path("raw");
        let log = succeed(&mut launcher(&format!(
            "{pipeline} ! filesink append=true location={file}"
        )));
        let bytes = fs::read(file).unwrap();
        Launched { bytes, log }
    }

    /// Runs a pipeline that must fail without a crash, and returns its messages.
    pub fn refused(&self, pipeline: &str) -> String {
        let output = launcher(pipeline).output().unwrap();
        let log = text(&output);
        assert!(matches!(output.status.code(), Some(1 | 255)), "{output:?}");
        assert!(!log.contains("anicked"), "{log}");
        log
    }

    /// Checks that `elements` make of noise just what the program's `chain` does.
    pub fn check(&self, from: Raw, fields: &str, elements: &str, to: Raw, chain: &str) -> Launched {
        let pipeline = format!("{} ! {elements}", self.source(from, fields));
        let launched = self.launch(&pipeline);
        let made = VideoInfo::from_caps(&launched.caps("src")).unwrap();
        let made = (made.name(), made.width(), made.height());
        assert_eq!(made, (to.0, to.1, to.2), "{pipeline}");
        let expected = self.expected(from, chain);
        assert_same(&to.packed(&launched.bytes), &expected, &pipeline);
        launched
    }
}

/// A program that is killed if it hangs.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("timeout");
    let seconds = (PATIENCE.as_secs() - 10).to_string();
    command.args(["--signal=KILL", &seconds]).arg(program);
    command
}

pub fn launcher(pipeline: &str) -> Command {
    let mut command = command("gst-launch-1.0");
    command.args(["-v", "--no-fault"]).args(pipeline.split(' '));
    command.env("G_DEBUG", "fatal-warnings").env("LC_ALL", "C");
    command
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let status = output.status;
    let log = text(&output);
    assert!(status.success(), "{command:?} ended with {status}:\n{log}");
    log
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[track_caller]
pub fn assert_same(made: &[u8], expected: &[u8], what: &str) {
    assert!(!expected.is_empty(), "nothing is expected of {what}");
    assert_eq!(made.len(), expected.len(), "the length from {what}");
    let gaps = || made.iter().zip(expected).map(|(a, b)| a.abs_diff(*b));
    if let Some(first) = gaps().position(|gap| gap > 0) {
        let count = gaps().filter(|&gap| gap > 0).count();
        let length = made.len();
        let most = gaps().max().unwrap();
        panic!("{count} of {length} bytes differ, from byte {first} and by up to {most}: {what}");
    }
}
