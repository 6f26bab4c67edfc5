//! What host frames accept and refuse.

use crate::{
    Error, FrameDesc, HostFrame, HostFrameMut, HostFrameRef, HostPlane, PixelFormat, Rect,
};

fn desc() -> FrameDesc {
    FrameDesc::new(PixelFormat::NV12, 5, 3).unwrap()
}

/// Why planes of these lengths and pitches are refused, if they are.
fn refusal(planes: &[(usize, usize)]) -> Option<String> {
    let bytes = [0; 64];
    let planes = planes
        .iter()
        .map(|&(length, pitch)| HostPlane::new(&bytes[..length], pitch));
    HostFrameRef::from_planes(&desc(), planes)
        .err()
        .map(|error| error.to_string())
}

#[test]
fn packed_planes_follow_each_other() {
    let frame = HostFrame::from_packed(&desc(), (0..27).collect()).unwrap();
    let planes = frame.view().planes();
    let planes = planes.map(|plane| (plane.bytes[0], plane.bytes.len(), plane.pitch_bytes));
    assert_eq!(Vec::from_iter(planes), [(0, 15, 5), (15, 12, 6)]);
    assert_eq!(HostFrame::new(&desc()).unwrap().as_bytes(), [0; 27]);
}

#[test]
fn packed_bytes_must_have_the_frames_length() {
    for length in [0, 26, 28] {
        let mut bytes = vec![0; length];
        for error in [
            HostFrameRef::from_packed(&desc(), &bytes).err(),
            HostFrameMut::from_packed(&desc(), &mut bytes).err(),
            HostFrame::from_packed(&desc(), bytes).err(),
        ] {
            assert!(matches!(
                error,
                Some(Error::PackedLength { needed: 27, .. })
            ));
        }
    }
}

#[test]
fn planes_must_hold_their_rows_but_no_padding_after_the_last() {
    assert_eq!(refusal(&[(21, 8), (13, 7)]), None);
    for (planes, message) in [
        (
            &[(21, 8), (12, 7)][..],
            "plane 1 has a length of 12, but needs at least 13",
        ),
        (
            &[(21, 4), (13, 7)],
            "plane 0 has a pitch of 4, but needs at least 5",
        ),
        (&[(21, usize::MAX), (13, 7)], "plane 0 has a length of 21"),
        (&[(21, 8)], "nv12 has 2 planes, but 1 were given"),
        (&[(21, 8); 6], "nv12 has 2 planes, but 6 were given"),
    ] {
        let refusal = refusal(planes).unwrap();
        assert!(refusal.starts_with(message), "{refusal}");
    }
}

#[test]
fn a_refused_crop_leaves_the_old_one() {
    let mut frame = HostFrame::new(&desc()).unwrap();
    let crop = Rect::new(1, 1, 4, 2);
    frame.set_crop(crop).unwrap();
    assert!(frame.set_crop(Rect::new(2, 1, 4, 2)).is_err());
    assert_eq!(frame.view().desc().crop(), crop);
}

#[test]
fn a_slice_of_floats_is_a_packed_frame() {
    let desc = FrameDesc::new(PixelFormat::RGBPF32, 1, 1).unwrap();
    let mut tensor = [0f32; 3];
    let mut frame = HostFrameMut::from_packed(&desc, &mut tensor).unwrap();
    let green = frame.planes_mut().nth(1).unwrap();
    green.bytes.copy_from_slice(&0.5f32.to_ne_bytes());
    assert_eq!(tensor, [0.0, 0.5, 0.0]);
    assert!(HostFrameRef::from_packed(&desc, &tensor[1..]).is_err());
}
