//! Chains as media servers write them.

use super::{check_shapes, full_hd, ops, plan, source};
use crate::{
    Chain, ChainError, Color, ColorTags, Convert, Error, FieldOrder, FrameDesc, Matrix, Op,
    PixelFormat, Primaries, Range, Resampler, Sizing, ToneMap, Transfer, Warning,
};

fn phone_clip() -> FrameDesc {
    let tags = ColorTags::default()
        .with_matrix(Matrix::Bt2020)
        .with_primaries(Primaries::BT2020)
        .with_transfer(Transfer::HLG);
    let desc = FrameDesc::new(PixelFormat::P010LE, 3840, 2160);
    desc.unwrap().with_tags(tags)
}

#[test]
#[rustfmt::skip]
fn sizes_and_sample_shapes_are_ffmpegs() {
    check_shapes(source(720, 576, [16, 15]), &[
        ("setsar=1", "720x576 1:1"),
        ("setsar=1:1", "720x576 1:1"),
        ("setsar=r=40/33:max=1000", "720x576 40:33"),
        ("setsar=PI", "720x576 22:7"),
        ("setsar=PI:1000", "720x576 355:113"),
        ("setsar=1000", "720x576 100:1"),
        ("setsar=sar*h/w", "720x576 64:75"),
        ("setdar=16/9", "720x576 64:45"),
        (r"setdar='16\:9'", "720x576 64:45"),
        ("setdar=1.7778", "720x576 64:45"),
        ("setdar=0", "720x576 1:1"),
        ("scale=854:480,setsar=1,transpose", "480x854 1:1"),
        ("[0:v:0]scale_cuda=360:-2,hflip[out]", "360x288 16:15"),
        ("scale_cuda=w=360:h=288::format=yuv420p", "360x288 16:15"),
        ("hwmap=derive_device=cuda,format=vaapi|cuda|yuv420p,scale=wxga", "1366x768 512:683"),
        ("scale_npp=360:288:nv12,transpose_npp=cclock", "288x360 15:16"),
    ]);
    assert_eq!(plan("setsar=0", &full_hd()).unwrap().output().sample_aspect(), None);
}

#[test]
fn each_scaler_has_its_own_names_for_the_curves() {
    for (chain, resampler) in [
        ("scale=64:36:fast_bilinear", Resampler::BILINEAR),
        ("scale=64:36:lanczos+accurate_rnd", Resampler::LANCZOS),
        ("scale_npp=64:36", Resampler::BICUBIC),
        ("scale_npp=64:36:interp_algo=4", Resampler::BICUBIC),
        ("scale_npp=s=64x36:interp_algo=linear", Resampler::BILINEAR),
        ("scale_npp=64:36:interp_algo=super", Resampler::AREA),
    ] {
        let scale = Op::Scale(Sizing::exact(64, 36), resampler);
        assert_eq!(ops(chain), [scale], "{chain}");
    }
}

#[test]
fn jellyfins_chain_is_one_pass_with_no_warning() {
    let chain = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc,\
                 scale_cuda=w=1920:h=1080,\
                 tonemap_cuda=format=yuv420p:p=bt709:t=bt709:m=bt709:tonemap=bt2390:peak=100:desat=0,\
                 setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709";
    let plan = plan(chain, &phone_clip()).unwrap();
    assert_eq!((plan.pass_count(), plan.warnings()), (1, Vec::new()));
    let tags = plan.output().tags();
    assert_eq!(
        (tags.matrix, tags.primaries, tags.transfer),
        (
            Some(Matrix::Bt709),
            Some(Primaries::BT709),
            Some(Transfer::BT709)
        )
    );
    assert!(plan.to_string().contains("a peak of 1000 nits"), "{plan}");
}

#[test]
fn immichs_chain_warns_of_its_mode() {
    let chain = "scale_cuda=-2:720,tonemap_cuda=desat=0:matrix=bt709:primaries=bt709:range=pc:\
                 tonemap=hable:tonemap_mode=lum:transfer=bt709:peak=100:format=nv12";
    let plan = plan(chain, &phone_clip()).unwrap();
    let convert = Convert::to(PixelFormat::NV12)
        .with_bt709()
        .with_range(Range::Full)
        .with_tone_map(ToneMap::Hable)
        .with_peak_nits(1000);
    assert_eq!(plan.ops().last(), Some(&Op::Convert(convert)));
    assert_eq!(plan.pass_count(), 1);
    let [warning] = plan.warnings()[..] else {
        panic!("{:?}", plan.warnings());
    };
    assert!(warning.to_string().contains("tonemap_cuda's tonemap_mode"));
}

#[test]
fn only_what_is_approximated_is_warned_of() {
    for (options, wanted) in [
        (
            "tonemap=mobius:param=0.3:tonemap_mode=max:tradeoff=enabled",
            &[][..],
        ),
        ("tonemap=hable:param=2:apply_dovi=0:threshold=0.2", &[]),
        ("param=nan", &[]),
        ("param=0.5:desat=2", &["param", "desat"]),
        (
            "tonemap=gamma:tonemap_mode=itp",
            &["tonemap", "tonemap_mode"],
        ),
    ] {
        let chain: Chain = format!("tonemapx={options}").parse().unwrap();
        let named = chain.warnings().into_iter().map(|warning| match warning {
            Warning::Approximated { option, .. } => option,
            other => panic!("{other}"),
        });
        assert_eq!(Vec::from_iter(named), wanted, "{options}");
    }
}

#[test]
fn a_tone_map_takes_deep_untagged_input_as_hdr10_and_leaves_sdr_alone() {
    let deep = crate::FrameDesc::new(crate::PixelFormat::P010LE, 1920, 1080).unwrap();
    let untagged = plan("tonemap_cuda", &deep).unwrap().to_string();
    let wanted = "matrix Bt2020, chroma siting Left, primaries BT.2020, transfer PQ";
    assert!(untagged.contains(wanted), "{untagged}");
    let tagged = |transfer| ColorTags::default().with_transfer(transfer);
    for sdr in [full_hd(), deep.with_tags(tagged(Transfer::BT709))] {
        let sdr = plan("tonemap_cuda", &sdr).unwrap().to_string();
        assert!(sdr.contains("samples only move"), "{sdr}");
    }
    let hlg = plan("tonemap_cuda", &full_hd().with_tags(tagged(Transfer::HLG)));
    assert!(hlg.unwrap().to_string().contains("tone mapped"));
}

#[test]
fn the_small_filters_become_typed_operations() {
    let onto = |color| Op::Convert(Convert::default().with_background(color));
    for (chain, wanted) in [
        ("deinterlace", Op::Deinterlace),
        (
            "setfield=bff",
            Op::AssumeFieldOrder(FieldOrder::BottomFirst),
        ),
        ("flatten", onto(Color::WHITE)),
        ("flatten=black", onto(Color::BLACK)),
    ] {
        assert_eq!(ops(chain), [wanted], "{chain}");
    }
}

#[test]
fn a_refusal_names_every_filter_that_is_the_matter() {
    let refusal = "yadif,scale=8:8:sharp,hflip,subtitles=a.srt"
        .parse::<Chain>()
        .unwrap_err();
    let message = refusal.to_string();
    assert!(matches!(refusal, Error::Chain(ChainError::Several(faults)) if faults.len() == 3));
    for words in [
        "'yadif': use deinterlace",
        "'sharp'",
        "'subtitles'",
        "ffmpeg",
    ] {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(message.matches("standardize").count(), 1, "{message}");
}
