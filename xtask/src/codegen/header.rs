//! libcuframe's header, from the crate's own declarations and comments.

use anyhow::{Result, anyhow};
use xshell::Shell;

use super::{Mode, emit};

const FOLDER: &str = "integrations/c";

pub fn generate(shell: &Shell, mode: Mode) -> Result<()> {
    let folder = shell.current_dir().join(FOLDER);
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"));
    let bindings = cbindgen::Builder::new()
        .with_config(config.map_err(|message| anyhow!(message))?)
        .with_src(folder.join("src/lib.rs"))
        .generate()?;
    let mut text = Vec::new();
    bindings.write(&mut text);
    // Rust's heading would read oddly in C.
    let text = String::from_utf8(text)?.replace("// # Safety\n//\n", "");
    emit(shell, mode, &format!("{FOLDER}/include/cuframe.h"), &text)
}
