//! What to do about a filter of FFmpeg's that is not here.

/// The starts of some filters' names, and the way round each group.
const WAYS_ROUND: &[(&[&str], &str)] = &[
    (
        &[
            "yadif",
            "bwdif",
            "w3fdif",
            "estdif",
            "kerndeint",
            "nnedi",
            "deinterlace_",
        ],
        "use deinterlace, or run it in ffmpeg for the best picture at full size",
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
