//! What a job says of each of its operators.

use std::collections::BTreeMap;

/// How an operator is named, how wide it runs, and how its state is found again.
///
/// Stored state is matched by `uid`. Without one it is matched by `state_kind` together with the
/// kinds of the stateful operators upstream, and among equals by name, hints and what they feed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeSpec {
    /// The name in plans, metrics and errors.
    pub name: String,
    /// The user's name for its state.
    pub uid: Option<String>,
    /// The number of instances, if not the job's.
    pub parallelism: Option<usize>,
    /// What sort of state it keeps, if any. This must never change in a later release.
    pub state_kind: Option<String>,
    /// Facts that tell it from another operator of the same kind on the same input. They may change.
    pub hints: Vec<String>,
    /// What it does, as plans show it. A finished job counts as changed if this has.
    pub detail: String,
    /// For a sink that takes back rows, which rows those are. A checkpoint whose text differs is refused.
    pub written_rows: String,
    /// Whether it is kept from being chained to its input.
    pub starts_chain: bool,
    /// Whether it makes watermarks of its own, and is no [`Source`](crate::Source).
    pub assigns_watermarks: bool,
    /// What a resume checks besides the types of its states.
    pub resume: ResumeSpec,
}

/// What must hold for a stateful operator to resume.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResumeSpec {
    /// What its state or its output depends on, by name, such as `the time zone`. A checkpoint that has another
    /// value under one of the names is refused.
    pub facts: BTreeMap<String, String>,
    /// The name by which the job's [definition](crate::JobGraph::set_definition) knows a source or a sink. Operators that are
    /// otherwise alike are told apart by the labels of the sinks that they feed, before any hint.
    pub label: Option<String>,
    /// Whether it does all of its work again at each start, so that nothing of it is stored.
    pub starts_anew: bool,
    /// Whether it takes back rows that it has emitted.
    pub takes_back: bool,
    /// Whether it must have had a row to take it back, and so cannot be added behind one that does that.
    pub needs_earlier_rows: bool,
    /// What release 0.1.0 called a batch query's sink, if it ran that query on the streaming operators.
    pub earlier_name: Option<String>,
}

impl NodeSpec {
    /// A stateless operator of the job's parallelism.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            uid: None,
            parallelism: None,
            state_kind: None,
            hints: Vec::new(),
            detail: String::new(),
            written_rows: String::new(),
            starts_chain: false,
            assigns_watermarks: false,
            resume: ResumeSpec::default(),
        }
    }

    /// Sets [`state_kind`](Self::state_kind).
    pub fn stateful(self, kind: impl Into<String>) -> Self {
        Self { state_kind: Some(kind.into()), ..self }
    }

    /// Sets [`parallelism`](Self::parallelism).
    pub fn with_parallelism(self, parallelism: usize) -> Self {
        Self { parallelism: Some(parallelism), ..self }
    }

    /// Sets [`detail`](Self::detail).
    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// Adds to [`hints`](Self::hints).
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}
