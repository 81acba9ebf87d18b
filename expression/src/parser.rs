//! The grammar. One serves every clause, as that of WHERE is a part of that of FILTER and COLMAP
//! but for `@NULL`, `@PRESENT` and `@ABSENT`, which can mean nothing else anywhere.

use crate::functions::Function;
use crate::scanner::Scanner;
use crate::syntax::{Expression, ExpressionError, Name, Node, Operator, Presence, meaning};

/// Of parentheses, signs and calls. It keeps every walk of a tree well within a thread's stack.
const NESTING_MAX: usize = 64;

const SQL_OPERATORS: [(&str, &str); 5] = [
    ("||", "Join text with @STRCAT (a, b), and conditions with OR."),
    ("IN", "Write @VALONEOF (value, a, b)."),
    ("IS", "Write value = @NULL, or value <> @NULL."),
    ("LIKE", "Write @STRFIND (text, 'part') > 0."),
    ("BETWEEN", "Write value >= a AND value <= b."),
];

type Parsed = Result<Expression, ExpressionError>;

/// What double quotes mean. Single ones always hold text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Quotes {
    /// A column's exact name.
    #[default]
    Ansi,
    /// Text, as under NOUSEANSISQLQUOTES.
    Old,
}

/// Reads the expression that `text` starts with, and says how many bytes it took. It ends before
/// the first thing that cannot continue it, such as a comma or a closing parenthesis. A call that is
/// well formed but wrong is left to `Expression::faults`.
pub fn parse(text: &str, quotes: Quotes) -> Result<(Expression, usize), ExpressionError> {
    let mut parser = Parser { scanner: Scanner::new(text), quotes, nesting: 0 };
    let expression = parser.run(0)?;

    Ok((expression, parser.scanner.taken))
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    quotes: Quotes,
    nesting: usize,
}

impl Parser<'_> {
    fn run(&mut self, precedence: u8) -> Parsed {
        if precedence > Operator::TIGHTEST {
            return self.nested();
        }
        let first = self.run(precedence + 1)?;
        let (at, mut rest) = (first.at, Vec::new());

        while let Some(operator) = self.scanner.operator(precedence) {
            if precedence == Operator::COMPARISON && !rest.is_empty() {
                let problem = "Comparisons cannot be chained. Join them with AND.";
                return Err(first.error(problem).unsupported());
            }
            if matches!(operator, Operator::Equal | Operator::Unequal)
                && let Some(presence) = self.presence()
            {
                let node = Node::Is(first.into(), operator == Operator::Equal, presence);
                return Ok(Expression { at, node });
            }
            rest.push((operator, self.run(precedence + 1)?));
        }
        if precedence == 0 {
            self.refuse_sql()?;
        }
        Ok(if rest.is_empty() {
            first
        } else {
            Expression { at, node: Node::Run(first.into(), rest) }
        })
    }

    /// Fails at one of SQL's operators, unless it is the name of the next column in a COLMAP.
    fn refuse_sql(&self) -> Result<(), ExpressionError> {
        let mut ahead = self.scanner;
        let word = if ahead.accept('|') { Some("||") } else { ahead.word() };

        match word.and_then(|word| meaning(&SQL_OPERATORS, word)) {
            Some(remedy) if !ahead.accept('=') => {
                Err(self.scanner.error(format_args!("This operator is SQL's. {remedy}")))
            }
            _ => Ok(()),
        }
    }

    fn presence(&mut self) -> Option<Presence> {
        let mut ahead = self.scanner;
        let word = ahead.accept('@').then(|| ahead.word())??;
        let presence = meaning(&Presence::SPELLINGS, word)?;

        self.scanner = ahead;
        Some(presence)
    }

    fn nested(&mut self) -> Parsed {
        if self.nesting == NESTING_MAX {
            return Err(self.scanner.error(format_args!(
                "This expression is nested more than {NESTING_MAX} deep. Use @CASE or @EVAL in \
                 place of a chain of @IF."
            )));
        }
        self.nesting += 1;
        let operand = self.operand();
        self.nesting -= 1;
        operand
    }

    fn operand(&mut self) -> Parsed {
        let at = self.scanner.at;

        if self.scanner.accept('(') {
            let inner = self.run(0)?;
            return self.close("an operator or )").map(|()| inner);
        }
        if self.scanner.accept('+') {
            return self.nested();
        }
        let node = match self.scanner.peek() {
            _ if self.scanner.accept('-') => Node::Negated(self.nested()?.into()),
            _ if self.scanner.accept('@') => self.call(at)?,
            Some('0'..='9' | '.') => Node::Number(self.scanner.number()?.to_owned()),
            Some('\'') => Node::Text(self.scanner.quoted('\'')?),
            Some('"') if self.quotes == Quotes::Old => Node::Text(self.scanner.quoted('"')?),
            _ => self.reference()?,
        };
        Ok(Expression { at, node })
    }

    fn reference(&mut self) -> Result<Node, ExpressionError> {
        let start = self.scanner;
        let (mut qualifiers, mut name) = (Vec::new(), self.name()?);

        while self.scanner.accept('.') {
            qualifiers.push(name.text);
            name = self.name()?;
        }
        let is_not = !name.quoted && name.text.eq_ignore_ascii_case("NOT");

        if is_not && matches!(self.scanner.peek(), Some('(' | '@')) {
            return Err(start.error("There is no NOT. Write (condition) = 0."));
        }
        if self.scanner.peek() == Some('(') {
            let fault = start.error(match Function::named(&name.text) {
                Ok(function) => format!("A function has an @ before it: @{}.", function.name),
                Err(_) => "This is no column function. Those start with @, and the target's own \
                           are called with @DBFUNCTION or SQLEXEC."
                    .to_owned(),
            });
            return self.bad_call(&name.text, fault);
        }
        Ok(match qualifiers.is_empty() {
            true => Node::Column(name),
            false => Node::Qualified(qualifiers.join("."), name),
        })
    }

    fn name(&mut self) -> Result<Name, ExpressionError> {
        if self.scanner.peek() == Some('"') {
            return Ok(Name { text: self.scanner.quoted('"')?, quoted: true });
        }
        match self.scanner.word() {
            Some(word) => Ok(Name { text: word.to_owned(), quoted: false }),
            None => Err(self.scanner.expected("a column, a number, text or a function")),
        }
    }

    fn call(&mut self, at: usize) -> Result<Node, ExpressionError> {
        let name = self.scanner.word().ok_or_else(|| self.scanner.expected("a function's name"))?;
        let function = match Function::named(name) {
            Ok(function) => function,
            Err(text) => return self.bad_call(name, ExpressionError::new(at, text)),
        };
        let arguments = self.arguments()?;

        Ok(match function.check_count(arguments.len()) {
            Ok(()) => Node::Call(function, arguments),
            Err(text) => {
                Node::BadCall(name.into(), ExpressionError::new(at, text).into(), arguments)
            }
        })
    }

    /// If its arguments cannot be read either, they are most likely another language's.
    fn bad_call(&mut self, name: &str, fault: ExpressionError) -> Result<Node, ExpressionError> {
        match self.arguments() {
            Ok(arguments) => Ok(Node::BadCall(name.to_owned(), fault.into(), arguments)),
            Err(_) => Err(fault),
        }
    }

    fn arguments(&mut self) -> Result<Vec<Expression>, ExpressionError> {
        let mut arguments = Vec::new();

        if self.scanner.accept('(') && !self.scanner.accept(')') {
            arguments.push(self.run(0)?);
            while self.scanner.accept(',') {
                arguments.push(self.run(0)?);
            }
            self.close("a comma or )")?;
        }
        Ok(arguments)
    }

    fn close(&mut self, expected: &str) -> Result<(), ExpressionError> {
        if self.scanner.accept(')') { Ok(()) } else { Err(self.scanner.expected(expected)) }
    }
}
