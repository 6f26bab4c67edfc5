//! Runs a case on either machine, and compares its pixels with those of libjpeg-turbo-rs.

use jpeg::cuda_filters::{FrameDesc, HostFrame, PixelFormat, Rect};
use jpeg::{Input, Refusal};
pub use jpeg_host_kernels::Decoded;

/// Decodes one batch.
pub type Decode = fn(&[Input<'_>]) -> Vec<Decoded>;

/// Makes two tests of each function that takes a [`Decode`].
macro_rules! on_both_machines {
    ($($name:ident),+ $(,)?) => {
        mod on_host {
            $(#[test] fn $name() { super::$name(jpeg_host_kernels::decode) })+
        }
        mod on_gpu {
            $(#[test] #[ignore = "needs a GPU"] fn $name() { super::$name(crate::on_gpu::decode) })+
        }
    };
}
pub(crate) use on_both_machines;

/// A file, and how a failure names it.
pub type Case = (String, Vec<u8>);

/// The whole picture as it is stored, by the other decoder.
pub fn reference(file: &[u8]) -> HostFrame {
    let image = libjpeg_turbo_rs::decompress_to(file, libjpeg_turbo_rs::PixelFormat::Rgb).unwrap();
    let desc = FrameDesc::new(PixelFormat::RGB24, image.width as u32, image.height as u32);
    HostFrame::from_packed(&desc.unwrap(), image.data).unwrap()
}

/// Checks that `got` has the pixels of `part` of `whole`, and names the first that differs.
pub fn assert_same(name: &str, got: &HostFrame, whole: &HostFrame, part: Rect) {
    assert_eq!(got.desc().size(), part.size(), "{name}");
    let pixel = |frame: &HostFrame, x: u32, y: u32| {
        let index = y * frame.desc().size().width + x;
        frame.as_bytes().as_chunks::<3>().0[index as usize]
    };
    for y in 0..part.height {
        for x in 0..part.width {
            let wanted = pixel(whole, part.x + x, part.y + y);
            assert_eq!(
                pixel(got, x, y),
                wanted,
                "{name}: at ({x}, {y}) of {part:?}"
            );
        }
    }
}

pub fn assert_exact(name: &str, file: &[u8], decoded: &Decoded) {
    let (_, frame) = decoded
        .as_ref()
        .unwrap_or_else(|why| panic!("{name}: {why}"));
    let whole = reference(file);
    assert_same(name, frame, &whole, whole.desc().size().into());
}

/// Decodes the whole of each file, in one batch.
pub fn decode_cases(decode: Decode, cases: &[Case]) -> Vec<Decoded> {
    let inputs = Vec::from_iter(cases.iter().map(|(_, file)| Input::new(file)));
    let results = decode(&inputs);
    assert_eq!(results.len(), cases.len());
    results
}

pub fn assert_all_exact(decode: Decode, cases: &[Case]) {
    for ((name, file), decoded) in cases.iter().zip(decode_cases(decode, cases)) {
        assert_exact(name, file, &decoded);
    }
}

pub fn refusal(decoded: &Decoded) -> Option<Refusal> {
    decoded.as_ref().err().copied()
}
