//! Whether an expression keeps different values apart, as one must that stands in for a key.
//!
//! Only what is sure to do so counts. A hash does, as no two values are known to share one.

use ogg_core::schema::{DataType, TableDef};

use crate::syntax::{Expression, Node, Operator};

/// Their other arguments are literals.
const ONE_TO_ONE: [&str; 7] =
    ["BINARY", "BINTOBASE64", "BINTOHEX", "COMPUTE", "HASH", "OGG_SHA1", "STRCAT"];

/// The column of `table` for which no two values give the same result.
pub fn column(expression: &Expression, table: &TableDef) -> Option<usize> {
    // As numbers, '1' and '01' are the same.
    let number = |operand: &Expression| {
        column(operand, table)
            .filter(|&at| !matches!(table.columns[at].data_type, DataType::Text { .. }))
    };

    match &expression.node {
        Node::Column(name) => name.find(table.columns.iter().map(|it| it.name.as_str())),
        Node::Negated(operand) => number(operand),
        Node::Run(first, rest) => {
            let operands = || [&**first].into_iter().chain(rest.iter().map(|(_, it)| it));
            let can_be_undone = |operator| match operator {
                Operator::Add | Operator::Subtract => true,
                Operator::Multiply => !operands().any(is_zero),
                _ => false,
            };
            number(only_variable(operands())?).filter(|_| rest.iter().all(|it| can_be_undone(it.0)))
        }
        Node::Call(function, arguments) if function.name == "STRNUM" => number(arguments.first()?),
        Node::Call(function, arguments) if ONE_TO_ONE.contains(&function.name) => {
            column(only_variable(arguments.iter())?, table)
        }
        _ => None,
    }
}

fn only_variable<'e>(operands: impl Iterator<Item = &'e Expression>) -> Option<&'e Expression> {
    let mut variables = operands.filter(|it| !matches!(it.node, Node::Number(_) | Node::Text(_)));
    variables.next().filter(|_| variables.next().is_none())
}

fn is_zero(operand: &Expression) -> bool {
    matches!(&operand.node, Node::Number(text) | Node::Text(text) if text.trim().parse() == Ok(0.0))
}
