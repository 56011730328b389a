//! Tests of the public interface, a module to a topic.
#![cfg(test)]

mod agreement;
mod attributes;
mod conditions;
mod corpus;
mod coverage;
mod decisions;
mod explain;
mod language;
mod large;
mod many_policies;
mod no_model;
mod reference;
mod search;
mod subjects;
mod support;
mod text;
mod trees;
mod when;
mod worlds;
