//! Dolby Vision is filtered if its base layer is ordinary video, and refused if not.

use crate::support::{Folder, HDR10, assert_same, cuframe, log_of, raw_frames};

/// An HEVC NAL unit with the smallest RPU that FFmpeg reads. Its curves change nothing.
fn rpu(rpu_profile: u8, is_full_range: bool) -> Vec<u8> {
    // Fields are apart. Those of variable length are Exp-Golomb codes, in which 1 is zero.
    let prefix = "00011001";
    let kind = "000010";
    let format = "00000010010";
    let level = "0000";
    let coefficients_of_15_bits = "1 0 00 000010000 01";
    let depths_and_no_residual = "011 011 00101 0 000 0 1";
    let new_mapping = "0 0 1 1 1";
    let pivots = "1 0000000000 1111111111 ".repeat(3);
    let one_partition = "1 1";
    let straight_lines = "1 1 0 1 000000000000000 010 000000000000000 ".repeat(3);
    let fields = format!(
        "{prefix} {kind} {format} {rpu_profile:04b} {level} {coefficients_of_15_bits} {} \
         {depths_and_no_residual} {new_mapping} {pivots} {one_partition} {straight_lines}",
        u8::from(is_full_range)
    );
    let bits = Vec::from_iter(fields.bytes().filter(|&digit| digit != b' '));
    let byte = |bits: &[u8]| {
        (0..8).fold(0, |byte, i| {
            byte << 1 | u8::from(bits.get(i) == Some(&b'1'))
        })
    };
    // FFmpeg checks the CRC only if it is asked to.
    let crc = [0xff; 4];
    let end = [0x80];
    let mut unit = vec![0, 0, 0, 1, 62 << 1, 1];
    for byte in bits.chunks(8).map(byte).chain(crc).chain(end) {
        if byte <= 3 && unit.ends_with(&[0, 0]) {
            unit.push(3);
        }
        unit.push(byte);
    }
    unit
}

fn folder_with(rpu: &[u8]) -> Folder {
    let folder = Folder::new();
    folder.clip("base.hevc", "160x96", 1, HDR10);
    folder.write("in.hevc", &[&folder.read("base.hevc"), rpu].concat());
    folder
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn profile_5_is_refused() {
    let folder = folder_with(&rpu(0, true));
    for graph in ["scale_cuframe=80:48", &cuframe("tonemap_cuda")] {
        let output = folder
            .patched(&raw_frames("-i in.hevc", graph))
            .output()
            .unwrap();
        let log = log_of(&output);
        assert!(
            !output.status.success() && output.stdout.is_empty(),
            "{log}"
        );
        assert!(log.contains("Dolby Vision with no HDR10"), "{log}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn profile_8_is_filtered_as_its_base_layer() {
    let folder = folder_with(&rpu(1, false));
    let graph = format!("showinfo,{}", cuframe("tonemap_cuda"));
    let (made, log) = folder.filtered("-i in.hevc", &graph);
    assert!(log.contains("vdr_rpu_profile=1"), "{log}");
    assert_same(&made, &folder.filtered("-i base.hevc", &graph).0, &graph);
}
