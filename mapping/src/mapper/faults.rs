//! All that is wrong with a statement's names and expressions, for CHECKPARAMS.
//!
//! Compiling stops at the first fault. Here each part is tried by itself, with the same code.

use ogg_connectors::TargetTable;
use ogg_core::schema::TableDef;
use ogg_expression::Environment;
use ogg_params::Clauses;

use super::Mapper;
use crate::compile::{Compiler, find_column};
use crate::lookups::{self, Connection};
use crate::{MappingError, shape};

impl Mapper {
    /// Either table may be unknown, and a TABLE has no `target`.
    pub fn faults_of(
        clauses: &Clauses,
        source: Option<&TableDef>,
        target: Option<&TargetTable>,
        environment: &Environment,
        connection: &mut dyn Connection,
    ) -> Vec<MappingError> {
        let (mut faults, mut results, mut broken) = (Vec::new(), Vec::new(), Vec::new());

        for clause in &clauses.sql {
            match lookups::check(clause, connection) {
                Ok((_, columns)) => {
                    results.push(ogg_expression::Lookup { id: clause.id.clone(), columns });
                }
                Err(fault) => {
                    broken.push(format!("{}.", clause.id.to_lowercase()));
                    faults.push(fault);
                }
            }
        }
        if let Some(target) = target {
            let names = target.columns.iter().map(|it| it.column.name.as_str());
            let owner = format!("target table {}", target.name);
            let assigned =
                shape::assignments(clauses).map(|it| shape::find_target_column(it, target));
            let key = clauses.key.iter().flatten().filter(|it| {
                source.is_some_and(|source| {
                    it.item.find(source.columns.iter().map(|it| &*it.name)).is_none()
                })
            });
            let key = key.map(|it| find_column(it, names.clone(), &owner));

            faults.extend(assigned.chain(key).filter_map(Result::err));
        }
        if let Some(source) = source {
            let compiler = Compiler { lookups: results, ..Compiler::new(source, environment) };
            let owner = format!("table {}", source.name);
            let chosen = clauses.columns.iter().flat_map(|choice| &choice.names);
            faults.extend(
                chosen.filter_map(|it| find_column(it, compiler.column_names(), &owner).err()),
            );

            let parameters = clauses.sql.iter().flat_map(|it| &it.parameters).map(|(it, _)| it);
            let others = clauses.tokens.iter().chain(parameters).map(|it| &it.value);
            let others = others.chain(clauses.filters.iter().map(|filter| &filter.condition));

            let assigned = shape::assignments(clauses).map(|it| {
                let column = target.and_then(|target| {
                    Some(&target.columns[shape::find_target_column(it, target).ok()?].column)
                });
                (&it.value, column.map(|column| column.data_type))
            });
            // One that reads the result of a broken query would only fail for that reason.
            let expressions = assigned.chain(others.map(|it| (it, None))).filter(|(it, _)| {
                !broken.iter().any(|id| it.item.to_string().to_lowercase().contains(id))
            });
            faults.extend(expressions.flat_map(|(it, to)| compiler.faults(it, to)));
        }
        if let (Some(source), Some(target)) = (source, target) {
            faults.extend(shape::homeless(source, clauses, target));
        }
        faults.into_iter().map(|fault| *fault).collect()
    }
}
