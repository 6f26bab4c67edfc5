//! Any bytes are refused, or have a header that can be written and read back.

#![no_main]

use media::y4m::Header;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut rest = file;
    let Ok(header) = Header::read(&mut rest) else {
        return;
    };
    let line = header.line().unwrap();
    let again = Header::read(&mut line.as_bytes()).unwrap();
    assert_eq!(again.line().unwrap(), line);
    while let Ok(true) = header.read_frame_line(&mut rest) {
        rest = rest.get(header.desc.packed_bytes()..).unwrap_or_default();
    }
});
