//! Extract: from a source to trails.
