//! Long runs hold a bounded amount. The rig checks that nothing is left at the end.

use cuda_core::{DeviceBuffer, LaunchConfig, PitchedBuffer, Result, Sampler, Stream, Texture};

use crate::rig::{Rig, on_fake_and_gpu, with_fake};
use crate::textures::GRAY;

on_fake_and_gpu!(frames_of_many_sizes_take_bounded_memory);

fn frames_of_many_sizes_take_bounded_memory(Rig { context, a, b, .. }: &Rig) -> Result<()> {
    for frame in 0..10_000 {
        let image = PitchedBuffer::zeroed(a, 1 + frame % 1000, 16)?;
        Texture::new(image.plane(b)?, GRAY, Sampler::default())?;
        if frame % 10 == 0 {
            a.synchronize()?;
        }
    }
    a.synchronize()?;
    let usage = context.memory_pool()?.unwrap().usage()?;
    assert_eq!(usage.used_bytes, 0);
    assert!(usage.reserved_bytes <= 256 << 20, "{usage:?}");
    Ok(())
}

#[test]
fn unused_modules_are_unloaded_after_their_launches() {
    with_fake(|fake, Rig { context, a, .. }| {
        let load = |n: u32| context.load_ptx(&format!("kernel {n}"));
        let kept = load(0)?;
        for n in 1..1000 {
            // SAFETY: the fake runs no code.
            unsafe { a.launch(&load(n)?.kernel("kernel")?, LaunchConfig::linear(1, 1), &()) }?;
        }
        assert!(fake.live().modules <= 131, "{:?}", fake.live());
        fake.take_calls();
        assert_eq!(load(0)?.raw(), kept.raw());
        load(999)?;
        assert_eq!(fake.take_calls(), [""; 0]);
        Ok(())
    });
}

#[test]
fn a_table_lets_go_of_the_streams_that_read_it() {
    with_fake(|fake, Rig { context, a, .. }| {
        let table = DeviceBuffer::from_slice(a, &[1u8])?;
        for _ in 0..1000 {
            assert_eq!(table.to_vec(&Stream::new(context)?)?, [1]);
        }
        assert_eq!(fake.live().streams, 2);
        Ok(())
    });
}
