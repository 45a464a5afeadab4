//! Finds Java and Flink's jars, compiles the host against them, and starts it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use flott_files::class_path;
use flott_runtime::{Error, Result, Settings};
use flott_table::types::{Field, Kind, Type};
use itertools::Itertools;

use crate::FLINK_HOME;
use crate::child::HostProcess;
use crate::sources::{SourceCache, Sources, sources};

const SOURCES: Sources = sources!("java":
    "flott/Accumulators.java",
    "flott/AggregateInstance.java",
    "flott/AsyncInstance.java",
    "flott/Call.java",
    "flott/Channel.java",
    "flott/ColumnReader.java",
    "flott/ColumnWriter.java",
    "flott/Conversation.java",
    "flott/FieldReader.java",
    "flott/FieldWriter.java",
    "flott/Function.java",
    "flott/Host.java",
    "flott/Instance.java",
    "flott/Invoker.java",
    "flott/StoredListView.java",
    "flott/StoredMapView.java",
    "flott/StoredView.java",
    "flott/TaskContext.java",
    "flott/Types.java",
);

const GET_JAVA: &str = "install a JDK of version 17 or later, such as the package `default-jdk-headless`, and \
                        put `java` on the PATH or set JAVA_HOME";

const GET_FLINK: &str = "unpack Apache Flink 2.3, or take the folder `pyflink` that `pip install \
                         apache-flink-libraries==2.3.0` makes";

/// Flink starts its own JVMs with these, since Kryo reads private fields.
const OPENED_PACKAGES: &str = "java.lang java.lang.reflect java.io java.math java.net java.nio java.text java.time \
                               java.util java.util.concurrent java.util.concurrent.atomic \
                               java.util.concurrent.locks sun.nio.ch";

const OPTIONS: [&str; 7] = [
    "-XX:-UsePerfData",
    "-Xms32m",
    "-Dfile.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
    "-Dstderr.encoding=UTF-8",
    "-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory",
    "-Dlog4j2.simplelogLevel=INFO",
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct JavaLaunch {
    program: PathBuf,
    flink_home: PathBuf,
    options: Vec<String>,
}

impl JavaLaunch {
    pub(crate) fn of(settings: &Settings) -> Result<Self> {
        let java_home =
            settings.get("env.java.home").map(OsString::from).or_else(|| env::var_os("JAVA_HOME"));
        let java_home = java_home.filter(|path| !path.is_empty()).map(PathBuf::from);
        let flink_home = class_path::flink_home(settings).ok_or_else(|| {
            Error::invalid(format_args!(
                "a Java function needs Flink's jars: {GET_FLINK}, and name the folder in the variable FLINK_HOME or \
                 the setting '{FLINK_HOME}'"
            ))
        })?;
        let options = ["env.java.opts.all", "env.java.opts.taskmanager"]
            .into_iter()
            .filter_map(|key| settings.get(key));
        Ok(Self {
            program: java_home.map_or("java".into(), |home| home.join("bin/java")),
            flink_home,
            options: options.flat_map(str::split_whitespace).map(str::to_owned).collect(),
        })
    }

    pub(crate) fn start(&self, cache: &SourceCache) -> Result<HostProcess> {
        let (jars, version) = self.jars()?;
        let classes = cache.folder(SOURCES, &version, |folder| self.compile(folder, &jars))?;
        let mut java = Command::new(&self.program);
        // A concurrent collector would cost more than it saves on the little that lives here.
        if !self.options.iter().any(|option| option.starts_with("-XX:+Use") && option.ends_with("GC")) {
            java.arg("-XX:+UseSerialGC");
        }
        java.args(
            OPENED_PACKAGES.split(' ').map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")),
        );
        java.args(OPTIONS)
            .args(&self.options)
            .arg("-cp")
            .arg(class_path([&classes].into_iter().chain(&jars))?);
        java.arg("flott.Host");
        HostProcess::start("Java", java).map_err(|cause| self.no_java(&cause))
    }

    /// Those in Flink's `lib`, and the name of the one that tells its version.
    fn jars(&self) -> Result<(Vec<PathBuf>, String)> {
        let lib = self.flink_home.join("lib");
        let files = fs::read_dir(&lib).into_iter().flatten().flatten().map(|entry| entry.path());
        let jars =
            files.filter(|file| file.extension().is_some_and(|end| end == "jar")).sorted().collect_vec();
        let mut names = jars.iter().filter_map(|jar| jar.file_name()?.to_str());
        let runtime = names.find(|name| name.starts_with("flink-table-runtime")).map(str::to_owned);
        let missing =
            || Error::invalid(format_args!("Flink's jars are not in {}: {GET_FLINK}", lib.display()));
        Ok((jars, runtime.ok_or_else(missing)?))
    }

    fn compile(&self, folder: &Path, jars: &[PathBuf]) -> Result<()> {
        let mut javac = Command::new(&self.program);
        javac.args(["-XX:TieredStopAtLevel=1", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]);
        javac
            .args(["-source", "17", "-target", "17", "-nowarn", "-Xmaxerrs", "1", "-cp"])
            .arg(class_path(jars)?);
        javac.args(SOURCES.iter().map(|(path, _)| folder.join(path))).stdin(Stdio::null());
        let output = javac.output().map_err(|cause| self.no_java(&cause))?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
        Err(Error::invalid(match said.contains(".java:") {
            true => format!(
                "the jars in {} are not those of Flink 2.3: {GET_FLINK}\n{said}",
                self.flink_home.display()
            ),
            false => format!("{} cannot compile: {GET_JAVA}\n{said}", self.program.display()),
        }))
    }

    fn no_java(&self, cause: &io::Error) -> Error {
        Error::invalid(format_args!("cannot run {} ({cause}): {GET_JAVA}", self.program.display()))
    }
}

fn class_path<'a>(entries: impl IntoIterator<Item = &'a PathBuf>) -> Result<OsString> {
    env::join_paths(entries)
        .map_err(|cause| Error::invalid(format_args!("cannot make a class path: {cause}")))
}

/// As Flink's parser reads it, which knows no string of length zero.
pub(crate) fn type_text(ty: &Type) -> String {
    fn declarable(ty: &Type) -> Type {
        let kind = match &ty.kind {
            Kind::Char(0) | Kind::VarChar(0) => Kind::VarChar(1),
            Kind::Binary(0) | Kind::VarBinary(0) => Kind::VarBinary(1),
            Kind::Null => return Kind::Null.nullable(),
            Kind::Array(element) => Kind::array(declarable(element)),
            Kind::Multiset(element) => Kind::multiset(declarable(element)),
            Kind::Map(key, value) => Kind::map(declarable(key), declarable(value)),
            Kind::Row(fields) => {
                Kind::row(fields.iter().map(|field| Field::new(&field.name, declarable(&field.ty))))
            }
            other => other.clone(),
        };
        Type::new(kind, ty.nullable)
    }
    format!("{:#}", declarable(ty))
}
