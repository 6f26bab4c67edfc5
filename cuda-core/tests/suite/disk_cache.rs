//! The disk cache, shared by real processes that compile with the fake NVRTC.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, thread};

use cuda_core::{ComputeCapability, Program, set_disk_cache};
use fake_driver::{FakeDriver, install_nvrtc};
use tempfile::TempDir;

use crate::rig::{child_running, output_of};

const SUFFIX: &str = "cuframe-kernel";

#[derive(Debug, PartialEq)]
enum Lookup {
    Hit,
    Miss,
}

struct Cache {
    folder: PathBuf,
    nvrtc: PathBuf,
    driver: FakeDriver,
    /// The major version of the GPU's compute capability.
    gpu: u32,
    _root: TempDir,
}

impl Cache {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self {
            folder: root.path().join("new/cache"),
            nvrtc: install_nvrtc(root.path(), 12),
            driver: FakeDriver::new(),
            gpu: 9,
            _root: root,
        }
    }

    /// Compiles in a new process, which checks the result.
    fn compile(&self, source: &str) -> Lookup {
        let mut child = child_running("disk_cache::a_second_process_does_not_load_the_compiler");
        self.driver
            .install_in(&mut child)
            .env("CUFRAME_NVRTC", &self.nvrtc)
            .env("TEST_GPU", self.gpu.to_string())
            .env("TEST_CACHE", &self.folder)
            .env("TEST_SOURCE", source);
        if output_of(&mut child).contains("loaded NVRTC: false") {
            Lookup::Hit
        } else {
            Lookup::Miss
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

fn compile_as_child(source: String) {
    set_disk_cache(env::var_os("TEST_CACHE").map(PathBuf::from));
    let gpu = ComputeCapability::new(env::var("TEST_GPU").unwrap().parse().unwrap(), 0);
    let program = Program::new("k.cu", source.clone());
    let compiled = program.compile_for(gpu).unwrap();
    if gpu.major == 9 {
        let expected = format!("// sm_90\n{source}\0");
        assert_eq!(compiled.cubin(), Some(expected.as_bytes()));
    } else {
        assert_eq!(compiled.ptx(), Some(&*format!("// compute_90\n{source}")));
    }
    let libraries = fs::read_to_string("/proc/self/maps").unwrap();
    println!("loaded NVRTC: {}", libraries.contains("libnvrtc"));
}

#[test]
fn a_second_process_does_not_load_the_compiler() {
    if let Ok(source) = env::var("TEST_SOURCE") {
        return compile_as_child(source);
    }
    let cache = Cache::new();
    assert_eq!(cache.compile("one"), Lookup::Miss);
    assert_eq!(cache.compile("one"), Lookup::Hit);
    assert_eq!(cache.compile("two"), Lookup::Miss);
}

#[test]
fn a_damaged_entry_is_compiled_again_and_mended() {
    let cache = Cache::new();
    cache.compile("another");
    let another = cache.files().remove(0);
    let anothers_bytes = fs::read(&another).unwrap();
    fs::remove_file(another).unwrap();

    cache.compile("one");
    let entry = &cache.files()[0];
    let whole = fs::read(entry).unwrap();
    let flipped = |index: usize| {
        let mut bytes = whole.clone();
        bytes[index] ^= 1;
        bytes
    };
    let in_the_code = whole.windows(5).position(|text| text == b"sm_90").unwrap();
    let cut_short = whole[..whole.len() - 1].to_vec();
    for damaged in [
        Vec::new(),
        cut_short,
        flipped(0),
        flipped(in_the_code),
        anothers_bytes,
    ] {
        fs::write(entry, damaged).unwrap();
        assert_eq!(cache.compile("one"), Lookup::Miss);
        assert_eq!(cache.compile("one"), Lookup::Hit);
    }
}

#[test]
fn a_changed_compiler_makes_its_entries_stale() {
    let cache = Cache::new();
    cache.compile("one");
    File::open(&cache.nvrtc)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    assert_eq!(cache.compile("one"), Lookup::Miss);
    assert_eq!(cache.compile("one"), Lookup::Hit);
}

#[test]
fn installing_a_compiler_that_suits_the_driver_takes_effect() {
    let mut cache = Cache::new();
    let folder = TempDir::new().unwrap();
    cache.nvrtc = folder.path().to_owned();
    cache.driver.set_version(12040);
    install_nvrtc(&cache.nvrtc, 13);
    cache.compile("one");
    install_nvrtc(&cache.nvrtc, 12);
    assert_eq!(cache.compile("one"), Lookup::Miss);
    assert_eq!(cache.compile("one"), Lookup::Hit);
}

#[test]
fn ptx_is_kept_only_if_the_driver_is_as_new_as_the_compiler() {
    let mut cache = Cache::new();
    cache.gpu = 12;
    for (driver, second) in [(12080, Lookup::Miss), (12090, Lookup::Hit)] {
        cache.driver.set_version(driver);
        assert_eq!(cache.compile("one"), Lookup::Miss);
        assert_eq!(cache.compile("one"), second);
    }
}

#[test]
fn concurrent_writers_leave_one_whole_file_for_each_program() {
    let cache = &Cache::new();
    let sources = ["a", "b"].map(|letter| letter.repeat(100_000));
    thread::scope(|scope| {
        for source in sources.iter().cycle().take(16) {
            scope.spawn(move || cache.compile(source));
        }
    });
    assert_eq!(cache.files().len(), 2);
    assert_eq!(
        sources.map(|source| cache.compile(&source)),
        [Lookup::Hit, Lookup::Hit]
    );
}

#[test]
fn a_folder_that_cannot_be_made_is_no_error() {
    let cache = Cache::new();
    fs::write(cache.folder.parent().unwrap(), "a file is in the way").unwrap();
    assert_eq!(cache.compile("one"), Lookup::Miss);
    assert_eq!(cache.compile("one"), Lookup::Miss);
}

#[test]
fn pruning_removes_old_entries_and_no_other_files() {
    let cache = Cache::new();
    fs::create_dir_all(&cache.folder).unwrap();
    let [old, foreign] = [SUFFIX, "txt"].map(|extension| {
        let path = cache.folder.join("large").with_extension(extension);
        let file = File::create(&path).unwrap();
        file.set_len(256 << 20).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        path
    });
    cache.compile("one");
    assert!(!old.exists() && foreign.exists());
    assert_eq!(cache.compile("one"), Lookup::Hit);
}
