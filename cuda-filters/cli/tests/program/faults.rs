//! What the machine and the user can do to a run.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output, Stdio};

use fake_driver::FakeDriver;

use crate::support::{Folder, assert_failed, clip, plain_clip, program, stderr};

/// A shell that runs the program after `limits`.
pub fn shell(folder: &Folder, limits: &str, arguments: &str) -> Command {
    let script = format!("{limits}; exec \"$0\" --backend cpu {arguments}");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &script])
        .arg(program())
        .current_dir(folder.path("."));
    shell
}

pub fn limited(folder: &Folder, limits: &str, arguments: &str) -> Output {
    shell(folder, limits, arguments).output().unwrap()
}

#[test]
fn output_onto_the_input_is_refused_under_any_name() {
    let folder = Folder::with("in.y4m", plain_clip(2));
    symlink("in.y4m", folder.path("soft.y4m")).unwrap();
    fs::hard_link(folder.path("in.y4m"), folder.path("hard.y4m")).unwrap();
    for arguments in [
        "-i in.y4m -o ./in.y4m",
        "-i in.y4m -o soft.y4m",
        "-i in.y4m -o hard.y4m",
        "-i - -o in.y4m < in.y4m",
        "-i in.y4m -o - >> in.y4m",
    ] {
        assert_failed(&limited(&folder, ":", arguments), 2, "same file");
        assert_eq!(folder.read("in.y4m"), plain_clip(2), "{arguments}");
    }
}

#[test]
fn a_replaced_output_keeps_its_link_and_permissions() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    folder.write("old.y4m", "old");
    fs::set_permissions(folder.path("old.y4m"), Permissions::from_mode(0o640)).unwrap();
    symlink("old.y4m", folder.path("link.y4m")).unwrap();
    folder.succeed("-i in.y4m -o link.y4m");
    assert_eq!(folder.read("old.y4m"), plain_clip(1));
    let mode = folder
        .path("old.y4m")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn a_link_to_a_file_that_is_still_to_come_is_followed() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    symlink("new.y4m", folder.path("link.y4m")).unwrap();
    folder.fail("-i in.y4m -o link.y4m -o new.y4m", 2, "twice");
    folder.succeed("-i in.y4m -o link.y4m");
    assert_eq!(folder.read("new.y4m"), plain_clip(1));
    assert!(folder.path("link.y4m").is_symlink());

    symlink("loop.y4m", folder.path("loop.y4m")).unwrap();
    folder.fail("-i in.y4m -o loop.y4m", 1, "cannot write loop.y4m");
}

#[test]
fn a_tensor_is_refused_before_any_of_it_goes_down_a_pipe() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    symlink("/dev/stdout", folder.path("pipe.npy")).unwrap();
    let output = folder.command("-i in.y4m -o pipe.npy").output().unwrap();
    assert_failed(&output, 2, "regular file");
    assert!(output.stdout.is_empty());
}

#[test]
fn a_full_disk_is_an_error_and_leaves_an_old_output() {
    let folder = Folder::with("in.y4m", plain_clip(100));
    folder.fail("-i in.y4m -o /dev/full", 1, "No space left");
    folder.write("out.y4m", "old");
    for name in ["out.y4m", "out.png", "t%d.jpg"] {
        let output = limited(
            &folder,
            "ulimit -f 8",
            &format!("-i in.y4m --vf scale=512:512 -o {name}"),
        );
        assert_failed(&output, 1, &format!("cannot write {name}"));
    }
    assert_eq!(folder.read("out.y4m"), b"old");
    assert_eq!(folder.names(), ["in.y4m", "out.y4m"]);
}

#[test]
fn a_closed_pipe_ends_an_endless_run() {
    let folder = Folder::new();
    let mut command = folder.command("-i pattern:64x64 --frames 1000000000000 -o -");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 1000])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_failed(&output, 1, "cannot write standard output");
    assert_eq!(stderr(&output).lines().count(), 1);
}

#[test]
fn messages_that_cannot_be_written_stop_nothing() {
    let folder = Folder::with("in.y4m", plain_clip(1));
    let full = File::options().write(true).open("/dev/full").unwrap();
    let status = folder
        .command("-i in.y4m --explain -o out.y4m")
        .stderr(full)
        .status()
        .unwrap();
    assert!(status.success());
    assert_eq!(folder.read("out.y4m"), plain_clip(1));
}

#[test]
fn huge_headers_are_refused_under_a_memory_cap() {
    for (header, words) in [
        ("W100000 H100000", "32768"),
        ("W32768 H32768 C444", "2147483648"),
        ("W32768 H32768 C420", "out of host memory"),
    ] {
        let folder = Folder::with("in", clip(header, [[0; 100]]));
        assert_failed(
            &limited(&folder, "ulimit -v 2000000", "-i in -o out.y4m"),
            1,
            words,
        );
        assert_eq!(folder.names(), ["in"]);
    }
}

#[test]
fn a_clip_far_larger_than_memory_streams_through() {
    // 2.3 GB of frames.
    let call = "-i pattern:1024x768 --in-format gray --frames 3000 --vf crop=8:8 -o -";
    let limits = "export RAYON_NUM_THREADS=2; ulimit -d 200000";
    let output = limited(&Folder::new(), limits, call);
    assert!(
        stderr(&output).contains("3000 frames"),
        "{}",
        stderr(&output)
    );
}

#[test]
fn a_gpu_with_too_little_memory_fails_cuda_and_sends_auto_to_the_cpu() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    let run = |backend| {
        let call = format!(
            "-i pattern:2048x2048 --frames 90 --vf crop=8:8 --backend {backend} -o {backend}.y4m"
        );
        let mut command = folder.command(&call);
        command.env("XDG_CACHE_HOME", folder.path("cache"));
        fake.install_in(&mut command).output().unwrap()
    };
    let message = stderr(&run("auto"));
    assert!(message.contains("frames a second, cuda ("), "{message}");

    fake.set_memory(0, 1 << 20);
    assert_failed(&run("cuda"), 1, "OUT_OF_MEMORY");
    assert!(!folder.path("cuda.y4m").exists());
    let message = stderr(&run("auto"));
    assert!(
        message.contains("using the CPU") && message.ends_with(", cpu\n"),
        "{message}"
    );
}

#[test]
fn every_kind_of_job_falls_back_from_a_gpu_that_fails_to_set_up() {
    let folder = Folder::new();
    let fake = FakeDriver::new();
    fake.set_memory(0, 1 << 20);
    folder.succeed("-i pattern:1024x1024 -o one.jpg");
    folder.write("two.jpg", folder.read("one.jpg").repeat(2));
    for job in [
        "-i pattern:2048x2048 --frames 90 --vf fps=50,crop=8:8",
        "-i - --vf crop=8:8",
    ] {
        let run = |backend: &str| {
            let mut command =
                folder.command(&format!("{job} --backend {backend} -o {backend}.y4m"));
            command.stdin(std::fs::File::open(folder.path("two.jpg")).unwrap());
            command.env("XDG_CACHE_HOME", folder.path("cache"));
            fake.install_in(&mut command).output().unwrap()
        };
        assert_failed(&run("cuda"), 1, "OUT_OF_MEMORY");
        let message = stderr(&run("auto"));
        assert!(
            message.contains("using the CPU") && message.contains("OUT_OF_MEMORY"),
            "{message}"
        );
        assert!(run("cpu").status.success());
        assert_eq!(folder.read("auto.y4m"), folder.read("cpu.y4m"), "{job}");
    }
}

#[test]
fn auto_starts_no_gpu_for_a_small_job() {
    let folder = Folder::with("in.y4m", plain_clip(9));
    let fake = FakeDriver::new();
    folder.succeed("-i pattern:640x480 -o photo.jpg");
    let run = |call: &str| {
        let mut command = folder.command(call);
        command.env("XDG_CACHE_HOME", folder.path("cache"));
        fake.install_in(&mut command).output().unwrap()
    };
    for job in [
        "-i photo.jpg -o a.npy",
        "-i photo.jpg -o a.png",
        "-i in.y4m -o a.y4m",
    ] {
        let output = run(&format!("--backend auto {job}"));
        assert_failed(&output, 0, "too small to be worth starting a GPU");
        assert!(stderr(&output).ends_with(", cpu\n"), "{job}");
        assert_failed(
            &run(&format!("--backend cuda {job}")),
            0,
            "frames a second, cuda (",
        );
    }
    let plan = run("--backend auto -i photo.jpg --explain").stdout;
    assert!(String::from_utf8_lossy(&plan).contains("back end: cuda ("));
}
