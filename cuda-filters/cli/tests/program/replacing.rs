//! Outputs that take an old file's place, or that clash.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::faults::limited;
use crate::signals::{await_stdout, fed};
use crate::support::{Folder, assert_failed, plain_clip, program, stderr};

const NOBODY: u32 = 65534;

fn is_root(folder: &Folder) -> bool {
    folder.path(".").metadata().unwrap().uid() == 0
}

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
}

/// An owner and group to give a file: another user's for root, and else this user's last group.
fn other_owner(folder: &Folder) -> (u32, u32) {
    if is_root(folder) {
        return (NOBODY, NOBODY - 1);
    }
    let groups = String::from_utf8(Command::new("id").arg("-G").output().unwrap().stdout).unwrap();
    let last = groups.split_whitespace().last().unwrap();
    (
        folder.path(".").metadata().unwrap().uid(),
        last.parse().unwrap(),
    )
}

#[test]
fn a_replaced_file_keeps_its_owner_and_group_but_is_not_set_uid() {
    let folder = Folder::new();
    let (user, group) = other_owner(&folder);
    for name in ["old.y4m", "t1.png"] {
        folder.write(name, "old");
        chown(folder.path(name), Some(user), Some(group)).unwrap();
        set_mode(&folder, name, 0o6750);
    }
    folder.succeed("-i pattern:8x8 -o old.y4m -o t%d.png");
    for name in ["old.y4m", "t1.png"] {
        let new = folder.path(name).metadata().unwrap();
        assert_ne!(folder.read(name), b"old");
        assert_eq!(
            (new.uid(), new.gid(), new.mode() & 0o7777),
            (user, group, 0o750),
            "{name}"
        );
    }
}

#[test]
fn a_read_only_folder_is_named_as_the_cause() {
    let folder = Folder::new();
    fs::create_dir(folder.path("locked")).unwrap();
    folder.write("locked/1.png", "old");
    for (name, mode) in [("locked/1.png", 0o666), ("locked", 0o555), (".", 0o755)] {
        set_mode(&folder, name, mode);
    }
    // Root may write anywhere, so it runs the program as nobody, from a place that nobody can reach.
    // Another process copies it: a file that this one had open for writing might not yet be run.
    let copied = Command::new("install")
        .arg(program())
        .arg(folder.path("cuframe"))
        .status();
    assert!(copied.unwrap().success());
    let outputs = ["locked/1.png", "locked/%d.png"].map(|name| {
        let mut command = Command::new(folder.path("cuframe"));
        command.current_dir(folder.path("."));
        command.args(["--backend", "cpu", "-i", "pattern:8x8", "-o", name]);
        if is_root(&folder) {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.output().unwrap()
    });
    set_mode(&folder, "locked", 0o755);
    for output in outputs {
        assert_failed(&output, 1, "cannot make a file in the folder");
        assert!(
            stderr(&output).contains("locked: Permission denied"),
            "{}",
            stderr(&output)
        );
    }
    assert_eq!(folder.read("locked/1.png"), b"old");
}

#[test]
fn finished_work_outlives_a_rename_that_fails() {
    let folder = Folder::new();
    let given = plain_clip(2);
    let (mut child, stdin) = fed(&folder, "-i - -o first.y4m -o second.y4m -o -", &given);
    await_stdout(&mut child, given.len());
    fs::create_dir(folder.path("first.y4m")).unwrap();
    drop(stdin);
    let output = child.wait_with_output().unwrap();
    let temporary = &folder.names()[0];
    assert_failed(&output, 1, temporary);
    assert_eq!(folder.read(temporary), given);
    assert_eq!(folder.read("second.y4m"), given);
}

#[test]
fn one_stream_or_file_under_two_names_is_refused() {
    let folder = Folder::with("a.y4m", "old");
    fs::hard_link(folder.path("a.y4m"), folder.path("hard.y4m")).unwrap();
    folder.make_fifo("pipe.y4m");
    for outputs in [
        "-o - -o /dev/stdout",
        "-o /dev/fd/1 -o /dev/stdout",
        "-o pipe.y4m -o ./pipe.y4m",
        "-o a.y4m -o hard.y4m",
        "-o - -o a.y4m >> a.y4m",
        "-o t%d.png -o t1.png",
        "-o t%d.png -o t%01d.png",
    ] {
        let output = limited(&folder, ":", &format!("-i pattern:8x8 {outputs}"));
        assert_failed(&output, 2, "twice");
        assert_eq!(
            folder.names(),
            ["a.y4m", "hard.y4m", "pipe.y4m"],
            "{outputs}"
        );
        assert_eq!(folder.read("a.y4m"), b"old", "{outputs}");
    }
    folder.succeed("-i pattern:8x8 -o /dev/null -o /dev/null");
}

#[test]
fn output_into_the_pipe_that_is_read_is_refused() {
    let folder = Folder::new();
    symlink("/dev/stdin", folder.path("back.y4m")).unwrap();
    let (child, _stdin) = fed(&folder, "-i - -o back.y4m", &plain_clip(1));
    assert_failed(&child.wait_with_output().unwrap(), 2, "same file");
}

#[test]
fn a_later_numbered_picture_replaces_neither_the_input_nor_another_output() {
    let folder = Folder::with("in2.png", plain_clip(12));
    folder.fail("-i in2.png -o in%d.png", 1, "same file as the input");
    assert_eq!(folder.read("in2.png"), plain_clip(12));
    folder.fail(
        "-i in2.png -o a%d.png -o a3.png",
        1,
        "a3.png: it is given as an output twice",
    );
    folder.fail(
        "-i in2.png -o b%d.png -o b%02d.png",
        1,
        "b10.png: it is given as an output twice",
    );
    for _ in 0..2 {
        folder.succeed("-i in2.png -o c%d.png -o d%d.png");
    }
}
