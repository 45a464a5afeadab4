//! JSON paths in the dialect of the JsonPath library, which Flink uses, and what they select.

use recursive::recursive;

use super::document::Json;
use super::filter::JsonPathFilter;

/// A parsed path with its mode.
#[derive(Debug)]
pub(super) struct Path {
    pub(super) lax: bool,
    /// `None` for a malformed path, which in Flink is an error of each row that `ON ERROR` handles.
    pub(super) steps: Option<Vec<PathStep>>,
}

#[derive(Debug)]
pub(super) enum PathStep {
    Members(Vec<String>),
    Elements(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    Wildcard,
    Filter(JsonPathFilter),
    /// `..`: the next step applies at every depth.
    Descend,
    Length,
}

/// What a path finds in a document.
pub(super) enum Selection<'a> {
    /// A value other than null, or the list of matches of a path that can have many.
    Found {
        value: Json<'a>,
        lax: bool,
    },
    Empty,
    Error(&'static str),
}

impl Selection<'_> {
    /// Counts a value of the wrong shape as empty in lax mode, and as an error in strict mode.
    pub(super) fn expecting(self, shape: fn(&Json) -> bool, complaint: &'static str) -> Self {
        match self {
            Selection::Found { value, lax: true } if !shape(&value) => Selection::Empty,
            Selection::Found { value, .. } if !shape(&value) => Selection::Error(complaint),
            other => other,
        }
    }
}

impl Path {
    pub(super) fn select<'a>(&self, text: &'a str) -> Selection<'a> {
        let nothing = |reason| if self.lax { Selection::Empty } else { Selection::Error(reason) };
        let root = match Json::parse(text) {
            None => return nothing("the text is not JSON"),
            Some(Json::Null) => return Selection::Error("the document is null"),
            Some(root) => root,
        };
        let Some(steps) = &self.steps else { return Selection::Error("the path is malformed") };
        let mut search = Search { matches: Vec::new(), missed: false };
        search.follow(steps, &root, true);
        if search.missed && !self.lax {
            Selection::Error("the path is not in the document")
        } else if is_definite(steps) {
            match search.matches.pop() {
                None | Some(Json::Null) => nothing("there is no value at the path"),
                Some(value) => Selection::Found { value, lax: self.lax },
            }
        } else {
            Selection::Found { value: Json::List(search.matches), lax: self.lax }
        }
    }
}

/// The first value that `steps` lead to from `node`.
pub(super) fn first_match<'a>(steps: &[PathStep], node: &Json<'a>) -> Option<Json<'a>> {
    let mut search = Search { matches: Vec::new(), missed: false };
    search.follow(steps, node, false);
    search.matches.into_iter().next()
}

fn is_definite(steps: &[PathStep]) -> bool {
    steps.iter().enumerate().all(|(position, step)| match step {
        PathStep::Members(names) => names.len() == 1 || position + 1 == steps.len(),
        PathStep::Elements(indexes) => indexes.len() == 1,
        PathStep::Length => true,
        PathStep::Slice(..) | PathStep::Wildcard | PathStep::Filter(_) | PathStep::Descend => false,
    })
}

struct Search<'a> {
    matches: Vec<Json<'a>>,
    /// Whether a step did not apply although all before it named one place.
    missed: bool,
}

impl<'a> Search<'a> {
    fn enter(&mut self, steps: &[PathStep], node: Json<'a>, definite: bool) {
        if steps.is_empty() { self.matches.push(node) } else { self.follow(steps, &node, definite) }
    }

    #[recursive]
    fn follow(&mut self, steps: &[PathStep], node: &Json<'a>, definite: bool) {
        let Some((step, rest)) = steps.split_first() else { return self.matches.push(node.clone()) };
        match (step, node) {
            (PathStep::Members(names), Json::Object(members)) if names.len() > 1 && rest.is_empty() => {
                self.matches.push(Json::Object(members.only(names)));
            }
            (PathStep::Members(names), Json::Object(members)) => {
                let definite = definite && names.len() == 1;
                for name in names {
                    match members.get(name) {
                        Some(value) => self.enter(rest, Json::of(value), definite),
                        None => self.missed |= definite,
                    }
                }
            }
            (PathStep::Elements(indexes), Json::Array(elements)) => {
                for index in indexes {
                    let position = usize::try_from(from_start(*index, elements.len())).ok();
                    if let Some(element) = position.and_then(|position| elements.get(position)) {
                        self.enter(rest, Json::of(element), definite && indexes.len() == 1);
                    }
                }
            }
            (PathStep::Slice(from, to), Json::Array(elements)) => {
                let length = elements.len();
                // With both ends given, negative positions count through to the start of the array.
                let (from, to) = match (*from, *to) {
                    (Some(from), Some(to)) => (from.max(-(length as i64)), to),
                    (from, to) => (
                        from.map_or(0, |from| from_start(from, length).max(0)),
                        to.map_or(length as i64, |to| from_start(to, length)),
                    ),
                };
                for index in from..to.min(length as i64) {
                    self.enter(rest, Json::of(elements[from_start(index, length) as usize]), false);
                }
            }
            (PathStep::Wildcard, _) => {
                node.children().iter().for_each(|child| self.enter(rest, Json::of(child), false))
            }
            (PathStep::Filter(filter), Json::Array(elements)) => {
                let accepted = elements
                    .iter()
                    .map(|element| Json::of(element))
                    .filter(|element| filter.accepts(element));
                accepted.for_each(|element| self.enter(rest, element, false));
            }
            (PathStep::Filter(filter), Json::Object(_)) if filter.accepts(node) => {
                self.follow(rest, node, false)
            }
            (PathStep::Filter(_), Json::Object(_)) => {}
            (PathStep::Descend, Json::Array(_) | Json::Object(_)) => {
                // A filter meets an array's elements on the way down, and must not take them twice.
                if !matches!(rest.first(), Some(PathStep::Filter(filter)) if !filter.accepts(node)) {
                    self.follow(rest, node, false);
                }
                node.children().iter().for_each(|child| self.follow(steps, &Json::of(child), false));
            }
            (PathStep::Descend, _) => {}
            (PathStep::Length, _) if node.is_scalar() => self.matches.push(Json::Null),
            (PathStep::Length, _) => {
                self.matches.push(Json::Number(node.children().len().to_string().into()))
            }
            _ => self.missed |= definite,
        }
    }
}

fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}
