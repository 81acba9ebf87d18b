//! The tree of an expression. Its depth is bounded, as a run of operators is one flat node.

use std::fmt::{self, Display};

use ogg_core::names::quoted;

use crate::functions::Function;

/// A fault in the text of an expression. `at` is a byte offset into the text that was parsed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ExpressionError {
    pub at: usize,
    pub text: String,
    /// The text is valid GoldenGate, and asks for something that OpenGG does not have.
    pub is_unsupported: bool,
}

impl ExpressionError {
    pub(crate) fn new(at: usize, text: impl Display) -> Self {
        Self { at, text: text.to_string(), is_unsupported: false }
    }

    pub(crate) fn unsupported(self) -> Self {
        Self { is_unsupported: true, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub quoted: bool,
}

/// It is displayed in one spelling, whatever its blanks, comments and letter case were.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Expression {
    pub(crate) at: usize,
    pub(crate) node: Node,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Node {
    Number(String),
    Text(String),
    Column(Name),
    /// `lookup.column`, or `BEFORE.column` as old releases had it.
    Qualified(String, Name),
    Negated(Box<Expression>),
    /// Operators of one precedence, which apply from left to right.
    Run(Box<Expression>, Vec<(Operator, Expression)>),
    /// `value = @NULL` and its kin. The flag is false for `<>`.
    Is(Box<Expression>, bool, Presence),
    Call(&'static Function, Vec<Expression>),
    /// A call that can never be compiled, with its name and why. It is kept so that reading goes on.
    BadCall(String, Box<ExpressionError>, Vec<Expression>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Null,
    Present,
    Absent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// A spelling comes before any that it starts with.
    pub const SPELLINGS: [(&str, Self); 14] = [
        ("OR", Self::Or),
        ("AND", Self::And),
        ("=", Self::Equal),
        ("<>", Self::Unequal),
        ("!=", Self::Unequal),
        ("<=", Self::AtMost),
        ("<", Self::Less),
        (">=", Self::AtLeast),
        (">", Self::Greater),
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("\\", Self::Remainder),
    ];

    pub const COMPARISON: u8 = 2;
    pub const TIGHTEST: u8 = 4;

    pub fn precedence(self) -> u8 {
        match self {
            Self::Or => 0,
            Self::And => 1,
            Self::Add | Self::Subtract => 3,
            Self::Multiply | Self::Divide | Self::Remainder => Self::TIGHTEST,
            _ => Self::COMPARISON,
        }
    }
}

impl Presence {
    pub const SPELLINGS: [(&str, Self); 3] =
        [("NULL", Self::Null), ("PRESENT", Self::Present), ("ABSENT", Self::Absent)];
}

impl Name {
    /// The one of `names` that is spelled the same or, without quotes, the only one that differs
    /// in letter case alone.
    pub fn find<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        let exact = names.clone().position(|name| name == self.text);
        if exact.is_some() || self.quoted {
            return exact;
        }
        let wanted = self.text.to_lowercase();
        let mut alike = names.enumerate().filter(|(_, name)| name.to_lowercase() == wanted);

        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    }
}

impl Expression {
    /// The column, if the expression is nothing more than that.
    pub fn column(&self) -> Option<&Name> {
        match &self.node {
            Node::Column(name) => Some(name),
            _ => None,
        }
    }

    /// The SQL, if the expression is `@DBFUNCTION ('sql')`, which only a database can evaluate.
    pub fn database_function(&self) -> Option<&str> {
        match &self.node {
            Node::Call(function, arguments) if function.name == "DBFUNCTION" => {
                arguments[0].literal("some SQL").ok()
            }
            _ => None,
        }
    }

    /// Text that must be known before any row is. No column can stand in such a place, so double
    /// quotes mean text there in either style of quoting.
    pub(crate) fn literal(&self, what: &str) -> Result<&str, ExpressionError> {
        match &self.node {
            Node::Text(text) | Node::Column(Name { text, quoted: true }) => Ok(text),
            _ => Err(self.error(format_args!("Expected {what} in quotes."))),
        }
    }

    /// The meaning of a word from `choices`, with or without quotes.
    pub(crate) fn keyword<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, ExpressionError> {
        let word = match &self.node {
            Node::Text(text) | Node::Column(Name { text, .. }) => text.as_str(),
            _ => "",
        };
        meaning(choices, word).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let suggestion = ogg_core::suggest::did_you_mean(word, words.iter().copied());
            self.error(format_args!("Expected one of {}.{suggestion}", words.join(", ")))
        })
    }

    pub(crate) fn whole_number(&self, what: &str) -> Result<u32, ExpressionError> {
        match &self.node {
            Node::Number(digits) => digits.parse().ok(),
            _ => None,
        }
        .ok_or_else(|| self.error(format_args!("Expected {what}, as a whole number.")))
    }

    pub(crate) fn error(&self, text: impl Display) -> ExpressionError {
        ExpressionError::new(self.at, text)
    }
}

pub(crate) fn meaning<T: Copy>(spellings: &[(&str, T)], word: &str) -> Option<T> {
    spellings.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(word)).map(|found| found.1)
}

fn spelling<T: PartialEq>(spellings: &[(&'static str, T)], meant: &T) -> &'static str {
    spellings.iter().find(|(_, meaning)| meaning == meant).map_or("", |found| found.0)
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.quoted { f.write_str(&quoted(&self.text)) } else { f.write_str(&self.text) }
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |operand: &Self| match operand.node {
            Node::Run(..) | Node::Is(..) | Node::Negated(_) => format!("({operand})"),
            _ => operand.to_string(),
        };
        let call = |name: &str, arguments: &[Self]| {
            format!(
                "@{name} ({})",
                Vec::from_iter(arguments.iter().map(Self::to_string)).join(", ")
            )
        };

        match &self.node {
            Node::Number(digits) => f.write_str(digits),
            Node::Text(text) => {
                write!(f, "'{}'", text.replace('\'', "''").replace('\n', "\\u000A"))
            }
            Node::Column(name) => name.fmt(f),
            Node::Qualified(qualifier, name) => write!(f, "{qualifier}.{name}"),
            Node::Negated(inner) => write!(f, "-{}", operand(inner)),
            Node::Run(first, rest) => {
                f.write_str(&operand(first))?;
                rest.iter().try_for_each(|(operator, next)| {
                    write!(f, " {} {}", spelling(&Operator::SPELLINGS, operator), operand(next))
                })
            }
            Node::Is(value, holds, presence) => {
                let (sign, word) =
                    (if *holds { "=" } else { "<>" }, spelling(&Presence::SPELLINGS, presence));
                write!(f, "{} {sign} @{word}", operand(value))
            }
            Node::Call(function, arguments) => f.write_str(&call(function.name, arguments)),
            Node::BadCall(name, _, arguments) => f.write_str(&call(name, arguments)),
        }
    }
}
