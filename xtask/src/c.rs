//! Builds libcuframe, installs it into a prefix, and tests it there as a C program would use it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use xshell::{Shell, cmd};

const FOLDER: &str = "integrations/c";

/// The name that the crate's build script gives the shared library.
const SONAME: &str = "libcuframe.so.0";

/// What Rust's standard library needs, beside what a C compiler always links.
const SYSTEM_LIBRARIES: &str = "-lpthread -ldl -lm";

/// Makes a program fail if it misuses or leaks memory. Threads that are still alive at its exit,
/// as those of the CPU back end are, count as possible leaks, so those are left out.
const VALGRIND: [&str; 5] = [
    "--quiet",
    "--error-exitcode=99",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
];

/// Which libraries a prefix gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Libraries {
    Both,
    /// Whatever is linked through this prefix's pkg-config file then holds the library.
    Static,
}

/// The files that cargo has built.
pub struct Built {
    files: Vec<PathBuf>,
    version: String,
}

impl Built {
    pub fn release(shell: &Shell) -> Result<Self> {
        Self::new(shell, &["--release"])
    }

    /// Naming the program's package builds nothing of it. It gives most dependencies the features that they have in
    /// `cargo xtask test`, so that they are not built again.
    pub fn for_tests(shell: &Shell) -> Result<Self> {
        Self::new(shell, &["--package=cuframe", "--lib"])
    }

    fn new(shell: &Shell, arguments: &[&str]) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "this task needs Linux");
        let messages = cmd!(
            shell,
            "cargo build --package=cuframe-c {arguments...} --message-format=json-render-diagnostics"
        )
        .read()?;
        let mut files = Vec::new();
        for message in Message::parse_stream(messages.as_bytes()) {
            if let Message::CompilerArtifact(artifact) = message? {
                files.extend(artifact.filenames.into_iter().map(PathBuf::from));
            }
        }
        let id = cmd!(shell, "cargo pkgid --package=cuframe-c").read()?;
        let version = id.rsplit(['@', '#']).next().unwrap_or_default().to_owned();
        Ok(Self { files, version })
    }

    fn file(&self, name: &str) -> Result<&PathBuf> {
        let file = self.files.iter().find(|file| file.ends_with(name));
        file.with_context(|| format!("cargo built no {name}"))
    }

    pub fn install(&self, shell: &Shell, prefix: &Path, libraries: Libraries) -> Result<()> {
        let lib = prefix.join("lib");
        let version = &self.version;
        // `install` replaces a file rather than writing into it, which a running program survives.
        // It leaves one that is the same, so that `make` has nothing new to do.
        let install = |from: &Path, to: PathBuf| {
            cmd!(shell, "install -D --compare --mode=644 {from} {to}")
                .quiet()
                .run()
        };
        let header = Path::new(FOLDER).join("include/cuframe.h");
        install(&header, prefix.join("include/cuframe.h"))?;
        install(self.file("libcuframe.a")?, lib.join("libcuframe.a"))?;
        let mut libs = format!("-L${{libdir}} -lcuframe {SYSTEM_LIBRARIES}");
        if libraries == Libraries::Both {
            let name = format!("libcuframe.so.{version}");
            install(self.file("libcuframe.so")?, lib.join(&name))?;
            for link in [SONAME, "libcuframe.so"] {
                cmd!(shell, "ln -sf {name} {lib}/{link}").quiet().run()?;
            }
            libs = format!("-L${{libdir}} -lcuframe\nLibs.private: {SYSTEM_LIBRARIES}");
        }
        let text = format!(
            "prefix={}\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
             Name: cuframe\n\
             Description: Crop, scale, turn, convert and tone map frames, on a GPU or on the CPU\n\
             Version: {version}\nCflags: -I${{includedir}}\nLibs: {libs}\n",
            prefix.display().to_string().replace(' ', "\\ ")
        );
        Ok(shell.write_file(lib.join("pkgconfig/cuframe.pc"), text)?)
    }
}

/// Runs the example and the C tests under valgrind, against each library, and the crate's own tests.
pub fn test(shell: &Shell) -> Result<()> {
    let built = Built::for_tests(shell)?;
    let cuframe = crate::test::build_program(shell)?;
    let folder = shell.current_dir().join(FOLDER);
    // With the same packages as that build, this one shares its dependencies.
    cmd!(
        shell,
        "cargo test --package=cuframe-c --package=cuframe --lib"
    )
    .run()?;

    let scratch = shell.create_temp_dir()?;
    // The tests must give the same results on a machine that has a GPU.
    shell.set_var("CUFRAME_DRIVER", "no-driver.so");
    for (name, libraries) in [("shared", Libraries::Both), ("static", Libraries::Static)] {
        let prefix = scratch.path().join(name);
        built.install(shell, &prefix, libraries)?;
        let _inside = shell.push_dir(&prefix);
        shell.set_var("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
        shell.set_var("LD_LIBRARY_PATH", prefix.join("lib"));
        let flags = cmd!(shell, "pkg-config --cflags --libs cuframe").read()?;
        let flags = &Vec::from_iter(flags.split_whitespace());
        let strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];
        cmd!(
            shell,
            "c++ {strict...} -fsyntax-only -xc++ include/cuframe.h"
        )
        .run()?;
        for (source, program) in [("examples/scale.c", "scale"), ("tests/calls.c", "calls")] {
            cmd!(
                shell,
                "cc -std=c99 -g {strict...} -pthread {folder}/{source} -o {program} {flags...}"
            )
            .run()?;
            let needed = cmd!(shell, "readelf --dynamic {program}").read()?;
            ensure!(
                needed.contains(SONAME) == (libraries == Libraries::Both),
                "{program} was not linked with the {name} library"
            );
        }
        cmd!(shell, "valgrind {VALGRIND...} ./calls").run()?;
        check_example(shell, &cuframe)?;
    }
    Ok(())
}

/// The example must give the program's bytes.
fn check_example(shell: &Shell, program: &Path) -> Result<()> {
    let chain = "crop=100:80,scale=64:-2,transpose=clock,format=rgb24";
    let cuframe = || {
        cmd!(
            shell,
            "{program} --backend cpu --in-format nv12 -i pattern:128x96"
        )
    };
    cuframe().args(["-o", "card.raw"]).run()?;
    cuframe()
        .args(["--vf", chain, "-o", "expected.raw"])
        .run()?;
    let frames = shell.read_binary_file("card.raw")?.repeat(2);
    let expected = shell.read_binary_file("expected.raw")?.repeat(2);
    let example = cmd!(shell, "valgrind {VALGRIND...} ./scale nv12 128 96 {chain}");
    let made = example.stdin(&frames).ignore_status().output()?;
    let message = String::from_utf8_lossy(&made.stderr);
    ensure!(made.status.success(), "the example failed: {message}");
    ensure!(
        made.stdout.len() == 2 * 52 * 64 * 3 && made.stdout == expected,
        "the example's bytes are not the program's"
    );
    Ok(())
}
