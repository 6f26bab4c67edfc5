//! Splits a chain into filters and their arguments.
//!
//! As in FFmpeg, text is unquoted twice: once to find where a filter ends, and once more to find
//! where each of its values ends.

use super::ChainError;

/// A filter as it was written.
#[derive(Debug)]
pub(super) struct Filter {
    pub name: String,
    pub arguments: Vec<Argument>,
}

/// `name=value`, or a value in its position.
#[derive(Debug)]
pub(super) struct Argument {
    pub name: Option<String>,
    pub value: String,
}

pub(super) fn filters(chain: &str) -> Result<Vec<Filter>, ChainError> {
    let mut rest = chain.trim();
    skip_label(&mut rest);
    let mut filters = Vec::new();
    while !rest.is_empty() {
        let mut name = token(&mut rest, "=,;[]");
        // `scale@small` gives the filter a name of its own, which nothing here refers to.
        name.truncate(name.find('@').unwrap_or(name.len()));
        let arguments = if skip(&mut rest, '=') {
            arguments(&token(&mut rest, ",;[]"))
        } else {
            Vec::new()
        };
        filters.push(Filter { name, arguments });
        let unread = rest;
        if !skip(&mut rest, ',') {
            skip_label(&mut rest);
            if !rest.is_empty() {
                return Err(ChainError::Graph(unread.to_owned()));
            }
        }
    }
    Ok(filters)
}

/// Takes a label such as `[0:v]` off the front of `rest`, if it starts with one.
fn skip_label(rest: &mut &str) {
    if let Some((_, after)) = rest
        .strip_prefix('[')
        .and_then(|label| label.split_once(']'))
    {
        *rest = after;
    }
}

fn arguments(mut rest: &str) -> Vec<Argument> {
    let mut arguments = Vec::new();
    while !rest.is_empty() {
        let name = option_name(&mut rest);
        let value = token(&mut rest, ":");
        skip(&mut rest, ':');
        arguments.push(Argument { name, value });
    }
    arguments
}

/// Takes `name=` off the front of `rest`, if it starts so.
fn option_name(rest: &mut &str) -> Option<String> {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_/.".contains(c);
    let text = rest.trim_start();
    let (name, after) = text.split_at(text.find(|c| !is_in_name(c))?);
    *rest = after.trim_start().strip_prefix('=')?;
    Some(name.to_owned())
}

/// Takes text up to one of `ends` off the front of `rest`. A backslash protects one character and
/// single quotes protect several; white space round the token goes, unless it is protected.
fn token(rest: &mut &str, ends: &str) -> String {
    let mut characters = rest.trim_start().chars();
    let mut token = String::new();
    let mut kept = 0;
    loop {
        *rest = characters.as_str();
        match characters.next().filter(|&c| !ends.contains(c)) {
            None => break,
            Some('\\') => token.push(characters.next().unwrap_or('\\')),
            Some('\'') => token.extend(characters.by_ref().take_while(|&c| c != '\'')),
            Some(space) if space.is_whitespace() => {
                token.push(space);
                continue;
            }
            Some(plain) => token.push(plain),
        }
        kept = token.len();
    }
    token.truncate(kept);
    token
}

/// Takes `wanted` off the front of `rest`, and says whether it was there.
pub(super) fn skip(rest: &mut &str, wanted: char) -> bool {
    let after = rest.strip_prefix(wanted);
    *rest = after.unwrap_or(rest);
    after.is_some()
}
