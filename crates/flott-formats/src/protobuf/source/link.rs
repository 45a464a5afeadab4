//! Joins a `.proto` file with those that it imports.
//!
//! Custom options, extensions and services' methods do not bear on the wire format, and are dropped. So an import that only
//! they need, such as `validate.proto`, may be missing.

use std::collections::HashSet;

use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use prost_reflect::{DescriptorPool, FileDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::fault::{Fault, Parsed};

/// How many files one may import, directly or not.
const MAX_FILES: usize = 10_000;

/// Gives the file that an import names, if it is there.
pub(in crate::protobuf) type Importer<'a> = dyn FnMut(&str) -> Parsed<Option<FileDescriptorProto>> + 'a;

/// Beside `google/protobuf/`, these are the types that a registry's schemas use without a reference.
const COMMON_TYPES: [(&str, &str); 5] = [
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/latlng.proto",
        "package google.type; message LatLng { double latitude = 1; double longitude = 2; }",
    ),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

/// Whether a registry knows the file without a reference.
pub(in crate::protobuf) fn is_built_in(name: &str) -> bool {
    ["google/protobuf/", "google/type/", "confluent/"].iter().any(|folder| name.starts_with(folder))
}

pub(in crate::protobuf) fn parse(name: &str, text: &str) -> Parsed<FileDescriptorProto> {
    let is_edition = |line: &str| {
        line.trim_start().strip_prefix("edition").is_some_and(|it| it.trim_start().starts_with('='))
    };
    match File::from_source(name, text.trim_start_matches('\u{feff}')) {
        Ok(file) => Ok(file.into()),
        Err(_) if text.lines().any(is_edition) => Err(editions(name)),
        // Only this form has the line and the column.
        Err(error) => Err(Fault::syntax(format_args!("{error:?}"))),
    }
}

fn editions(name: &str) -> Fault {
    Fault::syntax(format_args!(
        "{name} is written in a Protobuf edition, and only proto2 and proto3 are supported"
    ))
}

/// The descriptor of `root`. Its pool has the imported files.
pub(in crate::protobuf) fn link(
    root: FileDescriptorProto,
    import: &mut Importer<'_>,
) -> Parsed<FileDescriptor> {
    let name = root.name().to_owned();
    let pool = link_from(vec![root], import)?;
    Ok(pool.get_file_by_name(&name).expect("the pool was made of it"))
}

/// The pool of a descriptor set.
pub(super) fn link_all(mut files: Vec<FileDescriptorProto>) -> Parsed<DescriptorPool> {
    // Newer ones than ours may use what the library does not know.
    files.retain(|file| GoogleFileResolver::new().open_file(file.name()).is_err());
    link_from(files, &mut |_| Ok(None))
}

fn link_from(mut files: Vec<FileDescriptorProto>, import: &mut Importer<'_>) -> Parsed<DescriptorPool> {
    let mut known = HashSet::new();
    files.retain(|file| known.insert(file.name().to_owned()));
    let (mut missing, mut next) = (Vec::new(), 0);
    while let Some(file) = files.get_mut(next) {
        if file.syntax() == "editions" {
            return Err(editions(file.name()));
        }
        strip(file);
        for name in file.dependency.clone().into_iter().filter(|name| known.insert(name.clone())) {
            let found = match GoogleFileResolver::new().open_file(&name) {
                Ok(well_known) => Some(well_known.into()),
                Err(_) => import(&name)?.or_else(|| common_type(&name)),
            };
            missing.extend(found.is_none().then(|| name.clone()));
            files.push(found.unwrap_or(FileDescriptorProto { name: Some(name), ..Default::default() }));
        }
        if files.len() > MAX_FILES {
            return Err(Fault::syntax(format_args!("the schema has more than {MAX_FILES} files")));
        }
        next += 1;
    }
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_protos(in_import_order(files)?).map_err(|error| {
        let fault = Fault::syntax(format_args!("{error:?}"));
        if missing.is_empty() {
            fault
        } else {
            fault.with_hint(format_args!("not found: {}", missing.join(", ")))
        }
    })?;
    Ok(pool)
}

fn common_type(name: &str) -> Option<FileDescriptorProto> {
    let (_, text) = COMMON_TYPES.iter().find(|(known, _)| *known == name)?;
    parse(name, &format!("syntax = \"proto3\"; {text}")).ok()
}

/// Each file after those that it imports.
fn in_import_order(mut files: Vec<FileDescriptorProto>) -> Parsed<Vec<FileDescriptorProto>> {
    let (mut ordered, mut placed) = (Vec::new(), HashSet::new());
    while let Some(first) = files.first().map(|file| file.name().to_owned()) {
        let before = ordered.len();
        ordered.extend(files.extract_if(.., |file| {
            file.dependency.iter().all(|name| placed.contains(name)) && placed.insert(file.name().to_owned())
        }));
        if ordered.len() == before {
            return Err(Fault::syntax(format_args!("the imports of {first} go round in a circle")));
        }
    }
    Ok(ordered)
}

fn strip(file: &mut FileDescriptorProto) {
    file.extension.clear();
    for service in &mut file.service {
        (service.method, service.options) = Default::default();
    }
    if let Some(options) = &mut file.options {
        let kept = ["java_package", "java_outer_classname", "java_multiple_files", "java_string_check_utf8"];
        keep(&mut options.uninterpreted_option, &kept);
    }
    file.enum_type.iter_mut().for_each(strip_enum);
    file.message_type.iter_mut().for_each(strip_message);
}

/// The parser and the decoder of descriptors both limit the depth.
fn strip_message(message: &mut DescriptorProto) {
    message.extension.clear();
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    if let Some(options) = &mut message.options {
        keep(&mut options.uninterpreted_option, &["map_entry"]);
    }
    for options in message.field.iter_mut().filter_map(|field| field.options.as_mut()) {
        keep(&mut options.uninterpreted_option, &["packed", "default"]);
    }
    message.enum_type.iter_mut().for_each(strip_enum);
    message.nested_type.iter_mut().for_each(strip_message);
}

fn strip_enum(values: &mut EnumDescriptorProto) {
    values.value.iter_mut().for_each(|value| value.options = None);
    if let Some(options) = &mut values.options {
        keep(&mut options.uninterpreted_option, &["allow_alias"]);
    }
}

fn keep(options: &mut Vec<UninterpretedOption>, names: &[&str]) {
    options.retain(|option| {
        matches!(&option.name[..], [only] if !only.is_extension && names.contains(&only.name_part.as_str()))
    });
}
