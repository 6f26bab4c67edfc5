//! The boxes that HEIF and JPEG 2000 are made of (ISO/IEC 14496-12), and their big-endian fields.

use super::gather;
use super::kind::is_picture;
use super::rest::Rest;
use crate::error::{Result, damaged, ensure};

pub type Name = [u8; 4];

pub struct Header {
    pub name: Name,
    header_bytes: usize,
    /// With the header. `None` if the box runs to the end.
    pub box_bytes: Option<usize>,
}

impl Header {
    pub const MOST_BYTES: usize = 16;

    /// `None` if `bytes` start with no box.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let length = fields.number(4).ok()?;
        let name = fields.name().ok()?;
        let length = match length {
            0 => None,
            1 => Some(fields.number(8).ok()?),
            length => Some(length),
        };
        let header_bytes = bytes.len() - fields.0.len();
        let box_bytes = length.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let is_box = name.iter().all(|&byte| byte >= b' ')
            && box_bytes.is_none_or(|length| length >= header_bytes);
        is_box.then_some(Self {
            name,
            header_bytes,
            box_bytes,
        })
    }
}

/// What is left to read of a box's body.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        (self.0.split_off(..count)).ok_or_else(|| damaged!("it is damaged: a header is too short"))
    }

    /// A number of up to eight bytes.
    pub fn number(&mut self, bytes: usize) -> Result<u64> {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Ok(self.take(bytes)?.iter().fold(0, push))
    }

    /// A number of up to four bytes.
    pub fn small(&mut self, bytes: usize) -> Result<u32> {
        Ok(self.number(bytes)? as u32)
    }

    pub fn name(&mut self) -> Result<Name> {
        Ok(self.small(4)?.to_be_bytes())
    }

    /// The version and the flags that a full box starts with.
    pub fn version_and_flags(&mut self) -> Result<(u32, u32)> {
        Ok((self.small(1)?, self.small(3)?))
    }

    pub fn after(mut self, count: usize) -> Result<Self> {
        self.take(count).map(|_| self)
    }

    /// The boxes that the rest is made of. One that is cut off has what there is of its body.
    pub fn boxes(mut self) -> impl Iterator<Item = (Name, Self)> {
        std::iter::from_fn(move || {
            let header = Header::parse(self.0)?;
            let length = header.box_bytes.unwrap_or(usize::MAX).min(self.0.len());
            let whole = self.0.split_off(..length)?;
            Some((header.name, Self(&whole[header.header_bytes..])))
        })
    }

    pub fn find(self, name: &Name) -> Option<Self> {
        self.boxes()
            .find(|found| found.0 == *name)
            .map(|found| found.1)
    }

    pub fn child(self, name: &Name) -> Result<Self> {
        let missing = || damaged!("it is damaged: it has no '{}' box", name.escape_ascii());
        self.find(name).ok_or_else(missing)
    }
}

/// A file that is made of boxes. It ends where the next one's first box starts, or at bytes that are
/// no box. Its last box may be cut off.
pub fn read_file(rest: &mut Rest) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut first_name = None;
    loop {
        let start = rest.peek(Header::MOST_BYTES)?;
        let is_next_file = !file.is_empty() && is_picture(&start);
        let header = Header::parse(&start).filter(|_| !is_next_file);
        let Some(header) = header.filter(|header| Some(header.name) != first_name) else {
            ensure!(!file.is_empty(), damaged!("its first box is damaged"));
            return Ok(file);
        };
        first_name.get_or_insert(header.name);
        gather::exactly(rest, header.box_bytes.unwrap_or(usize::MAX), &mut file)?;
    }
}
