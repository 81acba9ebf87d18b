//! Changes of schema: noticed in a source, and made in a target.
//!
//! SQLite runs no trigger for them, so they are found afterwards, by comparing each table with the
//! definition that its shape holds. Whoever gives the table new triggers also appends the change to
//! the log, in the same transaction. Rows that were logged in between still have the old shape, and
//! come before it. If any may have been missed, the change asks for the table to be loaded again.

pub(super) mod definition;
pub(super) mod followers;
pub(super) mod rebuild;
pub(super) mod record;
pub(super) mod target;
pub(super) mod unfollowed;
