//! What can be wrong with the text of a chain.

use super::foreign::way_round;

/// The most faults that one message describes.
const MOST_SHOWN: usize = 12;
/// Among several, a fault is cut to this many characters. What goes is the end of a list of values.
const LONGEST_LINE: usize = 300;

/// Why a [`Chain`](crate::Chain) was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum ChainError {
    /// The text is a filter graph, with several chains or a label between two filters.
    #[error(
        "a chain has no ';', and at most a label at each end, but found {}: give filters \
         separated by commas",
        quoted(.0)
    )]
    Graph(String),

    /// No filter has this name.
    #[error("{}; the filters are {valid}", unknown(name))]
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

    /// The filter cannot stand where it does in the chain.
    #[error("{filter} cannot stand here: {rule}")]
    Misplaced {
        filter: &'static str,
        rule: &'static str,
    },

    /// Text that should be a frame size is not.
    #[error("{} is not a size: {reason}", quoted(text))]
    Size { text: String, reason: String },

    /// Two or more filters are wrong. These are their faults, in the chain's order.
    #[error("{}", all_of(.0))]
    Several(Vec<ChainError>),
}

impl ChainError {
    /// One error for all of a chain's faults, if it has any.
    pub(super) fn of_all(mut faults: Vec<Self>) -> Result<(), Self> {
        match faults.len() {
            0 => Ok(()),
            1 => Err(faults.remove(0)),
            _ => Err(Self::Several(faults)),
        }
    }
}

fn unknown(name: &str) -> String {
    format!("unknown filter {}: {}", quoted(name), way_round(name))
}

/// A line for each fault. The list of filters is given only once.
fn all_of(faults: &[ChainError]) -> String {
    let mut lines = vec![format!(
        "{} filters of the chain are refused:",
        faults.len()
    )];
    let mut filters = None;
    for fault in faults.iter().take(MOST_SHOWN) {
        lines.push(match fault {
            ChainError::UnknownFilter { name, valid } => {
                filters = Some(format!("The filters are {valid}"));
                format!("- {}", unknown(name))
            }
            _ => match fault.to_string() {
                long if long.len() > LONGEST_LINE => format!("- {long:.LONGEST_LINE$}..."),
                short => format!("- {short}"),
            },
        });
    }
    if faults.len() > MOST_SHOWN {
        lines.push(format!("- and {} more", faults.len() - MOST_SHOWN));
    }
    lines.extend(filters);
    lines.join("\n")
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
