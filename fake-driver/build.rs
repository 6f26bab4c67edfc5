//! Builds the fake libraries as shared objects, which the crate embeds.

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .get_compiler();
    for name in ["driver", "nvrtc", "nvml"] {
        let mut command = compiler.to_command();
        // With only the API exported, each loaded copy has state of its own.
        command.args(["-shared", "-s", "-fvisibility=hidden", "-Werror"]);
        command
            .arg(format!("cpp/{name}.cpp"))
            .arg("-ldl")
            .arg("-o")
            .arg(out.join(format!("{name}.so")));
        assert!(
            command
                .status()
                .expect("the tests need a C++ compiler")
                .success(),
            "{command:?} failed"
        );
    }
}
