//! What can be wrong with the text of a chain.

/// Why a [`Chain`](crate::Chain) was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum ChainError {
    /// The text is a filter graph, with labels or several chains.
    #[error(
        "a chain has no labels and no ';', but found {}: give filters separated by commas",
        quoted(.0)
    )]
    Graph(String),

    /// No filter has this name.
    #[error("unknown filter {}; the filters are {valid}", quoted(name))]
    UnknownFilter { name: String, valid: String },

    /// The filter has no option of this name.
    #[error("{filter} has no option {}; its options are: {valid}", quoted(name))]
    UnknownOption {
        filter: &'static str,
        name: String,
        valid: String,
    },

    /// A value without a name comes after a named one, or after the filter's last position.
    #[error(
        "{filter} cannot place the value {}: write it as name=value, with one of: {valid}",
        quoted(value)
    )]
    UnnamedValue {
        filter: &'static str,
        value: String,
        valid: String,
    },

    /// The filter cannot do without this option.
    #[error("{filter} needs a value for {option}")]
    MissingOption {
        filter: &'static str,
        option: &'static str,
    },

    /// An option does not take this value.
    #[error("{filter}: {option} cannot be {}: {reason}", quoted(value))]
    Value {
        filter: &'static str,
        option: &'static str,
        value: String,
        reason: String,
    },

    /// Text that should be a frame size is not.
    #[error("{} is not a size: {reason}", quoted(text))]
    Size { text: String, reason: String },
}

/// `text` in quotes, without its middle if it would flood a message.
pub(super) fn quoted(text: &str) -> String {
    const END: usize = 40;
    let characters: Vec<char> = text.chars().collect();
    if characters.len() <= 2 * END {
        return format!("'{text}'");
    }
    let head = String::from_iter(&characters[..END]);
    let tail = String::from_iter(&characters[characters.len() - END..]);
    format!("'{head}...{tail}'")
}

/// The names, separated by commas.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names).join(", ")
}
