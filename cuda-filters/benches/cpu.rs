//! Times the CPU back end on one thread, beside a plain copy of a 4K frame.

use std::hint::black_box;

use criterion::Criterion;
use cuda_filters::{
    Backend, ColorTags, Convert, Converter, FrameDesc, HostFrame, Matrix, Op, PixelFormat as F,
    Result, Transfer, Turn,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global()?;
    let mut criterion = Criterion::default().configure_from_args();

    let source = noise(F::YUV420P, 3840, 2160)?;
    let mut copy = source.clone();
    criterion.bench_function("cpu/yuv420p 3840x2160 copy", |bencher| {
        bencher.iter(|| black_box(copy.as_bytes_mut()).copy_from_slice(source.as_bytes()));
    });

    let halve = Op::scale(1920, 1080);
    let clock = Op::Turn(Turn::Clock);
    let hdr10 = ColorTags::default()
        .with_transfer(Transfer::PQ)
        .with_matrix(Matrix::Bt2020);
    let to_sdr = Op::Convert(Convert::to(F::YUV420P).with_bt709());
    let uhd = [3840, 2160];
    let jobs: &[(F, [u32; 2], &str, &[Op])] = &[
        (F::YUV420P, uhd, "to 1920x1080", &[halve]),
        (F::YUV420P, uhd, "to 1280x720", &[Op::scale(1280, 720)]),
        (
            F::YUV420P,
            [1920, 1080],
            "to 3840x2160",
            &[Op::scale(3840, 2160)],
        ),
        (
            F::P010LE,
            uhd,
            "to 1920x1080 nv12 clock",
            &[halve, clock, Op::format(F::NV12)],
        ),
        (
            F::YUV420P10LE,
            uhd,
            "to 1920x1080 tone mapped",
            &[Op::Assume(hdr10), halve, to_sdr],
        ),
        (F::YUV420P, uhd, "clock", &[clock]),
        (F::NV12, uhd, "clock", &[clock]),
        (F::P010LE, uhd, "clock", &[clock]),
        (F::RGB24, uhd, "clock", &[clock]),
        (F::BGRA, uhd, "clock", &[clock]),
        (F::YUV420P, uhd, "hflip", &[Op::Turn(Turn::Hflip)]),
        (F::P010LE, uhd, "to nv12", &[Op::format(F::NV12)]),
        (F::NV12, [1920, 1080], "to bgra", &[Op::format(F::BGRA)]),
        (F::GRAY, [64, 32768], "to 32768x64", &[Op::scale(32768, 64)]),
        (F::GRAY, [8192, 8192], "to 1x1", &[Op::scale(1, 1)]),
        (F::GRAY, [32768, 64], "to 64x32768", &[Op::scale(64, 32768)]),
    ];
    for &(format, [width, height], name, ops) in jobs {
        let source = noise(format, width, height)?;
        let converter = Converter::new(ops, Backend::Cpu);
        let mut output = HostFrame::new(converter.plan(source.desc())?.output())?;
        criterion.bench_function(
            &format!("cpu/{format} {width}x{height} {name}"),
            |bencher| {
                bencher.iter(|| converter.run(source.view(), output.view_mut()).unwrap());
            },
        );
    }
    criterion.final_summary();
    Ok(())
}

fn noise(format: F, width: u32, height: u32) -> Result<HostFrame> {
    let mut frame = HostFrame::new(&FrameDesc::new(format, width, height)?)?;
    fastrand::Rng::with_seed(1).fill(frame.as_bytes_mut());
    Ok(frame)
}
