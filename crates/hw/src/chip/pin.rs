//! A user's choices for single nodes, in place of the compiler's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Axis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The node's name. The pin holds for the command that the node is in.
    pub node: String,
    /// What runs it: `array`, `host`, or a name under `engines`.
    pub engine: Option<String>,
    /// The mode that it runs in.
    pub mode: Option<String>,
    /// The size of its tiles along `batch`, `heads`, `rows`, `cols`, `channels` and `depth`. An axis that is left out
    /// is not cut, and the command is in no chain. [elements]
    pub tile: Option<BTreeMap<Axis, u64>>,
}
