//! Where NVRTC may be installed, best place first. Nothing here opens a library.

use std::env;
use std::path::{Path, PathBuf};

/// The environment variable that names the NVRTC library, or its folder. Nothing else is then tried.
pub const NVRTC_VARIABLE: &str = "CUFRAME_NVRTC";

const KNOWN_MAJORS: [u32; 2] = [13, 12];

/// Where a CUDA toolkit or a conda environment keeps its libraries.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &["bin/x64", "bin", "Library/bin/x64", "Library/bin"]
} else {
    &["lib64", "lib"]
};

/// Where NVIDIA's wheels unpack inside a Python installation: the layouts of CUDA 13 and of 12.
const WHEEL_FOLDERS: &[&str] = if cfg!(windows) {
    &[
        "Lib/site-packages/nvidia/cu[0-9]*/bin/*",
        "Lib/site-packages/nvidia/cuda_nvrtc/bin",
    ]
} else {
    &[
        "lib/python3*/*-packages/nvidia/cu[0-9]*/lib",
        "lib/python3*/*-packages/nvidia/cuda_nvrtc/lib",
    ]
};

/// The files to try, in order. A bare file name is for the system loader to find.
pub(crate) fn candidates(preferred_major: Option<u32>) -> Vec<PathBuf> {
    let folders = match variable(NVRTC_VARIABLE) {
        Some(folder) if folder.is_dir() => vec![folder],
        Some(file) => return vec![file],
        None => [loader_folders(), toolkit_folders(), python_folders()].concat(),
    };
    let mut files = Vec::new();
    for major in preferred_major.into_iter().chain(KNOWN_MAJORS) {
        for folder in &folders {
            let file = folder.join(file_name(major));
            if !files.contains(&file) {
                files.push(file);
            }
        }
    }
    files
}

/// The builtins libraries that lie beside `library`.
pub(crate) fn builtins_beside(library: &Path) -> Vec<PathBuf> {
    let pattern = if cfg!(windows) {
        "nvrtc-builtins64_*.dll"
    } else {
        "libnvrtc-builtins.so.*"
    };
    library
        .parent()
        .map_or(Vec::new(), |folder| matches(folder, pattern))
}

fn file_name(major: u32) -> String {
    if cfg!(windows) {
        format!("nvrtc64_{major}0_0.dll")
    } else {
        format!("libnvrtc.so.{major}")
    }
}

/// On Windows the loader's folders are spelled out, so that the loaded file's path is known.
fn loader_folders() -> Vec<PathBuf> {
    if cfg!(windows) {
        let beside_program = env::current_exe().ok().and_then(|exe| parent(&exe));
        beside_program.into_iter().chain(path_folders()).collect()
    } else {
        vec![PathBuf::new()]
    }
}

fn toolkit_folders() -> Vec<PathBuf> {
    let default = cfg!(unix).then(|| PathBuf::from("/usr/local/cuda"));
    let roots = [variable("CUDA_HOME"), variable("CUDA_PATH"), default];
    existing(roots.into_iter().flatten(), LIBRARY_FOLDERS)
}

fn python_folders() -> Vec<PathBuf> {
    let active = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")];
    let on_path = path_folders().into_iter().filter_map(|folder| {
        if cfg!(windows) {
            folder.join("python.exe").exists().then_some(folder)
        } else {
            parent(&folder).filter(|_| folder.join("python3").exists())
        }
    });
    // Debian's Python lives in /usr and installs into /usr/local.
    let system = cfg!(unix).then(|| PathBuf::from("/usr/local"));
    let user = env::home_dir().map(|home| home.join(".local"));
    let roots = active
        .into_iter()
        .flatten()
        .chain(on_path)
        .chain(user)
        .chain(system);
    let conda = existing(variable("CONDA_PREFIX"), LIBRARY_FOLDERS);
    [conda, existing(roots, WHEEL_FOLDERS)].concat()
}

fn existing(roots: impl IntoIterator<Item = PathBuf>, patterns: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for root in roots {
        found.extend(patterns.iter().flat_map(|pattern| matches(&root, pattern)));
    }
    found
}

fn matches(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&root.to_string_lossy());
    glob::glob(&format!("{root}/{pattern}"))
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// The folders of `PATH`, less relative ones: code is not loaded from the working directory.
fn path_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .collect()
}

fn parent(path: &Path) -> Option<PathBuf> {
    path.parent().map(Path::to_owned)
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}
