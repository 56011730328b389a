//! What an MCP gateway asks of sayso besides its calls: what to show, and which definitions to trust.

mod pins;
mod reach;
mod status;

pub use self::pins::{ToolChoice, definition_digest};
pub use self::reach::{GatewaySettings, Offer, Standing};
pub use self::status::{Health, ServerStatus};
pub use sayso_policy::mcp::*;

/// In a call's `resource.properties`: the digest of the tool's definition as its gateway sees it now.
pub const DEFINITION_DIGEST: &str = "definitionDigest";
/// The `reason` of a deny because that is not the pinned definition.
pub const WITHHELD: &str = "tool_withheld";
/// The `reason` of a deny because the tool's mapping cannot be applied to the arguments.
pub const MAPPING_ERROR: &str = "mapping_error";
