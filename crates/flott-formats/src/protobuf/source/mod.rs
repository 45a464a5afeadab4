//! Finds the descriptor of a table's message: in jars, in a `.proto` file, or in a descriptor set.

mod class_file;
mod jars;
pub(super) mod link;

use flott_files::{FileSystem, Location};
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use itertools::Itertools;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use prost_reflect::{DescriptorPool, FileDescriptor, MessageDescriptor};

use self::link::{link, link_all, parse};
use crate::SchemaFiles;
use crate::fault::{Fault, Parsed};

/// Of a `.proto` file, a descriptor set or a class.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub(super) fn find(
    options: &TableOptions,
    prefix: &str,
    files: SchemaFiles<'_>,
) -> Result<MessageDescriptor> {
    let schema_file = options.get(&format!("{prefix}schema-file"));
    let import_paths = options.get(&format!("{prefix}import-paths"));
    let name = options.required(&format!("{prefix}message-class-name"))?.trim();
    let Some(path) = schema_file else { return jars::find(name, prefix, files) };
    let location = Location::parse(path)?;
    let failed = |fault| Error::invalid(format_args!("the option '{prefix}schema-file': {fault}"));
    let bytes = read(files.file_system, &location)?
        .ok_or_else(|| failed(Fault::syntax(format_args!("there is no file '{path}'"))))?;
    let pool = match location.name().ends_with(".proto") {
        true => compile(&bytes, path, import_paths, files.file_system),
        false => FileDescriptorSet::decode(&bytes[..])
            .map_err(|_| {
                Fault::syntax(format_args!(
                    "'{path}' is no descriptor set, and its name does not end in .proto"
                ))
            })
            .and_then(|set| link_all(set.file)),
    };
    let pool = pool.map_err(failed)?;
    let of_class = || pool.all_messages().find(|message| class_name(message) == name);
    pool.get_message_by_name(name).or_else(of_class).ok_or_else(|| {
        let own = pool
            .all_messages()
            .filter(|it| !it.is_map_entry() && !link::is_built_in(it.parent_file().name()));
        let known = own.take(10).map(|message| message.full_name().to_owned()).join(", ");
        Error::invalid(format_args!(
            "'{path}' has no message or class '{name}'; its messages include {known}"
        ))
    })
}

fn read(file_system: &FileSystem, location: &Location) -> Result<Option<Vec<u8>>> {
    let Some(status) = file_system.status(location)? else { return Ok(None) };
    if status.size > MAX_FILE_BYTES {
        return Err(Error::invalid(format_args!("{location} is larger than {MAX_FILE_BYTES} bytes")));
    }
    let input = file_system.input(status);
    Ok(Some(input.read_range(0..input.size())?.into()))
}

/// Imports are looked for in `import_paths`, and then in the file's own folder.
fn compile(
    bytes: &[u8],
    path: &str,
    import_paths: Option<&str>,
    file_system: &FileSystem,
) -> Parsed<DescriptorPool> {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let folders = import_paths.unwrap_or_default().split(';').map(str::trim).filter(|it| !it.is_empty());
    let folders = folders.chain([folder]).collect_vec();
    // As for protoc, a comment need not be UTF-8.
    let parse = |name: &str, bytes: &[u8]| parse(name, &String::from_utf8_lossy(bytes));
    let file = link(parse(name, bytes)?, &mut |import| {
        for folder in &folders {
            let location = Location::parse(&format!("{folder}/{import}")).map_err(Fault::syntax)?;
            if let Some(bytes) = read(file_system, &location).map_err(Fault::syntax)? {
                return parse(import, &bytes).map(Some);
            }
        }
        Ok(None)
    })?;
    Ok(file.parent_pool().clone())
}

/// The name of the class that protoc makes of a message, with `$` before a nested one.
fn class_name(message: &MessageDescriptor) -> String {
    if let Some(outer) = message.parent_message() {
        return format!("{}${}", class_name(&outer), message.name());
    }
    let file = message.parent_file();
    let options = file.file_descriptor_proto().options.clone().unwrap_or_default();
    let class = match options.java_multiple_files() {
        true => message.name().to_owned(),
        false => {
            let outer = options.java_outer_classname.unwrap_or_else(|| default_outer_class(&file));
            format!("{outer}${}", message.name())
        }
    };
    match options.java_package.as_deref().unwrap_or(file.package_name()) {
        "" => class,
        package => format!("{package}.{class}"),
    }
}

/// The file's name in camel case, with `OuterClass` after it if one of the file's types has that name.
fn default_outer_class(file: &FileDescriptor) -> String {
    let stem = file.name().rsplit('/').next().unwrap_or_default().trim_end_matches(".proto");
    let (mut class, mut starts_word) = (String::new(), true);
    for character in stem.chars() {
        if character.is_ascii_alphanumeric() {
            class.push(if starts_word { character.to_ascii_uppercase() } else { character });
        }
        starts_word = !character.is_ascii_alphabetic();
    }
    let pool = file.parent_pool();
    let is_taken = pool.all_messages().any(|it| it.name() == class && it.parent_file() == *file)
        || pool.all_enums().any(|it| it.name() == class && it.parent_file() == *file)
        || file.services().any(|it| it.name() == class);
    if is_taken { class + "OuterClass" } else { class }
}
