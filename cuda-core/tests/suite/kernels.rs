//! Modules, kernels, globals and launches.

use cuda_core::{
    Attribute, ComputeCapability, DeviceBuffer, DeviceMut, Error, Kernel, LaunchConfig, Overlap,
    Program, Result, Stream,
};
use fake_driver::{FakeDriver, Launch};

use crate::guest::capture_and_replay;
use crate::rig::{Add, Rig, assert_fails, assert_flat, on_fake_and_gpu, on_gpu, with_fake};

on_fake_and_gpu! {
    a_refused_launch_names_the_limit,
    an_untyped_launch_takes_just_the_kernels_bytes,
    occupancy_follows_the_block,
    globals_round_trip,
    missing_symbols_are_named,
}

/// A kernel whose parameter is `WORDS` words, of which it keeps the last.
pub const LARGE: &str = r#"
    struct Large { unsigned words[WORDS]; };
    __device__ unsigned last;
    extern "C" __global__ void large(Large p) { last = p.words[WORDS - 1]; }"#;

/// Launches `add` or `reverse` on all of `values`.
fn apply(
    stream: &Stream,
    kernel: &Kernel<Add>,
    config: LaunchConfig,
    values: &mut DeviceBuffer<u32>,
) -> Result<()> {
    let view = values.view_mut(stream)?;
    let parameters = Add {
        values: view.address(),
        len: view.len() as u32,
        amount: 5,
    };
    // SAFETY: both kernels take an `Add`, and stay inside the view. `add` waits for earlier work.
    unsafe { stream.launch(kernel, config, &parameters) }
}

fn a_refused_launch_names_the_limit(Rig { a, module, .. }: &Rig) -> Result<()> {
    let kernel = module.kernel("add")?;
    let mut values = DeviceBuffer::zeroed(a, 32)?;
    let mut launch = |config| apply(a, &kernel, config, &mut values);
    assert_fails(launch(LaunchConfig::linear(0, 32)), &["grid's x size is 0"]);
    assert_fails(
        launch(LaunchConfig::new([1, 70_000, 1], [32, 1, 1])),
        &["70000", "65535"],
    );
    assert_fails(
        launch(LaunchConfig::new([1; 3], [64, 64, 1])),
        &["4096", "1024"],
    );
    let config = LaunchConfig::linear(32, 32);
    assert_fails(
        launch(config.with_shared_memory(60_000)),
        &["60000", "49152"],
    );
    assert_fails(kernel.allow_shared_memory(1 << 30), &["1073741824"]);
    launch(config)?;
    a.synchronize()
}

/// The bytes of an [`Add`] of 5 to all of `values`.
fn add_as_bytes(values: &DeviceMut<'_, u32>) -> Vec<u8> {
    let numbers = [values.len() as u32, 5].map(u32::to_ne_bytes);
    [&values.address().to_ne_bytes(), numbers.as_flattened()].concat()
}

fn an_untyped_launch_takes_just_the_kernels_bytes(Rig { a, module, .. }: &Rig) -> Result<()> {
    let kernel = module.untyped_kernel("add", size_of::<Add>())?;
    let mut values = DeviceBuffer::zeroed(a, 32)?;
    let view = values.view_mut(a)?;
    let bytes = add_as_bytes(&view);
    let config = LaunchConfig::linear(32, 32);
    // SAFETY: only the bytes of a whole `Add` are launched, and the kernel stays inside the view.
    let launch = |bytes: &[u8]| unsafe { a.launch_untyped(&kernel, config, bytes) };
    assert_fails(launch(&bytes[..12]), &["16 bytes", "12 were given"]);
    assert_fails(launch(&bytes.repeat(2)), &["16 bytes", "32 were given"]);
    launch(&bytes)?;
    a.synchronize()
}

#[test]
#[ignore = "needs a GPU"]
fn an_untyped_launch_passes_its_bytes_to_the_kernel() {
    on_gpu(|Rig { a, module, .. }| {
        let kernel = module.untyped_kernel("add", size_of::<Add>())?;
        let mut values = DeviceBuffer::zeroed(a, 1000)?;
        let view = values.view_mut(a)?;
        let config = LaunchConfig::linear(1000, 256);
        // SAFETY: the bytes are those of an `Add`, and the kernel stays inside the view.
        unsafe { a.launch_untyped(&kernel, config, &add_as_bytes(&view)) }?;
        assert_flat(&values.to_vec(a)?, 5);
        Ok(())
    });
}

fn occupancy_follows_the_block(
    Rig {
        context, module, ..
    }: &Rig,
) -> Result<()> {
    let kernel = module.kernel::<Add>("add")?;
    let attributes = kernel.attributes()?;
    assert_eq!(attributes.max_threads_per_block, 1024);
    assert_eq!(attributes.static_shared_memory_bytes, 0);
    assert!((1..=32).contains(&attributes.registers));

    let threads = context
        .device()
        .attribute(Attribute::MaxThreadsPerMultiprocessor)?;
    assert_eq!(kernel.blocks_per_multiprocessor(256, 0)?, threads / 256);
    assert!(kernel.blocks_per_multiprocessor(256, 48 << 10)? < threads / 256);
    assert_eq!(threads % kernel.best_block_size(0)?, 0);
    Ok(())
}

fn globals_round_trip(Rig { a, b, module, .. }: &Rig) -> Result<()> {
    let factors = module.global::<u32>("factors")?;
    factors.write(a, &[1, 2, 3, 4])?;
    assert_eq!(factors.read(b)?, [1, 2, 3, 4]);
    assert_fails(factors.write(a, &[0; 5]), &["4", "5"]);
    assert_fails(module.global::<[u8; 3]>("factors"), &["16 bytes"]);
    Ok(())
}

fn missing_symbols_are_named(Rig { module, .. }: &Rig) -> Result<()> {
    assert_fails(module.kernel::<()>("absent"), &["`absent`", "extern"]);
    assert_fails(module.global::<u8>("absent"), &["`absent`"]);
    assert_fails(module.kernel::<()>("a\0b"), &["NUL"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn launches_run_in_order_with_and_without_overlap() {
    on_gpu(|Rig { a, module, .. }| {
        let kernel = module.kernel("add")?;
        let mut values = DeviceBuffer::zeroed(a, 1_000_003)?;
        for overlap in [Overlap::None, Overlap::Programmatic].repeat(2) {
            let config = LaunchConfig::linear(1_000_003, 256).with_overlap(overlap);
            (0..25).try_for_each(|_| apply(a, &kernel, config, &mut values))?;
        }
        assert_flat(&values.to_vec(a)?, 500);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn code_for_an_older_gpu_never_starts_early() {
    // `slow` lets the next kernel start long before it writes, and `twice` has no wait.
    const SLOW: &str = r#"
        extern "C" __global__ void slow(unsigned* value) {
        #if __CUDA_ARCH__ >= 900
            asm volatile("griddepcontrol.launch_dependents;");
        #endif
            for (long long start = clock64(); clock64() - start < 100000000;) {}
            *value = 1;
        }"#;
    const OLD: &str = "
        .version 8.0
        .target sm_50
        .address_size 64
        .visible .entry twice(.param .u64 value) {
            .reg .u64 address;
            .reg .u32 word;
            ld.param.u64 address, [value];
            ld.u32 word, [address];
            add.u32 word, word, word;
            st.u32 [address], word;
            ret;
        }";
    on_gpu(|Rig { context, a, .. }| {
        let slow = context.load_program(&Program::new("slow.cu", SLOW))?;
        let slow = slow.kernel("slow")?;
        let twice = context.load_ptx(OLD)?.kernel("twice")?;
        let mut value = DeviceBuffer::<u32>::zeroed(a, 1)?;
        let address = value.view_mut(a)?.address();
        let config = LaunchConfig::linear(1, 1);
        // SAFETY: each kernel takes a pointer, and its one thread uses the view's one element. The
        // second is compiled for an architecture below 9.0, so it need not wait.
        unsafe {
            a.launch(&slow, config, &address)?;
            a.launch(&twice, config.with_overlap(Overlap::Programmatic), &address)?;
        }
        assert_eq!(value.to_vec(a)?, [2]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn captured_launches_replay() {
    on_gpu(|Rig { a, module, .. }| {
        let kernel = module.kernel("add")?;
        let mut values = DeviceBuffer::zeroed(a, 1000)?;
        let config = LaunchConfig::linear(1000, 256);
        let nodes = capture_and_replay(a, || {
            apply(a, &kernel, config, &mut values)?;
            apply(
                a,
                &kernel,
                config.with_overlap(Overlap::Programmatic),
                &mut values,
            )
        })?;
        assert_eq!(nodes, 2);
        assert_flat(&values.to_vec(a)?, 30);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_template_kernel_reads_and_writes_globals() {
    on_gpu(|Rig { a, module, .. }| {
        module.global("factors")?.write(a, &[1u32, 2, 3, 4])?;
        let kernel = module.kernel("multiply<3>")?;
        // SAFETY: the kernel takes nothing, and its four threads each write one of four elements.
        unsafe { a.launch(&kernel, LaunchConfig::linear(4, 4), &()) }?;
        assert_eq!(module.global::<u32>("products")?.read(a)?, [3, 6, 9, 12]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_can_have_all_shared_memory() {
    on_gpu(
        |Rig {
             context, a, module, ..
         }| {
            let bytes = context.device().max_shared_memory_bytes()?;
            let kernel = module.kernel("reverse")?;
            kernel.allow_shared_memory(bytes)?;
            let mut values = DeviceBuffer::from_slice(a, &Vec::from_iter(0..bytes / 4))?;
            let config = LaunchConfig::linear(256, 256).with_shared_memory(bytes);
            apply(a, &kernel, config, &mut values)?;
            assert!(values.to_vec(a)?.into_iter().eq((0..bytes / 4).rev()));
            Ok(())
        },
    );
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_compiles_ptx_and_explains_a_fault_in_it() {
    on_gpu(|Rig { context, a, .. }| {
        let ptx =
            ".version 8.0\n.target sm_50\n.address_size 64\n.visible .global .u32 answer = 42;\n";
        let module = context.load_ptx(ptx)?;
        assert_eq!(module.global::<u32>("answer")?.read(a)?, [42]);
        let faulty = format!("{ptx}.visible .entry k() {{ frobnicate; }}");
        assert_fails(context.load_ptx(&faulty), &["INVALID_PTX", "frobnicate"]);
        let error = context
            .load_program(&Program::new("bad.cu", "oops"))
            .unwrap_err();
        assert!(matches!(error, Error::Compile { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_binary_cannot_pass_as_ptx() {
    let context = FakeDriver::new().context();
    assert_fails(context.load_ptx("\x7fELF"), &["load_binary"]);
}

#[test]
fn a_parameter_of_another_size_is_refused() {
    with_fake(|fake, Rig { module, .. }| {
        fake.set_parameter_bytes(16);
        assert_fails(module.kernel::<u64>("add"), &["16 bytes", "u64 has 8"]);
        assert_fails(module.untyped_kernel("add", 8), &["16 bytes", "8"]);
        module.kernel::<Add>("add").map(drop)
    });
}

#[test]
fn large_parameters_need_cuda_12_1_and_compute_capability_7() -> Result<()> {
    fn launch<const BYTES: usize>(fake: &FakeDriver, stream: &Stream) -> Result<()> {
        fake.set_parameter_bytes(BYTES);
        let kernel = stream.context().load_ptx("large")?.kernel("large")?;
        // SAFETY: the fake runs no code.
        unsafe { stream.launch(&kernel, LaunchConfig::linear(1, 1), &[0u8; BYTES]) }
    }
    for (version, major, limit) in [(12000, 9, 4096), (12010, 6, 4096), (12010, 7, 32_764)] {
        let fake = &FakeDriver::new();
        fake.set_version(version);
        fake.set_compute_capability(0, ComputeCapability::new(major, 0));
        let stream = &Stream::new(&fake.context())?;
        fake.take_calls();
        assert_eq!(stream.context().max_parameter_bytes(), limit);
        assert_eq!(fake.take_calls(), [""; 0]);

        launch::<4096>(fake, stream)?;
        if limit == 4096 {
            assert_fails(launch::<4097>(fake, stream), &["4097", "4096", "12.1"]);
        } else {
            launch::<32_764>(fake, stream)?;
            assert_fails(launch::<32_765>(fake, stream), &["32765", "32764"]);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_reads_the_end_of_the_largest_parameters() {
    fn last_of<const WORDS: usize>(stream: &Stream) -> Result<()> {
        let program = Program::new("large.cu", LARGE).define("WORDS", WORDS);
        let module = stream.context().load_program(&program)?;
        let words: [u32; WORDS] = std::array::from_fn(|index| index as u32 + 1);
        // SAFETY: the kernel takes that many words, and its one thread writes one global.
        unsafe { stream.launch(&module.kernel("large")?, LaunchConfig::linear(1, 1), &words) }?;
        assert_eq!(module.global::<u32>("last")?.read(stream)?, [WORDS as u32]);
        Ok(())
    }
    on_gpu(
        |Rig { context, a, .. }| match context.max_parameter_bytes() {
            4096 => last_of::<1024>(a),
            _ => last_of::<8191>(a),
        },
    );
}

#[test]
fn a_launch_is_one_context_query_and_one_call() {
    with_fake(
        |fake,
         Rig {
             context, a, module, ..
         }| {
            let kernel = module.kernel("add")?;
            let mut values = DeviceBuffer::zeroed(a, 100)?;
            let config = LaunchConfig::new([1, 2, 3], [4, 5, 6]).with_shared_memory(7);
            context.with_current(|| {
                fake.take_calls();
                apply(a, &kernel, config, &mut values).unwrap();
                assert_eq!(fake.take_calls(), ["cuCtxGetCurrent", "cuLaunchKernel"]);
            })?;
            let expected = Launch {
                kernel: "add".to_owned(),
                grid: [1, 2, 3],
                block: [4, 5, 6],
                shared_memory_bytes: 7,
                overlaps: false,
            };
            assert_eq!(fake.take_launches(), [expected]);
            Ok(())
        },
    );
}

#[test]
fn launches_overlap_only_if_the_gpu_and_the_code_are_of_9_0_or_later() -> Result<()> {
    for (major, target, overlaps) in [
        (8, "sm_80", false),
        (9, "sm_90", true),
        (9, "sm_87", false),
        (12, "sm_90", true),
        (12, "sm_89", false),
    ] {
        let fake = FakeDriver::new();
        fake.set_compute_capability(0, ComputeCapability::new(major, 0));
        let stream = Stream::new(&fake.context())?;
        let ptx = format!(".version 8.0\n.target {target}\n.entry add");
        let kernel = stream.context().load_ptx(&ptx)?.kernel("add")?;
        let config = LaunchConfig::linear(1, 1).with_overlap(Overlap::Programmatic);
        apply(
            &stream,
            &kernel.clone(),
            config,
            &mut DeviceBuffer::zeroed(&stream, 1)?,
        )?;
        assert_eq!(fake.take_launches()[0].overlaps, overlaps, "{target}");
    }
    Ok(())
}
