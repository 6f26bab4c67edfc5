//! Any text is refused as an expression, or gives a size; brackets round it change nothing.

#![no_main]

use cuda_filters::{Chain, FrameDesc, Op, PixelFormat, Result};

fn ops(expression: &str) -> Result<Vec<Op>> {
    let escaped = |text: &str| String::from_iter(text.chars().flat_map(|c| ['\\', c]));
    let value = escaped(&escaped(expression));
    let chain: Chain = format!("scale=w={value}:h=720").parse()?;
    chain.ops(&FrameDesc::new(PixelFormat::NV12, 1920, 1080)?)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(plain) = ops(text) {
        match ops(&format!("({text})")) {
            Ok(bracketed) => assert_eq!(bracketed, plain),
            Err(error) => assert!(error.to_string().contains("nest"), "{error}"),
        }
    }
});
