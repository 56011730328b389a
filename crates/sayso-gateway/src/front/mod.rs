//! The client's side: stdio, or Streamable HTTP.

mod endpoint;
mod hosts;
mod listen;
mod reply;
mod sessions;
mod stdio;
mod streams;

pub use self::endpoint::{DELEGATION_HEADER, Endpoint};
pub use self::hosts::Hosts;
pub use self::listen::listen;
pub use self::reply::Reply;
pub use self::stdio::serve_stdio;
pub use self::streams::standard_streams;
