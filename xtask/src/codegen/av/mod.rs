//! The bindings of av-sys. bindgen reads the headers of every major version, and what differs among
//! them becomes data.

mod headers;
mod list;

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use self::headers::Headers;
use super::{Mode, emit};
use crate::ffmpeg::{self, Extent, RELEASES};

pub fn generate(shell: &Shell, mode: Mode) -> Result<()> {
    let mut majors = Vec::new();
    for (_, release) in RELEASES {
        let folder = ffmpeg::fetch(shell, release, Extent::Headers)?;
        majors.push(Headers::read(&folder.join("include"))?);
    }
    for (name, source) in [
        ("constants", constants(&majors)?),
        ("structs", structs(&majors)?),
        ("functions", functions(&majors)?),
    ] {
        let source = cmd!(shell, "rustfmt --edition 2024").stdin(source).read()? + "\n";
        let path = format!("integrations/av-sys/src/generated/{name}.rs");
        emit(shell, mode, &path, &source)?;
    }
    Ok(())
}

fn constants(majors: &[Headers]) -> Result<String> {
    let values = |name: &str| Vec::from_iter(majors.iter().map(|major| major.constants.get(name)));
    let mut source = "use core::ffi::c_int;\n\nuse crate::ByMajor;\n\n".to_owned();
    for library in ["AVUTIL", "AVCODEC", "AVFORMAT", "SWSCALE", "SWRESAMPLE"] {
        let name = format!("LIB{library}_VERSION_MAJOR");
        let all: Option<Vec<_>> = values(&name).into_iter().collect();
        let all = all.with_context(|| format!("{name} is missing"))?;
        writeln!(source, "pub const {name}: ByMajor<u32> = ByMajor({all:?});")?;
    }
    for name in list::CONSTANTS.split_whitespace() {
        let all = values(name);
        ensure!(all.iter().any(Option::is_some), "no version has {name}");
        match all[0].filter(|_| all.iter().all(|value| *value == all[0])) {
            Some(value) => writeln!(source, "pub const {name}: c_int = {value};")?,
            None => writeln!(
                source,
                "pub const {name}: ByMajor<Option<c_int>> = ByMajor({all:?});"
            )?,
        }
    }
    Ok(source)
}

fn structs(majors: &[Headers]) -> Result<String> {
    let mut source =
        "use core::ffi::*;\n\nuse crate::{ByMajor, Field, OptionalField};\n".to_owned();
    for name in list::PLAIN_STRUCTS.split(' ') {
        let members = |major: &Headers| {
            let fields = major.structs[name].iter();
            let fields =
                fields.map(|(field, ty)| Ok(format!("pub {field}: {},", major.spell(ty)?)));
            fields.collect::<Result<String>>().map(Some)
        };
        let members = agreed(name, majors.iter().map(members))?;
        let derived = "Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable";
        writeln!(
            source,
            "\n#[repr(C)]\n#[derive({derived})]\npub struct {name} {{ {members} }}"
        )?;
    }
    for (name, fields) in list::STRUCTS {
        writeln!(source, "\n#[repr(C)]\npub struct {name}([u8; 0]);")?;
        if fields.is_empty() {
            continue;
        }
        let sizes: Option<Vec<_>> = majors.iter().map(|major| major.size(name)).collect();
        let sizes = sizes.with_context(|| format!("{name} is missing"))?;
        writeln!(source, "\n#[rustfmt::skip]\nimpl {name} {{")?;
        writeln!(
            source,
            "    pub const SIZE: ByMajor<usize> = ByMajor({sizes:?});"
        )?;
        for field in fields.split_whitespace() {
            writeln!(
                source,
                "    pub const {field}: {};",
                field_of(majors, name, field)?
            )?;
        }
        writeln!(source, "}}")?;
    }
    Ok(source)
}

/// The type and the value of a field's constant.
fn field_of(majors: &[Headers], owner: &str, name: &str) -> Result<String> {
    let found: Vec<_> = majors
        .iter()
        .map(|major| major.field(owner, name))
        .collect::<Result<_>>()?;
    let ty = agreed(
        name,
        found
            .iter()
            .map(|field| Ok(field.clone().map(|field| field.1))),
    )?;
    let offsets = Vec::from_iter(found.iter().map(|field| Some(field.as_ref()?.0)));
    Ok(match offsets.iter().copied().collect::<Option<Vec<_>>>() {
        Some(offsets) => format!("Field<Self, {ty}> = Field::new({offsets:?})"),
        None => format!("OptionalField<Self, {ty}> = OptionalField::new({offsets:?})"),
    })
}

fn functions(majors: &[Headers]) -> Result<String> {
    let mut members = String::new();
    let mut loads = String::new();
    for name in list::FUNCTIONS.split_whitespace() {
        let found: Vec<_> = majors
            .iter()
            .map(|major| major.function(name))
            .collect::<Result<_>>()?;
        let is_optional = found.contains(&None);
        let ty = agreed(name, found.into_iter().map(Ok))?;
        let (ty, ending) = if is_optional {
            (format!("Option<{ty}>"), ".ok()")
        } else {
            (ty, "?")
        };
        writeln!(members, "pub {name}: {ty},")?;
        writeln!(loads, "{name}: symbol(libraries, \"{name}\"){ending},")?;
    }
    Ok(format!(
        "use core::ffi::*;\n
        use super::structs::*;
        use crate::loader::symbol;\n
        #[non_exhaustive]
        pub struct Functions {{ {members} }}\n
        impl Functions {{
            pub(crate) unsafe fn load(libraries: &[libloading::Library]) -> Result<Self, String> {{
                unsafe {{ Ok(Self {{ {loads} }}) }}
            }}
        }}"
    ))
}

/// The newest spelling of a type. The versions that have it may differ only in what is constant.
fn agreed(name: &str, spellings: impl Iterator<Item = Result<Option<String>>>) -> Result<String> {
    let mut spellings: Vec<String> = spellings
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    let newest = spellings
        .pop()
        .with_context(|| format!("no version has {name}"))?;
    let erased = |spelling: &str| spelling.replace("*const", "*mut");
    for older in spellings {
        ensure!(
            erased(&older) == erased(&newest),
            "{name} was {older}, and is now {newest}"
        );
    }
    Ok(newest)
}
