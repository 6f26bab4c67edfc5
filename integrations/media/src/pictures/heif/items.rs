//! The items in a HEIF's `meta` box: what each is, where its data lies, and what it refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::properties::Properties;
use crate::error::{Error, Result, damaged, ensure, unsupported};
use crate::pictures::boxes::{Fields, Name};
use crate::pictures::gather;

/// The kinds of item that may be pictures of their own. Others are EXIF data, gain maps and the like.
const IMAGES: [&Name; 10] = [
    b"av01", b"hvc1", b"grid", b"iden", b"iovl", b"avc1", b"vvc1", b"jpeg", b"j2k1", b"unci",
];

pub type Id = u32;

#[derive(Default)]
struct Item {
    kind: Name,
    is_hidden: bool,
    is_protected: bool,
    /// Each one's number in the list of all, and whether it is essential.
    properties: Vec<(usize, bool)>,
    /// 0 if the data lies in the file, and 1 if it lies in the `idat` box.
    construction: u32,
    /// The start and the length of each piece of its data. A length of 0 runs to the end.
    extents: Vec<[u64; 2]>,
}

pub struct Items<'a> {
    file: &'a [u8],
    idat: &'a [u8],
    primary: Id,
    items: BTreeMap<Id, Item>,
    properties: Vec<(Name, Fields<'a>)>,
    /// By the kind of reference, what each item refers to, and what refers to each.
    targets: BTreeMap<(Name, Id), Vec<Id>>,
    sources: BTreeMap<(Name, Id), Vec<Id>>,
    /// The groups whose items are versions of one picture.
    alternatives: Vec<Vec<Id>>,
}

impl<'a> Items<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let meta = Fields(file).child(b"meta")?.after(4)?;
        let mut primary = meta.child(b"pitm")?;
        let (version, _) = primary.version_and_flags()?;
        let all_properties = meta.child(b"iprp")?;
        let mut items = Self {
            file,
            idat: meta.find(b"idat").map_or(&[], |idat| idat.0),
            primary: primary.small(id_bytes(version > 0))?,
            items: BTreeMap::new(),
            properties: all_properties.child(b"ipco")?.boxes().collect(),
            targets: BTreeMap::new(),
            sources: BTreeMap::new(),
            alternatives: Vec::new(),
        };
        for (name, body) in meta.boxes().chain(all_properties.boxes()) {
            match &name {
                b"iinf" => items.read_kinds(body)?,
                b"iloc" => items.read_locations(body)?,
                b"ipma" => items.read_associations(body)?,
                b"iref" => items.read_references(body)?,
                b"grpl" => items.read_groups(body)?,
                _ => {}
            }
        }
        Ok(items)
    }

    fn read_kinds(&mut self, mut body: Fields<'_>) -> Result<()> {
        let (version, _) = body.version_and_flags()?;
        for (_, mut entry) in body.after(id_bytes(version > 0))?.boxes() {
            let (version, flags) = entry.version_and_flags()?;
            let item = self.items.entry(entry.small(id_bytes(version > 2))?);
            let item = item.or_default();
            item.is_hidden = flags & 1 != 0;
            item.is_protected = entry.small(2)? != 0;
            if version >= 2 {
                item.kind = entry.name()?;
            }
        }
        Ok(())
    }

    fn read_locations(&mut self, mut body: Fields<'_>) -> Result<()> {
        let (version, _) = body.version_and_flags()?;
        let sizes = body.small(2)? as usize;
        let [offset_bytes, length_bytes, base_bytes, index_bytes] =
            [12, 8, 4, 0].map(|shift| sizes >> shift & 15);
        let index_bytes = if version > 0 { index_bytes } else { 0 };
        for _ in 0..body.small(id_bytes(version > 1))? {
            let item = self.items.entry(body.small(id_bytes(version > 1))?);
            let item = item.or_default();
            item.construction = if version > 0 { body.small(2)? & 15 } else { 0 };
            let is_in_other_file = body.small(2)? != 0;
            let base = body.number(base_bytes)?;
            let count = body.small(2)?;
            // Extents that take no bytes could be listed without end.
            ensure!(
                count < 2 || length_bytes > 0,
                damaged!("it is damaged: an item's pieces have no lengths")
            );
            for _ in 0..count {
                body.take(index_bytes)?;
                let start = base.saturating_add(body.number(offset_bytes)?);
                item.extents.push([start, body.number(length_bytes)?]);
            }
            if is_in_other_file {
                item.construction = u32::MAX;
            }
        }
        Ok(())
    }

    fn read_associations(&mut self, mut body: Fields<'_>) -> Result<()> {
        let (version, flags) = body.version_and_flags()?;
        let (entry_bytes, essential) = if flags & 1 == 0 {
            (1, 0x80)
        } else {
            (2, 0x8000)
        };
        for _ in 0..body.small(4)? {
            let item = self.items.entry(body.small(id_bytes(version > 0))?);
            let item = item.or_default();
            item.properties.clear();
            for _ in 0..body.small(1)? {
                let entry = body.small(entry_bytes)? as usize;
                // The properties count from 1, and 0 is none.
                let index = (entry & !essential).checked_sub(1);
                (item.properties).extend(index.map(|index| (index, entry & essential != 0)));
            }
        }
        Ok(())
    }

    fn read_references(&mut self, mut body: Fields<'_>) -> Result<()> {
        let (version, _) = body.version_and_flags()?;
        for (kind, mut list) in body.boxes() {
            let source = list.small(id_bytes(version > 0))?;
            for _ in 0..list.small(2)? {
                let target = list.small(id_bytes(version > 0))?;
                self.targets.entry((kind, source)).or_default().push(target);
                self.sources.entry((kind, target)).or_default().push(source);
            }
        }
        Ok(())
    }

    fn read_groups(&mut self, body: Fields<'_>) -> Result<()> {
        for (_, group) in body.boxes().filter(|found| found.0 == *b"altr") {
            let mut group = group.after(8)?;
            let members = (0..group.small(4)?).map(|_| group.small(4));
            self.alternatives.push(members.collect::<Result<_>>()?);
        }
        Ok(())
    }

    /// The primary picture, and then the others that are no part, thumbnail or version of another.
    pub fn pictures(&self) -> Vec<Id> {
        let mut versions = BTreeSet::new();
        for group in &self.alternatives {
            let shown = if group.contains(&self.primary) { 0 } else { 1 };
            versions.extend(group.iter().skip(shown).copied());
        }
        let others = self.items.iter().filter(|&(&id, item)| {
            IMAGES.contains(&&item.kind)
                && !(item.is_hidden || id == self.primary || versions.contains(&id))
                && [b"thmb", b"auxl"]
                    .iter()
                    .all(|kind| self.targets(kind, id).is_empty())
                && [b"dimg", b"base"]
                    .iter()
                    .all(|kind| self.sources(kind, id).is_empty())
        });
        Vec::from_iter([self.primary].into_iter().chain(others.map(|(&id, _)| id)))
    }

    pub fn targets(&self, kind: &Name, source: Id) -> &[Id] {
        self.targets
            .get(&(*kind, source))
            .map_or(&[], Vec::as_slice)
    }

    pub fn sources(&self, kind: &Name, target: Id) -> &[Id] {
        self.sources
            .get(&(*kind, target))
            .map_or(&[], Vec::as_slice)
    }

    /// The item that holds an image's alpha.
    pub fn alpha_of(&self, image: Id) -> Result<Option<Id>> {
        for &id in self.sources(b"auxl", image) {
            // A depth map may have properties that cannot be read, so only its kind is looked at.
            if self.some_properties(id, |name| name == b"auxC")?.is_alpha {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub fn kind(&self, id: Id) -> Result<Name> {
        Ok(self.item(id)?.kind)
    }

    pub fn properties(&self, id: Id) -> Result<Properties<'a>> {
        self.some_properties(id, |_| true)
    }

    fn some_properties(&self, id: Id, is_wanted: fn(&Name) -> bool) -> Result<Properties<'a>> {
        let mut properties = Properties::default();
        for &(index, is_essential) in &self.item(id)?.properties {
            let found = self.properties.get(index);
            let &(name, body) =
                found.ok_or_else(|| damaged!("it is damaged: a property is missing"))?;
            if is_wanted(&name) {
                properties.add(name, body, is_essential)?;
            }
        }
        Ok(properties)
    }

    pub fn data(&self, id: Id) -> Result<Vec<u8>> {
        let item = self.item(id)?;
        ensure!(!item.is_protected, unsupported!("it is encrypted"));
        let store = [self.file, self.idat]
            .get(item.construction as usize)
            .copied();
        let store = store.ok_or_else(|| {
            unsupported!("an image that lies in another item or file is not supported")
        })?;
        let mut data = Vec::new();
        for &[start, length] in &item.extents {
            let length = (length > 0).then_some(length);
            gather::append(&mut data, piece(store, start, length)?)?;
            ensure!(
                data.len() <= store.len(),
                damaged!("it is damaged: an item's pieces overlap")
            );
        }
        Ok(data)
    }

    fn item(&self, id: Id) -> Result<&Item> {
        (self.items.get(&id)).ok_or_else(|| damaged!("it is damaged: item {id} is missing"))
    }
}

/// `length` bytes from `start`, or else all from there.
pub fn piece(bytes: &[u8], start: u64, length: Option<u64>) -> Result<&[u8]> {
    let piece = || {
        let rest = bytes.get(start.try_into().ok()?..)?;
        length.map_or(Some(rest), |length| rest.get(..length.try_into().ok()?))
    };
    piece().ok_or(Error::PictureCutOff("HEIF"))
}

/// Later versions of each box have longer numbers for items.
fn id_bytes(is_long: bool) -> usize {
    if is_long { 4 } else { 2 }
}
