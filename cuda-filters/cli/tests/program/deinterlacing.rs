//! `bwdif` and `yadif`, and deinterlacing by default. The library's deinterlacer says what each field gives.

use cuda_filters::Field::{self, First, Second};
use cuda_filters::FieldOrder::{self, BottomFirst, TopFirst};
use cuda_filters::{Deinterlacer, FrameDesc, FrameRef, HostFrame, PixelFormat};

use crate::support::{Folder, clip, noise, stderr};

const FRAMES: usize = 6;

/// A gray frame that is partly the same as its neighbours, so that each of those has an effect.
fn frame(number: usize) -> Vec<u8> {
    let mut bytes = noise(99, 256);
    bytes[32 * number..][..64].copy_from_slice(&noise(number as u64, 64));
    bytes
}

fn with_clip(flag: char) -> Folder {
    let header = format!("W16 H16 F30000:1001 I{flag} Cmono XCOLORRANGE=FULL");
    Folder::with("in.y4m", clip(&header, (0..FRAMES).map(frame)))
}

fn deinterlaced(order: FieldOrder, number: usize, field: Field) -> Vec<u8> {
    let desc = FrameDesc::new(PixelFormat::GRAY, 16, 16).unwrap();
    let desc = desc.with_field_order(order);
    let frames =
        Vec::from_iter((0..FRAMES).map(|n| HostFrame::from_packed(&desc, frame(n)).unwrap()));
    let view = |number: usize| frames.get(number).map(|frame| FrameRef::from(frame.view()));
    let previous = number.checked_sub(1).and_then(view);
    let mut output = HostFrame::new(&Deinterlacer::output(&desc)).unwrap();
    Deinterlacer::new()
        .run(
            previous,
            view(number).unwrap(),
            view(number + 1),
            field,
            output.view_mut(),
        )
        .unwrap();
    output.into_bytes()
}

/// These `fields` of each of these frames.
fn all_of(
    order: FieldOrder,
    numbers: impl IntoIterator<Item = usize>,
    fields: &[Field],
) -> Vec<u8> {
    let of_frame = |number| {
        fields
            .iter()
            .flat_map(move |&field| deinterlaced(order, number, field))
    };
    numbers.into_iter().flat_map(of_frame).collect()
}

#[test]
fn each_name_has_ffmpegs_options_and_defaults() {
    let both = &[First, Second][..];
    for (flag, chain, order, fields) in [
        ('t', "bwdif", TopFirst, both),
        ('b', "bwdif=send_frame", BottomFirst, &[First]),
        ('t', "yadif", TopFirst, &[First]),
        ('t', "bwdif_cuda", TopFirst, &[First]),
        ('b', "yadif_cuda=1:-1:0", BottomFirst, both),
        ('t', "yadif=mode=3:parity=bff", BottomFirst, both),
        ('p', "yadif", TopFirst, &[First]),
        (
            'p',
            "setfield=bff,hflip,yadif=deint=interlaced,hflip",
            BottomFirst,
            &[First],
        ),
    ] {
        let folder = with_clip(flag);
        folder.succeed(&format!(
            "-i in.y4m --vf {chain} -o out.raw --vf {chain} -o out.y4m"
        ));
        assert!(
            folder.read("out.raw") == all_of(order, 0..FRAMES, fields),
            "{chain}"
        );
        let header = format!("F{}:1001 Ip", 30000 * fields.len());
        assert!(
            String::from_utf8_lossy(&folder.read("out.y4m")).contains(&header),
            "{chain}"
        );
    }
}

#[test]
fn a_frame_that_is_left_alone_keeps_the_field_rate_even() {
    let folder = with_clip('p');
    folder.succeed("-i in.y4m --vf bwdif=deint=interlaced -o out.raw");
    let twice = (0..FRAMES).flat_map(|number| frame(number).repeat(2));
    assert!(folder.read("out.raw") == Vec::from_iter(twice));
}

#[test]
fn fps_and_frames_choose_among_fields_that_keep_their_true_neighbours() {
    let folder = with_clip('t');
    let fields = |chosen: &[(usize, Field)]| {
        Vec::from_iter(
            chosen
                .iter()
                .flat_map(|&(number, field)| deinterlaced(TopFirst, number, field)),
        )
    };
    for (arguments, wanted) in [
        (
            "bwdif --frames 3",
            fields(&[(0, First), (0, Second), (1, First)]),
        ),
        (
            "bwdif,fps=20000/1001",
            fields(&[(0, Second), (2, First), (3, Second), (5, First)]),
        ),
        (
            "fps=10000/1001,bwdif",
            all_of(TopFirst, [1, 4], &[First, Second]),
        ),
        (
            "bwdif,fps=source_fps,tile=1x4",
            all_of(TopFirst, 0..FRAMES, &[First, Second]),
        ),
    ] {
        folder.succeed(&format!("-i in.y4m --vf {arguments} -o out.raw"));
        assert!(folder.read("out.raw") == wanted, "{arguments}");
    }
}

#[test]
fn the_default_is_adaptive_unless_the_picture_is_at_least_halved() {
    let folder = with_clip('t');
    for (chain, like) in [
        ("null", "yadif"),
        ("scale=4:9", "yadif"),
        ("crop=16:4", "yadif"),
        ("transpose=clock,scale=16:4", "yadif"),
        ("setfield=bff", "yadif=parity=bff,setfield=prog"),
        ("tile=2x1", "yadif"),
        ("scale=16:8", "deinterlace"),
        ("transpose=clock,scale=8:16", "deinterlace"),
        ("tile=2x1,scale=iw/2:ih/2", "deinterlace"),
    ] {
        let said = stderr(&folder.succeed(&format!("-i in.y4m --vf {chain} -o unasked.npy")));
        assert!(said.contains("is deinterlaced"), "{said}");
        let rest = chain.replace("setfield=bff", "null");
        folder.succeed(&format!("-i in.y4m --vf {like},{rest} -o asked.npy"));
        assert!(
            folder.read("unasked.npy") == folder.read("asked.npy"),
            "{chain}"
        );
    }
}

#[test]
fn a_frame_of_another_size_is_no_neighbour() {
    let folder = Folder::new();
    for (number, side) in [(1, 8), (2, 16), (3, 8)] {
        folder.write_flat(
            &format!("f{number}.png"),
            [side; 2],
            [50 * number, 0, 0, 255],
        );
    }
    folder.succeed("-i f%d.png --vf bwdif -o out.raw");
    let wanted = [50, 100, 150].map(|red| [red, 0, 0, 255].repeat(2 * 64));
    assert!(folder.read("out.raw") == wanted.concat());
    folder.succeed("-i f*.png --vf bwdif -o out/{name}.png");
    assert!(folder.picture("out/f2.png") == folder.picture("f2.png"));
}

#[test]
fn what_cannot_be_deinterlaced_is_refused() {
    let folder = with_clip('t');
    folder.fail("-i in.y4m --vf yadif,bwdif -o out.raw", 2, "only one");
    folder.fail("-i in.y4m --vf yadif=4 -o out.raw", 2, "send_field");
    folder.fail(
        "-i pattern:8x8 --in-format rgbpf32 --vf yadif -o out.raw",
        2,
        "rgbpf32",
    );
}
