//! Tests the GStreamer plugin, with the GStreamer that is installed.

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;
use xshell::{Shell, cmd};

const PLUGIN: &str = "libgstcuframe.so";

pub fn test(shell: &Shell, arguments: &[String]) -> Result<()> {
    cmd!(shell, "pkg-config --exists 'gstreamer-app-1.0 >= 1.22'")
        .quiet()
        .run()
        .context("this needs GStreamer 1.22 or later, with its headers: see docs/gstreamer.md")?;
    let program = crate::test::build_program(shell)?;
    // With the tests, the plugin is built on the same features of its dependencies as they are.
    cmd!(
        shell,
        "cargo build --package cuframe-gstreamer --lib --tests"
    )
    .run()?;

    // GStreamer loads every library under a folder of plugins, so this one has a folder to itself.
    let mut metadata = MetadataCommand::new();
    let metadata = metadata.current_dir(shell.current_dir()).no_deps().exec()?;
    let target = metadata.target_directory;
    let plugins = shell.create_dir(target.join("gstreamer/plugins"))?;
    shell.copy_file(target.join("debug").join(PLUGIN), plugins.join(PLUGIN))?;
    Ok(cmd!(
        shell,
        "cargo test --package cuframe-gstreamer {arguments...}"
    )
    .env("GST_PLUGIN_PATH", plugins)
    .env("GST_REGISTRY", target.join("gstreamer/registry.bin"))
    .env("CUFRAME_PROGRAM", program)
    .run()?)
}
