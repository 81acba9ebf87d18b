//! Compiles a statement. All that can be known to fail without a row fails here.

use std::sync::Arc;

use ogg_connectors::TargetTable;
use ogg_core::names::TableName;
use ogg_core::schema::{CascadingKey, TableDef};
use ogg_expression::{Environment, Name};
use ogg_params::{Clauses, ColumnSet, ConflictRules, Located, Location, Switches};

use super::Mapper;
use crate::compile::{Compiler, find_column};
use crate::filters::Filters;
use crate::lookups::{Connection, Lookup};
use crate::shape::{self, Output};
use crate::{Result, key};

/// What TABLE and MAP have in common.
pub(crate) struct Statement<'a> {
    pub clauses: &'a Clauses,
    pub switches: Switches,
    pub at: &'a Location,
    pub is_for_exceptions: bool,
    pub environment: &'a Environment,
}

impl Statement<'_> {
    /// `names` are those of the output: its own, then those of its ancestors.
    pub fn compile_table(
        &self,
        source: &Arc<TableDef>,
        names: &[TableName],
        connection: &mut dyn Connection,
    ) -> Result<Mapper> {
        let (mut mapper, compiler) = self.compile(source, None, connection)?;

        if !mapper.keeps_images {
            mapper.masked = shape::masked(&compiler, self.clauses)?;
        }

        if let Some((name, ancestors)) = names.split_first().filter(|_| !source.names().eq(names)) {
            let output = Arc::make_mut(&mut mapper.output);
            (output.name, output.ancestors) = (name.clone(), ancestors.to_vec());
        }
        if mapper.output.key.is_empty() && mapper.outputs.iter().any(Output::varies) {
            // Rows that only all their columns tell apart cannot be found by those that vary.
            let steady = (0..mapper.outputs.len()).filter(|&at| !mapper.outputs[at].varies());
            let output = Arc::make_mut(&mut mapper.output);
            (output.key, output.full_before) = (steady.collect(), false);
        }
        let key = mapper.output.key.clone();

        if key.is_empty() && !source.key.is_empty() && !source.full_before && !mapper.only_inserts()
        {
            return Err(compiler.error(
                self.at,
                "the statement leaves out a column of the key, or masks it so that values may repeat, \
                 and no target could find the rows. Keep the column, mask it with @HASH, or name a key \
                 with KEYCOLS.",
            ));
        }
        mapper.find_rows_by(&key, &compiler)?;
        self.require_before_columns(source, &compiler)?;

        for (output, is_wanted) in mapper.outputs.iter().zip(&mut mapper.in_before) {
            *is_wanted |= !output.varies();
        }
        Ok(mapper)
    }

    /// Also gives the output columns that find a row, and whether they are a key on both sides.
    pub fn compile_map(
        &self,
        source: &Arc<TableDef>,
        target: &TargetTable,
        merges_partitions: bool,
        connection: &mut dyn Connection,
    ) -> Result<(Mapper, Vec<usize>, bool)> {
        let (mut mapper, compiler) = self.compile(source, Some(target), connection)?;

        let has_no_more = !source.full_before || self.clauses.column_map.is_some();
        let is_trusted = self.clauses.key.is_some() || (has_no_more && !merges_partitions);
        let (matched, unique) =
            key::matched(&mapper.output.key, &mapper.outputs, target, is_trusted);

        if matched.is_empty() && !mapper.only_inserts() {
            let problem = "the statement writes no column that could find a row again. Map a key.";
            return Err(compiler.error(self.at, problem));
        }
        // The source's own columns may serve for as long as it only inserts.
        if !mapper.keeps_images || self.clauses.key.is_some() {
            mapper.find_rows_by(&matched, &compiler)?;
        }
        // Rows can share for a moment a key that the source does not enforce. Their old values then
        // tell a fold which of them a change is to.
        let is_read =
            |column| matched.iter().any(|&at| mapper.outputs[at].inputs().contains(column));

        if source.key.is_empty() || !source.key.iter().all(is_read) {
            for (output, is_wanted) in mapper.outputs.iter().zip(&mut mapper.in_before) {
                *is_wanted |=
                    output.formula().is_none() || (source.full_before && !output.varies());
            }
        }
        if !self.clauses.conflicts.is_empty() {
            for (output, is_wanted) in mapper.outputs.iter().zip(&mut mapper.in_before) {
                *is_wanted |= !output.varies();
            }
        }
        Ok((mapper, matched, unique))
    }

    /// GETBEFORECOLS. Extract writes all that is logged, so it only has to be there.
    fn require_before_columns(&self, source: &TableDef, compiler: &Compiler<'_>) -> Result<()> {
        let ConflictRules { on_update, on_delete, .. } = &self.clauses.conflicts;
        let names = source.columns.iter().map(|column| column.name.as_str());
        let find = |all: &[Located<Name>]| -> Result<Vec<usize>> {
            all.iter().map(|name| find_column(name, names.clone(), &source.name)).collect()
        };
        let logged =
            (0..source.columns.len()).filter(|&at| source.columns[at].derivation.is_none());

        [on_update, on_delete].into_iter().flatten().try_for_each(|set| {
            let (named, is_wanted) = match set {
                ColumnSet::KeyIncluding(included) => (find(included)?, true),
                ColumnSet::AllExcluding(excluded) => (find(excluded)?, false),
                ColumnSet::KeyAndModified => (Vec::new(), false),
            };
            compiler.require_logged(
                self.at,
                logged.clone().filter(|at| named.contains(at) == is_wanted),
            )
        })
    }

    fn compile<'s>(
        &'s self,
        source: &'s Arc<TableDef>,
        target: Option<&TargetTable>,
        connection: &mut dyn Connection,
    ) -> Result<(Mapper, Compiler<'s>)> {
        let (clauses, switches) = (self.clauses, self.switches);
        let mut compiler = Compiler::new(source, self.environment);
        let mut look_up = |compiler: &mut Compiler<'_>, before_filter: bool| {
            let due = clauses.sql.iter().filter(|clause| clause.before_filter == before_filter);
            due.map(|it| Lookup::compile(compiler, it, connection)).collect::<Result<Vec<_>>>()
        };

        let mut lookups = look_up(&mut compiler, true)?;
        let early_lookups = lookups.len();
        let keeps_rows = !switches.insert_all_records && !switches.insert_updates;
        let filters = Filters::compile(&compiler, &clauses.filters, keeps_rows)?;
        lookups.extend(look_up(&mut compiler, false)?);

        let outputs = match target {
            Some(target) => shape::of_map(&compiler, clauses, target)?,
            None => shape::of_table(&compiler, clauses)?,
        };
        let tokens = clauses
            .tokens
            .iter()
            .map(|token| Ok((token.name.item.text.clone(), compiler.formula(&token.value, None)?)));
        let keeps_images = clauses.column_map.is_none() && clauses.columns.is_none();

        let mut mapper = Mapper {
            source: source.clone(),
            output: self.output(&compiler, source, &outputs, target, keeps_images)?,
            in_before: vec![false; outputs.len()],
            tokens: tokens.collect::<Result<_>>()?,
            outputs,
            at: self.at.clone(),
            masked: Vec::new(),
            keeps_images,
            is_plain: false,
            mends: Vec::new(),
            filters,
            lookups,
            early_lookups,
            switches,
            is_for_exceptions: self.is_for_exceptions,
        };
        mapper.is_plain = keeps_images
            && mapper.mirrors()
            && mapper.filters.is_empty()
            && mapper.tokens.is_empty()
            && !mapper.minds_spaces()
            && !mapper.runs_sql();

        if !self.is_for_exceptions {
            mapper.check_logging(&compiler)?;
            mapper.check_cascades()?;
        }
        Ok((mapper, compiler))
    }

    fn output(
        &self,
        compiler: &Compiler<'_>,
        source: &Arc<TableDef>,
        outputs: &[Output],
        target: Option<&TargetTable>,
        keeps_images: bool,
    ) -> Result<Arc<TableDef>> {
        if outputs.is_empty() && !source.columns.is_empty() {
            return Err(compiler.error(self.at, "the statement leaves no column. Name one."));
        }
        let key = match &self.clauses.key {
            Some(names) => key::stated(names, outputs, target)?,
            None if keeps_images => return Ok(source.clone()),
            None => key::inherited(source, outputs, target),
        };
        let cascading_keys = source.cascading_keys.iter().filter_map(|foreign| {
            let copy = |&column| outputs.iter().position(|output| output.copies(column));
            let columns = foreign.columns.iter().map(copy).collect::<Option<_>>()?;
            Some(CascadingKey { columns, ..foreign.clone() })
        });

        Ok(Arc::new(TableDef {
            columns: outputs.iter().map(|output| output.column.clone()).collect(),
            key,
            cascading_keys: cascading_keys.collect(),
            ..TableDef::clone(source)
        }))
    }
}

impl Mapper {
    fn check_logging(&self, compiler: &Compiler<'_>) -> Result<()> {
        self.filters.require_logged(compiler, &self.switches)?;

        let computed = self.outputs.iter().filter_map(Output::formula);
        let tokens = self.tokens.iter().map(|(_, formula)| formula);
        let parameters = self.lookups.iter().flat_map(|lookup| &lookup.parameters);

        computed
            .chain(tokens)
            .chain(parameters)
            .filter(|_| self.switches.updates)
            .try_for_each(|formula| compiler.require_logged(&formula.at, formula.old_inputs()))
    }

    /// Puts these output columns in each before image, and fails unless the log has what that takes.
    fn find_rows_by(&mut self, columns: &[usize], compiler: &Compiler<'_>) -> Result<()> {
        columns.iter().for_each(|&column| self.in_before[column] = true);

        if self.only_inserts() || self.is_for_exceptions {
            return Ok(());
        }
        let parameters = self.lookups.iter().flat_map(|lookup| &lookup.parameters);
        let looked_up = parameters.flat_map(|it| it.inputs()).filter(|_| self.key_varies());
        let inputs = columns.iter().flat_map(|&column| self.outputs[column].inputs());

        compiler.require_logged(&self.at, inputs.copied().chain(looked_up))
    }
}
