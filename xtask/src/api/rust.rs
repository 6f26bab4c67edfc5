//! The facts of the Rust libraries, from rustdoc's JSON.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;
use rustdoc_types::{Attribute, Crate, Id, Item, ItemEnum, StructKind, VariantKind};
use xshell::{Shell, cmd};

/// The API of every published library of the workspace in the shell's folder.
pub fn facts(shell: &Shell, build: &Path) -> Result<BTreeSet<String>> {
    let mut metadata = MetadataCommand::new();
    let metadata = metadata.current_dir(shell.current_dir()).no_deps().exec()?;
    let published = metadata.packages.iter().filter(|it| it.publish.is_none());
    let (packages, libraries): (Vec<_>, Vec<_>) = published
        .filter_map(|package| {
            let library = package.targets.iter().find(|target| target.is_lib())?;
            Some((format!("--package={}", package.name), &library.name))
        })
        .unzip();
    let packages = &packages;

    // Both trees share the build folder, where cargo would take one's crates for the other's.
    let _folder = shell.push_env("CARGO_TARGET_DIR", build);
    cmd!(shell, "cargo clean --quiet {packages...}").run()?;
    shell.remove_path(build.join("doc"))?;
    cmd!(
        shell,
        "cargo doc --quiet --lib --no-deps --all-features {packages...}"
    )
    // Rustdoc's JSON is unstable.
    .env("RUSTC_BOOTSTRAP", "1")
    .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
    .run()?;

    let mut facts = BTreeSet::new();
    for library in libraries {
        let path = build.join(format!("doc/{library}.json"));
        let mut docs: Crate = serde_json::from_str(&shell.read_file(&path)?)
            .context("xtask's public-api and rustdoc-types do not match this toolchain")?;
        drop_foreign_modules(&mut docs);
        shell.write_file(&path, serde_json::to_string(&docs)?)?;
        let api = public_api::Builder::from_rustdoc_json(path)
            .omit_blanket_impls(true)
            .build()?;
        // Nobody relies on a type's lacking `Send` or its kin.
        let lines = api.items().map(ToString::to_string);
        facts.extend(lines.filter(|line| !(line.starts_with("impl") && line.contains(" !"))));
        facts.extend(docs.index.values().filter_map(|item| {
            let (name, members) = (item.name.as_ref()?, closed_members(&docs, item)?);
            Some(format!("{library}'s {name} has only {members:?}"))
        }));
    }
    Ok(facts)
}

/// Rustdoc names another crate's item by the module that defines it, which is free to change.
fn drop_foreign_modules(docs: &mut Crate) {
    for item in docs.paths.values_mut() {
        if item.crate_id != 0 && item.path.len() > 2 {
            item.path.drain(1..item.path.len() - 1);
        }
    }
}

/// The members that a user may have to name in full, to build, match or implement `item`. To add
/// one breaks that code.
fn closed_members<'a>(docs: &'a Crate, item: &Item) -> Option<BTreeSet<&'a String>> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    let open_if_hidden = |fields: &[Option<Id>]| fields.iter().copied().collect::<Option<_>>();
    let members: Vec<Id> = match &item.inner {
        ItemEnum::Enum(it) if !it.has_stripped_variants => it.variants.clone(),
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Unit => Vec::new(),
            StructKind::Tuple(fields) => open_if_hidden(fields)?,
            StructKind::Plain {
                fields,
                has_stripped_fields,
            } => (!has_stripped_fields).then(|| fields.clone())?,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Struct { fields, .. } => fields.clone(),
            // Its own line shows all of it.
            VariantKind::Plain | VariantKind::Tuple(_) => return None,
        },
        ItemEnum::Trait(it) => {
            let is_provided =
                |id: &Id| matches!(&docs.index[id].inner, ItemEnum::Function(it) if it.has_body);
            it.items
                .iter()
                .copied()
                .filter(|id| !is_provided(id))
                .collect()
        }
        _ => return None,
    };
    members
        .iter()
        .map(|id| docs.index.get(id)?.name.as_ref())
        .collect()
}
