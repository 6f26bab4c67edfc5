//! A folder of compiled kernels that can be copied to another machine, as `cargo xtask bundle` does.
//!
//! The GPU tests need thousands of kernels. cuda-core's disk cache cannot bring them, since each of its entries is
//! tied to the file of the NVRTC that made it. Here a kernel is tied only to NVRTC's version.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use cuda_core::{Context, Module, Nvrtc, Result};

use crate::KernelKind;
use crate::gpu::kernel::{HEADERS, Variant};

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Keeps kernels on disk from now on: in the folder that `CUFRAME_TEST_KERNELS` names, or else in the user's cache.
pub(super) fn keep_kernels() {
    match env::var_os("CUFRAME_TEST_KERNELS") {
        Some(folder) => _ = FOLDER.set(folder.into()),
        None => cuda_core::set_user_disk_cache(),
    }
}

/// Whether the tests are being run on the fake driver, only so that they compile their kernels.
pub(super) fn is_dry_run() -> bool {
    env::var_os("CUFRAME_TEST_DRY_RUN").is_some()
}

/// Loads a variant from the folder if there is one, and compiles it into that folder if it is missing.
pub(crate) fn load_variant(context: &Context, variant: &Variant) -> Result<Module> {
    match FOLDER.get() {
        Some(folder) => load_through(&subfolder(folder, variant.kind), context, variant),
        None => context.load_program(&variant.program()),
    }
}

fn load_through(folder: &Path, context: &Context, variant: &Variant) -> Result<Module> {
    let gpu = context.compute_capability();
    let compiler = Nvrtc::load()?.version().to_string();
    // The source is in the folder's name, so only the options are left to tell apart.
    let key = hash(&(variant.program_of("", ""), gpu, compiler));
    let path = folder.join(format!("{key}.cubin"));
    if let Ok(cubin) = fs::read(&path) {
        // SAFETY: the folder is trusted, as the tests' executable is. A file in it is a cubin from NVRTC, and
        // is whole, since it got its name by a rename.
        return unsafe { context.load_binary(&cubin) };
    }
    let compiled = variant.program().compile_for(gpu)?;
    if let Some(cubin) = compiled.cubin() {
        let mut file = tempfile::NamedTempFile::new_in(folder).unwrap();
        file.write_all(cubin).unwrap();
        file.persist(path).unwrap();
    }
    context.load_compiled(&compiled)
}

/// The folder for the kernel's present source, such as `Mover-0123456789abcdef`. Making it removes those for
/// earlier sources.
fn subfolder(folder: &Path, kind: KernelKind) -> PathBuf {
    let prefix = format!("{kind:?}-");
    let name = prefix.clone() + &source_hash(kind.source().1, HEADERS);
    let path = folder.join(&name);
    if !path.exists() {
        fs::create_dir_all(&path).unwrap();
        for entry in fs::read_dir(folder).unwrap().flatten() {
            let other = entry.file_name().to_string_lossy().into_owned();
            if other.starts_with(&prefix) && other != name {
                // Another thread or process may be removing it too.
                _ = fs::remove_dir_all(entry.path());
            }
        }
    }
    path
}

/// Covers a source and the headers that it reaches, less their comments. So a change to one kernel, or to a
/// comment, does not compile every kernel again.
fn source_hash(source: &str, headers: &[(&str, &str)]) -> String {
    let mut files = BTreeMap::new();
    let mut unread = vec![("", source)];
    while let Some((name, text)) = unread.pop() {
        let lines = text.lines().filter_map(|line| line.split("//").next());
        let code = Vec::from_iter(lines.map(str::trim).filter(|line| !line.is_empty()));
        let included = code
            .iter()
            .filter_map(|line| line.strip_prefix("#include "));
        for wanted in included.map(|quoted| quoted.trim_matches('"')) {
            let header = headers.iter().find(|header| header.0 == wanted);
            if !files.contains_key(wanted) {
                unread.push(*header.unwrap_or_else(|| panic!("there is no header {wanted}")));
            }
        }
        files.insert(name, code);
    }
    hash(&files)
}

fn hash(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

#[test]
fn only_code_that_a_kernel_includes_changes_its_hash() {
    let hash_with = |inner, unused| {
        let outer = ("outer.cuh", "#include \"inner.cuh\"");
        let headers = [outer, ("inner.cuh", inner), ("unused.cuh", unused)];
        source_hash("#include \"outer.cuh\"", &headers)
    };
    let original = hash_with("int a;", "int b;");
    assert_eq!(hash_with("// A.\nint a;  // a", "int c;"), original);
    assert_ne!(hash_with("int c;", "int b;"), original);
}

#[test]
#[cfg(target_os = "linux")]
fn a_kernel_is_compiled_into_the_folder_and_then_read_from_it() {
    use crate::gpu::kernel::{Hardware, Recipe};
    use crate::testing::Job;
    use crate::{PixelFormat, Turn};

    let plan = Job::new(PixelFormat::GRAY, 64, 48).turn(Turn::Clock).plan();
    let pass = &plan.passes()[0];
    let recipe = Recipe::new(pass, &pass.geometries[0], &Hardware::H100, 1).unwrap();
    let variant = &recipe.variant;
    let root = tempfile::tempdir().unwrap();
    let outdated = root.path().join("Mover-0");
    fs::create_dir(&outdated).unwrap();
    let folder = subfolder(root.path(), variant.kind);
    assert!(!outdated.exists());

    let fake = fake_driver::FakeDriver::new();
    let has_kernel = |name| {
        let module = load_through(&folder, &fake.context(), variant).unwrap();
        module.untyped_kernel(name, variant.params_bytes).is_ok()
    };
    assert!(has_kernel("move_samples"));
    // To the fake driver, a module has every kernel whose name is in its text.
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), "// sm_90 from_the_file\0").unwrap();
    assert!(has_kernel("from_the_file"));
}
