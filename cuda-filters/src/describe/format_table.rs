//! Every pixel format, one row each.

use super::format::Storage::{BFloat, Float, Half, High, Low, Packed10};
use super::format::{PixelFormat, Row};

macro_rules! formats {
    ($($constant:ident $name:literal [$($plane:literal)+] $across:literal $down:literal $storage:expr;)+) => {
        impl PixelFormat {
            $(
                #[doc = concat!("`", $name, "`, with the planes" $(, " `", $plane, "`")+, ".")]
                pub const $constant: Self = Self(&Row {
                    name: $name,
                    planes: &[$($plane),+],
                    subsampling: [$across, $down],
                    storage: $storage,
                });
            )+

            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$constant),+];
        }
    };
}

// Constant, name, planes, chroma subsampling across and down, storage.
formats! {
    YUV420P         "yuv420p"         ["y" "u" "v"]     2 2 Low(8);
    YUV420P9LE      "yuv420p9le"      ["y" "u" "v"]     2 2 Low(9);
    YUV420P10LE     "yuv420p10le"     ["y" "u" "v"]     2 2 Low(10);
    YUV420P12LE     "yuv420p12le"     ["y" "u" "v"]     2 2 Low(12);
    YUV420P14LE     "yuv420p14le"     ["y" "u" "v"]     2 2 Low(14);
    YUV420P16LE     "yuv420p16le"     ["y" "u" "v"]     2 2 Low(16);
    YUV422P         "yuv422p"         ["y" "u" "v"]     2 1 Low(8);
    YUV422P9LE      "yuv422p9le"      ["y" "u" "v"]     2 1 Low(9);
    YUV422P10LE     "yuv422p10le"     ["y" "u" "v"]     2 1 Low(10);
    YUV422P12LE     "yuv422p12le"     ["y" "u" "v"]     2 1 Low(12);
    YUV422P14LE     "yuv422p14le"     ["y" "u" "v"]     2 1 Low(14);
    YUV422P16LE     "yuv422p16le"     ["y" "u" "v"]     2 1 Low(16);
    YUV444P         "yuv444p"         ["y" "u" "v"]     1 1 Low(8);
    YUV444P9LE      "yuv444p9le"      ["y" "u" "v"]     1 1 Low(9);
    YUV444P10LE     "yuv444p10le"     ["y" "u" "v"]     1 1 Low(10);
    YUV444P12LE     "yuv444p12le"     ["y" "u" "v"]     1 1 Low(12);
    YUV444P14LE     "yuv444p14le"     ["y" "u" "v"]     1 1 Low(14);
    YUV444P16LE     "yuv444p16le"     ["y" "u" "v"]     1 1 Low(16);
    YUV444P10MSBLE  "yuv444p10msble"  ["y" "u" "v"]     1 1 High(10);
    YUV444P12MSBLE  "yuv444p12msble"  ["y" "u" "v"]     1 1 High(12);
    YUV411P         "yuv411p"         ["y" "u" "v"]     4 1 Low(8);
    YUV440P         "yuv440p"         ["y" "u" "v"]     1 2 Low(8);
    YV12            "yv12"            ["y" "v" "u"]     2 2 Low(8);
    YUVA420P        "yuva420p"        ["y" "u" "v" "a"] 2 2 Low(8);
    YUVA422P        "yuva422p"        ["y" "u" "v" "a"] 2 1 Low(8);
    YUVA444P        "yuva444p"        ["y" "u" "v" "a"] 1 1 Low(8);
    YUVA420P10LE    "yuva420p10le"    ["y" "u" "v" "a"] 2 2 Low(10);
    YUVA420P16LE    "yuva420p16le"    ["y" "u" "v" "a"] 2 2 Low(16);
    YUVA422P10LE    "yuva422p10le"    ["y" "u" "v" "a"] 2 1 Low(10);
    YUVA422P12LE    "yuva422p12le"    ["y" "u" "v" "a"] 2 1 Low(12);
    YUVA422P16LE    "yuva422p16le"    ["y" "u" "v" "a"] 2 1 Low(16);
    YUVA444P10LE    "yuva444p10le"    ["y" "u" "v" "a"] 1 1 Low(10);
    YUVA444P12LE    "yuva444p12le"    ["y" "u" "v" "a"] 1 1 Low(12);
    YUVA444P16LE    "yuva444p16le"    ["y" "u" "v" "a"] 1 1 Low(16);
    NV12            "nv12"            ["y" "uv"]        2 2 Low(8);
    NV16            "nv16"            ["y" "uv"]        2 1 Low(8);
    NV24            "nv24"            ["y" "uv"]        1 1 Low(8);
    NV21            "nv21"            ["y" "vu"]        2 2 Low(8);
    NV42            "nv42"            ["y" "vu"]        1 1 Low(8);
    P010LE          "p010le"          ["y" "uv"]        2 2 High(10);
    P012LE          "p012le"          ["y" "uv"]        2 2 High(12);
    P016LE          "p016le"          ["y" "uv"]        2 2 High(16);
    P210LE          "p210le"          ["y" "uv"]        2 1 High(10);
    P212LE          "p212le"          ["y" "uv"]        2 1 High(12);
    P216LE          "p216le"          ["y" "uv"]        2 1 High(16);
    P410LE          "p410le"          ["y" "uv"]        1 1 High(10);
    P412LE          "p412le"          ["y" "uv"]        1 1 High(12);
    P416LE          "p416le"          ["y" "uv"]        1 1 High(16);
    YUYV422         "yuyv422"         ["yuyv"]          2 1 Low(8);
    UYVY422         "uyvy422"         ["uyvy"]          2 1 Low(8);
    YVYU422         "yvyu422"         ["yvyu"]          2 1 Low(8);
    VUYA            "vuya"            ["vuya"]          1 1 Low(8);
    VUYX            "vuyx"            ["vuyx"]          1 1 Low(8);
    GRAY            "gray"            ["y"]             1 1 Low(8);
    GRAY9LE         "gray9le"         ["y"]             1 1 Low(9);
    GRAY10LE        "gray10le"        ["y"]             1 1 Low(10);
    GRAY12LE        "gray12le"        ["y"]             1 1 Low(12);
    GRAY14LE        "gray14le"        ["y"]             1 1 Low(14);
    GRAY16LE        "gray16le"        ["y"]             1 1 Low(16);
    RGB24           "rgb24"           ["rgb"]           1 1 Low(8);
    BGR24           "bgr24"           ["bgr"]           1 1 Low(8);
    RGBA            "rgba"            ["rgba"]          1 1 Low(8);
    BGRA            "bgra"            ["bgra"]          1 1 Low(8);
    ARGB            "argb"            ["argb"]          1 1 Low(8);
    ABGR            "abgr"            ["abgr"]          1 1 Low(8);
    RGB0            "rgb0"            ["rgbx"]          1 1 Low(8);
    BGR0            "bgr0"            ["bgrx"]          1 1 Low(8);
    XRGB            "0rgb"            ["xrgb"]          1 1 Low(8);
    XBGR            "0bgr"            ["xbgr"]          1 1 Low(8);
    RGB48LE         "rgb48le"         ["rgb"]           1 1 Low(16);
    BGR48LE         "bgr48le"         ["bgr"]           1 1 Low(16);
    RGBA64LE        "rgba64le"        ["rgba"]          1 1 Low(16);
    BGRA64LE        "bgra64le"        ["bgra"]          1 1 Low(16);
    X2RGB10LE       "x2rgb10le"       ["bgrx"]          1 1 Packed10;
    X2BGR10LE       "x2bgr10le"       ["rgbx"]          1 1 Packed10;
    RGB10A2LE       "rgb10a2le"       ["rgba"]          1 1 Packed10;
    BGR10A2LE       "bgr10a2le"       ["bgra"]          1 1 Packed10;
    RGBP            "rgbp"            ["r" "g" "b"]     1 1 Low(8);
    BGRP            "bgrp"            ["b" "g" "r"]     1 1 Low(8);
    GBRP            "gbrp"            ["g" "b" "r"]     1 1 Low(8);
    GBRAP           "gbrap"           ["g" "b" "r" "a"] 1 1 Low(8);
    GBRP10LE        "gbrp10le"        ["g" "b" "r"]     1 1 Low(10);
    GBRP12LE        "gbrp12le"        ["g" "b" "r"]     1 1 Low(12);
    GBRP16LE        "gbrp16le"        ["g" "b" "r"]     1 1 Low(16);
    GBRAP10LE       "gbrap10le"       ["g" "b" "r" "a"] 1 1 Low(10);
    GBRAP12LE       "gbrap12le"       ["g" "b" "r" "a"] 1 1 Low(12);
    GBRAP16LE       "gbrap16le"       ["g" "b" "r" "a"] 1 1 Low(16);
    RGBPF16         "rgbpf16"         ["r" "g" "b"]     1 1 Half;
    RGBPF32         "rgbpf32"         ["r" "g" "b"]     1 1 Float;
    RGBPBF16        "rgbpbf16"        ["r" "g" "b"]     1 1 BFloat;
    BGRPF16         "bgrpf16"         ["b" "g" "r"]     1 1 Half;
    BGRPF32         "bgrpf32"         ["b" "g" "r"]     1 1 Float;
    BGRPBF16        "bgrpbf16"        ["b" "g" "r"]     1 1 BFloat;
    RGBF16LE        "rgbf16le"        ["rgb"]           1 1 Half;
    RGBF32LE        "rgbf32le"        ["rgb"]           1 1 Float;
    RGBBF16LE       "rgbbf16le"       ["rgb"]           1 1 BFloat;
    BGRF16LE        "bgrf16le"        ["bgr"]           1 1 Half;
    BGRF32LE        "bgrf32le"        ["bgr"]           1 1 Float;
    BGRBF16LE       "bgrbf16le"       ["bgr"]           1 1 BFloat;
    GRAYF16LE       "grayf16le"       ["y"]             1 1 Half;
    GRAYF32LE       "grayf32le"       ["y"]             1 1 Float;
    GRAYBF16LE      "graybf16le"      ["y"]             1 1 BFloat;
}
