//! Writes the kernels' structs and constants as C++, from their definitions in Rust.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use syn::{
    Attribute, Expr, ExprLit, GenericArgument, Item, Lit, Meta, PathArguments, Type, UseTree,
};
use xshell::Shell;

use super::{Mode, emit};

/// Each crate that has kernels, and its folder of definitions. The headers go into its `kernels/abi`.
const CRATES: [(&str, &str); 2] = [
    ("cuda-filters", "src/gpu/kernel/abi"),
    ("integrations/jpeg", "src/abi"),
];

/// The types whose names differ in C++. `abi/mod.rs` defines those that are not Rust's own.
const TYPES: [(&str, &str); 7] = [
    ("i32", "int"),
    ("f32", "float"),
    ("Int", "int"),
    ("BytesAt", "u8*"),
    ("FloatsAt", "float*"),
    ("PairsAt", "const uint2*"),
    ("ChunksAt", "const uint4*"),
];

/// Each file of definitions becomes a header of the same name.
pub fn generate(shell: &Shell, mode: Mode) -> Result<()> {
    for (root, definitions) in CRATES {
        for path in shell.read_dir(format!("{root}/{definitions}"))? {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            if name != "mod" {
                let file = syn::parse_file(&shell.read_file(&path)?)?;
                let header = header(definitions, &name, &file)
                    .with_context(|| format!("cannot translate {}", path.display()))?;
                let target = format!("{root}/kernels/abi/{name}.cuh");
                emit(shell, mode, &target, &header)?;
            }
        }
    }
    Ok(())
}

fn header(definitions: &str, name: &str, file: &syn::File) -> Result<String> {
    let guard = format!("CUFRAME_ABI_{}_CUH", name.to_uppercase());
    let mut text = comment(&file.attrs, "");
    writeln!(text, "// The definitions are in `{definitions}/{name}.rs`.")?;
    writeln!(
        text,
        "#ifndef {guard}\n#define {guard}\n\n#include \"common/hardware.cuh\""
    )?;
    for item in &file.items {
        match item {
            Item::Use(item) => {
                if let Some(sibling) = sibling(&item.tree) {
                    writeln!(text, "#include \"abi/{sibling}.cuh\"")?;
                }
            }
            Item::Const(item) => {
                let comment = comment(&item.attrs, "");
                let gap = if comment.is_empty() && text.ends_with(";\n") {
                    ""
                } else {
                    "\n"
                };
                writeln!(
                    text,
                    "{gap}{comment}constexpr int {} = {};",
                    item.ident,
                    number(&item.expr)?
                )?;
            }
            Item::Struct(item) => {
                writeln!(
                    text,
                    "\n{}struct {} {{",
                    comment(&item.attrs, ""),
                    item.ident
                )?;
                for field in &item.fields {
                    let name = field.ident.as_ref().context("a field has no name")?;
                    let declaration = declaration(&field.ty, name.to_string())?;
                    writeln!(text, "{}    {declaration};", comment(&field.attrs, "    "))?;
                }
                writeln!(text, "}};")?;
            }
            _ => {}
        }
    }
    Ok(text + "\n#endif\n")
}

/// The file that `use super::FILE::...` names.
fn sibling(tree: &UseTree) -> Option<String> {
    match tree {
        UseTree::Path(first) if first.ident == "super" => match &*first.tree {
            UseTree::Path(second) => Some(second.ident.to_string()),
            _ => None,
        },
        _ => None,
    }
}

fn comment(attributes: &[Attribute], indent: &str) -> String {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Some(format!("{indent}//{}\n", text.value())),
            _ => None,
        },
        _ => None,
    };
    attributes.iter().filter_map(line).collect()
}

fn declaration(kind: &Type, name: String) -> Result<String> {
    match kind {
        Type::Array(array) => declaration(&array.elem, format!("{name}[{}]", number(&array.len)?)),
        Type::Path(path) => {
            if let Some(target) = pointee(&path.path) {
                return Ok(format!("{}* {name}", target.require_ident()?));
            }
            let rust = path.path.require_ident()?.to_string();
            let renamed = TYPES.iter().find(|names| names.0 == rust);
            Ok(format!(
                "{} {name}",
                renamed.map_or(rust.as_str(), |names| names.1)
            ))
        }
        _ => bail!("the type of {name} is neither a plain name nor an array"),
    }
}

/// The `T` of `At<T>`, which is a device address.
fn pointee(path: &syn::Path) -> Option<&syn::Path> {
    let last = path.segments.last().filter(|last| last.ident == "At")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(Type::Path(target)) => Some(&target.path),
        _ => None,
    }
}

fn number(expression: &Expr) -> Result<String> {
    match expression {
        Expr::Lit(ExprLit {
            lit: Lit::Int(number),
            ..
        }) => Ok(number.base10_digits().to_owned()),
        Expr::Path(path) => Ok(path.path.require_ident()?.to_string()),
        _ => bail!("a constant or a length is neither a number nor a name"),
    }
}
