//! How each format lies in memory, worked out from its name by FFmpeg's conventions.
//! Nothing here reads the crate's format table, so a slip in one shows against the other.

use crate::{PixelFormat, Size};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer,
    Half,
    BFloat,
    Float,
}

/// Sample `x` of a row is `depth` bits, `shift` up in the word at byte `offset + x * step`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub name: char,
    pub plane: usize,
    pub offset: usize,
    pub step: usize,
    pub shift: u32,
    pub depth: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Storage {
    pub places: Vec<Place>,
    pub word_bytes: usize,
    pub number: Number,
    pub chroma: [u32; 2],
}

impl Storage {
    pub fn of(format: PixelFormat) -> Self {
        let name = format.name().trim_end_matches("le");
        let depth = |digits: &str| digits.parse().unwrap_or(8);
        let full = [1, 1];
        match name {
            "yv12" => Self::words("y v u", 8, [2, 2]),
            "nv12" => Self::words("y uv", 8, [2, 2]),
            "nv21" => Self::words("y vu", 8, [2, 2]),
            "nv16" => Self::words("y uv", 8, [2, 1]),
            "nv24" => Self::words("y uv", 8, full),
            "nv42" => Self::words("y vu", 8, full),
            "yuyv422" | "uyvy422" | "yvyu422" => Self::pixel_pairs(&name[..4]),
            "rgb24" | "bgr24" => Self::words(&name[..3], 8, full),
            "rgb48" | "bgr48" | "rgba64" | "bgra64" => {
                Self::words(&name[..name.len() - 2], 16, full)
            }
            // The first two are named from the word's top down, the others from its bottom up.
            "x2rgb10" => Self::ten_bit_fields("bgrx"),
            "x2bgr10" => Self::ten_bit_fields("rgbx"),
            "rgb10a2" => Self::ten_bit_fields("rgba"),
            "bgr10a2" => Self::ten_bit_fields("bgra"),
            _ if name.contains('f') => Self::floats(name),
            _ if name.starts_with("gray") => Self::words("y", depth(&name[4..]), full),
            _ if name.starts_with('p') => {
                let chroma =
                    chroma_steps(["420", "", "422", "", "444"][depth(&name[1..2]) as usize]);
                Self::words("y uv", depth(&name[2..]), chroma).at_the_top()
            }
            _ => match name.split_once('p') {
                None => Self::words(&name.replace('0', "x"), 8, full),
                Some((head, tail)) => {
                    let (letters, ratio) = head.split_at(head.find('4').unwrap_or(head.len()));
                    let planes: String = letters.chars().flat_map(|letter| [letter, ' ']).collect();
                    let depth = depth(tail.trim_end_matches("msb"));
                    let storage = Self::words(&planes, depth, chroma_steps(ratio));
                    if tail.ends_with("msb") {
                        storage.at_the_top()
                    } else {
                        storage
                    }
                }
            },
        }
    }

    /// A word for each sample. Spaces part the planes.
    fn words(planes: &str, depth: u32, chroma: [u32; 2]) -> Self {
        let word_bytes = depth.div_ceil(8) as usize;
        let mut places = Vec::new();
        for (plane, names) in planes.split_whitespace().enumerate() {
            places.extend(names.char_indices().map(|(at, name)| Place {
                name,
                plane,
                offset: at * word_bytes,
                step: names.len() * word_bytes,
                shift: 0,
                depth,
            }));
        }
        Self {
            places,
            word_bytes,
            number: Number::Integer,
            chroma,
        }
    }

    fn at_the_top(mut self) -> Self {
        for place in &mut self.places {
            place.shift = 16 - place.depth;
        }
        self
    }

    fn pixel_pairs(names: &str) -> Self {
        let mut storage = Self::words(names, 8, [2, 1]);
        storage
            .places
            .retain(|place| place.name != 'y' || place.offset < 2);
        for luma in storage.places.iter_mut().filter(|place| place.name == 'y') {
            luma.step = 2;
        }
        storage
    }

    fn ten_bit_fields(names: &str) -> Self {
        let mut storage = Self::words(names, 32, [1, 1]);
        for (place, (shift, depth)) in
            storage
                .places
                .iter_mut()
                .zip([(0, 10), (10, 10), (20, 10), (30, 2)])
        {
            (place.offset, place.step, place.shift, place.depth) = (0, 4, shift, depth);
        }
        storage
    }

    fn floats(name: &str) -> Self {
        let (channels, number) = name.split_at(if name.starts_with("gray") { 4 } else { 3 });
        let planes = match (channels, number.starts_with('p')) {
            ("gray", _) => "y",
            ("rgb", true) => "r g b",
            ("bgr", true) => "b g r",
            _ => channels,
        };
        let (number, bits) = match number.trim_start_matches('p') {
            "f16" => (Number::Half, 16),
            "bf16" => (Number::BFloat, 16),
            _ => (Number::Float, 32),
        };
        Self {
            number,
            ..Self::words(planes, bits, [1, 1])
        }
    }

    pub fn has(&self, name: char) -> bool {
        self.places.iter().any(|place| place.name == name)
    }

    /// `yuv`, `rgb`, or `y` for gray.
    pub fn colors(&self) -> &'static str {
        match (self.has('u'), self.has('r')) {
            (true, _) => "yuv",
            (_, true) => "rgb",
            _ => "y",
        }
    }

    pub fn depth_of(&self, name: char) -> u32 {
        let mut places = self.places.iter();
        places.find(|place| place.name == name).unwrap().depth
    }

    /// The luma columns and rows for each sample of a component.
    pub fn footprint_of(&self, name: char) -> [u32; 2] {
        if "uv".contains(name) {
            self.chroma
        } else {
            [1, 1]
        }
    }

    pub fn size_of(&self, name: char, frame: Size) -> [usize; 2] {
        let [across, down] = self.footprint_of(name);
        [frame.width.div_ceil(across), frame.height.div_ceil(down)].map(|side| side as usize)
    }

    /// Each plane's bytes in a row, and rows.
    pub fn planes(&self, frame: Size) -> Vec<[usize; 2]> {
        let planes = self.places.chunk_by(|a, b| a.plane == b.plane);
        let extent = |place: &Place| {
            let [width, height] = self.size_of(place.name, frame);
            [width * place.step, height]
        };
        planes
            .map(|places| places.iter().map(extent).max().unwrap())
            .collect()
    }
}

fn chroma_steps(ratio: &str) -> [u32; 2] {
    match ratio {
        "" | "444" => [1, 1],
        "440" => [1, 2],
        "422" => [2, 1],
        "420" => [2, 2],
        "411" => [4, 1],
        _ => panic!("the reference does not know {ratio} subsampling"),
    }
}
