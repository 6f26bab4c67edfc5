//! FFmpeg's arithmetic expressions.
//!
//! An expression is kept in postfix order, so its length never deepens the call stack: only
//! brackets do, and those are limited.

use super::error::{listed, quoted};
use super::functions::{FUNCTIONS, Formula};
use super::syntax::skip;
use super::variables::{Scope, Values};

const MAX_NESTING: usize = 64;

/// What a number may end in, longest first, and what that multiplies it by.
const SUFFIXES: [(&str, f64); 6] = [
    ("Ki", 1024.0),
    ("ki", 1024.0),
    ("Mi", 1024.0 * 1024.0),
    ("K", 1e3),
    ("k", 1e3),
    ("M", 1e6),
];

/// A parsed expression.
#[derive(Clone, Debug)]
pub(super) struct Expr(Vec<Instruction>);

#[derive(Clone, Copy, Debug)]
enum Instruction {
    Number(f64),
    Variable(fn(&Values) -> f64),
    /// Replaces this many operands with the formula's value.
    Apply(usize, Formula),
}

impl Expr {
    /// The error says what is wrong, without repeating `text`.
    pub fn parse(text: &str, scope: Scope) -> Result<Self, String> {
        let text: String = text.split_whitespace().collect();
        let mut parser = Parser {
            rest: &text,
            scope,
            nesting: 0,
            program: Vec::new(),
        };
        parser.sum()?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("an operator"));
        }
        Ok(Self(parser.program))
    }

    pub fn constant(value: f64) -> Self {
        Self(vec![Instruction::Number(value)])
    }

    pub fn evaluate(&self, values: &Values) -> f64 {
        let mut stack = Vec::new();
        for instruction in &self.0 {
            let value = match *instruction {
                Instruction::Number(number) => number,
                Instruction::Variable(look_up) => look_up(values),
                Instruction::Apply(count, formula) => {
                    let first = stack.len() - count;
                    let mut operands = [0.0; 3];
                    operands[..count].copy_from_slice(&stack[first..]);
                    stack.truncate(first);
                    formula(operands)
                }
            };
            stack.push(value);
        }
        stack[0]
    }
}

/// Each method that parses leaves instructions that push exactly one value.
struct Parser<'a> {
    rest: &'a str,
    scope: Scope,
    nesting: usize,
    program: Vec<Instruction>,
}

type Parsed = Result<(), String>;

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed {
        self.product()?;
        // The sign stays in the text, as that of the next term.
        while self.rest.starts_with(['+', '-']) {
            self.product()?;
            self.apply(2, |[x, y, _]| x + y);
        }
        Ok(())
    }

    fn product(&mut self) -> Parsed {
        self.signed(Self::power)?;
        loop {
            let formula: Formula = if self.skip('*') {
                |[x, y, _]| x * y
            } else if self.skip('/') {
                |[x, y, _]| x / y
            } else {
                return Ok(());
            };
            self.signed(Self::power)?;
            self.apply(2, formula);
        }
    }

    /// Powers group from the left, as in FFmpeg: `2^3^2` is 64.
    fn power(&mut self) -> Parsed {
        self.operand()?;
        while self.skip('^') {
            self.signed(Self::operand)?;
            self.apply(2, |[x, y, _]| x.powf(y));
        }
        Ok(())
    }

    fn signed(&mut self, unsigned: fn(&mut Self) -> Parsed) -> Parsed {
        let signs = self.take_while(|c| c == '+' || c == '-');
        unsigned(self)?;
        if signs.matches('-').count() % 2 == 1 {
            self.apply(1, |[x, ..]| -x);
        }
        Ok(())
    }

    fn operand(&mut self) -> Parsed {
        if self
            .rest
            .starts_with(|c: char| c.is_ascii_digit() || c == '.')
        {
            return self.number();
        }
        let name = self.take_while(|c| c.is_alphanumeric() || c == '_');
        match (name, self.skip('(')) {
            ("", false) => Err(self.expected("a number, a name or '('")),
            ("", true) => match self.arguments()? {
                1 => Ok(()),
                _ => Err("a comma stands in brackets that are no function's".to_owned()),
            },
            (_, false) => self.variable(name),
            (_, true) => self.call(name),
        }
    }

    fn number(&mut self) -> Parsed {
        let start = self.rest;
        let value = if let Some(digits) = start.strip_prefix("0x").or(start.strip_prefix("0X")) {
            self.rest = digits;
            let digits = self.take_while(|c| c.is_ascii_hexdigit());
            u64::from_str_radix(digits, 16).ok().map(|n| n as f64)
        } else {
            self.take_while(|c| c.is_ascii_digit() || c == '.');
            if self.skip('e') || self.skip('E') {
                self.rest = self.rest.strip_prefix(['+', '-']).unwrap_or(self.rest);
                self.take_while(|c| c.is_ascii_digit());
            }
            start[..start.len() - self.rest.len()].parse().ok()
        };
        let value = value.ok_or_else(|| format!("expected a number at {}", quoted(start)))?;
        let suffix = SUFFIXES.iter().find(|(end, _)| self.rest.starts_with(end));
        let (suffix, factor) = suffix.unwrap_or(&("", 1.0));
        self.rest = &self.rest[suffix.len()..];
        self.program.push(Instruction::Number(value * factor));
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Parsed {
        let variables = self.scope.iter().copied().flatten();
        let Some(&(_, look_up)) = variables.clone().find(|known| known.0 == name) else {
            let name = quoted(name);
            let valid = listed(variables.map(|known| known.0));
            return Err(format!(
                "unknown variable {name}; the variables are {valid}"
            ));
        };
        self.program.push(Instruction::Variable(look_up));
        Ok(())
    }

    fn call(&mut self, name: &str) -> Parsed {
        let Some(&(_, [fewest, most], formula)) = FUNCTIONS.iter().find(|f| f.0 == name) else {
            let name = quoted(name);
            let valid = listed(FUNCTIONS.iter().map(|f| f.0));
            return Err(format!(
                "unknown function {name}; the functions are {valid}"
            ));
        };
        let count = self.arguments()?;
        if count < fewest {
            return Err(format!("{name} needs {fewest} arguments, but has {count}"));
        }
        if count > most {
            return Err(format!(
                "{name} has {count} arguments, but takes only {most}"
            ));
        }
        self.apply(count, formula);
        Ok(())
    }

    /// Parses what follows an opening bracket, and counts the values that it pushes.
    fn arguments(&mut self) -> Result<usize, String> {
        if self.nesting == MAX_NESTING {
            return Err(format!("brackets nest more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let mut count = 0;
        while count == 0 || self.skip(',') {
            self.sum()?;
            count += 1;
        }
        self.nesting -= 1;
        if self.rest.is_empty() {
            let hint = r"a comma ends the filter, unless it is in 'quotes' or written \,";
            return Err(format!("a ')' is missing ({hint})"));
        }
        if !self.skip(')') {
            return Err(self.expected("an operator or ')'"));
        }
        Ok(count)
    }

    fn apply(&mut self, count: usize, formula: Formula) {
        self.program.push(Instruction::Apply(count, formula));
    }

    fn skip(&mut self, wanted: char) -> bool {
        skip(&mut self.rest, wanted)
    }

    fn take_while(&mut self, is_wanted: fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !is_wanted(c));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at its end"),
            rest => format!("expected {what} at {}", quoted(rest)),
        }
    }
}
