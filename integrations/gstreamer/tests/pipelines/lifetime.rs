//! Many pipelines on system memory: side by side, and one after another.

use std::thread;

use crate::rig::{Holdings, Rig, start_and_stop};
use crate::support::{Raw, assert_same, test, test_alone};

#[test]
fn eight_pipelines_run_at_once() {
    test(|scene| {
        let from = Raw("NV12", 640, 360);
        let source = scene.source(from, "");
        let start = |number: u32| {
            let to = Raw("RGBA", 100 + 8 * number, 60);
            let sink = "appsink name=out sync=false max-buffers=1";
            let rig = Rig::new(&format!("{source} ! cuframe ! {} ! {sink}", to.caps()));
            (rig, format!("scale={}:60,format=rgba", to.1))
        };
        let rigs: Vec<_> = (0..8).map(start).collect();
        rigs.iter().for_each(|(rig, _)| rig.play());
        thread::scope(|scope| {
            for (rig, chain) in &rigs {
                scope.spawn(|| assert_same(&rig.pull_all(), &scene.expected(from, chain), chain));
            }
        });
    });
}

#[test]
fn two_hundred_starts_and_stops_leak_nothing() {
    test_alone(|_| {
        let source = "videotestsrc num-buffers=4 pattern=black";
        let (from, to) = (Raw("NV12", 960, 540).caps(), Raw("I420", 960, 540).caps());
        let sink = "appsink name=out sync=false max-buffers=1";
        let pipeline = format!("{source} ! {from} ! cuframe name=it ! {to} ! {sink}");
        let run = |pairs| (0..pairs).for_each(|_| drop(start_and_stop(&pipeline, None)));
        run(10);
        let before = Holdings::now();
        run(90);
        Holdings::now().assert_flat_since(&before);
    });
}
