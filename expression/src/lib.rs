//! The expressions of COLMAP, FILTER, WHERE, TOKENS and SQLEXEC.
//!
//! Text is parsed once into an `Expression`, which is compiled once for each table definition into
//! a `Program`. All that can be wrong without a row is found in those two steps. A program builds
//! its values in an arena that is used again for each row, and gives an exact result or an error.

mod cells;
mod compare;
mod compile;
mod distinct;
mod functions;
mod moment;
mod number;
mod operators;
mod parser;
mod program;
mod row;
mod scanner;
mod syntax;
mod value;

pub use cells::{Typed, add_difference, compare_cells};
pub use compile::{Environment, Lookup, Scope};
pub use functions::function_names;
pub use parser::{Quotes, parse};
pub use program::{EvalError, Needs, Program};
pub use row::{Input, LastError, Place, Row, Scratch, Side};
pub use syntax::{Expression, ExpressionError, Name};
