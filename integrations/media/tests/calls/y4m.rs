//! Seeded properties of the y4m parser.

use cuda_filters::{ChromaSiting, ColorTags, FieldOrder, FrameDesc, PixelFormat, Range, Ratio};
use fastrand::Rng;
use media::y4m::{self, Header};

fn random_header(rng: &mut Rng) -> Header {
    let format = rng.choice(Vec::from_iter(y4m::formats())).unwrap();
    let mut tags = ColorTags::default();
    tags.range = rng
        .choice([None, Some(Range::Limited), Some(Range::Full)])
        .unwrap();
    let sitings = [
        ChromaSiting::Left,
        ChromaSiting::Center,
        ChromaSiting::TopLeft,
    ];
    tags.siting = rng
        .choice(sitings)
        .filter(|_| format == PixelFormat::YUV420P);
    let orders = [
        FieldOrder::Progressive,
        FieldOrder::TopFirst,
        FieldOrder::BottomFirst,
    ];
    let desc = FrameDesc::new(format, rng.u32(1..=32_768), rng.u32(1..8000)).unwrap();
    let desc = desc
        .with_tags(tags)
        .with_sample_aspect(Ratio::new(rng.u64(..20), rng.u64(..20)))
        .with_field_order(rng.choice(orders).unwrap());
    let rate = [rng.u64(1..100_000), rng.u64(1..2000)];
    Header { desc, rate }
}

#[test]
fn a_header_reads_back_in_any_order_of_its_tags() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let header = random_header(&mut rng);
        let line = header.line().unwrap();
        assert!(line.len() <= 96, "FFmpeg 5 refuses {line}");
        let mut words = Vec::from_iter(line.split_whitespace());
        rng.shuffle(&mut words[1..]);
        let line = words.join(" ") + "\n";
        assert_eq!(
            Header::read(&mut line.as_bytes()).unwrap(),
            header,
            "{line}"
        );
    }
}

#[test]
fn a_damaged_header_is_refused_or_can_be_written_again() {
    let mut rng = Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut line = random_header(&mut rng).line().unwrap().into_bytes();
        for _ in 0..rng.u32(1..4) {
            let at = rng.usize(..line.len());
            let inserted = rng.choice(b"0199:- \nWHFAIC\xff").filter(|_| rng.bool());
            line.splice(at..at + rng.usize(..2), inserted.copied());
        }
        if let Ok(header) = Header::read(&mut &line[..]) {
            let again = Header::read(&mut header.line().unwrap().as_bytes()).unwrap();
            assert_eq!(again.line().unwrap(), header.line().unwrap());
            accepted += 1;
        }
    }
    assert!(
        (1000..19_000).contains(&accepted),
        "{accepted} were accepted"
    );
}
