//! Calls of the functions that a program has added or a script has declared.

use itertools::Itertools;

use super::Binder;
use super::functions::built_in_functions;
use crate::embed::{FunctionKind, Parameter, UserFunction};
use crate::expr::Expr;
use crate::parse::ast::{FunctionScope, Name, Path};
use crate::{Error, Place, Result};

/// A user's function, under a name that tells it from the statement's others.
pub(super) struct Callee {
    pub name: String,
    function: UserFunction,
    place: Place,
}

/// An argument, and the parameter that it names.
pub(super) type Argument<'t> = (Option<&'t Name>, Expr);

impl Binder<'_> {
    /// As in Flink, a built-in function hides all but a system function of its name.
    pub(super) fn user_function(&self, path: &Path) -> Result<Option<Callee>> {
        let (name, place, from) =
            (path.to_string().to_uppercase(), path.place(), &self.surroundings.database);
        let system = self.catalog.function(path, &[FunctionScope::System], from);
        if let Some(function) = self.context.user_functions.get(&name).filter(|_| system.is_none()) {
            return Ok(Some(Callee { name, function: function.clone(), place }));
        }
        let in_database = || {
            let found =
                self.catalog.function(path, &[FunctionScope::Temporary, FunctionScope::Catalog], from)?;
            built_in_functions().all(|built_in| built_in != name).then_some(found)
        };
        let Some((key, definition)) = system.or_else(in_database) else { return Ok(None) };
        let short = Path(vec![path.last().clone()]);
        let is_hidden = system.is_none()
            && (self.catalog.function(&short, &[FunctionScope::System], from).is_some()
                || self.context.user_functions.contains_key(&short.to_string().to_uppercase()));
        let function = self.context.function_loader.load(&key.to_string(), definition);
        Ok(Some(Callee {
            name: if is_hidden { format!("{key} of the catalog") } else { key.to_string() },
            function: UserFunction::External(function.map_err(|error| error.at(place))?),
            place,
        }))
    }

    /// The names that a misspelt one may stand for, beside the built-in ones.
    pub(super) fn user_function_names(&self) -> impl Iterator<Item = &str> {
        let declared = self.catalog.function_names(&self.surroundings.database);
        self.context.user_functions.keys().map(String::as_str).chain(declared)
    }
}

impl Callee {
    pub(super) fn kind(&self) -> FunctionKind {
        self.function.kind()
    }

    /// The function for these arguments, which is never an external one, and the arguments in its order.
    pub(super) fn fit(&self, args: Vec<Argument>) -> Result<(UserFunction, Vec<Expr>)> {
        let UserFunction::External(function) = &self.function else {
            return Ok((self.function.clone(), by_position(&self.name, args)?));
        };
        let args = match function.parameters() {
            Some(parameters) => self.arrange(args, parameters)?,
            None => by_position(&self.name, args)?,
        };
        Ok((function.fit(&args, self.place)?, args))
    }

    fn arrange(&self, args: Vec<Argument>, parameters: &[Parameter]) -> Result<Vec<Expr>> {
        let mut arranged = vec![None; parameters.len().max(args.len())];
        let has_names = args.iter().any(|(name, _)| name.is_some());
        let names = || parameters.iter().map(|parameter| &parameter.name);
        for (position, (name, value)) in args.into_iter().enumerate() {
            let position = name.map_or(Some(position), |name| names().position(|known| *known == name.text));
            let Some(free) = position.map(|position| &mut arranged[position]).filter(|slot| slot.is_none())
            else {
                let message =
                    format!("`{}` takes these arguments, each once: {}", self.name, names().format(", "));
                return Err(Error::invalid(message).at(name.map(|name| name.place)));
            };
            *free = Some(value);
        }
        let mut values = Vec::new();
        for (position, value) in arranged.into_iter().enumerate() {
            match (value, parameters.get(position)) {
                (Some(value), _) => values.push(value),
                (None, Some(parameter)) if parameter.is_optional => values.push(Expr::omitted()),
                (None, Some(Parameter { name, .. })) if has_names => {
                    return Err(Error::invalid(format_args!("`{}` needs the argument `{name}`", self.name)));
                }
                // The function itself says what it takes.
                (None, _) => break,
            }
        }
        Ok(values)
    }
}

/// The values of arguments that must have no names.
pub(super) fn by_position(function: &str, args: Vec<Argument>) -> Result<Vec<Expr>> {
    let value = |(name, value): Argument| match name {
        Some(name) => {
            Err(Error::invalid(format_args!("`{function}` takes no named arguments")).at(name.place))
        }
        None => Ok(value),
    };
    args.into_iter().map(value).collect()
}
