//! Statements about functions, their jars and modules.

use super::Parser;
use super::ast::{
    FunctionChange, FunctionDefinition, FunctionLanguage, FunctionScope, FunctionStatement, LibraryChange,
};
use crate::Result;

impl Parser<'_> {
    /// What follows `CREATE FUNCTION IF NOT EXISTS`, or the like with `ALTER` or `DROP`.
    pub(super) fn function_statement(
        &mut self,
        verb: &str,
        scope: FunctionScope,
        is_conditional: bool,
    ) -> Result<FunctionStatement> {
        let name = self.path()?;
        let change = match verb {
            "CREATE" => FunctionChange::Create(self.function_definition()?),
            "ALTER" => FunctionChange::Alter(self.function_definition()?),
            _ => FunctionChange::Drop,
        };
        Ok(FunctionStatement { name, scope, is_conditional, change })
    }

    fn function_definition(&mut self) -> Result<FunctionDefinition> {
        self.expect("AS")?;
        let class = self.string()?;
        let language =
            match self.after("LANGUAGE", |parser| parser.expect_any(&["JAVA", "SCALA", "PYTHON"]))? {
                Some("PYTHON") => FunctionLanguage::Python,
                Some("SCALA") => FunctionLanguage::Scala,
                _ => FunctionLanguage::Java,
            };
        let resource =
            |parser: &mut Self| parser.expect_any(&["JAR", "ARTIFACT"]).and_then(|_| parser.string());
        let resources = self.after("USING", |parser| parser.list(resource))?.unwrap_or_default();
        // Flink keeps these for catalogs, and a function cannot read them.
        self.with_options()?;
        Ok(FunctionDefinition { class, language, resources })
    }

    pub(super) fn library_change(&mut self) -> Result<Option<LibraryChange>> {
        // `USE modules` names a database.
        if self.at("USE MODULES") && self.at_end_after(2) {
            return Ok(None);
        }
        Ok(Some(
            match self.take_any(&["ADD JAR", "REMOVE JAR", "LOAD MODULE", "UNLOAD MODULE", "USE MODULES"]) {
                Some("ADD JAR") => LibraryChange::AddJar(self.string()?),
                Some("REMOVE JAR") => LibraryChange::RemoveJar(self.string()?),
                Some("LOAD MODULE") => {
                    let name = self.name()?;
                    self.with_options()?;
                    LibraryChange::LoadModule(name)
                }
                Some("UNLOAD MODULE") => LibraryChange::UnloadModule(self.name()?),
                Some(_) => LibraryChange::UseModules(self.list(Self::name)?),
                None => return Ok(None),
            },
        ))
    }
}
