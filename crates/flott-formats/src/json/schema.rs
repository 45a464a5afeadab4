//! JSON Schema: what a writer's schema says of its fields, and the schema of a table.

use std::collections::HashSet;

use flott_table::types::{Field, Kind, Type};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json, json};

use crate::cdc::WrittenField;
use crate::fault::{Fault, Parsed};
use crate::registry::RegisteredSchema;

/// A schema, and then those that it refers to, each with the name under which it does.
pub(super) struct JsonSchema(Vec<(String, Json)>);

/// A part of a schema, and the position of its document.
type Node<'a> = (usize, &'a Json);

impl JsonSchema {
    pub(super) fn parse(schema: &RegisteredSchema) -> Parsed<Self> {
        let others = schema.references.iter().map(|other| (other.name.as_str(), &other.text));
        let document = |(name, text): (&str, &String)| match serde_json::from_str(text) {
            Ok(json) => Ok((name.to_owned(), json)),
            Err(why) => Err(Fault::syntax(format_args!("the JSON Schema is not valid: {why}"))),
        };
        [("", &schema.text)].into_iter().chain(others).map(document).collect::<Parsed<_>>().map(Self)
    }

    /// How the field at `path` was written. An empty name stands for an array's or a map's values.
    pub(super) fn written(&self, path: &[&str]) -> WrittenField {
        let mut nodes = self.expanded(vec![(0, &self.0[0].1)]);
        for &name in path {
            let inner = nodes.into_iter().filter_map(|(document, node)| {
                let inner = match name {
                    "" => node.get("items").or(node.get("additionalProperties")),
                    name => node["properties"].get(name),
                };
                Some((document, inner?))
            });
            nodes = self.expanded(inner.collect());
        }
        let mut meanings = nodes.iter().filter_map(|(_, node)| {
            let named = WrittenField::named(node["title"].as_str()?, &node["connect.parameters"]);
            (named != WrittenField::Plain).then_some(named)
        });
        // Where the branches of a union disagree, a number's unit is not known.
        let first = meanings.next().unwrap_or(WrittenField::Plain);
        if meanings.all(|other| other == first) { first } else { WrittenField::Plain }
    }

    /// The nodes, with all that they refer to or are composed of.
    fn expanded<'a>(&'a self, mut unvisited: Vec<Node<'a>>) -> Vec<Node<'a>> {
        let (mut nodes, mut seen) = (Vec::new(), HashSet::new());
        while let Some((document, node)) = unvisited.pop() {
            if seen.insert(std::ptr::from_ref(node)) {
                nodes.push((document, node));
                unvisited.extend(node["$ref"].as_str().and_then(|target| self.resolve(document, target)));
                let branches = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| node[key].as_array());
                unvisited.extend(branches.flatten().map(|branch| (document, branch)));
            }
        }
        nodes
    }

    /// Nothing is fetched from the address that a `$ref` may be.
    fn resolve(&self, from: usize, target: &str) -> Option<Node<'_>> {
        let (name, pointer) = target.split_once('#').unwrap_or((target, ""));
        let within = format!("/{}", name.trim_start_matches("./"));
        let document = match name {
            "" => from,
            _ => (self.0.iter().position(|(known, json)| known == name || json["$id"] == name))
                .or_else(|| self.0.iter().position(|(known, _)| format!("/{known}").ends_with(&within)))?,
        };
        Some((document, self.0[document].1.pointer(&percent_decode_str(pointer).decode_utf8_lossy())?))
    }
}

/// No field is required and no other is allowed, since a registry then takes a new column for a compatible change.
pub(super) fn of_table(fields: &[Field]) -> Json {
    let mut schema = of_row(fields);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema
}

fn of_row(fields: &[Field]) -> Json {
    let properties: Map<_, _> = fields.iter().map(|field| (field.name.clone(), of_type(&field.ty))).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn of_type(ty: &Type) -> Json {
    let schema = match (&ty.kind, ty.kind.entry_types()) {
        (Kind::Null, _) => return json!({ "type": "null" }),
        (Kind::Boolean, _) => json!({ "type": "boolean" }),
        (kind, _) if kind.is_integer() || kind.is_interval() => json!({ "type": "integer" }),
        (kind, _) if kind.is_numeric() => json!({ "type": "number" }),
        (Kind::Array(element), _) => json!({ "type": "array", "items": of_type(element) }),
        (Kind::Row(fields), _) => of_row(fields),
        (_, Some((_, value))) => json!({ "type": "object", "additionalProperties": of_type(value) }),
        _ => json!({ "type": "string" }),
    };
    if ty.nullable { json!({ "oneOf": [{ "type": "null" }, schema] }) } else { schema }
}
