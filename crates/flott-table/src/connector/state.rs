use flott_runtime::{Error, ErrorKind, Result, State, codec};
use serde::{Deserialize, Serialize};

/// A connector's own state, in a form that all connectors share. The default stands for the state's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConnectorState {
    /// Names the connector and its layout, so that no other reads these bytes.
    layout: String,
    bytes: Vec<u8>,
}

impl ConnectorState {
    pub(super) fn of(layout: &str, value: &impl State) -> Result<Self> {
        let mut bytes = Vec::new();
        codec::encode(value, &mut bytes)?;
        Ok(Self { layout: layout.to_owned(), bytes })
    }

    pub(super) fn read<T: State>(&self, layout: &str) -> Result<T> {
        if self.layout != layout {
            let message =
                format!("the checkpoint has the state of a '{}' table, not '{layout}'", self.layout);
            return Err(Error::new(ErrorKind::Checkpoint, message));
        }
        codec::decode(&mut self.bytes.as_slice())
    }

    pub(super) fn read_or_default<T: State + Default>(&self, layout: &str) -> Result<T> {
        if self.layout.is_empty() { Ok(T::default()) } else { self.read(layout) }
    }
}
