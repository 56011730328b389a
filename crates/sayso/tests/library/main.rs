//! The library, through its public interface.
#![cfg(test)]

mod corpora;
mod load_errors;
mod models;
mod postgres;
mod runner;
mod sqlite;
mod support;
mod tuple_files;
mod vectors;
