//! The facts of libcuframe's header: its constants, types and functions, and each member's place.

pub const HEADER: &str = "integrations/c/include/cuframe.h";

/// The header is generated, so each comment and each member has lines of its own.
pub fn facts(header: &str) -> Vec<String> {
    let mut facts = Vec::new();
    let mut declaration = String::new();
    // The struct that is being read, with its members so far.
    let mut open_struct: Option<(&str, usize)> = None;
    for line in header.lines().map(str::trim) {
        if line.starts_with("#define") {
            facts.push(line.to_owned());
        } else if line.starts_with('}') {
            open_struct = None;
        } else if line.ends_with('{') {
            open_struct = line.strip_prefix("typedef ").map(|start| (start, 0));
        } else if !line.starts_with(['#', '/']) {
            declaration += line;
            if !line.ends_with(';') {
                continue;
            }
            let whole = std::mem::take(&mut declaration);
            facts.push(match &mut open_struct {
                Some((start, members)) => {
                    *members += 1;
                    format!("{start} member {members}: {whole} }}")
                }
                None => whole,
            });
        }
    }
    facts
}
