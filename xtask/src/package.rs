//! Uses the workspace as a stranger would: from its packages and from a git URL, outside the checkout.

use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::MetadataCommand;
use xshell::{Shell, cmd};

const PROGRAMS: [&str; 2] = ["cuframe", "cuframe-device-query"];
const LIBRARIES: [&str; 5] = [
    "cuframe-av",
    "cuframe-cuda-filters",
    "cuframe-device-query",
    "cuframe-jpeg",
    "cuframe-media",
];
/// What only the programs may depend on.
const PROGRAM_ONLY: [&str; 4] = ["anyhow", "clap", "indicatif", "serde_json"];

/// Where a user gets the packages.
enum Origin {
    /// Unpacked in the scratch folder, and patched in for the registry.
    Packages,
    Git {
        url: String,
    },
}

pub fn run(shell: &Shell) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let scratch = scratch.path();
    unpack_packages(shell, scratch)?;
    let url = snapshot(shell, &scratch.join("repository"))?;

    // All builds share their dependencies, and optimise nothing.
    shell.set_var("CARGO_TARGET_DIR", scratch.join("target"));
    shell.set_var("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    shell.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    for (folder, origin) in [("packages", Origin::Packages), ("git", Origin::Git { url })] {
        let _inside = shell.push_dir(shell.create_dir(scratch.join(folder))?);
        install_programs(shell, &origin)?;
        depend_on_libraries(shell, &origin)?;
    }
    Ok(())
}

/// Unpacks each published package to `packages/NAME`, under a configuration that makes cargo take
/// them for the registry's.
fn unpack_packages(shell: &Shell, scratch: &Path) -> Result<()> {
    // Building them is left to the steps that follow.
    cmd!(
        shell,
        "cargo package --workspace --allow-dirty --no-verify --target-dir {scratch}"
    )
    .run()?;
    let metadata = MetadataCommand::new()
        .current_dir(shell.current_dir())
        .no_deps()
        .exec()?;
    let mut config = "[patch.crates-io]\n".to_owned();
    for package in metadata
        .packages
        .iter()
        .filter(|package| package.publish.is_none())
    {
        let name = package.name.as_str();
        let archive = scratch.join(format!("package/{name}-{}.crate", package.version));
        let folder = shell.create_dir(scratch.join("packages").join(name))?;
        cmd!(
            shell,
            "tar -xzmf {archive} -C {folder} --strip-components=1"
        )
        .quiet()
        .run()?;
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            ensure!(
                folder.join(file).is_file(),
                "the package {name} has no {file}"
            );
        }
        config += &format!("{name} = {{ path = '{name}' }}\n");
    }
    Ok(shell.write_file(scratch.join("packages/.cargo/config.toml"), config)?)
}

/// Commits the working tree to a new repository, and returns its URL.
pub fn snapshot(shell: &Shell, repository: &Path) -> Result<String> {
    cmd!(shell, "git init --quiet --bare {repository}").run()?;
    let git = || {
        cmd!(
            shell,
            "git --git-dir={repository} --work-tree=. -c user.name=xtask -c user.email=xtask"
        )
    };
    git().args(["add", "--all"]).run()?;
    git()
        .args(["commit", "--quiet", "--no-gpg-sign", "--message=Snapshot"])
        .run()?;
    Ok(format!("file://{}", repository.display()))
}

fn install_programs(shell: &Shell, origin: &Origin) -> Result<()> {
    for package in PROGRAMS {
        let install = cmd!(shell, "cargo install --quiet --debug --root .");
        match origin {
            Origin::Packages => install.args(["--path", package]),
            Origin::Git { url } => install.args(["--git", url, package]),
        }
        .run()?;
    }
    let bin = shell.current_dir().join("bin");
    cmd!(shell, "{bin}/device-query --version").run()?;
    cmd!(
        shell,
        "{bin}/cuframe -i pattern:64x48 --vf scale=32:24,transpose=clock,format=gray -o out.raw"
    )
    .run()?;
    let bytes = shell.read_binary_file("out.raw")?.len();
    ensure!(
        bytes == 32 * 24,
        "the installed cuframe wrote {bytes} bytes for 24x32 gray pixels"
    );
    Ok(())
}

fn depend_on_libraries(shell: &Shell, origin: &Origin) -> Result<()> {
    let source = match origin {
        Origin::Packages => "version = '*'".to_owned(),
        Origin::Git { url } => format!("git = '{url}'"),
    };
    let mut manifest = "[package]\nname = 'user'\nedition = '2024'\n[dependencies]\n".to_owned();
    for library in LIBRARIES {
        manifest += &format!("{library} = {{ {source}, default-features = false }}\n");
    }
    shell.write_file("user/Cargo.toml", manifest)?;
    shell.write_file("user/src/main.rs", include_str!("../package/user.rs"))?;

    let _inside = shell.push_dir("user");
    cmd!(shell, "cargo run --quiet").run()?;
    let tree = cmd!(shell, "cargo tree --quiet --prefix=none").read()?;
    for name in tree.lines().filter_map(|line| line.split(' ').next()) {
        ensure!(
            !PROGRAM_ONLY.contains(&name),
            "the libraries depend on {name}"
        );
    }
    let tree = cmd!(
        shell,
        "cargo tree --quiet --prefix=none --prune=cuframe-media"
    )
    .read()?;
    ensure!(
        !tree.lines().any(|line| line.starts_with("image ")),
        "another library than cuframe-media depends on image"
    );
    Ok(())
}
