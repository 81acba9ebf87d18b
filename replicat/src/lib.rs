//! Replicat: from a trail to a target.
