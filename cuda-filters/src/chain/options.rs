//! Matches a filter's arguments with its options, and reads their values.

use super::ChainError;
use super::error::listed;
use super::expr::Expr;
use super::syntax::Argument;
use super::variables::{NUMBER, Scope, Values};

/// A filter's options, in the order that values without names fill them. Each is its name and then
/// its aliases.
pub(super) type Signature = &'static [&'static [&'static str]];

/// The values that an option takes: FFmpeg's number for each, its names, and what it means.
pub(super) type Choices<T> = &'static [(i32, &'static [&'static str], T)];

const BOOLEANS: Choices<bool> = &[
    (0, &["false", "no", "n", "off", "disable"], false),
    (1, &["true", "yes", "y", "on", "enable"], true),
];

/// A stream's size never changes, so evaluating once is the same as evaluating for each frame.
pub(super) const EVAL_MODES: Choices<()> = &[(0, &["init"], ()), (1, &["frame"], ())];

/// The options that one filter was given.
pub(super) struct Options {
    filter: &'static str,
    given: Vec<Given>,
}

/// The text of one option, and where it was written, for errors.
#[derive(Clone, Debug)]
pub(super) struct Given {
    filter: &'static str,
    option: &'static str,
    pub text: String,
}

/// An option whose value depends on the picture.
#[derive(Clone, Debug)]
pub(super) struct Computed {
    given: Given,
    expr: Expr,
}

impl Options {
    pub fn new(
        filter: &'static str,
        signature: Signature,
        arguments: &[Argument],
    ) -> Result<Self, ChainError> {
        let valid = || match signature {
            [] => "none".to_owned(),
            _ => listed(signature.iter().copied().flatten().copied()),
        };
        let mut positions = signature.iter();
        let mut given = Vec::new();
        for Argument { name, value } in arguments {
            let names = if let Some(name) = name {
                positions = [].iter();
                let found = signature.iter().find(|names| names.contains(&&**name));
                found.ok_or_else(|| ChainError::UnknownOption {
                    filter,
                    name: name.clone(),
                    valid: valid(),
                })?
            } else if value.is_empty() {
                // Chains that a program puts together have gaps, as in `w=640::format=nv12`.
                positions.next();
                continue;
            } else {
                positions.next().ok_or_else(|| ChainError::UnnamedValue {
                    filter,
                    value: value.clone(),
                    valid: valid(),
                })?
            };
            given.push(Given {
                filter,
                option: names[0],
                text: value.clone(),
            });
        }
        Ok(Self { filter, given })
    }

    pub fn filter(&self) -> &'static str {
        self.filter
    }

    /// The last value that `option` was given.
    pub fn get(&self, option: &str) -> Option<&Given> {
        self.given.iter().rfind(|given| given.option == option)
    }

    pub fn required(&self, option: &'static str) -> Result<&Given, ChainError> {
        let filter = self.filter;
        self.get(option)
            .ok_or(ChainError::MissingOption { filter, option })
    }

    /// `option` as `parse` reads it. An error of `parse` is the reason for refusing the value.
    pub fn parsed<T>(
        &self,
        option: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, ChainError> {
        self.get(option)
            .map(|given| given.parsed(parse))
            .transpose()
    }

    /// The meaning of `option`, or the first of `choices` if it was not given.
    pub fn choice<T: Copy>(&self, option: &str, choices: Choices<T>) -> Result<T, ChainError> {
        let chosen = self.parsed(option, |text| choose(text, choices))?;
        Ok(chosen.unwrap_or(choices[0].2))
    }

    /// Whether `option` was given and is true.
    pub fn is_set(&self, option: &str) -> Result<bool, ChainError> {
        self.choice(option, BOOLEANS)
    }

    pub fn computed(
        &self,
        option: &'static str,
        default: &str,
        scope: Scope,
    ) -> Result<Computed, ChainError> {
        let given = self.get(option).cloned().unwrap_or_else(|| Given {
            filter: self.filter,
            option,
            text: default.to_owned(),
        });
        let expr = given.parsed(|text| Expr::parse(text, scope))?;
        Ok(Computed { given, expr })
    }
}

impl Given {
    pub fn parsed<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, ChainError> {
        parse(&self.text).map_err(|reason| self.refused(reason))
    }

    /// This option, known to come to `value`.
    pub fn constant(&self, value: f64) -> Computed {
        Computed {
            given: self.clone(),
            expr: Expr::constant(value),
        }
    }

    pub fn refused(&self, reason: impl Into<String>) -> ChainError {
        ChainError::Value {
            filter: self.filter,
            option: self.option,
            value: self.text.clone(),
            reason: reason.into(),
        }
    }
}

impl Computed {
    pub fn evaluate(&self, values: &Values) -> f64 {
        self.expr.evaluate(values)
    }

    pub fn refused(&self, reason: String) -> ChainError {
        self.given.refused(reason)
    }

    /// `value`, a whole number that came from this option, if it fits in `T`.
    pub fn whole<T: TryFrom<i32>>(&self, value: f64) -> Result<T, ChainError> {
        let fits = value.abs() <= f64::from(i32::MAX);
        let whole = T::try_from(value as i32).ok().filter(|_| fits);
        whole.ok_or_else(|| {
            self.refused(if value.is_nan() {
                "it has no value: it depends on itself, or is undefined".to_owned()
            } else {
                format!("it comes to {value}, outside 0 to {}", crate::MAX_SIDE)
            })
        })
    }
}

/// Evaluates a horizontal and a vertical option, each of which may refer to the other. FFmpeg's
/// order is the first, the second, and the first again. `store` puts a result among the values.
pub(super) fn evaluate_pair(
    pair: &[Computed; 2],
    values: &mut Values,
    store: impl Fn(&mut Values, usize, f64),
) {
    for axis in [0, 1, 0] {
        let value = pair[axis].evaluate(values);
        store(values, axis, value);
    }
}

/// The meaning of a name or a number among `choices`.
pub(super) fn choose<T: Copy>(text: &str, choices: Choices<T>) -> Result<T, String> {
    let is_chosen = |(number, names, _): &&(i32, &[&str], T)| {
        text.parse() == Ok(*number) || names.iter().any(|name| name.eq_ignore_ascii_case(text))
    };
    let chosen = choices.iter().find(is_chosen).map(|choice| choice.2);
    chosen.ok_or_else(|| {
        let shown =
            |(number, names, _): &(i32, &[&str], T)| format!("{} ({number})", names.join("/"));
        let valid: Vec<String> = choices.iter().map(shown).collect();
        format!("the values are {}", valid.join(", "))
    })
}

/// A finite number, which may be written as arithmetic: `1/3`.
pub(super) fn number(text: &str) -> Result<f64, String> {
    let value = Expr::parse(text, NUMBER)?.evaluate(&Values::default());
    if !value.is_finite() {
        return Err(format!("it comes to {value}"));
    }
    Ok(value)
}
