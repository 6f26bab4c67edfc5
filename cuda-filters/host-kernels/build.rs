//! Builds each of `../kernels/*.cu` as plain C++, and the machine that runs them.

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-changed=../kernels");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .debug(false)
        .include("../kernels")
        .flag("-fno-strict-aliasing")
        .flag("-Wno-unknown-pragmas")
        // Its `longjmp` refuses to change stacks.
        .flag("-U_FORTIFY_SOURCE")
        .warnings_into_errors(true)
        .files(
            [
                "machine",
                "basic",
                "blend",
                "deinterlace",
                "warp",
                "embedded",
                "embedded_basic",
                "embedded_blend",
                "mover",
                "portable",
                "regions",
                "tensor",
                "two_step",
            ]
            .map(|name| format!("cpp/{name}.cpp")),
        )
        .compile("host_kernels");
}
