//! Statements about functions, their jars and modules.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Name, Path};

/// `CREATE`, `ALTER` or `DROP FUNCTION`.
#[derive(Clone, Debug)]
pub struct FunctionStatement {
    /// It may start with a catalog's and a database's.
    pub name: Path,
    /// What stands before `FUNCTION`.
    pub scope: FunctionScope,
    /// Whether it says `IF EXISTS` or `IF NOT EXISTS`.
    pub is_conditional: bool,
    /// What is done to the function.
    pub change: FunctionChange,
}

/// What a [`FunctionStatement`] does.
#[derive(Clone, Debug)]
pub enum FunctionChange {
    /// Adds it.
    Create(FunctionDefinition),
    /// Gives it another class. Its jars stay unless others are named.
    Alter(FunctionDefinition),
    /// Removes it.
    Drop,
}

/// Where a function is declared, in the order in which a name is looked up. Built-in functions come after the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FunctionScope {
    /// `TEMPORARY SYSTEM`: in no database.
    System,
    /// `TEMPORARY`.
    Temporary,
    /// In its catalog.
    Catalog,
}

/// What follows a function's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionDefinition {
    /// A Java class, or a Python module and a name in it.
    pub class: String,
    /// Java, unless another is named.
    pub language: FunctionLanguage,
    /// Those of its `USING`.
    pub resources: Vec<String>,
}

/// What follows `LANGUAGE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionLanguage {
    /// A class in a jar.
    Java,
    /// The same, with Scala's library in the jar or among Flink's.
    Scala,
    /// A name in a module.
    Python,
}

/// A statement about the session's jars or modules.
#[derive(Clone, Debug)]
pub enum LibraryChange {
    /// `ADD JAR`.
    AddJar(String),
    /// `REMOVE JAR`.
    RemoveJar(String),
    /// `LOAD MODULE`.
    LoadModule(Name),
    /// `UNLOAD MODULE`.
    UnloadModule(Name),
    /// `USE MODULES`.
    UseModules(Vec<Name>),
}

impl fmt::Display for FunctionScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::System => "TEMPORARY SYSTEM function",
            Self::Temporary => "TEMPORARY function",
            Self::Catalog => "catalog function",
        })
    }
}
