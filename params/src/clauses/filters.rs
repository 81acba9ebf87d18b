//! WHERE and FILTER, which share one grammar.

use std::fmt::{self, Display};

use ogg_core::row::Operation;
use ogg_expression::Expression;

use super::scan::{self, Located};
use crate::cursor::Cursor;
use crate::error::SyntaxError;
use crate::file::Statement;

const OPERATIONS: [(&str, Operation); 3] =
    [("INSERT", Operation::Insert), ("UPDATE", Operation::Update), ("DELETE", Operation::Delete)];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    pub condition: Located<Expression>,
    /// The operations that it tests. Others pass.
    pub operations: Vec<Operation>,
    /// RAISEERROR: a change that does not pass is this error.
    pub raises: Option<i64>,
}

impl Filter {
    pub(super) fn read(
        statement: &mut Statement<'_, '_>,
        in_map: bool,
    ) -> Result<Self, SyntaxError> {
        let (mut on, mut ignored, mut raises) = (Vec::new(), Vec::new(), None);
        let mut condition = None;

        scan::list(statement, |statement| {
            if let Some(operation) = accept_operation(statement.cursor, "ON") {
                on.push(operation);
            } else if let Some(operation) = accept_operation(statement.cursor, "IGNORE") {
                ignored.push(operation);
            } else if in_map && statement.cursor.accept("RAISEERROR") {
                raises = Some(statement.cursor.number("an error number")?);
            } else if condition.is_none() {
                condition = Some(scan::expression(statement)?);
            } else {
                return Err(statement.cursor.expected("AND, OR or the closing parenthesis"));
            }
            Ok(())
        })?;

        let condition = condition
            .ok_or_else(|| statement.cursor.error("The filter has no condition. Add one."))?;
        let mut operations = OPERATIONS.map(|(_, operation)| operation).to_vec();
        operations.retain(|it| (on.is_empty() || on.contains(it)) && !ignored.contains(it));

        Ok(Self { condition, operations, raises })
    }

    pub fn tests_all_operations(&self) -> bool {
        self.operations.len() == OPERATIONS.len()
    }
}

/// Takes nothing unless both words are there, since a column may have the name `keyword`.
fn accept_operation(cursor: &mut Cursor<'_>, keyword: &str) -> Option<Operation> {
    let mut ahead = *cursor;
    ahead.accept_any(&[keyword])?;
    let (_, operation) = OPERATIONS.into_iter().find(|(name, _)| ahead.accept(name))?;

    *cursor = ahead;
    Some(operation)
}

impl Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let untested = OPERATIONS.iter().filter(|(_, it)| !self.operations.contains(it));
        let mut parts: Vec<_> = untested.map(|(name, _)| format!("IGNORE {name}")).collect();

        parts.push(self.condition.to_string());
        parts.extend(self.raises.map(|number| format!("RAISEERROR {number}")));
        f.write_str(&scan::spell("FILTER", parts))
    }
}
