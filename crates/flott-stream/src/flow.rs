//! The physical plan: stages, and what is known of the rows between them.

use std::ops::Deref;
use std::rc::Rc;
use std::time::Duration;

use flott_plan::Result;
use flott_plan::expr::Expr;
use flott_plan::plan::TimeAttribute;
use flott_plan::windowing::greatest_common_divisor;
use flott_runtime::hash_bytes;
use flott_table::types::{Field, Type};
use itertools::Itertools;

use super::window::WindowBound;
use super::{Build, Stream};

/// One step of a streaming job, planned and ready to be added to its graph.
pub(crate) trait StreamStage {
    /// A few words in lower case, such as `window aggregate`. Checkpoints know a stage's state by them.
    fn kind(&self) -> &'static str;

    /// What `flott explain` shows after the kind.
    fn describe(&self) -> String;

    fn state(&self) -> Option<StageState> {
        None
    }

    /// The condition by which it drops rows, in terms of tables' columns.
    fn condition(&self) -> Option<String> {
        None
    }

    /// What may make its condition judge a row and the row's retraction differently.
    fn unrepeatable_condition(&self) -> Option<String> {
        None
    }

    /// The input's columns that it gives, if it does nothing else.
    fn selection(&self) -> Option<Vec<usize>> {
        None
    }

    /// For a filter that computes nothing else: its predicate, and the columns and fields that it gives.
    fn filtered_paths(&self) -> Option<(&Expr, &[Expr])> {
        None
    }

    /// What it needs of one of its inputs, to give its consumers what they need.
    fn needs(&self, _input: usize, _consumer: RequiredProperties) -> RequiredProperties {
        RequiredProperties::ALL
    }

    /// Whether it has an input read anew at each start, and keeps none of it in checkpoints.
    fn rereads(&self, _input: usize, _consumer: RequiredProperties) -> bool {
        false
    }

    /// Adds its operators to the job.
    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream>;
}

/// What a stage keeps between batches.
#[derive(Clone, Debug)]
pub(crate) struct StageState {
    /// For people, as in "one accumulator for each key".
    pub keeps: String,
    /// All that the stored bytes' meaning depends on, naming columns by [`StreamColumn::stored`]. A checkpoint
    /// whose text differs is refused. The inputs' lineage is added to it.
    pub schema: String,
    pub retention: Retention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retention {
    /// It does not grow with the input.
    Bounded,
    /// It is freed as the watermark or the clock passes.
    Time,
    /// It is freed this long after it was last written.
    Ttl(Duration),
    Forever,
}

impl Retention {
    pub(crate) fn of_ttl(ttl: Option<Duration>) -> Self {
        ttl.map_or(Self::Forever, Self::Ttl)
    }
}

/// What the consumers of a stage rely on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RequiredProperties {
    /// That each update comes with its `-U`. Otherwise they go by a unique key, and it may be left out.
    pub retractions: bool,
    /// That a file's rows come in its order.
    pub order: bool,
    pub watermarks: bool,
    /// That each watermark comes right after its row, even where it makes no row late.
    pub every_watermark: bool,
    /// That a row is late only if a watermark has passed the next multiple of so many milliseconds.
    pub lateness_grid: i64,
    /// That a row is taken back with the event time at which it stopped holding, as a temporal join reads it.
    pub versions: bool,
}

impl RequiredProperties {
    pub(crate) const ALL: RequiredProperties = RequiredProperties {
        retractions: true,
        order: true,
        watermarks: true,
        every_watermark: false,
        lateness_grid: 1,
        versions: false,
    };

    pub(super) fn and(self, other: RequiredProperties) -> RequiredProperties {
        let grid = |needs: RequiredProperties| if needs.watermarks { needs.lateness_grid } else { 0 };
        RequiredProperties {
            retractions: self.retractions || other.retractions,
            order: self.order || other.order,
            watermarks: self.watermarks || other.watermarks,
            every_watermark: self.every_watermark || other.every_watermark,
            lateness_grid: greatest_common_divisor(grid(self), grid(other)),
            versions: self.versions || other.versions,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StreamColumn {
    /// As the script has it, for messages.
    pub name: String,
    pub ty: Type,
    /// How it is computed from tables' columns. No alias and no other column changes this.
    pub origin: String,
    /// Set only while the watermark, or the clock, still bounds the column.
    pub time: Option<TimeAttribute>,
    /// Set while the column is a bound of a window that has not been closed by an earlier watermark.
    pub window: Option<WindowBound>,
    /// Set if a row may be taken back with another value than it had: the call or the metadata that is to blame.
    pub unrepeatable: Option<String>,
}

impl StreamColumn {
    pub(crate) fn new(name: impl Into<String>, ty: Type, origin: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ty,
            origin: abridged(origin.into()),
            time: None,
            window: None,
            unrepeatable: None,
        }
    }

    /// The column as it leaves a stage that does not keep rows in step with the watermark.
    pub(crate) fn timeless(&self) -> Self {
        Self { time: None, window: None, ..self.clone() }
    }

    /// The column in the schema of a state.
    pub(crate) fn stored(&self) -> String {
        format!("{} {}", self.origin, self.ty.kind)
    }
}

/// What is known of a stage's output.
#[derive(Clone, Debug)]
pub(crate) struct StreamProperties {
    pub columns: Vec<StreamColumn>,
    /// Whether any row may be other than an insert.
    pub updates: bool,
    /// Sets of columns in which no two rows agree, and for which the changes come in order.
    pub keys: Vec<Vec<usize>>,
}

impl StreamProperties {
    /// Inserts only, with no known key.
    pub(crate) fn appending(columns: Vec<StreamColumn>) -> Self {
        Self { columns, updates: false, keys: Vec::new() }
    }

    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Type> {
        self.columns.iter().map(|column| &column.ty)
    }

    /// A reference to a column.
    pub(crate) fn expr(&self, column: usize) -> Expr {
        Expr::column(column, self.columns[column].ty.clone())
    }

    pub(crate) fn exprs(&self) -> Vec<Expr> {
        (0..self.width()).map(|column| self.expr(column)).collect()
    }

    /// The first column that is an event-time attribute.
    pub(crate) fn event_time(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.time == Some(TimeAttribute::Event))
    }

    /// Whether no two rows agree in all of `columns`.
    pub(crate) fn is_unique(&self, columns: &[usize]) -> bool {
        self.keys.iter().any(|key| key.iter().all(|column| columns.contains(column)))
    }

    /// What may give an expression another value for a row's retraction than for the row.
    pub(crate) fn unrepeatable(&self, expr: &Expr) -> Option<String> {
        match expr.is_deterministic() {
            true => expr.columns().into_iter().find_map(|column| self.columns[column].unrepeatable.clone()),
            false => self.updates.then(|| self.show(expr)),
        }
    }

    /// An expression in the script's names.
    pub(crate) fn show(&self, expr: &Expr) -> String {
        self.text_of(expr, |column| &column.name)
    }

    /// An expression in terms of tables' columns.
    pub(crate) fn origin_of(&self, expr: &Expr) -> String {
        self.text_of(expr, |column| &column.origin)
    }

    /// Some columns by name, as in `a, b`.
    pub(crate) fn names(&self, columns: impl IntoIterator<Item = usize>) -> String {
        columns.into_iter().map(|column| &self.columns[column].name).join(", ")
    }

    /// Some columns in the schema of a state.
    pub(crate) fn stored(&self, columns: impl IntoIterator<Item = usize>) -> String {
        columns.into_iter().map(|column| self.columns[column].stored()).join(", ")
    }

    /// The columns, under the script's names.
    pub(crate) fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
    }

    fn text_of(&self, expr: &Expr, name: fn(&StreamColumn) -> &String) -> String {
        let fields =
            self.columns.iter().map(|column| Field::new(name(column), column.ty.clone())).collect_vec();
        expr.named(&fields).to_string()
    }
}

/// A stage with its inputs. Cheap to clone: a flow that has several consumers runs once.
#[derive(Clone)]
pub(crate) struct Flow(pub(super) Rc<Planned>);

pub(super) struct Planned {
    pub stage: Box<dyn StreamStage>,
    pub inputs: Vec<Flow>,
    pub shape: StreamProperties,
    /// Which rows these are, as far as stored state depends on it.
    pub lineage: String,
    pub bounded: bool,
}

impl Flow {
    pub(crate) fn new(stage: impl StreamStage + 'static, inputs: Vec<Flow>, shape: StreamProperties) -> Self {
        let lineage = match &inputs[..] {
            [input] if stage.state().is_none() => input.0.lineage.clone(),
            _ => format!("{}({})", stage.kind(), inputs.iter().map(|input| &input.0.lineage).format(", ")),
        };
        let bounded = inputs.iter().all(|input| input.0.bounded);
        Self::of(Planned { stage: Box::new(stage), inputs, shape, lineage, bounded })
    }

    pub(super) fn of(planned: Planned) -> Self {
        Self(Rc::new(Planned { lineage: abridged(planned.lineage), ..planned }))
    }

    pub(crate) fn shape(&self) -> StreamProperties {
        self.0.shape.clone()
    }

    /// Tells this flow from all others.
    pub(super) fn id(&self) -> *const Planned {
        Rc::as_ptr(&self.0)
    }
}

impl Deref for Flow {
    type Target = StreamProperties;

    fn deref(&self) -> &StreamProperties {
        &self.0.shape
    }
}

/// Texts are made of texts, and would double in length at each level of a nested query.
pub(super) fn abridged(text: String) -> String {
    const LONGEST: usize = 400;
    if text.len() <= LONGEST {
        return text;
    }
    format!("{}…#{:016x}", &text[..text.floor_char_boundary(LONGEST / 2)], hash_bytes(text.as_bytes()))
}
