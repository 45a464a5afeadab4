//! `FROM_CHANGELOG` and `TO_CHANGELOG`.
//!
//! Each batch is converted on its own, and there is no state. The result has no key and no time attribute. Both need
//! their input in order, and `TO_CHANGELOG` needs every `-U`.

use std::sync::Arc;

use arrow::array::{AsArray, StringViewArray};
use arrow::compute::is_not_null;
use flott_plan::plan::{Changelog, Conversion};
use flott_plan::{Error, Result};
use flott_runtime::{Error as RunError, Result as RunResult};
use flott_table::types::Kind;
use flott_table::{ChangeBatch, RowKind};
use itertools::Itertools;

use super::{
    Build, Flow, RequiredProperties, Stream, StreamColumn, StreamPlanner, StreamProperties, StreamStage,
};

pub(super) fn plan(planner: &mut StreamPlanner<'_>, step: &Changelog) -> Result<Flow> {
    let input = planner.lower(&step.input)?;
    let mut columns = input.columns.iter().map(StreamColumn::timeless).collect_vec();
    let (code_column, mapping) = match &step.conversion {
        Conversion::From(code) => {
            input.require_inserts("FROM_CHANGELOG")?;
            (
                Some(code.as_column().ok_or_else(|| Error::internal("a code is no column"))?),
                input.origin_of(code),
            )
        }
        Conversion::To(name) => {
            columns.push(StreamColumn::new(
                name,
                Kind::STRING.nullable(),
                format!("code of {}", step.mapping()),
            ));
            (None, String::new())
        }
    };
    let shape = StreamProperties { columns, updates: code_column.is_some(), keys: Vec::new() };
    let detail = format!("{mapping} {}", step.mapping()).trim_start().to_owned();
    Ok(Flow::new(Convert { code_column, codes: step.codes.clone().into(), detail }, vec![input], shape))
}

struct Convert {
    /// Without one, the codes are written.
    code_column: Option<usize>,
    codes: Arc<[(String, RowKind)]>,
    detail: String,
}

impl StreamStage for Convert {
    fn kind(&self) -> &'static str {
        if self.code_column.is_some() { "from changelog" } else { "to changelog" }
    }

    fn describe(&self) -> String {
        self.detail.clone()
    }

    fn condition(&self) -> Option<String> {
        Some(self.detail.clone())
    }

    fn needs(&self, _: usize, consumer: RequiredProperties) -> RequiredProperties {
        RequiredProperties { retractions: true, order: true, versions: false, ..consumer }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let (code_column, codes) = (self.code_column, self.codes.clone());
        Ok(build.map(&inputs[0], move |batch| match code_column {
            Some(column) => read_codes(batch, column, &codes),
            None => write_codes(&batch, &codes),
        }))
    }
}

fn read_codes(batch: ChangeBatch, column: usize, codes: &[(String, RowKind)]) -> RunResult<ChangeBatch> {
    let kind = |code: Option<&str>| match codes.iter().find(|(known, _)| Some(&**known) == code) {
        Some(&(_, kind)) => Ok(kind),
        None => Err(RunError::bad_input(format_args!(
            "FROM_CHANGELOG got the code {}, and knows only {}",
            code.map_or("NULL".to_owned(), |code| format!("'{code:.200}'")),
            codes.iter().map(|(known, _)| known).join(", ")
        ))),
    };
    let kinds = batch.column(column).as_string_view().iter().map(kind).try_collect()?;
    Ok(ChangeBatch::changes(batch.into_columns(), kinds))
}

/// A kind of change that has no code is dropped.
fn write_codes(batch: &ChangeBatch, codes: &[(String, RowKind)]) -> RunResult<ChangeBatch> {
    let code = |row| codes.iter().find(|(_, kind)| *kind == batch.kind(row)).map(|(code, _)| code);
    let written: StringViewArray = (0..batch.len()).map(code).collect();
    let kept = is_not_null(&written).map_err(RunError::internal)?;
    ChangeBatch::inserts([batch.columns(), &[Arc::new(written)]].concat(), batch.len()).filter(&kept)
}
