//! Memory, waits and failures on the fake driver, and compiling with the real NVRTC.

use fake_driver::{FakeDriver, Live};
use jpeg::cuda_core::{Nvrtc, Stream};
use jpeg::cuda_filters::Size;
use jpeg::{Batch, Decoder, Error, Input, Refusal};

use crate::files::{Photo, S420};

const OUT_OF_MEMORY: u32 = 2;

#[test]
fn the_kernels_compile_for_the_oldest_gpu_and_the_newest() {
    let nvrtc = Nvrtc::load().unwrap();
    let known = nvrtc.architectures();
    for capability in [known.iter().min(), known.iter().max()] {
        let target = nvrtc.target_for(*capability.unwrap()).unwrap();
        let compiled = nvrtc.compile(&jpeg::testing::program(), target).unwrap();
        // NVRTC may say that the oldest GPU is deprecated, but must not warn about a file.
        assert!(!compiled.log().contains(".cu"), "{}", compiled.log());
    }
}

#[test]
fn batches_on_several_streams_wait_for_nothing() {
    let fake = FakeDriver::new();
    let context = fake.context();
    let decoder = Decoder::new(&context).unwrap();
    let file = Photo::new(40, 24, 10).encode(S420);
    let streams = [(); 3].map(|()| Stream::new(&context).unwrap());
    let mut batches = [(); 3].map(|()| Batch::new());

    fake.take_calls();
    for (stream, batch) in streams.iter().zip(&mut batches) {
        decoder.decode(stream, &[Input::new(&file)], batch).unwrap();
        batch.frame(&streams[0], 0).unwrap();
    }
    let calls = fake.take_calls();
    assert!(
        !calls.iter().any(|call| call.contains("Synchronize")),
        "{calls:?}"
    );
    assert_eq!(fake.take_launches().len(), 3 * 9);

    batches[1].outcomes().unwrap();
    assert!(batches[1].is_done().unwrap());
}

#[test]
fn memory_is_flat_over_ten_thousand_batches_of_changing_sizes() {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context()).unwrap();
    let decoder = Decoder::new(stream.context()).unwrap();
    let files = Vec::from_iter((1..=30).map(|n| Photo::new(3 * n, 2 * n, 10).encode(S420)));
    let mut batch = Batch::new();
    decoder
        .decode(&stream, &[Input::new(&files[29]); 4], &mut batch)
        .unwrap();
    let largest = batch.device_bytes() + batch.pinned_bytes();

    let mut batch = Batch::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut allocations = 0;
    let mut live = None;
    for _ in 0..10_000 {
        let count = random.usize(1..=4);
        let inputs = Vec::from_iter((0..count).map(|_| Input::new(&files[random.usize(..30)])));
        decoder.decode(&stream, &inputs, &mut batch).unwrap();
        batch.outcomes().unwrap();
        fake.take_launches();
        allocations += fake
            .take_calls()
            .iter()
            .filter(|call| call.contains("Alloc"))
            .count();
        assert_eq!(*live.get_or_insert(fake.live()), fake.live());
    }
    assert!(batch.device_bytes() + batch.pinned_bytes() <= largest);
    assert!((10..50).contains(&allocations), "{allocations} allocations");
}

#[test]
fn only_a_picture_that_was_taken_has_a_frame() {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context()).unwrap();
    let decoder = Decoder::new(stream.context()).unwrap();
    let file = Photo::new(40, 24, 10).encode(S420);
    let inputs = [
        Input::new(b"GIF89a"),
        Input::new(&file).with_crop([1.5, 2.0, 9.5, 99.0]),
    ];
    let mut batch = Batch::new();
    decoder.decode(&stream, &inputs, &mut batch).unwrap();

    assert_eq!(batch.outcomes().unwrap()[0], Err(Refusal::NotJpeg));
    let message = |index| batch.frame(&stream, index).unwrap_err().to_string();
    assert_eq!(message(0), "picture 0 has no frame: the file is no JPEG");
    assert_eq!(
        batch.frame(&stream, 1).unwrap().desc().size(),
        Size::new(9, 22)
    );
    assert_eq!(message(2), "there is no picture 2 in a batch of 2");
}

#[test]
fn a_batch_that_runs_out_of_memory_is_empty_and_can_be_used_again() {
    let fake = FakeDriver::new();
    let stream = Stream::new(&fake.context()).unwrap();
    let decoder = Decoder::new(stream.context()).unwrap();
    let small = Photo::new(8, 8, 10).encode(S420);
    let large = Photo::new(200, 200, 10).encode(S420);
    let mut batch = Batch::new();
    decoder
        .decode(&stream, &[Input::new(&small)], &mut batch)
        .unwrap();

    fake.fail_function("cuMemHostAlloc", OUT_OF_MEMORY);
    let error = decoder
        .decode(&stream, &[Input::new(&large)], &mut batch)
        .unwrap_err();
    assert!(matches!(error, Error::Cuda(cause) if cause.is_out_of_memory()));
    assert_eq!(batch.pictures().len(), 0);
    assert_eq!(batch.outcomes().unwrap(), []);

    fake.fail_function("cuMemHostAlloc", 0);
    decoder
        .decode(&stream, &[Input::new(&large)], &mut batch)
        .unwrap();
    assert_eq!(batch.pictures().len(), 1);
    drop((batch, decoder, stream));
    assert_eq!(fake.live(), Live::default());
}
