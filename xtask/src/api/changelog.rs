//! What CHANGELOG.md announces.

use super::{inline_code, mentions};

pub struct Changelog {
    text: String,
    /// The names in the first column of the table under "## Removed", such as `Plan::fits`.
    removed: Vec<String>,
}

impl Changelog {
    pub fn new(text: String) -> Self {
        let section = text
            .lines()
            .skip_while(|&line| line != "## Removed")
            .skip(1)
            .take_while(|line| !line.starts_with("## "));
        let first_cells = section.filter_map(|line| line.strip_prefix('|')?.split('|').next());
        let removed = first_cells.flat_map(inline_code).map(str::to_owned);
        Self {
            removed: removed.collect(),
            text,
        }
    }

    /// A removed name that `code` mentions. A removed type's members go with it, as their paths mention it.
    pub fn removed_name_in(&self, code: &str) -> Option<&str> {
        let name = self.removed.iter().find(|name| mentions(code, name));
        name.map(String::as_str)
    }

    /// Whether any entry shows how to pass a Python keyword argument, as `rounding="torchvision"` does.
    pub fn shows_argument(&self, name: &str) -> bool {
        let keyword = format!("{name}=");
        let mut code = self.text.lines().flat_map(inline_code);
        code.any(|code| code.starts_with(&keyword))
    }
}
