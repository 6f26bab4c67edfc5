//! What to do about a filter of FFmpeg's that is not here.

/// The starts of some filters' names, and the way round each group.
const WAYS_ROUND: &[(&[&str], &str)] = &[
    (
        &["bwdif_cuframe"],
        "that is its name in FFmpeg, and the cuframe program calls it bwdif",
    ),
    (
        &["yadif", "bwdif"],
        "use deinterlace, as a converter sees one frame at a time; the cuframe program has bwdif and \
         yadif, FFmpeg has bwdif_cuframe, and Rust and C have a deinterlacer",
    ),
    (
        &["w3fdif", "estdif", "kerndeint", "nnedi", "deinterlace_"],
        "use deinterlace, or in the cuframe program bwdif",
    ),
    (
        &["overlay"],
        "a converter has one source; the cuframe program has overlay=file=PATH, FFmpeg has \
         overlay_cuframe, and Rust and C have a compositor",
    ),
    (
        &["tile"],
        "a converter sees one frame at a time; the cuframe program has tile, and Rust and C have a \
         compositor",
    ),
    (
        &["tonemap", "zscale", "libplacebo"],
        "use tonemap_cuda for HDR, and scale for the size",
    ),
    (
        &["colorspace", "colormatrix"],
        "use scale with out_color_matrix, out_range, out_primaries and out_transfer",
    ),
    (&["scale_", "vpp_"], "use scale"),
    (
        &["transpose_", "rotate"],
        "use transpose for quarter and half turns",
    ),
    (&["hflip_", "vflip_", "flip_"], "use hflip and vflip"),
    (&["pad_"], "use pad"),
    (&["setrange"], "use setparams=range=..."),
    (
        &["fps", "framerate"],
        "the cuframe program has fps, but the library knows no time",
    ),
    (&["trim"], "the cuframe program has --seek and --duration"),
];

pub(super) fn way_round(name: &str) -> &'static str {
    let is_named = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let known = WAYS_ROUND.iter().find(|(starts, _)| is_named(starts));
    known.map_or(
        "if it is FFmpeg's, run it in ffmpeg, before or after the filter cuframe (docs/ffmpeg-filters.md)",
        |way| way.1,
    )
}
