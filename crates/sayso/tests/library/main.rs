//! The library, through its public interface.
#![cfg(test)]

mod corpora;
mod digests;
mod embedded;
mod formats;
mod handoffs;
mod load_errors;
mod mock;
mod models;
mod postgres;
mod remote;
mod runner;
mod sqlite;
mod support;
mod telemetry;
mod tuple_files;
mod vectors;
mod workloads;
