//! Ctrl-C, SIGTERM and SIGHUP.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};

use crate::support::{Folder, assert_failed, plain_clip, stderr};

pub const ENDING: [(c_int, i32); 3] = [(SIGINT, 130), (SIGTERM, 143), (SIGHUP, 129)];

/// Starts the program with all three streams piped. `on_hangup` is what it inherits for SIGHUP.
fn spawn(mut command: Command, on_hangup: libc::sighandler_t) -> (Child, ChildStdin) {
    command.stderr(Stdio::piped());
    spawn_with_own_stderr(command, on_hangup)
}

fn spawn_with_own_stderr(
    mut command: Command,
    on_hangup: libc::sighandler_t,
) -> (Child, ChildStdin) {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::signal(SIGHUP, on_hangup);
            Ok(())
        });
    }
    let mut child = command.spawn().unwrap();
    let stdin = child.stdin.take().unwrap();
    (child, stdin)
}

/// Starts the program, and gives it the start of its input.
pub fn fed(folder: &Folder, arguments: &str, bytes: &[u8]) -> (Child, ChildStdin) {
    let (child, mut stdin) = spawn(folder.command(arguments), libc::SIG_DFL);
    stdin.write_all(bytes).unwrap();
    (child, stdin)
}

/// Returns once the program has written so many bytes to standard output.
pub fn await_stdout(child: &mut Child, length: usize) {
    let stdout = child.stdout.as_mut().unwrap();
    stdout.read_exact(&mut vec![0; length]).unwrap();
}

/// Returns once `count` temporary files have this `length`. No output waits for another, so what has
/// reached standard output says nothing of the files.
fn await_files(folder: &Folder, count: usize, length: usize) {
    wait_until(|| {
        let is_written = |name: &&String| {
            let metadata = folder.path(name).metadata();
            name.starts_with("cuframe-part-")
                && metadata.is_ok_and(|file| file.len() == length as u64)
        };
        folder.names().iter().filter(is_written).count() == count
    });
}

fn send(child: &Child, signal: c_int) {
    // SAFETY: the call takes only numbers, and the child has not been waited for, so this is its id.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

/// Sends a signal, and waits for the program to end.
pub fn end(mut child: Child, signal: c_int) -> Output {
    send(&child, signal);
    child.wait().unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn a_signal_keeps_whole_frames_and_an_old_output() {
    for (signal, status) in ENDING {
        let folder = Folder::with("old.y4m", "old");
        let given = plain_clip(3);
        let call = "-i - -o new.y4m -o old.y4m -o new.npy -o t%d.png -o -";
        let (mut child, _stdin) = fed(&folder, call, &[&given[..], b"FRAME\npart"].concat());
        await_stdout(&mut child, given.len());
        await_files(&folder, 2, given.len());
        await_files(&folder, 1, 128 + 3 * (3 * 16 * 16) * size_of::<f32>());
        wait_until(|| folder.path("t3.png").exists());

        let output = end(child, signal);
        let names = folder.names();
        assert_failed(&output, status, &names[0]);
        assert_eq!(
            names[1..],
            [
                "new.npy", "new.y4m", "old.y4m", "t1.png", "t2.png", "t3.png"
            ]
        );
        assert_eq!(folder.read("old.y4m"), b"old");
        assert_eq!(folder.read("new.y4m"), given);
        assert_eq!(folder.read(&names[0]), given);
        assert!(String::from_utf8_lossy(&folder.read("new.npy")).contains("(3, 3, 16, 16)"));
    }
}

#[test]
fn the_end_of_input_straight_after_a_signal_replaces_nothing() {
    let given = plain_clip(1);
    for round in 0..100 {
        let folder = Folder::with("old.y4m", "old");
        let (mut child, stdin) = fed(&folder, "-i - -o old.y4m -o -", &given);
        await_stdout(&mut child, given.len());
        await_files(&folder, 1, given.len());
        send(&child, SIGINT);
        drop(stdin);
        assert_failed(&child.wait_with_output().unwrap(), 130, "kept 1 frame");
        assert_eq!(folder.read("old.y4m"), b"old", "round {round}");
    }
}

#[test]
fn a_signal_while_an_output_waits_for_its_reader_leaves_no_temporary_file() {
    for (signal, status) in ENDING {
        let folder = Folder::with("old.y4m", "old");
        folder.make_fifo("pipe.y4m");
        let (mut child, _stdin) = fed(&folder, "-i pattern:8x8 -o old.y4m -o - -o pipe.y4m", b"");
        await_stdout(&mut child, "YUV4MPEG2".len());
        assert_failed(&end(child, signal), status, "interrupted");
        assert_eq!(folder.names(), ["old.y4m", "pipe.y4m"]);
        assert_eq!(folder.read("old.y4m"), b"old");
    }
}

#[test]
fn a_signal_before_the_first_byte_is_no_fault_of_the_input() {
    for (signal, status) in ENDING {
        let folder = Folder::new();
        folder.make_fifo("in");
        let (child, _stdin) = fed(&folder, "-i in -o out.y4m", b"");
        // This returns once the program has opened the other end.
        let pipe = std::fs::File::create(folder.path("in")).unwrap();
        send(&child, signal);
        drop(pipe);
        let output = child.wait_with_output().unwrap();
        assert_failed(&output, status, "interrupted");
        assert_eq!(stderr(&output).lines().count(), 1);
        assert_eq!(folder.names(), ["in"]);
    }
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let folder = Folder::new();
    let given = plain_clip(2);
    let (mut child, mut stdin) = spawn(folder.command("-i - -o out.y4m -o -"), libc::SIG_IGN);
    stdin.write_all(&given).unwrap();
    await_stdout(&mut child, given.len());
    send(&child, SIGHUP);
    drop(stdin);
    assert!(child.wait_with_output().unwrap().status.success());
    assert_eq!(folder.read("out.y4m"), given);
}

/// Returns once `is_done` holds.
fn wait_until(mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_signal_does_not_wait_for_a_numbered_picture_that_is_a_pipe() {
    let folder = Folder::new();
    folder.make_fifo("n2.png");
    let call = "-i pattern:64x64 --frames 3 -o keep.y4m -o n%d.png";
    let (child, _stdin) = fed(&folder, call, b"");
    wait_until(|| folder.path("n1.png").exists());
    let whole = folder.succeed("-i pattern:64x64 --frames 3 -o -").stdout;
    await_files(&folder, 1, whole.len());
    assert_failed(&end(child, SIGTERM), 143, "interrupted");
    assert_eq!(folder.names(), ["keep.y4m", "n1.png", "n2.png"]);
}

#[test]
fn a_signal_leaves_no_temporary_file_of_a_numbered_picture() {
    for _ in 0..10 {
        let folder = Folder::new();
        let (child, _stdin) = fed(&folder, "-i pattern:320x240 --frames 99999 -o n%d.png", b"");
        wait_until(|| folder.path("n2.png").exists());
        assert_failed(&end(child, SIGINT), 130, "interrupted");
        assert!(folder.names().iter().all(|name| name.starts_with('n')));
    }
}

#[test]
fn with_standard_error_full_one_signal_keeps_the_frames_and_a_second_ends_the_program() {
    for (signal, status) in ENDING {
        let (mut full, _unread) = UnixStream::pair().unwrap();
        full.set_nonblocking(true).unwrap();
        while full.write(&[0]).is_ok() {}
        full.set_nonblocking(false).unwrap();

        let folder = Folder::new();
        let given = plain_clip(2);
        let mut command = folder.command("-i - -o a.y4m -o b.y4m -o -");
        command.stderr(std::os::fd::OwnedFd::from(full));
        let (mut child, mut stdin) = spawn_with_own_stderr(command, libc::SIG_DFL);
        stdin.write_all(&given).unwrap();
        await_stdout(&mut child, given.len());
        await_files(&folder, 2, given.len());
        send(&child, signal);
        wait_until(|| folder.names() == ["a.y4m", "b.y4m"]);
        wait_until(|| {
            send(&child, signal);
            child.try_wait().unwrap().is_some()
        });
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(folder.read("a.y4m"), given);
        assert_eq!(folder.read("b.y4m"), given);
    }
}

#[test]
fn a_signal_that_is_delivered_twice_ends_as_cleanly_as_one() {
    let given = plain_clip(1);
    for round in 0..50 {
        let folder = Folder::new();
        let (mut child, _stdin) = fed(&folder, "-i - -o new.y4m -o -", &given);
        await_stdout(&mut child, given.len());
        await_files(&folder, 1, given.len());
        send(&child, SIGTERM);
        // Two that are pending at once would be merged, so the gap between them varies.
        thread::sleep(Duration::from_micros(round * 5));
        assert_failed(&end(child, SIGTERM), 143, "kept 1 frame");
        assert_eq!(folder.read("new.y4m"), given);
    }
}
