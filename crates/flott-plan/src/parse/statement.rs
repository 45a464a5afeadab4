//! Statements other than definitions.

use super::Parser;
use super::ast::{
    Analyze, Definition, Insert, Job, Name, NameFilter, Path, ProcedureCall, Property, Show, Statement,
    StatementKind, Subject,
};
use super::lexer::TokenKind;
use crate::plan::OnConflict;
use crate::script::Redaction;
use crate::{Error, Result};

/// Flink's statements that flott does not have.
const UNSUPPORTED: &[&str] = &[
    "COMPILE PLAN",
    "COMPILE AND EXECUTE PLAN",
    "EXECUTE PLAN",
    "SHOW MODELS",
    "SHOW CONNECTIONS",
    "SHOW CREATE MODEL",
    "MERGE",
    "UPSERT",
];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        let (place, start) = (self.place(), self.next);
        self.refuse(UNSUPPORTED)?;
        let kind = if self.take("EXPLAIN") {
            self.explain()?
        } else if self.take("SET") {
            match self.at_statement_end() {
                true => StatementKind::Show(Show { subject: Subject::Settings, like: None }),
                false => StatementKind::Set(self.setting()?),
            }
        } else if self.take("RESET") {
            StatementKind::Reset((!self.at_statement_end()).then(|| self.setting_part()).transpose()?)
        } else if let Some(statement) = self.job_statement()? {
            StatementKind::Jobs(statement)
        } else if let Some(statement) = self.materialized_statement()? {
            StatementKind::Materialized(statement)
        } else if let Some(change) = self.library_change()? {
            StatementKind::Define(Definition::Library(change))
        } else if let Some(verb) = self.take_any(&["UPDATE", "DELETE FROM", "TRUNCATE TABLE"]) {
            StatementKind::Edit(Box::new(self.edit(verb)?))
        } else if self.take("COPY") {
            StatementKind::Copy(Box::new(self.copy()?))
        } else if self.take("CALL") {
            StatementKind::Call(self.procedure_call()?)
        } else if self.take("ANALYZE TABLE") {
            self.analyze()?
        } else if self.take("SHOW") {
            StatementKind::Show(self.show()?)
        } else if self.take_any(&["DESCRIBE", "DESC"]).is_some() {
            StatementKind::Show(Show { subject: self.described()?, like: None })
        } else {
            self.job_or_definition()?
        };
        Ok(Statement {
            kind,
            names_file: std::mem::take(&mut self.names_file),
            shown: Redaction::of(&self.text_since(start)).text(),
            written: self.identifying_since(start),
            place,
        })
    }

    fn identifying_since(&self, start: usize) -> String {
        let (mut text, mut copied) = (String::new(), self.token(start).bytes.start);
        for index in start + 2..self.next {
            let [key, equals, value] = [2, 1, 0].map(|back| self.token(index - back));
            if let (
                TokenKind::Text(key) | TokenKind::Word(key) | TokenKind::Quoted(key),
                TokenKind::Text(written),
            ) = (&key.kind, &value.kind)
                && equals.is("=")
                && let kept = flott_runtime::identifying(key, written)
                && kept != *written
            {
                text.extend([&self.script[copied..value.bytes.start], "'", &kept, "'"]);
                copied = value.bytes.end;
            }
        }
        text + &self.script[copied..self.token(self.next - 1).bytes.end.max(copied)]
    }

    fn job_or_definition(&mut self) -> Result<StatementKind> {
        if self.at_any(&["CREATE", "REPLACE", "DROP", "ALTER", "USE"]) {
            return self.definition();
        }
        self.take("EXECUTE");
        let job = if self.take_any(&["STATEMENT SET BEGIN", "BEGIN STATEMENT SET ;"]).is_some() {
            let mut inserts = Vec::new();
            while inserts.is_empty() || !self.take("END") {
                if !inserts.is_empty() && !self.at("INSERT") {
                    return Err(self.expected("INSERT or END"));
                }
                inserts.push(self.insert()?);
                self.expect(";")?;
            }
            Job::Inserts(inserts)
        } else if self.at("INSERT") {
            Job::Inserts(vec![self.insert()?])
        } else if self.at("SUMMARIZE") {
            Job::Query(Box::new(self.summary()?))
        } else if self.at("(") || self.starts_query(self.next) {
            Job::Query(Box::new(self.query()?))
        } else {
            return Err(self.expected("a statement"));
        };
        Ok(StatementKind::Job(job))
    }

    fn explain(&mut self) -> Result<StatementKind> {
        if self.take("ANALYZE") {
            let place = self.place();
            return match self.job_or_definition()? {
                StatementKind::Job(job @ Job::Query(_)) => Ok(StatementKind::ExplainAnalyze(job)),
                _ => {
                    Err(Error::invalid("EXPLAIN ANALYZE runs its statement, and takes only a query")
                        .at(place))
                }
            };
        }
        while self.take_any(&["PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", ","]).is_some() {
        }
        self.refuse(&["JSON_EXECUTION_PLAN"])?;
        let place = self.place();
        match self.job_or_definition()? {
            StatementKind::Job(job) => Ok(StatementKind::Explain(job)),
            _ => Err(Error::invalid("EXPLAIN takes a query, an INSERT or a statement set").at(place)),
        }
    }

    fn described(&mut self) -> Result<Subject> {
        if let Some(what) = ["CATALOG", "DATABASE", "FUNCTION", "MODEL"].iter().find(|what| self.at(what))
            && !self.at_end_after(1)
            && !self.peek(1).is(".")
        {
            if self.take_any(&["CATALOG", "FUNCTION"]).is_none() {
                return Err(Error::unsupported(format_args!("DESCRIBE {what}")).at(self.place()));
            }
            let extended = self.take("EXTENDED");
            return Ok(match *what {
                "CATALOG" => Subject::Catalog { name: self.name()?, extended },
                _ => Subject::Function { name: self.path()?, extended },
            });
        }
        self.take("EXTENDED");
        if self.at_files() {
            return Ok(Subject::File { place: self.place(), paths: self.files()?, hints: self.hints()? });
        }
        let name = self.path()?;
        Ok(if self.at("(") { Subject::Source(name, self.table_arguments()?) } else { Subject::Columns(name) })
    }

    fn analyze(&mut self) -> Result<StatementKind> {
        let table = self.path()?;
        let key = |parser: &mut Self| parser.name().and_then(|_| parser.after("=", Self::expr));
        let partition = self.after("PARTITION", |parser| parser.tuple(key))?;
        self.expect("COMPUTE STATISTICS")?;
        let columns = match self.take("FOR ALL COLUMNS") {
            true => None,
            false => Some(self.after("FOR COLUMNS", |parser| parser.list(Self::name))?.unwrap_or_default()),
        };
        let is_whole = partition.into_iter().flatten().all(|value| value.is_none());
        Ok(StatementKind::Analyze(Analyze { table, is_whole, columns }))
    }

    fn procedure_call(&mut self) -> Result<ProcedureCall> {
        let name = self.path()?;
        Ok(ProcedureCall { name, arguments: self.tuple(Self::argument)? })
    }

    fn insert(&mut self) -> Result<Insert> {
        self.expect("INSERT")?;
        let overwrite = self.expect_any(&["INTO", "OVERWRITE"])? == "OVERWRITE";
        let table = self.path()?;
        let hints = self.hints()?;
        let partition = self.after("PARTITION", |parser| parser.tuple(Self::assignment))?.unwrap_or_default();
        let columns = if self.at("(") && !self.at_subquery() { self.names()? } else { Vec::new() };
        let query = self.query()?;
        let on_conflict = self.after("ON CONFLICT", |parser| {
            parser.expect("DO")?;
            Ok(match parser.expect_any(&["ERROR", "NOTHING", "DEDUPLICATE"])? {
                "ERROR" => OnConflict::Error,
                "NOTHING" => OnConflict::Nothing,
                _ => OnConflict::Deduplicate,
            })
        })?;
        Ok(Insert { table, hints, overwrite, partition, columns, query, on_conflict })
    }

    fn setting(&mut self) -> Result<Property> {
        let key = self.setting_part()?;
        self.expect("=")?;
        Ok(Property { key, value: self.setting_part()?.text })
    }

    /// A key or a value, which Flink's client also takes without quotes.
    fn setting_part(&mut self) -> Result<Name> {
        let (start, place) = (self.next, self.place());
        if self.at_string() || self.at("=") || self.at_statement_end() {
            return Ok(Name { text: self.string()?, place });
        }
        while !self.at("=") && !self.at_statement_end() {
            self.next += 1;
        }
        Ok(Name { text: self.text_since(start), place })
    }

    fn show(&mut self) -> Result<Show> {
        let subject = match self.expect_any(&[
            "TABLES",
            "VIEWS",
            "DATABASES",
            "CATALOGS",
            "COLUMNS",
            "FUNCTIONS",
            "USER FUNCTIONS",
            "CREATE TABLE",
            "CREATE VIEW",
            "CREATE CATALOG",
            "PARTITIONS",
            "PROCEDURES",
            "MODULES",
            "FULL MODULES",
            "JARS",
            "CURRENT CATALOG",
            "CURRENT DATABASE",
        ])? {
            "TABLES" => Subject::Tables(self.within()?),
            "VIEWS" => Subject::Views(self.within()?),
            "DATABASES" => {
                Subject::Databases(self.take_any(&["FROM", "IN"]).map(|_| self.name()).transpose()?)
            }
            "CATALOGS" => Subject::Catalogs,
            "CREATE CATALOG" => Subject::CreateCatalog(self.name()?),
            "PROCEDURES" => Subject::Procedures(self.within()?),
            what @ ("MODULES" | "FULL MODULES") => Subject::Modules { full: what != "MODULES" },
            "JARS" => Subject::Jars,
            "PARTITIONS" => Subject::Partitions(
                self.path()?,
                self.after("PARTITION", Self::partition_spec)?.unwrap_or_default(),
            ),
            "COLUMNS" => Subject::Columns(self.within()?.ok_or_else(|| self.expected("FROM"))?),
            "CURRENT CATALOG" => Subject::CurrentCatalog,
            "CURRENT DATABASE" => Subject::CurrentDatabase,
            what @ ("CREATE TABLE" | "CREATE VIEW") => {
                Subject::Create { name: self.path()?, view: what == "CREATE VIEW" }
            }
            what => Subject::Functions { user_only: what == "USER FUNCTIONS", within: self.within()? },
        };
        Ok(Show { subject, like: self.name_filter()? })
    }

    pub(super) fn within(&mut self) -> Result<Option<Path>> {
        self.take_any(&["FROM", "IN"]).map(|_| self.path()).transpose()
    }

    pub(super) fn name_filter(&mut self) -> Result<Option<NameFilter>> {
        let Some(test) = self.take_any(&["LIKE", "ILIKE", "NOT LIKE", "NOT ILIKE"]) else { return Ok(None) };
        let (negated, ignore_case) = (test.starts_with("NOT"), test.ends_with("ILIKE"));
        Ok(Some(NameFilter { pattern: self.string()?, negated, ignore_case }))
    }
}
