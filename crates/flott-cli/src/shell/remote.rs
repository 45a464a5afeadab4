//! The shell's statements, run by a gateway.

use std::rc::Rc;

use flott_gateway::Client;
use flott_sql::Output;

use super::Engine;
use super::editing::Complete;
use super::interrupt::Interrupt;
use crate::failure::Result;

impl Engine for Rc<Client> {
    fn setting(&self, key: &str) -> Option<String> {
        Client::setting(self, key).ok()?
    }

    fn completer(&self) -> Complete {
        let client = Rc::clone(self);
        Box::new(move |sql, cursor| client.complete(sql, cursor).unwrap_or_default())
    }

    fn execute(&mut self, statement: &str, mut output: Box<dyn Output>, interrupt: &Interrupt) -> Result {
        let run = || crate::remote::execute(self, statement, None, &mut *output, &|| interrupt.came());
        interrupt.during(|| {}, run).or_else(|error| if interrupt.came() { Ok(()) } else { Err(error) })
    }
}
