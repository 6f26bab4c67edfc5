//! Chains against FFmpeg's sizes and syntax.

mod expressions;
mod properties;
mod servers;

use crate::{
    Chain, ChromaSiting, Color, ColorTags, Convert, Dither, Edge, FrameDesc, Interpolation, Matrix,
    Op, Pad, PixelFormat, Plan, Range, Ratio, Rect, Resampler, Result, Sizing, Standardize, Turn,
};

fn source(width: u32, height: u32, [across, down]: [u64; 2]) -> FrameDesc {
    let desc = FrameDesc::new(PixelFormat::YUV420P, width, height).unwrap();
    desc.with_sample_aspect(Ratio::new(across, down))
}

fn full_hd() -> FrameDesc {
    source(1920, 1080, [1, 1])
}

fn plan(chain: &str, source: &FrameDesc) -> Result<Plan> {
    chain.parse::<Chain>()?.plan(source)
}

fn ops(chain: &str) -> Vec<Op> {
    chain.parse::<Chain>().unwrap().ops(&full_hd()).unwrap()
}

/// Each case is a chain, and the output's size and sample aspect ratio.
fn check_shapes(source: FrameDesc, cases: &[(&str, &str)]) {
    for (chain, wanted) in cases {
        let output = *plan(chain, &source).unwrap().output();
        let shape = format!("{} {}", output.size(), output.sample_aspect().unwrap());
        assert_eq!(shape, *wanted, "{chain}");
    }
}

#[test]
#[rustfmt::skip]
fn sizes_are_ffmpegs() {
    check_shapes(full_hd(), &[
        ("", "1920x1080 1:1"),
        ("scale_cuda=1280:-1", "1280x720 1:1"),
        ("scale_cuda=853:-2", "853x480 2560:2559"),
        ("scale_cuda=-16:700", "1248x700 350:351"),
        ("scale_cuda=-1:-1", "1920x1080 1:1"),
        ("scale_cuda=0:540", "1920x540 1:2"),
        ("scale_cuda=w=-2:h=ih/7", "274x154 1232:1233"),
        ("scale=hd720", "1280x720 1:1"),
        ("scale=s=640x360", "640x360 1:1"),
        ("scale=1000:1000:force_original_aspect_ratio=decrease", "1000x563 1126:1125"),
        ("scale=1000:1000:force_original_aspect_ratio=2", "1778x1000 8000:8001"),
        ("scale=1000:1000:force_original_aspect_ratio=1:force_divisible_by=16", "992x560 280:279"),
        (r"scale=trunc(oh*a/2)*2:min(720\,ih)", "1280x720 1:1"),
        ("scale=w='if(gt(a,4/3),640,-2)':h='if(gt(a,4/3),-2,480)'", "640x360 1:1"),
        ("transpose_cuda", "1080x1920 1:1"),
        ("transpose_cuda=clock:landscape", "1920x1080 1:1"),
        ("transpose_cuda=clock:portrait", "1080x1920 1:1"),
        ("crop=ih:ih", "1080x1080 1:1"),
        ("crop=iw/2:ih/2,scale=640:-2,hflip", "640x360 1:1"),
        ("pad=aspect=1", "1920x1920 1:1"),
        ("pad=iw+11:ih+7", "1930x1086 1:1"),
    ]);
    check_shapes(source(720, 480, [32, 27]), &[
        ("scale=iw*sar:ih", "853x480 2560:2559"),
        ("scale=ih*dar:ih", "853x480 2560:2559"),
        ("scale=-2:480:reset_sar=1", "854x480 1:1"),
        ("transpose=clock", "480x720 27:32"),
    ]);
}

#[test]
fn spellings_of_one_chain_agree() {
    for spelling in [
        "scale_cuda=w=640:h=360:interp_algo=lanczos,transpose_cuda=dir=clock",
        "scale_cuda=640:360:4,transpose=1",
        " scale@small = height=360 : width=640 : flags=lanczos+accurate_rnd , transpose=clock ",
        r"scale='min(640,iw):360:lanczos',transpose='clock'",
        r"scale=w=1:w=max(640\,0):h=\'360\':interp_algo=lanczos,null,transpose=clock",
        "hwupload_cuda,scale_cuda=640:360:lanczos:same:0,transpose_cuda=clock,hwdownload",
    ] {
        let scale = Op::Scale(Sizing::exact(640, 360), Resampler::LANCZOS);
        assert_eq!(ops(spelling), [scale, Op::Turn(Turn::Clock)], "{spelling}");
    }
}

#[test]
fn options_become_typed_operations() {
    let scale = |resampler| Op::Scale(Sizing::exact(1920, 1080), resampler);
    let soft = Resampler::new(Interpolation::Bicubic { c: 0.0 });
    let full = |format| Convert::to(format).with_range(Range::Full);
    let pad = |x, y, color| Op::Pad(Pad::new(2000, 1200).at(x, y).with_color(color));
    let (mean, std) = ([0.5, 0.25, 0.0], [2.0; 3]);
    for (chain, wanted) in [
        ("scale=param=0:use_filters=0", scale(soft.aliased())),
        ("scale=interp_algo=nearest", scale(Resampler::NEAREST)),
        ("scale=interp_algo=area", scale(Resampler::AREA)),
        ("scale=interp_algo=super", scale(Resampler::AREA)),
        ("scale=flags=area", scale(Resampler::AREA)),
        ("scale=edge=mirror", scale(Resampler::BICUBIC)),
        (
            "scale=flags=bilinear:edge=drop",
            scale(Resampler::BILINEAR.with_edge(Edge::Drop)),
        ),
        (
            "pad=2000:1200:color=zeros",
            Op::Pad(Pad::new(2000, 1200).at(0, 0).with_zeros()),
        ),
        ("crop=1001:501:3:3", Op::Crop(Rect::new(2, 2, 1000, 500))),
        (
            "crop=1001:501:3:3:exact=1",
            Op::Crop(Rect::new(3, 3, 1001, 501)),
        ),
        ("crop=100:80", Op::Crop(Rect::new(910, 500, 100, 80))),
        ("crop=100:80:y*2:10", Op::Crop(Rect::new(20, 10, 100, 80))),
        ("pad=2000:1200:-1:-1", pad(40, 60, Color::BLACK)),
        (
            "pad=2000:1200:5:7:Red@0.5",
            pad(4, 6, Color([255, 0, 0, 127])),
        ),
        (
            "pad=2000:1200:color=#3060c0",
            pad(0, 0, Color::rgb(0x30, 0x60, 0xc0)),
        ),
        ("format=nv12|yuv420p", Op::format(PixelFormat::YUV420P)),
        ("format=yuvj444p", Op::Convert(full(PixelFormat::YUV444P))),
        (
            "standardize=0.5|1/4|0:2",
            Op::Standardize(Standardize { mean, std }),
        ),
    ] {
        assert_eq!(ops(chain), [wanted], "{chain}");
    }

    let chain = "scale=format=nv12:in_color_matrix=bt2020:out_range=pc:out_chroma_loc=center:dither=ordered";
    let convert = full(PixelFormat::NV12).with_siting(ChromaSiting::Center);
    let wanted = [
        Op::Assume(ColorTags::default().with_matrix(Matrix::Bt2020)),
        scale(Resampler::BICUBIC),
        Op::Convert(convert.with_dither(Dither::Ordered)),
    ];
    assert_eq!(ops(chain), wanted);
}

#[test]
fn rounding_does_not_push_a_crop_out_of_the_picture() {
    let source = source(111, 195, [1, 1]);
    for (chain, wanted) in [
        ("crop=iw/2:ih/2:iw/2:ih/2", Rect::new(54, 96, 56, 98)),
        (
            "crop=iw/2:ih/2:iw/2:ih/2:exact=1",
            Rect::new(55, 97, 56, 98),
        ),
        ("crop=20:ih*.9:0:ih-oh", Rect::new(0, 18, 20, 176)),
    ] {
        let ops = chain.parse::<Chain>().unwrap().ops(&source).unwrap();
        assert_eq!(ops, [Op::Crop(wanted)], "{chain}");
    }
    assert!(plan("crop=56:98:56:0", &source).is_err());
}

#[test]
fn steps_fold_into_passes() {
    for (chain, passes) in [
        (
            "crop=800:600,scale=400:300,transpose=clock,pad=512:512,format=bgra",
            1,
        ),
        ("scale=400:300,scale=800:600", 2),
    ] {
        assert_eq!(
            plan(chain, &full_hd()).unwrap().pass_count(),
            passes,
            "{chain}"
        );
    }
}

#[test]
fn a_refusal_quotes_the_fault_and_says_what_is_valid() {
    for (chain, fault, valid) in [
        ("blur=3", "'blur'", "scale_cuda"),
        ("hflip,,vflip", "''", "scale_cuda"),
        ("hflip=1", "'1'", "none"),
        ("hflip[a],vflip", "'[a],vflip'", "commas"),
        ("[a][b]hflip", "'[b]hflip'", "commas"),
        ("yadif_cuda=0:-1:0", "'yadif_cuda'", "use deinterlace"),
        ("overlay=file=a.png", "'overlay'", "compositor"),
        ("tile=2x2", "'tile'", "the cuframe program has tile"),
        ("subtitles=a.srt", "'subtitles'", "run it in ffmpeg"),
        ("setsar=-1", "'-1'", "comes to"),
        ("setsar=1:0", "'0'", "at least 1"),
        ("tonemap_cuda=peak=-1", "'-1'", "tens of nits"),
        ("scale=out_primaries=film", "number 8", "bt2020"),
        (
            "scale=in_transfer=log100:out_transfer=srgb",
            "number 9",
            "hlg",
        ),
        ("hflip;vflip", "';vflip'", "commas"),
        ("scale=8:8:colour=1", "'colour'", "interp_algo"),
        ("scale=w=8:8", "'8'", "name=value"),
        ("scale=8:8:sharp", "'sharp'", "lanczos (4)"),
        ("scale=8:8:flags=gauss", "'gauss'", "bicubic"),
        ("scale=8:8:edge=wrap", "'wrap'", "drop (1)"),
        ("scale=8:8:format=nv13", "'nv13'", "nv12"),
        ("scale=8:8:force_divisible_by=0", "'0'", "1 to 256"),
        ("scale=iw/:8", "'iw/'", "a number"),
        ("scale=min(8,iw):8", "'min(8'", r"\,"),
        ("scale=width*2:8", "'width'", "iw"),
        ("scale=ow:8", "'ow'", "depends on itself"),
        ("scale=1/0:8", "inf", "32768"),
        ("scale=9000000:8", "9000000", "32768"),
        ("transpose_cuda=dir=9", "'9'", "clock (1)"),
        ("crop=4000:8", "4000x8", "1920x1080"),
        ("crop=8:8:-2:0", "'-2'", "0 to"),
        ("pad=8:8", "8x8", "1920x1080"),
        ("pad=color=mauvish", "'mauvish'", "0xRRGGBB"),
        ("format", "format", "pix_fmts"),
        ("standardize=mean=0|0:std=1", "'0|0'", "R|G|B"),
    ] {
        let message = plan(chain, &full_hd()).unwrap_err().to_string();
        assert!(
            message.contains(fault) && message.contains(valid),
            "{chain}: {message}"
        );
    }
}
