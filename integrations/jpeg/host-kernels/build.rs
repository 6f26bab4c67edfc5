//! Builds `../kernels` as plain C++, with the machine that runs cuda-filters' kernels on the host.

const MACHINE: &str = "../../../cuda-filters/host-kernels/cpp";

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../kernels");
    println!("cargo::rerun-if-changed={MACHINE}");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .debug(false)
        .include("../kernels")
        .include(MACHINE)
        .flag("-fno-strict-aliasing")
        .flag("-Wno-unknown-pragmas")
        // Its `longjmp` refuses to change stacks.
        .flag("-U_FORTIFY_SOURCE")
        .warnings_into_errors(true)
        .file(format!("{MACHINE}/machine.cpp"))
        .file("cpp/jpeg.cpp")
        .compile("jpeg_host_kernels");
}
