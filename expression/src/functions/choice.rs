//! The functions that choose and test. Only the result that is chosen is evaluated.

use ogg_core::schema::DataType;

use crate::compare::Order;
use crate::compile::{Compiled, Compiler, DECIMAL, Term};
use crate::operators::numeric;
use crate::row::Row;
use crate::syntax::Expression;
use crate::value::{Outcome, State, Value};

#[derive(Clone, Copy, PartialEq)]
enum Tested {
    Present,
    Null,
    Missing,
    Invalid,
}

/// Pairs of a test and its result, and the result when no test holds.
struct Branches {
    pairs: Vec<(Term, Term)>,
    otherwise: Term,
}

impl Branches {
    fn compile(
        compiler: &mut Compiler<'_>,
        arguments: &[Expression],
        test: fn(&mut Compiler<'_>, &Expression) -> Compiled,
    ) -> Compiled<Self> {
        let (pairs, last) = arguments.as_chunks();
        let pairs = pairs
            .iter()
            .map(|[when, then]| Ok((test(compiler, when)?, compiler.result(then)?)))
            .collect::<Compiled<_>>()?;
        let otherwise = match last {
            [default] => compiler.result(default)?,
            _ => Term::state(State::Missing),
        };
        Ok(Self { pairs, otherwise })
    }

    /// The type that can hold every result.
    fn data_type(&self) -> Option<DataType> {
        use DataType::*;

        let results = self.pairs.iter().map(|(_, result)| result).chain([&self.otherwise]);
        results.filter_map(|term| term.data_type).reduce(|one, other| match (one, other) {
            _ if one == other => one,
            (Any, _) | (_, Any) => Any,
            (Binary, _) | (_, Binary) => Binary,
            (Integer | Decimal { .. }, Integer | Decimal { .. }) => DECIMAL,
            _ => DataType::TEXT,
        })
    }
}

/// @IF and @EVAL.
pub fn first_true(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let branches = Branches::compile(compiler, all, numeric)?;

    Ok(Term::new(branches.data_type(), move |row| {
        for (condition, result) in &branches.pairs {
            if condition.truth(row)? {
                return result.value(row);
            }
        }
        branches.otherwise.value(row)
    }))
}

pub fn case(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let subject = compiler.argument(&all[0])?;
    let branches = Branches::compile(compiler, &all[1..], |compiler, it| compiler.argument(it))?;

    Ok(Term::new(branches.data_type(), move |row| {
        let value = subject.value(row)?;

        for (test, result) in &branches.pairs {
            if matches(&subject, value, test, row)? {
                return result.value(row);
            }
        }
        branches.otherwise.value(row)
    }))
}

pub fn one_of(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let (subject, candidates) = (compiler.argument(&all[0])?, compiler.arguments(&all[1..])?);

    Ok(Term::condition(move |row| {
        let value = subject.value(row)?;

        for candidate in &candidates {
            if matches(&subject, value, candidate, row)? {
                return Ok(true);
            }
        }
        Ok(false)
    }))
}

#[inline]
fn matches(subject: &Term, value: Value<'_>, candidate: &Term, row: &Row<'_>) -> Outcome<bool> {
    match candidate.value(row) {
        Err(State::Null | State::Missing) => Ok(false),
        other => Ok(Order::between(subject, candidate).compare(value, other?)?.is_eq()),
    }
}

pub fn state(_: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let invalid = State::Invalid(&"@COLSTAT says so");
    let states = [("NULL", State::Null), ("MISSING", State::Missing), ("INVALID", invalid)];

    all[0].keyword(&states).map(Term::state)
}

pub fn test(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    const STATES: [(&str, Tested); 4] = [
        ("PRESENT", Tested::Present),
        ("NULL", Tested::Null),
        ("MISSING", Tested::Missing),
        ("INVALID", Tested::Invalid),
    ];
    let wanted =
        Vec::from_iter(all[1..].iter().filter_map(|it| compiler.noted(it.keyword(&STATES))));
    let subject = match wanted.contains(&Tested::Present) || wanted.contains(&Tested::Missing) {
        true => compiler.tested(&all[0])?,
        false => compiler.argument(&all[0])?,
    };

    Ok(Term::condition(move |row| {
        Ok(wanted.contains(&match subject.value(row) {
            Ok(_) => Tested::Present,
            Err(State::Null) => Tested::Null,
            Err(State::Missing | State::Unlogged(_)) => Tested::Missing,
            Err(State::Invalid(_)) => Tested::Invalid,
            Err(limit @ State::TooLarge(_)) => return Err(limit),
        }))
    }))
}
