//! Arithmetic, comparisons, AND and OR.

use std::cmp::Ordering;
use std::fmt::Display;
use std::str::FromStr;

use ogg_core::schema::DataType;

use crate::compare::{Order, is_dated};
use crate::compile::{Compiled, Compiler, DECIMAL, Term};
use crate::moment::Moment;
use crate::number::{Number, Small};
use crate::syntax::{Expression, Node, Operator, Presence};
use crate::value::{State, Value, is_numeric};

pub fn run(
    compiler: &mut Compiler<'_>,
    first: &Expression,
    rest: &[(Operator, Expression)],
) -> Compiled {
    let operands = std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand));

    match &rest[0] {
        (operator @ (Operator::And | Operator::Or), _) => {
            let terms = operands.map(|it| numeric(compiler, it)).collect::<Compiled<_>>()?;
            Ok(decided_by(*operator == Operator::Or, terms))
        }
        (operator, second) if operator.precedence() == Operator::COMPARISON => {
            comparison(compiler, first, *operator, second)
        }
        _ => {
            let first = numeric(compiler, first)?;
            let steps = rest.iter().map(|(operator, it)| Ok((*operator, numeric(compiler, it)?)));
            let exact = arithmetic(first, steps.collect::<Compiled<_>>()?);

            Ok(match compiler.target {
                Some(DataType::Float32) => nearest::<f32>(exact),
                Some(DataType::Float64) => nearest::<f64>(exact),
                _ => exact,
            })
        }
    }
}

/// A floating-point column gets the number closest to a result, unless that is out of its range.
fn nearest<Float: FromStr + Display + Copy + Into<f64>>(exact: Term) -> Term {
    Term::new(exact.data_type, move |row| {
        let digits = exact.bytes(row)?;
        let float = str::from_utf8(digits).ok().and_then(|text| text.parse::<Float>().ok());

        Ok(Value::Numeral(match float.filter(|&it| it.into().is_normal()) {
            Some(float) => bumpalo::format!(in row.arena(), "{}", float).into_bump_str().as_bytes(),
            None => digits,
        }))
    })
}

pub fn negated(compiler: &mut Compiler<'_>, inner: &Expression) -> Compiled {
    let zero = Term::new(DataType::Integer, |row| Number::Small(Small::whole(0)).value(row));
    Ok(arithmetic(zero, vec![(Operator::Subtract, numeric(compiler, inner)?)]))
}

/// Here, unlike in @COLTEST, a NULL is present.
pub fn is(
    compiler: &mut Compiler<'_>,
    value: &Expression,
    holds: bool,
    test: Presence,
) -> Compiled {
    let value = match test {
        Presence::Null => compiler.argument(value)?,
        Presence::Present | Presence::Absent => compiler.tested(value)?,
    };

    Ok(Term::condition(move |row| {
        let found = match (value.value(row), test) {
            (Ok(_), _) => test == Presence::Present,
            (Err(State::Null), _) => test != Presence::Absent,
            (Err(State::Missing | State::Unlogged(_)), Presence::Present | Presence::Absent) => {
                test == Presence::Absent
            }
            (Err(state), _) => return Err(state),
        };
        Ok(found == holds)
    }))
}

/// An operand that must be a number. Text may turn out to be one; a date or a UUID never does.
pub fn numeric(compiler: &mut Compiler<'_>, operand: &Expression) -> Compiled {
    let term = compiler.argument(operand)?;

    match term.data_type {
        Some(data_type) if is_dated(data_type) => Err(operand
            .error("This is a date, and not a number. Use @DATEDIFF or @DATE.")
            .unsupported()),
        Some(DataType::Binary | DataType::Uuid | DataType::Time { .. }) => {
            Err(operand.error("This is not a number, and its type cannot hold one."))
        }
        _ => check_literal(operand, DECIMAL).map(|()| term),
    }
}

/// Refuses text in quotes that could never be read as the type that it meets.
fn check_literal(operand: &Expression, met: DataType) -> Compiled<()> {
    match &operand.node {
        Node::Text(text) if is_numeric(met) && Number::parse(text.trim().as_bytes()).is_err() => {
            Err(operand.error("This text is used as a number, and is not one.").unsupported())
        }
        Node::Text(text)
            if is_dated(met)
                && !text.ends_with("infinity")
                && Moment::parse(text.as_bytes()).is_err() =>
        {
            Err(operand
                .error("This is not a date. Write 'YYYY-MM-DD' or 'YYYY-MM-DD HH:MI:SS'.")
                .unsupported())
        }
        _ => Ok(()),
    }
}

/// One operand that is `decisive` settles it, whatever the states of the others, as in SQL.
fn decided_by(decisive: bool, terms: Vec<Term>) -> Term {
    Term::condition(move |row| {
        let mut outcome = Ok(!decisive);

        for term in &terms {
            match term.truth(row) {
                Ok(truth) if truth == decisive => return Ok(decisive),
                Ok(_) => {}
                // A NULL must not hide that another operand, had it been known, might have decided.
                Err(state) if matches!(outcome, Ok(_) | Err(State::Null | State::Missing)) => {
                    outcome = Err(state);
                }
                Err(_) => {}
            }
        }
        outcome
    })
}

fn comparison(
    compiler: &mut Compiler<'_>,
    first: &Expression,
    operator: Operator,
    second: &Expression,
) -> Compiled {
    let (left, right) = (compiler.argument(first)?, compiler.argument(second)?);
    for (operand, other) in [(first, &right), (second, &left)] {
        check_literal(operand, other.data_type.unwrap_or(DataType::Any))?;
    }

    let order = Order::between(&left, &right);
    let holds = match operator {
        Operator::Equal => Ordering::is_eq,
        Operator::Unequal => Ordering::is_ne,
        Operator::Less => Ordering::is_lt,
        Operator::AtMost => Ordering::is_le,
        Operator::Greater => Ordering::is_gt,
        _ => Ordering::is_ge,
    };
    Ok(Term::condition(move |row| order.compare(left.value(row)?, right.value(row)?).map(holds)))
}

fn arithmetic(first: Term, steps: Vec<(Operator, Term)>) -> Term {
    let is_whole = |term: &Term| term.data_type == Some(DataType::Integer);
    let stays_whole = is_whole(&first)
        && steps.iter().all(|(operator, term)| *operator != Operator::Divide && is_whole(term));

    Term::new(if stays_whole { DataType::Integer } else { DECIMAL }, move |row| {
        let mut result = first.number(row)?;
        for (operator, term) in &steps {
            result = result.apply(*operator, term.number(row)?)?;
        }
        result.value(row)
    })
}
