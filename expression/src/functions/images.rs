//! The functions that say where a value comes from: an image, a token or a lookup.

use ogg_core::row::Cell;
use ogg_core::schema::DataType;

use crate::compile::{Compiled, Compiler, Term};
use crate::row::Side;
use crate::syntax::{Expression, Node};
use crate::value::{State, Value};

pub fn before(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    column(compiler, &all[0], Side::Before)
}

pub fn after(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    column(compiler, &all[0], Side::After)
}

pub fn before_or_after(
    compiler: &mut Compiler<'_>,
    _: &Expression,
    all: &[Expression],
) -> Compiled {
    let before = column(compiler, &all[0], Side::Before)?;
    let after = column(compiler, &all[0], Side::After)?;

    Ok(Term::new(before.data_type, move |row| match before.value(row) {
        Err(State::Missing) => after.value(row),
        Err(unlogged @ State::Unlogged(_)) => {
            after.value(row).map_err(|state| if state == State::Missing { unlogged } else { state })
        }
        known => known,
    }))
}

fn column(compiler: &mut Compiler<'_>, argument: &Expression, side: Side) -> Compiled {
    let name = argument.column().ok_or_else(|| argument.error("Expected the name of a column."))?;
    compiler.column(argument, name, Some(side))
}

pub fn token(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    let wanted = all[0].literal("the name of a token")?.as_bytes().to_vec();
    compiler.needs.varies = true;

    Ok(Term::new(DataType::TEXT, move |row| {
        let mut cells = row.input.change.tokens.cells();

        while let (Some(Cell::Value(name)), Some(value)) = (cells.next(), cells.next()) {
            if name.eq_ignore_ascii_case(&wanted) {
                return Value::of_cell(value, DataType::TEXT, State::Missing);
            }
        }
        Err(State::Missing)
    }))
}

pub fn looked_up(compiler: &mut Compiler<'_>, _: &Expression, all: &[Expression]) -> Compiled {
    match all[0].node {
        Node::Qualified(..) => compiler.result(&all[0]),
        _ => Err(all[0].error("Expected the ID of a SQLEXEC, a dot and a column of its result.")),
    }
}

/// One that stands alone is not compiled: see `Expression::database_function`.
pub fn database_function(_: &mut Compiler<'_>, call: &Expression, _: &[Expression]) -> Compiled {
    Err(call.error("@DBFUNCTION cannot be used here. Read the value with SQLEXEC.").unsupported())
}

pub fn ddl(_: &mut Compiler<'_>, call: &Expression, _: &[Expression]) -> Compiled {
    Err(call.error("@DDL is not supported, as expressions see only rows.").unsupported())
}

pub fn null_comparison(_: &mut Compiler<'_>, call: &Expression, _: &[Expression]) -> Compiled {
    let problem = "This function is not supported. Test for NULL with @COLTEST, then compare.";
    Err(call.error(problem).unsupported())
}
