//! A frame as C has it, and its description both ways.

use std::ffi::{CString, c_char, c_void};
use std::mem::offset_of;
use std::ptr;
use std::sync::LazyLock;

use cuda_filters::{
    AlphaMode, CodePoints, ColorTags, FieldOrder, FrameDesc, PixelFormat, Range, Ratio, Rect,
};

use crate::growing::{self, Growing};
use crate::{Failure, Result, c_string, text};

/// The planes are in host memory.
pub const CUFRAME_MEMORY_HOST: u32 = 0;
/// The planes are in device memory, in the context of the options.
pub const CUFRAME_MEMORY_DEVICE: u32 = 1;

/// 16 to 235 at 8 bits. Also called TV or MPEG range.
pub const CUFRAME_RANGE_LIMITED: u32 = 1;
/// Zero to the largest value. Also called PC or JPEG range.
pub const CUFRAME_RANGE_FULL: u32 = 2;

/// The colours have already been multiplied by alpha.
pub const CUFRAME_ALPHA_PREMULTIPLIED: u32 = 1;
/// Alpha is the colours' opacity, as in PNG.
pub const CUFRAME_ALPHA_STRAIGHT: u32 = 2;

/// Two fields, of which the one with row 0 is the earlier.
pub const CUFRAME_FIELDS_TOP_FIRST: u32 = 1;
/// Two fields, of which the one with row 0 is the later.
pub const CUFRAME_FIELDS_BOTTOM_FIRST: u32 = 2;

/// What each number stands for, from 0 up.
const IS_FULL_RANGE: [Option<bool>; 3] = [None, Some(false), Some(true)];
const ALPHAS: [Option<AlphaMode>; 3] = [
    None,
    Some(AlphaMode::Premultiplied),
    Some(AlphaMode::Straight),
];
const FIELDS: [FieldOrder; 3] = [
    FieldOrder::Progressive,
    FieldOrder::TopFirst,
    FieldOrder::BottomFirst,
];

/// A frame's description, and where its samples are. It owns nothing. A tag that is zero is unknown,
/// and the usual value is then assumed.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// `sizeof(cuframe_frame)`.
    pub struct_size: usize,
    /// The pixel format by FFmpeg's name, such as "nv12". A name that the library sets is never freed.
    pub format: *const c_char,
    /// The stored columns.
    pub width: u32,
    /// The stored rows.
    pub height: u32,
    /// The columns at the left that are no part of the picture.
    pub crop_left: u32,
    /// Such rows at the top.
    pub crop_top: u32,
    /// Such columns at the right.
    pub crop_right: u32,
    /// Such rows at the bottom.
    pub crop_bottom: u32,
    /// A CUFRAME_RANGE_ value, as in FFmpeg's `AVColorRange`.
    pub range: u32,
    /// The matrix by its number in ITU-T H.273, where 2 is unknown too. So is one that cuframe lacks.
    pub matrix: u32,
    /// The primaries, likewise.
    pub primaries: u32,
    /// The transfer function, likewise.
    pub transfer: u32,
    /// Where chroma lies: 1 left, 2 centre, 3 top left, 4 top, 5 bottom left, 6 bottom. That is one more
    /// than in H.273, as in FFmpeg's `AVChromaLocation`.
    pub siting: u32,
    /// A CUFRAME_ALPHA_ value. With none, alpha is a channel like any other.
    pub alpha: u32,
    /// HDR's brightest pixel, MaxCLL. It is the peak of a tone map, if it is plausible.
    pub max_content_nits: u32,
    /// The white of HDR's mastering display. It is the peak otherwise.
    pub max_display_nits: u32,
    /// A sample's width, in proportion to `sample_height`.
    pub sample_width: u32,
    /// A sample's height.
    pub sample_height: u32,
    /// A CUFRAME_FIELDS_ value, or zero for a progressive frame.
    pub fields: u32,
    /// A CUFRAME_MEMORY_ value.
    pub memory: u32,
    /// The top row of each of the format's planes, at any alignment. On a device it is a CUdeviceptr.
    pub planes: [*mut c_void; 4],
    /// The bytes from the start of one row to the start of the next. On the host it may be negative,
    /// which costs a copy.
    pub pitches: [isize; 4],
}

// SAFETY: it is `repr(C)`, and has only integers and raw pointers.
unsafe impl Growing for Frame {
    const LEAST_BYTES: usize = offset_of!(Self, pitches) + size_of::<[isize; 4]>();
}

impl Frame {
    /// Sets the format and the tags, and clears the rest of the description.
    pub(crate) fn set_colors(&mut self, format: PixelFormat, tags: ColorTags, source: &Self) {
        let points = tags.to_h273(format.family());
        let if_peak_holds = |nits| tags.peak_nits.map_or(0, |_| nits);
        *self = Self {
            format: c_name(format),
            range: number_of(&IS_FULL_RANGE, points.is_full_range),
            matrix: points.matrix.into(),
            primaries: points.primaries.into(),
            transfer: points.transfer.into(),
            siting: points.siting.map_or(0, |siting| siting + 1).into(),
            alpha: number_of(&ALPHAS, tags.alpha),
            max_content_nits: if_peak_holds(source.max_content_nits),
            max_display_nits: if_peak_holds(source.max_display_nits),
            struct_size: self.struct_size,
            memory: self.memory,
            planes: self.planes,
            pitches: self.pitches,
            ..Self::default()
        };
    }

    /// Describes the output that a plan makes of `source`.
    pub(crate) fn set_desc(&mut self, desc: &FrameDesc, source: &Self) {
        self.set_colors(desc.format(), desc.tags(), source);
        self.width = desc.size().width;
        self.height = desc.size().height;
        self.sample_width = desc.sample_aspect().map_or(0, Ratio::numerator);
        self.sample_height = desc.sample_aspect().map_or(0, Ratio::denominator);
        self.fields = number_of(&FIELDS, desc.field_order());
    }

    pub(crate) fn packed_at(mut self, mut memory: *mut c_void, layout: &FrameDesc) -> Self {
        (self.planes, self.pitches) = ([ptr::null_mut(); 4], [0; 4]);
        for (index, size) in layout.planes().enumerate() {
            self.planes[index] = memory;
            self.pitches[index] = size.row_bytes as isize;
            memory = memory.wrapping_byte_add(size.row_bytes * size.rows);
        }
        self
    }
}

/// A copy of a caller's frame, whose size and format have been checked.
pub(crate) struct Checked {
    pub frame: Frame,
    pub format: PixelFormat,
    /// The range that a name such as `yuvj420p` stands for.
    named_range: Option<Range>,
    /// What messages call it.
    pub role: &'static str,
}

impl Checked {
    /// # Safety
    ///
    /// As for [`growing::read`], and the format must be null or a C string.
    pub unsafe fn read(frame: *const Frame, role: &'static str) -> Result<Self> {
        // SAFETY: the caller vouches for the struct.
        let frame = unsafe { growing::read(frame, role) }?;
        // SAFETY: the caller vouches for the string, which is not kept.
        let name = unsafe { text(frame.format, "a frame's format") }?;
        let (format, named_range) = PixelFormat::parse_with_range(name)?;
        Ok(Self {
            frame,
            format,
            named_range,
            role,
        })
    }

    /// The format and the size alone.
    pub fn layout(&self) -> Result<FrameDesc> {
        let Frame { width, height, .. } = self.frame;
        Ok(FrameDesc::new(self.format, width, height)?)
    }

    pub fn desc(&self) -> Result<FrameDesc> {
        let frame = &self.frame;
        let visible = |side: u32, before, after| side.saturating_sub(before).saturating_sub(after);
        let crop = Rect::new(
            frame.crop_left,
            frame.crop_top,
            visible(frame.width, frame.crop_left, frame.crop_right),
            visible(frame.height, frame.crop_top, frame.crop_bottom),
        );
        let aspect = Ratio::new(frame.sample_width.into(), frame.sample_height.into());
        let desc = self.layout()?.with_crop(crop)?.with_tags(self.tags()?);
        let fields = self.choice("fields", frame.fields, &FIELDS)?;
        Ok(desc.with_sample_aspect(aspect).with_field_order(fields))
    }

    pub fn tags(&self) -> Result<ColorTags> {
        let frame = &self.frame;
        let h273 = |member, number| self.at_most(member, number, 255).map(|number| number as u8);
        let siting = self.at_most("siting", frame.siting, 6)? as u8;
        let mut tags = ColorTags::from_h273(CodePoints {
            is_full_range: self.choice("range", frame.range, &IS_FULL_RANGE)?,
            matrix: h273("matrix", frame.matrix)?,
            primaries: h273("primaries", frame.primaries)?,
            transfer: h273("transfer", frame.transfer)?,
            siting: siting.checked_sub(1),
        });
        tags.range = tags.range.or(self.named_range);
        tags.alpha = self.choice("alpha", frame.alpha, &ALPHAS)?;
        Ok(tags.with_hdr_metadata(frame.max_content_nits.into(), frame.max_display_nits.into()))
    }

    pub fn is_on_device(&self) -> Result<bool> {
        self.choice("memory", self.frame.memory, &[false, true])
    }

    /// Refuses a plane that is missing, or whose rows would overlap.
    pub fn check_planes(&self, desc: &FrameDesc) -> Result<()> {
        for (index, size) in desc.planes().enumerate() {
            let role = self.role;
            let pitch = self.frame.pitches[index];
            if self.frame.planes[index].is_null() {
                return Err(Failure::invalid(format!("plane {index} of {role} is NULL")));
            }
            if pitch.unsigned_abs() < size.row_bytes {
                return Err(Failure::invalid(format!(
                    "plane {index} of {role} has a pitch of {pitch}, but a row has {} bytes",
                    size.row_bytes
                )));
            }
        }
        Ok(())
    }

    fn choice<T: Copy>(&self, member: &str, number: u32, choices: &[T]) -> Result<T> {
        Ok(choices[self.at_most(member, number, choices.len() as u32 - 1)? as usize])
    }

    fn at_most(&self, member: &str, number: u32, most: u32) -> Result<u32> {
        if number > most {
            return Err(Failure::invalid(format!(
                "{} has {number} for its {member}, which must be 0 to {most}",
                self.role
            )));
        }
        Ok(number)
    }
}

fn number_of<T: PartialEq>(choices: &[T], value: T) -> u32 {
    let index = choices.iter().position(|choice| *choice == value);
    index.unwrap_or(0) as u32
}

fn c_name(format: PixelFormat) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        let formats = PixelFormat::ALL.iter();
        formats.map(|format| c_string(format.name())).collect()
    });
    NAMES[number_of(PixelFormat::ALL, format) as usize].as_ptr()
}
