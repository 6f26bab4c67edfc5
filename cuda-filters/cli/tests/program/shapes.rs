//! The shape of a picture's samples, and its dots per inch.

use png::{Unit, chunk};

use crate::samples::png_with;
use crate::support::{Folder, clip};

impl Folder {
    /// The unit and the two densities in a JPEG's JFIF segment.
    fn jfif_density(&self, name: &str) -> (u8, [u16; 2]) {
        let file = self.read(name);
        (
            file[13],
            [14, 16].map(|at| u16::from_be_bytes([file[at], file[at + 1]])),
        )
    }
}

#[test]
fn anamorphic_video_gets_square_samples_unless_the_chain_gives_both_sides() {
    let folder = Folder::with("in", clip("W54 H36 A32:27 Cmono", [[200; 54 * 36]]));
    let letterbox = "scale=32:32:force_original_aspect_ratio=decrease,pad=32:32:0:(oh-ih)/2";
    for (chain, size, is_square) in [
        ("null", (64, 36), true),
        ("transpose=clock", (30, 54), true),
        ("scale=out_range=pc", (64, 36), true),
        ("scale=32:-2", (32, 18), true),
        ("scale=-2:18,crop=iw/2:ih", (16, 18), true),
        ("crop=27:36", (32, 36), true),
        ("crop=27:36,scale=16:-1", (16, 18), true),
        (letterbox, (32, 32), true),
        ("setsar=1", (54, 36), true),
        ("scale=20:20", (20, 20), false),
        ("scale=54:36", (54, 36), false),
    ] {
        folder.succeed_with_no_warning(&format!(
            "-i in --vf {chain} -o a.png --vf {chain} -o a.npy"
        ));
        let info = folder.png_info("a.png");
        assert_eq!(
            (info.size(), info.pixel_dims.is_none()),
            (size, is_square),
            "{chain}"
        );
        let shape = format!("(1, 3, {}, {})", size.1, size.0);
        assert!(
            String::from_utf8_lossy(&folder.read("a.npy")).contains(&shape),
            "{chain}"
        );
    }
    folder.succeed(&format!("-i in --vf {letterbox} -o a.png"));
    let column = Vec::from_iter(
        folder
            .image("a.png")
            .as_bytes()
            .iter()
            .step_by(32)
            .map(|&gray| gray > 0),
    );
    assert_eq!(
        column,
        [vec![false; 7], vec![true; 18], vec![false; 7]].concat()
    );
    // Each filter's numbers follow from the square picture before it, even after a crop.
    let cropped = |sar: &str| {
        let chain = letterbox.replacen(",pad", &format!("{sar},pad"), 1);
        folder.succeed(&format!("-i in --vf crop=50:36,{chain} -o a.png"));
        folder.read("a.png")
    };
    assert_eq!(cropped(""), cropped(":reset_sar=1"));
    let y4m = folder.succeed("-i in -o -").stdout;
    assert!(y4m.starts_with(b"YUV4MPEG2 W54 H36 "));
}

#[test]
fn a_picture_with_an_uneven_density_keeps_it_and_its_size() {
    let folder = Folder::with("in", clip("W54 H36 A32:27 Cmono", [[0; 54 * 36]]));
    folder.succeed("-i in --vf scale=54:36 -o a.jpg");
    assert_eq!(folder.jfif_density("a.jpg"), (0, [27, 32]));
    folder.succeed_with_no_warning("-i a.jpg -o a.png");
    let info = folder.png_info("a.png");
    let density = info.pixel_dims.unwrap();
    assert_eq!(
        (info.size(), density.unit, density.xppu, density.yppu),
        ((54, 36), Unit::Unspecified, 27, 32)
    );
}

#[test]
fn a_stretched_photo_keeps_square_samples_and_its_dots_per_inch() {
    let folder = Folder::with(
        "in",
        png_with(&[(chunk::pHYs, &[0, 0, 0x2e, 0x23, 0, 0, 0x2e, 0x23, 1])]),
    );
    folder.succeed_with_no_warning("-i in --vf scale=16:4 -o a.jpg");
    assert_eq!(folder.jfif_density("a.jpg"), (1, [300, 300]));
    folder.succeed("-i a.jpg -o a.png");
    assert_eq!(folder.png_info("a.png").pixel_dims.unwrap().xppu, 0x2e23);
}
