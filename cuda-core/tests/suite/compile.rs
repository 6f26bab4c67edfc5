//! The real NVRTC. These tests need no GPU; `cargo xtask test` fetches the compiler if need be.

use std::sync::{Arc, Barrier};
use std::thread;

use cuda_core::{ComputeCapability, Error, Nvrtc, Program, Result, Target};

use crate::kernels::LARGE;
use crate::rig::{SOURCE, assert_fails};

const AMPERE: ComputeCapability = ComputeCapability::new(8, 6);

fn nvrtc() -> Nvrtc {
    Nvrtc::load().unwrap_or_else(|error| panic!("{error}"))
}

fn ptx_of(program: &Program) -> Result<String> {
    let compiled = nvrtc().compile(program, Target::Ptx(AMPERE))?;
    assert_eq!(compiled.cubin(), None);
    Ok(compiled.ptx().unwrap().to_owned())
}

#[test]
fn the_test_kernels_and_the_example_compile_to_cubins() -> Result<()> {
    for source in [SOURCE, include_str!("../../examples/saxpy.cu")] {
        for target in ["sm_75", "sm_90", "sm_90a"] {
            let compiled = nvrtc().compile(&Program::new("k.cu", source), target.parse()?)?;
            assert!(compiled.cubin().unwrap().starts_with(b"\x7fELF"));
            assert_eq!((compiled.ptx(), compiled.log()), (None, ""));
            assert_eq!(compiled.target().to_string(), target);
        }
    }
    Ok(())
}

#[test]
fn the_compiler_takes_32764_bytes_of_parameters_and_no_more() -> Result<()> {
    let compile = |words: usize| {
        let program = Program::new("large.cu", LARGE).define("WORDS", words);
        nvrtc().compile(&program, Target::Cubin(AMPERE))
    };
    compile(32_764 / 4)?;
    assert_fails(compile(32_768 / 4), &["32764"]);
    Ok(())
}

#[test]
fn headers_defines_and_options_reach_the_compiler() -> Result<()> {
    let source = r#"
        #include "base.cuh"
        __device__ int sum = BASE + EXTRA;
        extern "C" __global__ void k(float* p) { p[0] = p[1] * p[2] + p[3]; }"#;
    let program = Program::new("k.cu", source)
        .header("base.cuh", "constexpr int BASE = 1200;")
        .define("EXTRA", 34);
    let ptx = ptx_of(&program)?;
    for part in [".target sm_86", "sum = 1234", "fma.rn"] {
        assert!(ptx.contains(part), "no `{part}` in {ptx}");
    }
    assert!(!ptx_of(&program.option("--fmad=false"))?.contains("fma.rn"));
    Ok(())
}

#[test]
fn a_split_compilation_has_every_function() -> Result<()> {
    let source = r#"
        __device__ __noinline__ float helper(float x) { return sinf(x); }
        extern "C" __global__ void first(float* p) { *p = helper(*p); }
        extern "C" __global__ void second(float* p) { *p = helper(-*p); }"#;
    let program = Program::new("k.cu", source).split_compile();
    let compiled = nvrtc().compile(&program, Target::Ptx(AMPERE))?;
    assert_eq!(compiled.log(), "");
    for part in [".entry first", ".entry second", "helper"] {
        assert!(compiled.ptx().unwrap().contains(part), "no `{part}`");
    }
    Ok(())
}

#[test]
fn a_name_expression_instantiates_a_template() -> Result<()> {
    let program = Program::new("k.cu", SOURCE).name_expression("multiply<3>");
    let compiled = nvrtc().compile(&program, Target::Ptx(AMPERE))?;
    assert_eq!(
        compiled.lowered_name("multiply<3>"),
        Some("_Z8multiplyILj3EEvv")
    );
    assert!(compiled.ptx().unwrap().contains("_Z8multiplyILj3EEvv"));
    assert_eq!(compiled.lowered_name("multiply<4>"), None);
    Ok(())
}

#[test]
fn errors_and_warnings_carry_the_log() -> Result<()> {
    let faulty = Program::new("faulty.cu", "\n__global__ void k() { nonsense(); }");
    assert_fails(ptx_of(&faulty), &["faulty.cu(2)", "nonsense"]);
    assert!(!ptx_of(&faulty).unwrap_err().is_compiler_unavailable());

    let sloppy = Program::new("k.cu", "__global__ void k() { int unused; }");
    assert!(sloppy.compile_for(AMPERE)?.log().contains("unused"));
    assert_fails(ptx_of(&sloppy.clone().option("--bogus")), &["--bogus"]);
    assert_fails(
        ptx_of(&sloppy.clone().name_expression("absent")),
        &["absent"],
    );
    assert_fails(ptx_of(&Program::new("k.cu", "int\0")), &["NUL at byte 3"]);
    assert_fails(sloppy.option("-dlto").compile_for(AMPERE), &["no code"]);
    Ok(())
}

#[test]
fn a_repeated_header_name_is_the_programs_fault() {
    let program = Program::new("k.cu", "").header("a.cuh", "");
    let outcome = ptx_of(&program.header("b.cuh", "").header("a.cuh", ""));
    assert!(!outcome.as_ref().unwrap_err().is_compiler_unavailable());
    assert_fails(outcome, &["k.cu", "`a.cuh`"]);
}

#[test]
fn unknown_targets_are_errors() {
    for name in ["", "sm_", "sm_9x", "compute_90a", "gfx1100"] {
        assert_fails(name.parse::<Target>(), &[name, "sm_86"]);
    }
    let ancient = Target::Cubin(ComputeCapability::new(3, 5));
    let outcome = nvrtc().compile(&Program::new("k.cu", ""), ancient);
    assert!(matches!(
        outcome,
        Err(Error::UnsupportedArchitecture { .. })
    ));
}

#[test]
fn the_memory_cache_tells_programs_and_gpus_apart() -> Result<()> {
    let program = |n: u32| Program::new("cached.cu", "__device__ int n = N;").define("N", n);
    let first = program(1).compile_for(AMPERE)?;
    assert!(Arc::ptr_eq(&first, &program(1).compile_for(AMPERE)?));
    assert_ne!(first, program(2).compile_for(AMPERE)?);
    assert_ne!(first, program(1).compile_for(ComputeCapability::new(9, 0))?);
    Ok(())
}

#[test]
fn threads_that_ask_for_one_program_share_one_compilation() {
    let program = Program::new("shared.cu", "__global__ void shared() {}");
    let barrier = Barrier::new(4);
    let compile = || {
        barrier.wait();
        program.compile_for(AMPERE).unwrap()
    };
    let compiled = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(compile));
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(compiled.iter().all(|each| Arc::ptr_eq(each, &compiled[0])));
}
