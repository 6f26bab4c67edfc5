//! Damage is never silent, costs nothing that was good, and takes no more memory.

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;
use std::{fs, thread};

use super::{find, talkie};
use crate::support::{Folder, assert_failed, noise};

impl Folder {
    /// Where each packet of some streams starts in the file, in order.
    fn positions(&self, name: &str, streams: &str) -> Vec<usize> {
        let values = self.probe(name, streams, "packet=pos");
        let mut positions = Vec::from_iter(values.iter().filter_map(|value| value.parse().ok()));
        positions.sort();
        positions
    }

    /// The most memory that a run takes.
    pub(super) fn peak_kib(&self, arguments: &str) -> u64 {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut peak = 0;
        while child.try_wait().unwrap().is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            peak = line.map_or(peak, |line| {
                line.trim_end_matches("kB").trim().parse().unwrap()
            });
            thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success());
        peak
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_cut_is_found_in_every_container_that_shows_it() {
    let folder = Folder::new();
    // How far past the start of a packet each is cut.
    for (output, offset) in [
        ("-movflags +faststart in.mp4", 0),
        ("in.mkv", 0),
        ("in.flv", 0),
        ("-bf 0 in.avi", 0),
        ("in.ts", 50),
    ] {
        folder.ffmpeg(&format!("{} -c:a aac {output}", talkie(6)));
        let name = output.rsplit(' ').next().unwrap();
        folder.succeed_quietly(&format!("-i {name} -o out.mkv"));
        let header = if name == "in.avi" { 8 } else { 0 };
        let cut = &folder.read(name)[..folder.positions(name, "v")[75] + offset - header];
        folder.write("cut", cut);
        for output in [
            folder.command("-i cut -o file.mkv").output().unwrap(),
            folder.piped(cut, "-o pipe.mkv"),
        ] {
            assert_failed(&output, 1, "cut off at 0:00:0");
        }
        for output in ["file.mkv", "pipe.mkv"] {
            assert_eq!(
                folder.packet_times(output, "v").len(),
                75,
                "{name} into {output}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_cut_in_one_stream_costs_nothing_of_another() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} whole.mp4", talkie(6)));
    folder.ffmpeg("-i whole.mp4 -c copy -chunk_duration 60000000 -movflags +faststart in.mp4");
    let [video, sound] = ["v", "a"].map(|kind| folder.positions("in.mp4", kind));
    assert!(sound[sound.len() - 1] < video[50]);
    folder.write("cut.mp4", &folder.read("in.mp4")[..video[50]]);
    folder.fail("-i cut.mp4 -o out.mkv", 1, "cut off at 0:00:02");
    assert_eq!(folder.packet_times("out.mkv", "v").len(), 50);
    assert_eq!(folder.packet_times("out.mkv", "a").len(), sound.len());

    // Here only sound is missing, as that goes on for longer.
    folder.ffmpeg(
        "-i whole.mp4 -f lavfi -i sine=d=20 -map 0:v -map 1 -c:v copy -movflags +faststart in.mp4",
    );
    folder.write(
        "cut.mp4",
        &folder.read("in.mp4")[..folder.positions("in.mp4", "a")[400]],
    );
    folder.succeed_quietly("-i cut.mp4 --duration 5 -o out.mkv");
    for part in ["", "--duration 12 "] {
        folder.fail(&format!("-i cut.mp4 {part}-o out.mkv"), 1, "cut off");
        assert_eq!(folder.packet_times("out.mkv", "v").len(), 150);
        assert_eq!(folder.packet_times("out.mkv", "a").len(), 400);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bad_packet_of_sound_is_a_warning_whether_it_is_copied_or_encoded() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} -c:a aac in.ts -c:a aac in.mp4", talkie(4)));
    let mut file = folder.read("in.ts");
    let header = find(
        &file,
        b"\xff\xf1",
        find(&file, b"\0\0\x01\xc0", file.len() / 2),
    );
    file[header] ^= 1;
    folder.write("in.ts", file);
    let mut file = folder.read("in.mp4");
    let start = folder.positions("in.mp4", "a")[90];
    file[start..][..40].copy_from_slice(&noise(1, 40));
    folder.write("in.mp4", file);
    for input in ["in.ts", "in.mp4"] {
        for name in ["out.mp4", "out.mkv", "out.webm"] {
            folder.fail(&format!("-i {input} -o {name}"), 0, "the sound of stream 1");
            assert_eq!(
                folder.packet_times(name, "v").len(),
                100,
                "{input} into {name}"
            );
            assert!(
                folder.packet_times(name, "a").pop() > Some(3950),
                "{input} into {name}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_playlists_missing_segment_is_never_silent() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{} -hls_time 2 -hls_list_size 0 list.m3u8",
        talkie(12)
    ));
    folder.succeed_quietly("-i list.m3u8 -o out.mp4");
    fs::remove_file(folder.path("list3.ts")).unwrap();
    folder.fail("-i list.m3u8 -o out.mp4", 0, "Failed to open segment 3");
    assert_eq!(folder.packet_times("out.mp4", "v").len(), 250);
    fs::remove_file(folder.path("list5.ts")).unwrap();
    folder.fail("-i list.m3u8 -o out.mp4", 0, "Failed to open segment 5");
    assert_eq!(folder.packet_times("out.mp4", "v").len(), 200);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_server_that_breaks_off_or_goes_silent_leaves_what_was_encoded() {
    let folder = Folder::new();
    let clip = folder.ffmpeg(&format!("{} -f mpegts -", talkie(16)));
    for (stays_open, words) in [(false, "cut off"), (true, "has sent nothing for 30 s")] {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let name = format!("{stays_open}.mp4");
        let mut command = folder.command(&format!(
            "-i http://{}/in.ts -o {name}",
            server.local_addr().unwrap()
        ));
        thread::scope(|scope| {
            let serving = scope.spawn(|| {
                let mut client = super::answer_request(&server, clip.len());
                client
                    .write_all(&clip[..clip.len() / 188 * 3 / 4 * 188])
                    .unwrap();
                stays_open.then_some(client)
            });
            assert_failed(
                &command.env_remove("http_proxy").output().unwrap(),
                1,
                words,
            );
            drop(serving.join());
        });
        assert!(folder.packet_times(&name, "v").len() > 280, "{words}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn memory_is_bounded_when_the_video_starts_late_or_ends_early() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{} short.mp4", talkie(1)));
    let peak_kib = |start: u32, seconds: u32, output: &str| {
        let sound = format!("-f lavfi -i anullsrc=r=48000:cl=5.1:d={seconds}");
        folder.ffmpeg(&format!("-itsoffset {start} -i short.mp4 {sound} -map 0:v -map 1 -c:v copy -c:a pcm_s24le in.mkv"));
        folder.peak_kib(&format!("-i in.mkv {output}"))
    };
    // Each has 170 MB of sound. FFmpeg's own queue would wait for VP9 for ever.
    for (start, output) in [
        (200, "-o out.mkv"),
        (0, "-o out.mkv"),
        (200, "--codec libvpx-vp9 -o out.mkv"),
    ] {
        let short = peak_kib(0, 1, output);
        let long = peak_kib(start, 200, output);
        assert!(
            short > 0 && long < short + 40_000,
            "{output}: {short} KiB became {long}"
        );
        assert!(fs::metadata(folder.path("out.mkv")).unwrap().len() > 170_000_000);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn older_containers_show_a_cut_too_and_padding_is_none() {
    let folder = Folder::new();
    for options in [
        "-c:v wmv2 -c:a wmav2 in.wmv",
        "-c:v mpeg2video -c:a ac3 -f dvd in.vob",
        "-t 0.4 -s 720x576 -ac 2 -c:v dvvideo in.dv",
        "-c:v libvpx -c:a libopus in.ogv",
    ] {
        folder.ffmpeg(&format!("{} {options}", talkie(3)));
        let name = options.rsplit(' ').next().unwrap();
        folder.succeed_quietly(&format!("-i {name} -o out.mp4"));
        let file = folder.read(name);
        folder.write("cut", &file[..file.len() * 6 / 10 + 7]);
        folder.fail("-i cut -o out.mp4", 1, "cut off");
    }
    for name in ["in.ts", "in.flv"] {
        folder.ffmpeg(&format!("{} -c:a aac {name}", talkie(3)));
        folder.write(name, [folder.read(name), vec![0; 1000]].concat());
        folder.succeed(&format!("-i {name} -o out.mp4"));
    }
    folder.ffmpeg(&format!("{} in.mp4", talkie(20)));
    assert_failed(
        &folder.piped(&folder.read("in.mp4"), "-o out.mp4"),
        1,
        "only if its index is at the front",
    );
    folder.write("cut", &folder.read("in.mp4")[..9000]);
    folder.fail("-i cut -o out.mp4", 1, "cut off or was never finished");
}
