//! Many pictures as the input: a folder, a glob or numbered names, to outputs of their own or to frames.

use std::fs;

use image::ColorType;

use crate::samples::{PROGRESSIVE, exif, flat_jpeg, flat_png, jpeg_of, noisy_jpeg, with_segment};
use crate::support::{Folder, assert_failed, noise, stderr};

fn folder_of(files: &[(&str, Vec<u8>)]) -> Folder {
    let folder = Folder::new();
    for (name, bytes) in files {
        fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.write(name, bytes);
    }
    folder
}

/// The names in the subfolder `out`, in order.
fn made(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path("out")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// The gray of each 8x8 frame in `out.raw`.
fn grays(folder: &Folder) -> Vec<u8> {
    folder.read("out.raw").into_iter().step_by(64).collect()
}

/// A turned photo, a progressive one, a gray one and a PNG.
fn mixed_photos() -> (Folder, [&'static str; 4]) {
    let photo = jpeg_of(&noise(1, 200 * 120 * 3), 200, 120, ColorType::Rgb8);
    let turned = with_segment(&photo, 0xe1, &[b"Exif\0\0", &exif(6)[..]].concat());
    let folder = folder_of(&[
        ("in/a.jpg", turned),
        ("in/b.jpg", PROGRESSIVE.to_vec()),
        ("in/c.jpg", flat_jpeg(40)),
        ("in/d.png", flat_png(90)),
    ]);
    (folder, ["a.jpg", "b.jpg", "c.jpg", "d.png"])
}

#[test]
fn each_picture_of_a_folder_gets_the_outputs_that_it_would_get_alone() {
    let (folder, names) = mixed_photos();
    let outputs = |place| {
        format!(
            "--vf scale=20:-2 -o {place}/{{name}}.png --vf scale=iw/2:-2 -o {place}/{{name}}.jpg -o {place}/{{name}}.npy"
        )
    };
    folder.succeed(&format!("-i in {}", outputs("out")));
    for name in names {
        folder.succeed(&format!("-i in/{name} {}", outputs("alone")));
    }
    assert_eq!(made(&folder).len(), 12);
    for name in made(&folder) {
        assert!(
            folder.read(&format!("out/{name}")) == folder.read(&format!("alone/{name}")),
            "{name}"
        );
    }
}

#[test]
fn stray_files_and_subfolders_are_skipped() {
    let folder = folder_of(&[
        ("in/A.JPG", flat_jpeg(1)),
        ("in/b.v2.Png", flat_png(2)),
        ("in/bare", flat_png(3)),
        ("in/100%d.jpg", flat_jpeg(4)),
        ("in/.DS_Store", noise(1, 99)),
        ("in/._A.JPG", noise(2, 99)),
        ("in/Thumbs.db", noise(3, 99)),
        ("in/A.JPG.xmp", noise(4, 99)),
        ("in/A.THM", flat_jpeg(5)),
        ("in/sub.jpg/c.jpg", flat_jpeg(6)),
    ]);
    let message = stderr(&folder.succeed("-i in/ -o out/{name}.raw"));
    assert_eq!(
        made(&folder),
        ["100%d.raw", "A.raw", "b.v2.raw", "bare.raw"]
    );
    assert!(
        message.contains("1 subfolder") && message.contains("3 files"),
        "{message}"
    );
}

#[test]
fn a_bad_photo_is_named_and_the_rest_are_made() {
    let half = [&noisy_jpeg()[..2000], b"\xff\xd9"].concat();
    let folder = folder_of(&[
        ("in/1.jpg", Vec::new()),
        ("in/2.jpg", flat_jpeg(40)),
        ("in/3.jpg", half),
        ("in/4.png", flat_png(90)),
    ]);
    for output in ["out/{name}.jpg", "out.raw"] {
        let output = folder
            .command(&format!("-i in -o {output}"))
            .output()
            .unwrap();
        for words in [
            "1.jpg: it is empty",
            "3.jpg: cannot decode",
            "2 pictures failed",
        ] {
            assert_failed(&output, 1, words);
        }
    }
    assert_eq!(made(&folder), ["2.jpg", "4.jpg"]);
    assert_eq!(grays(&folder), [40, 90]);
    folder.fail(
        "-i in/[13].jpg -o none.raw",
        1,
        "none of its pictures can be read",
    );
}

#[test]
fn a_file_with_several_frames_gives_its_first_and_a_warning() {
    let folder = folder_of(&[("in/a.jpg", [noisy_jpeg(), flat_jpeg(9)].concat())]);
    for output in ["out/{name}.raw", "out.raw"] {
        folder.fail(
            &format!("-i in -o {output}"),
            0,
            "a.jpg: it has several frames",
        );
    }
    assert_eq!(folder.read("out.raw").len(), 48 * 32 * 3);
}

#[test]
fn two_pictures_never_write_one_output() {
    let folder = folder_of(&[
        ("in/a.jpg", flat_jpeg(40)),
        ("in/a.png", flat_png(90)),
        ("in/b.png", flat_png(140)),
    ]);
    folder.fail(
        "-i in -o out/{name}.raw",
        1,
        "a.png: out/a.raw is meant for in/a.jpg",
    );
    assert_eq!(made(&folder), ["a.raw", "b.raw"]);
    assert_eq!(folder.read("out/a.raw"), [40; 64]);
    folder.fail(
        "-i in -o out/{name}.png -o out/../out/{name}.png",
        2,
        "an output twice",
    );
}

#[test]
fn no_input_is_overwritten() {
    let folder = folder_of(&[("out/1.jpg", flat_jpeg(40)), ("out/2.png", flat_png(90))]);
    for output in [
        "out/{name}.png",
        "./out/../out/{name}.jpg",
        "new/../out/{name}.jpg",
        "out/2.png",
        "out/%d.jpg",
    ] {
        folder.fail(
            &format!("-i out -o {output}"),
            2,
            "the same file as the input",
        );
        assert_eq!(made(&folder), ["1.jpg", "2.png"]);
    }
    folder.fail("-i out -o out/%d.png", 1, "the same file as the input");
    assert_eq!(folder.read("out/2.png"), flat_png(90));
}

#[test]
fn globs_and_numbered_names_give_their_pictures_in_order() {
    let names = [
        "f10.png",
        "f2.png",
        "f03.png",
        "f0.png",
        "g1.png",
        "s/f4.png",
        "s/t/f5.png",
        "x[1].png",
    ];
    let files = Vec::from_iter(
        names
            .into_iter()
            .zip([10, 2, 3, 0, 1, 4, 5, 6].map(flat_png)),
    );
    let folder = folder_of(&files);
    for (input, wanted) in [
        ("f%d.png", &[0, 2, 10][..]),
        ("./f%02d.png", &[3, 10]),
        ("s/f%d.png", &[4]),
        ("s//./f%d.png", &[4]),
        ("?[12].png", &[2, 1]),
        ("*/*.png", &[4]),
        ("s/**/*", &[4, 5]),
        ("x[1].png", &[6]),
    ] {
        folder.succeed(&format!("-i {input} -o out.raw"));
        assert_eq!(grays(&folder), wanted, "{input}");
    }
    folder.fail("-i *.jpg -o out.raw", 1, "no pictures");
    folder.fail("-i a[.png -o out.raw", 2, "no file and no glob");
}

#[test]
fn in_rate_gives_pictures_and_raw_frames_their_times() {
    let folder = Folder::new();
    for number in 1..=9 {
        folder.write(&format!("img{number:04}.png"), flat_png(number));
    }
    folder.write("joined", Vec::from_iter((1..=9).flat_map(flat_png)));
    folder.write("raw", Vec::from_iter((1..=9).flat_map(|gray| [gray; 64])));
    for input in [
        "img%04d.png",
        "joined",
        "raw --in-format gray --in-size 8x8",
    ] {
        folder.succeed(&format!("-i {input} --in-rate 30000/1001 -o out.y4m"));
        assert!(
            folder
                .read("out.y4m")
                .starts_with(b"YUV4MPEG2 W8 H8 F30000:1001 ")
        );
        folder.succeed(&format!(
            "-i {input} --in-rate 2 --seek 1 --duration 1.5 -o out.raw"
        ));
        assert_eq!(grays(&folder), [3, 4, 5], "{input}");
    }
    folder.fail("-i out.y4m --in-rate 2 -o out.raw", 2, "a rate of its own");
    folder.fail("-i joined --in-rate 0 -o out.raw", 2, "frames a second");
}

#[test]
fn name_is_refused_with_what_needs_several_frames() {
    let folder = folder_of(&[("in/a.jpg", flat_jpeg(40))]);
    for (call, words) in [
        ("-i in -o out/{name}.mp4", "each picture becomes one"),
        ("-i in -o out/{name}%d.png", "each picture becomes one"),
        (
            "-i in -o out/{name}.png -o all.y4m",
            "every output has {name}",
        ),
        ("-i in --seek 1 -o out/{name}.png", "do not apply"),
        (
            "-i pattern:8x8 -o out/{name}.png",
            "an input that is a file",
        ),
    ] {
        folder.fail(call, 2, words);
        assert_eq!(folder.names(), ["in"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_need_not_be_utf8() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    let path = |name| folder.path("").join(OsStr::from_bytes(name));
    fs::write(path(b"caf\xe9.jpg"), flat_jpeg(40)).unwrap();
    folder.make_fifo("pipe.jpg");
    for input in [".", "*.jpg"] {
        folder.succeed(&format!("-i {input} -o {{name}}.raw"));
        assert_eq!(fs::read(path(b"caf\xe9.raw")).unwrap(), [40; 64]);
        fs::remove_file(path(b"caf\xe9.raw")).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn auto_takes_the_gpu_for_many_jpegs_and_the_cpu_where_that_fails() {
    let folder = folder_of(&[(
        "in/a.jpg",
        jpeg_of(&vec![90; 3 << 20], 1024, 1024, ColorType::Rgb8),
    )]);
    let fake = fake_driver::FakeDriver::new();
    let run = |backend: &str| {
        let mut command = folder.command(&format!("--backend {backend} -i in -o out/{{name}}.raw"));
        command
            .env("XDG_CACHE_HOME", folder.path("cache"))
            .env("RAYON_NUM_THREADS", "1");
        fake.install_in(&mut command).output().unwrap()
    };
    assert_failed(&run("auto"), 0, "too small to be worth starting a GPU");
    // Zeros after a JPEG are padding.
    let file = fs::File::options()
        .write(true)
        .open(folder.path("in/a.jpg"));
    file.unwrap().set_len(65 << 20).unwrap();
    assert_failed(&run("auto"), 0, "frames a second, cuda (");
    fake.set_memory(0, 1 << 20);
    assert_failed(&run("cuda"), 1, "OUT_OF_MEMORY");
    assert_failed(&run("auto"), 0, "using the CPU where the GPU fails");
    assert!(folder.read("out/a.raw") == vec![90; 3 << 20]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_folder_on_gpu_matches_the_cpu() {
    let (folder, _) = mixed_photos();
    folder.write("in/half.jpg", [&noisy_jpeg()[..2000], b"\xff\xd9"].concat());
    for number in 0..40 {
        let width = 300 + number;
        let photo = jpeg_of(
            &noise(number.into(), width as usize * 600),
            width,
            200,
            ColorType::Rgb8,
        );
        folder.write(&format!("in/{number}.jpg"), photo);
    }
    for (backend, place) in [("cpu", "cpu"), ("cuda", "out")] {
        let outputs =
            format!("-o {place}/{{name}}.raw --vf scale=32:-2 -o {place}/{{name}}.small.raw");
        folder.fail(
            &format!("--backend {backend} -i in {outputs}"),
            1,
            "half.jpg: cannot decode",
        );
    }
    assert_eq!(made(&folder).len(), 2 * 44);
    for name in made(&folder) {
        let cpu = folder.read(&format!("cpu/{name}"));
        let gpu = folder.read(&format!("out/{name}"));
        // Decoding is exact. In a scale, each back end gives the floor or the ceiling of the exact value.
        let tolerance = u8::from(name.contains("small"));
        let wrong = cpu
            .iter()
            .zip(&gpu)
            .position(|(cpu, gpu)| cpu.abs_diff(*gpu) > tolerance);
        assert_eq!((gpu.len(), wrong), (cpu.len(), None), "{name}");
    }
}

#[test]
fn a_glob_goes_through_a_link_to_a_folder() {
    let folder = folder_of(&[("in/a/1.png", flat_png(1)), ("else/2.png", flat_png(2))]);
    std::os::unix::fs::symlink("../else", folder.path("in/b")).unwrap();
    std::os::unix::fs::symlink("..", folder.path("in/a/up")).unwrap();
    for input in ["in/*/*.png", "in/**/*.png"] {
        folder.succeed(&format!("-i {input} -o out.raw"));
        assert_eq!(grays(&folder), [1, 2], "{input}");
    }
}

#[test]
fn a_file_that_is_too_long_is_refused_unread() {
    let folder = folder_of(&[("in/1.png", flat_png(1))]);
    let sparse = std::fs::File::create(folder.path("in/2.png")).unwrap();
    sparse.set_len(1 << 40).unwrap();
    for output in ["out/{name}.png", "out.raw"] {
        folder.fail(&format!("-i in -o {output}"), 1, "is longer than");
    }
}

#[test]
fn a_file_beside_the_inputs_is_not_replaced() {
    let folder = folder_of(&[
        ("out/a.jpg", flat_jpeg(40)),
        ("out/a.png", flat_png(90)),
        ("out/b.png", flat_png(90)),
    ]);
    folder.fail("-i out/*.png -o ./out/{name}.jpg", 1, "1 picture failed");
    assert_eq!(folder.read("out/a.jpg"), flat_jpeg(40));
    assert_eq!(made(&folder), ["a.jpg", "a.png", "b.jpg", "b.png"]);
    for _ in 0..2 {
        folder.succeed("-i out/*.png -o out/small/{name}.jpg");
    }
}
