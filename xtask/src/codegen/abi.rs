//! Holds the committed bindings against the real headers.
//!
//! A small Rust program prints each size, alignment, offset and enumerator as rustc sees it, in the
//! form of a C assertion. The C compiler then checks those with the header included.

use anyhow::{Context, Result, ensure};
use syn::{Field, Fields, Item};
use xshell::{Shell, cmd};

use super::bindings::{LIBRARIES, Library, enumerators, is_named};

/// One number, as an expression in Rust and in C.
struct Fact {
    rust: String,
    c: String,
}

pub fn check(shell: &Shell) -> Result<()> {
    LIBRARIES
        .iter()
        .try_for_each(|library| check_library(shell, library))
}

fn check_library(shell: &Shell, library: &Library) -> Result<()> {
    let types = shell.read_file(format!("{}/src/generated/types.rs", library.folder))?;
    let facts = facts(&syn::parse_file(&types)?.items);
    ensure!(
        !facts.is_empty(),
        "{} has no types to check",
        library.folder
    );

    let scratch = shell.create_temp_dir()?;
    let [source, printer, assertions] =
        ["print.rs", "print", "abi.c"].map(|name| scratch.path().join(name));
    let prints: String = facts
        .iter()
        .map(|Fact { rust, c }| {
            format!("println!(\"_Static_assert({c} == {{}}, \\\"{c}\\\");\", {rust});\n")
        })
        .collect();
    shell.write_file(&source, format!("{types}\nfn main() {{\n{prints}}}\n"))?;
    cmd!(
        shell,
        "rustc --edition 2024 --cap-lints allow {source} -o {printer}"
    )
    .quiet()
    .run()?;
    let printed = cmd!(shell, "{printer}").read()?;
    shell.write_file(
        &assertions,
        format!(
            "#include <stddef.h>\n#include <{}>\n{printed}\n",
            library.header
        ),
    )?;

    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    cc::Build::new()
        .host(&host)
        .target(&host)
        .opt_level(0)
        .out_dir(scratch.path())
        .cargo_metadata(false)
        .std("c11")
        .include(library.include_dir(shell)?)
        .file(assertions)
        .try_compile_intermediates()
        .with_context(|| format!("{} disagrees with {}", library.folder, library.header))?;
    eprintln!(
        "{} agrees with {} on {} numbers",
        library.folder,
        library.header,
        facts.len()
    );
    Ok(())
}

fn facts(items: &[Item]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for item in items {
        if let Some((keyword, name, fields)) = record(item) {
            // A type that has no name in C is checked as part of the one that holds it.
            if !name.contains("__bindgen") {
                facts.push(Fact {
                    rust: format!("size_of::<{name}>()"),
                    c: format!("sizeof({keyword} {name})"),
                });
                facts.push(Fact {
                    rust: format!("align_of::<{name}>()"),
                    c: format!("_Alignof({keyword} {name})"),
                });
                for path in field_paths(items, &fields) {
                    facts.push(Fact {
                        rust: format!("std::mem::offset_of!({name}, {})", path.join(".")),
                        c: format!("offsetof({keyword} {name}, {})", c_path(&path)),
                    });
                }
            }
        } else if let Item::Struct(newtype) = item {
            let name = newtype.ident.to_string();
            for constant in enumerators(items, &name) {
                facts.push(Fact {
                    rust: format!("{name}::{constant}.0"),
                    c: constant.to_string(),
                });
            }
        }
    }
    facts
}

/// The C keyword, name and fields of a struct or union, unless it is opaque.
fn record(item: &Item) -> Option<(&'static str, String, Vec<&Field>)> {
    let (keyword, name, fields) = match item {
        Item::Struct(syn::ItemStruct {
            ident,
            fields: Fields::Named(fields),
            ..
        }) => ("struct", ident, fields),
        Item::Union(union) => ("union", &union.ident, &union.fields),
        _ => return None,
    };
    let public: Vec<_> = fields
        .named
        .iter()
        .filter(|f| matches!(f.vis, syn::Visibility::Public(_)))
        .collect();
    (!public.is_empty()).then(|| (keyword, name.to_string(), public))
}

/// Each field, and each field of the unnamed types among them.
fn field_paths(items: &[Item], fields: &[&Field]) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for field in fields {
        let name = field
            .ident
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        if !name.starts_with('_') {
            paths.push(vec![name.clone()]);
        }
        let unnamed = items
            .iter()
            .filter_map(record)
            .find(|(_, inner, _)| inner.contains("__bindgen") && is_named(&field.ty, inner));
        for inner in unnamed.map_or(Vec::new(), |(.., fields)| field_paths(items, &fields)) {
            paths.push([vec![name.clone()], inner].concat());
        }
    }
    paths
}

/// bindgen names anonymous members, and renames those that are Rust keywords.
fn c_path(path: &[String]) -> String {
    let named = path.iter().filter(|name| !name.starts_with("__bindgen"));
    named
        .map(|name| match name.as_str() {
            "type_" => "type",
            "fn_" => "fn",
            other => other,
        })
        .collect::<Vec<_>>()
        .join(".")
}
