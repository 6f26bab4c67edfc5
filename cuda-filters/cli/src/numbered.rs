//! A picture's name with `%d` or `%03d` in it, which stands for a number.

use std::path::{Path, PathBuf};

use media::Kind;

pub struct Numbered {
    ends: [String; 2],
    digits: usize,
}

impl Numbered {
    /// `None` unless the output is a picture with a number in its name.
    pub fn of(path: &Path, kind: Kind) -> Option<Self> {
        Self::parse(path).filter(|_| kind.is_still())
    }

    /// `None` if the name has no number. If it has, `%%` stands for a percent sign.
    pub fn parse(path: &Path) -> Option<Self> {
        // No path has a NUL.
        let name = path.to_str()?.replace("%%", "\0");
        name.match_indices('%').find_map(|(place, _)| {
            let (width, after) = name[place + 1..].split_once('d')?;
            // A name such as "100%done" is no pattern.
            if after.starts_with(char::is_alphabetic) {
                return None;
            }
            let digits: u8 = format!("0{width}").parse().ok()?;
            Some(Self {
                ends: [&name[..place], after].map(|end| end.replace('\0', "%")),
                digits: digits.into(),
            })
        })
    }

    /// The name before the number and after it.
    pub fn ends(&self) -> &[String; 2] {
        &self.ends
    }

    /// Whether `path` is the name of some number.
    pub fn matches(&self, path: &Path) -> bool {
        let [before, after] = &self.ends;
        let digits = path
            .to_str()
            .and_then(|name| name.strip_prefix(before)?.strip_suffix(after));
        let number = digits.and_then(|digits| digits.parse().ok());
        number.is_some_and(|number| self.path(number) == path)
    }

    pub fn path(&self, number: u64) -> PathBuf {
        let [before, after] = &self.ends;
        let digits = self.digits;
        format!("{before}{number:0digits$}{after}").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_percent_d_with_an_optional_width_is_a_number() {
        for (name, seventh) in [
            ("t%d.png", Some("t7.png")),
            ("dir/t%03d.jpg", Some("dir/t007.jpg")),
            ("100%% t%2d.png", Some("100% t07.png")),
            ("50% of %d.png", Some("50% of 7.png")),
            ("50% reduced.png", None),
            ("100%done.png", None),
            ("t%%d.png", None),
        ] {
            let path = Numbered::parse(name.as_ref()).map(|numbered| numbered.path(7));
            assert_eq!(path, seventh.map(PathBuf::from), "{name}");
        }
    }
}
