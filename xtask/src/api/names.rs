//! Checks that the Rust names which the released manual shows are still public, by rustdoc's JSON.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::manual::Manual;
use super::{Release, libraries};

/// The manual says in words which types threads may share, so these count as shown for every type.
const THREAD_TRAITS: [&str; 2] = ["Send", "Sync"];

/// The public names of a workspace's libraries.
#[derive(Default)]
struct Names {
    /// What modules export, as `("cuda_core", "Context")`.
    items: BTreeSet<(String, String)>,
    /// The fields, variants, methods, constants and traits of types, as `("Context", "primary")`. A type has no
    /// module here, since one library may export another's.
    members: BTreeSet<(String, String)>,
}

pub fn check(shell: &Shell, release: &Release, build: &Path) -> Result<()> {
    let released = {
        let _inside = shell.push_dir(&release.tree);
        Names::of_workspace(shell, build)?
    };
    let current = Names::of_workspace(shell, build)?.paths();

    let mut held = released.shown_in(&release.manual).paths();
    held.retain(|path| release.changelog.removed_name_in(path).is_none());
    // A new format of JSON could otherwise pass as a release with no API.
    ensure!(
        held.contains("Converter::run") && held.contains("cuda_filters::Converter"),
        "xtask cannot read the JSON of this toolchain's rustdoc"
    );
    let lost = Vec::from_iter(held.difference(&current).map(String::as_str));
    ensure!(
        lost.is_empty(),
        "the manual showed these Rust names, which are gone:\n{}",
        lost.join("\n")
    );
    eprintln!(
        "the {} Rust names that the manual showed are kept, of {} that were public",
        held.len(),
        released.paths().len()
    );
    Ok(())
}

impl Names {
    /// The names of the workspace in the shell's folder.
    fn of_workspace(shell: &Shell, build: &Path) -> Result<Self> {
        let libraries = libraries(shell)?;
        let select = |library: &super::Library| format!("--package={}", library.package);
        let packages = &Vec::from_iter(libraries.iter().map(select));
        // Both trees share the build folder, where cargo would take one's crates for the other's.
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

        let mut names = Self::default();
        for library in &libraries {
            let json = shell.read_file(build.join(format!("doc/{}.json", library.name)))?;
            let docs: Value = serde_json::from_str(&json)?;
            names.add_module(&docs, &library.name, item(&docs, &docs["root"]));
        }
        Ok(names)
    }

    fn add_module(&mut self, docs: &Value, path: &str, module: &Value) {
        for id in list(&module["inner"]["module"]["items"]) {
            let mut export = item(docs, id);
            let mut name = &export["name"];
            if let Some(import) = export["inner"].get("use") {
                name = &import["name"];
                export = item(docs, &import["id"]);
                if import["is_glob"] == true {
                    self.add_module(docs, path, export);
                    continue;
                }
            }
            let Some(name) = name.as_str() else { continue };
            self.items.insert((path.to_owned(), name.to_owned()));
            self.add_module(docs, &format!("{path}::{name}"), export);
            for member in members(docs, export) {
                self.members.insert((name.to_owned(), member.to_owned()));
            }
        }
    }

    /// The manual writes `plan.mapping().box_to_source(..)`, and may never name the type `Mapping`. So a member that
    /// it shows belongs to every type that it names and that has such a member, or else to every type that has one.
    fn shown_in(&self, manual: &Manual) -> Self {
        let of_shown_types = self.members.iter().filter(|(owner, _)| manual.shows(owner));
        let of_shown_types = BTreeSet::from_iter(of_shown_types.map(|(_, member)| member));
        let members = self.members.iter().filter(|(owner, member)| {
            if manual.shows(owner) {
                manual.shows(member) || THREAD_TRAITS.contains(&member.as_str())
            } else {
                manual.shows(member) && !of_shown_types.contains(member)
            }
        });
        let items = self.items.iter().filter(|(_, name)| manual.shows(name));
        Self {
            items: items.cloned().collect(),
            members: members.cloned().collect(),
        }
    }

    fn paths(&self) -> BTreeSet<String> {
        let names = self.items.iter().chain(&self.members);
        names
            .map(|(owner, name)| format!("{owner}::{name}"))
            .collect()
    }
}

/// The members of a struct, an enum or a trait. Other items have none.
fn members<'a>(docs: &'a Value, owner: &'a Value) -> Vec<&'a str> {
    let inner = &owner["inner"];
    let mut ids = Vec::from_iter(list(&inner["struct"]["kind"]["plain"]["fields"]));
    ids.extend(list(&inner["enum"]["variants"]));
    ids.extend(list(&inner["trait"]["items"]));
    let mut traits = Vec::new();
    for id in list(&inner["struct"]["impls"]).chain(list(&inner["enum"]["impls"])) {
        let block = &item(docs, id)["inner"]["impl"];
        let path = block["trait"]["path"].as_str();
        let trait_name = path.and_then(|path| path.rsplit("::").next());
        // No program can call `Drop::drop`, so a type may lose it.
        let is_drop = trait_name == Some("Drop");
        if block["blanket_impl"].is_null() && block["is_negative"] == false && !is_drop {
            ids.extend(list(&block["items"]));
            traits.extend(trait_name);
        }
    }
    let names = ids.iter().filter_map(|id| item(docs, id)["name"].as_str());
    names.chain(traits).collect()
}

/// Null for an item of another crate.
fn item<'a>(docs: &'a Value, id: &Value) -> &'a Value {
    &docs["index"][id.to_string()]
}

/// Empty for null.
fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
