//! Finds a message by the name of its Java class, in the script's jars and then in Flink's `lib`.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{BufReader, Cursor, Read, Seek};

use flott_files::{FileSystem, Location, class_path};
use flott_runtime::{Error, Result};
use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::FileDescriptorProto;
use zip::ZipArchive;
use zip::result::ZipError;

use super::MAX_FILE_BYTES;
use super::class_file::ClassFile;
use super::link::link;
use crate::SchemaFiles;
use crate::fault::Fault;

pub(super) fn find(name: &str, prefix: &str, files: SchemaFiles<'_>) -> Result<MessageDescriptor> {
    let mut classes = ClassPath::new(files)?;
    let path = name.replace('.', "/");
    if classes.read(&path)?.is_none() {
        let nested =
            path.rsplit_once('/').map(|(outer, inner)| format!("{outer}${inner}")).unwrap_or_default();
        let hint = match classes.read(&nested)? {
            Some(_) => format!("a nested class is written '{}'", nested.replace('/', ".")),
            None => format!("name its jar with ADD JAR, or its .proto file with '{prefix}schema-file'"),
        };
        return Err(Error::invalid(format_args!("no jar has the Protobuf class '{name}'; {hint}")));
    }

    let no_message = || {
        Error::invalid(format_args!(
            "the class '{name}' is no Protobuf message with a descriptor; for one of the lite runtime, name its .proto \
             file with '{prefix}schema-file'"
        ))
    };
    let mut nesting = path.split('$');
    let top = nesting.next().unwrap_or_default();
    let mut names: Vec<_> = nesting.collect();
    let mut search = OuterClasses { classes, ..OuterClasses::default() };
    let root = match search.visit(top, true)? {
        Some(outer) => outer,
        None => {
            names.insert(0, top.rsplit('/').next().unwrap_or_default());
            search.beside(top, names[0])?.ok_or_else(no_message)?
        }
    };
    let file = link(root, &mut |import| search.file(import).map_err(Fault::syntax))
        .map_err(|fault| Error::invalid(format_args!("the Protobuf class '{name}': {fault}")))?;
    let full_name = format!("{}.{}", file.package_name(), names.join("."));
    file.parent_pool().get_message_by_name(full_name.trim_start_matches('.')).ok_or_else(no_message)
}

/// A search for descriptors, from class to class.
#[derive(Default)]
struct OuterClasses {
    classes: ClassPath,
    unvisited: VecDeque<String>,
    seen: HashSet<String>,
    /// By the name of the `.proto` file.
    files: HashMap<String, FileDescriptorProto>,
}

impl OuterClasses {
    /// Gives the descriptor of an outer class, and queues the classes that it mentions. With `follow`, those of any class.
    fn visit(&mut self, name: &str, follow: bool) -> Result<Option<FileDescriptorProto>> {
        self.seen.insert(name.to_owned());
        let Some(bytes) = self.classes.read(name)? else { return Ok(None) };
        let damaged = || Error::invalid(format_args!("the file {name}.class is damaged"));
        let class = ClassFile::parse(&bytes).ok_or_else(damaged)?;
        let descriptor = class.descriptor();
        if follow || descriptor.is_some() {
            // The library's own classes may have been moved to another package.
            let may_be_outer = |other: &&str| {
                !other.contains(['$', '['])
                    && !other.starts_with("java/")
                    && !other.contains("com/google/protobuf/")
            };
            let new =
                class.classes().filter(may_be_outer).filter(|other| self.seen.insert((*other).to_owned()));
            self.unvisited.extend(new.map(str::to_owned));
        }
        if let Some(file) = &descriptor {
            self.files.entry(file.name().to_owned()).or_insert_with(|| file.clone());
        }
        Ok(descriptor)
    }

    /// The file of a message that has a class of its own, which calls the outer class in its package. Its fields' types
    /// may lead to other files with a message of that name.
    fn beside(&mut self, class: &str, message: &str) -> Result<Option<FileDescriptorProto>> {
        let package = |class: &str| class.rsplit_once('/').map(|(package, _)| package.to_owned());
        while let Some(other) = self.unvisited.pop_front() {
            if let Some(file) = self.visit(&other, false)?
                && package(&other) == package(class)
                && file.options.as_ref().is_some_and(|options| options.java_multiple_files())
                && file.message_type.iter().any(|declared| declared.name() == message)
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The file that an import names.
    fn file(&mut self, name: &str) -> Result<Option<FileDescriptorProto>> {
        while !self.files.contains_key(name)
            && let Some(class) = self.unvisited.pop_front()
        {
            self.visit(&class, false)?;
        }
        Ok(self.files.get(name).cloned())
    }
}

trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

/// Jars, each of which is opened when those before it lack a class.
#[derive(Default)]
struct ClassPath {
    file_system: FileSystem,
    jars: Vec<Location>,
    opened: Vec<ZipArchive<Box<dyn Seekable>>>,
}

impl ClassPath {
    fn new(files: SchemaFiles<'_>) -> Result<Self> {
        let named = class_path::jars(files.settings).into_iter().map(class_path::locate);
        let mut jars = named.collect::<Result<Vec<_>, _>>()?;
        jars.retain(|jar| !matches!(jar, Location::Local(path) if path.is_dir()));
        // Only a gateway's operator can name this folder, so its limits do not apply.
        let lib = class_path::flink_home(files.settings).and_then(|home| fs::read_dir(home.join("lib")).ok());
        let mut lib: Vec<_> = lib.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        lib.retain(|path| path.extension().is_some_and(|extension| extension == "jar"));
        lib.sort();
        jars.extend(lib.into_iter().map(Location::Local));
        Ok(Self { file_system: files.file_system.clone(), jars, opened: Vec::new() })
    }

    /// The bytes of the class with this name, in which `/` follows each package.
    fn read(&mut self, class: &str) -> Result<Option<Vec<u8>>> {
        for (index, jar) in self.jars.iter().enumerate() {
            let failed = |cause: &dyn std::fmt::Display| {
                Error::invalid(format_args!("cannot read the jar {jar}: {cause}"))
            };
            if index == self.opened.len() {
                let bytes: Box<dyn Seekable> = match jar {
                    Location::Local(path) => {
                        Box::new(BufReader::new(File::open(path).map_err(|why| failed(&why))?))
                    }
                    remote => {
                        let status =
                            self.file_system.status(remote)?.ok_or_else(|| failed(&"it is not there"))?;
                        let input = self.file_system.input(status);
                        Box::new(Cursor::new(input.read_range(0..input.size())?))
                    }
                };
                self.opened.push(ZipArchive::new(bytes).map_err(|why| failed(&why))?);
            }
            let entry = match self.opened[index].by_name(&format!("{class}.class")) {
                Err(ZipError::FileNotFound) => continue,
                entry => entry.map_err(|why| failed(&why))?,
            };
            let mut bytes = Vec::new();
            entry.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|why| failed(&why))?;
            return match bytes.len() as u64 > MAX_FILE_BYTES {
                true => Err(failed(&format_args!("{class}.class is larger than {MAX_FILE_BYTES} bytes"))),
                false => Ok(Some(bytes)),
            };
        }
        Ok(None)
    }
}
