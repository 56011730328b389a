//! Tests of the public interface, a module to a topic.
#![cfg(test)]

mod language;
