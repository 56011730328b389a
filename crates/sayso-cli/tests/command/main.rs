//! The real `sayso` binary, run as its users run it and asked over real HTTP.
#![cfg(test)]

mod actions;
mod administer;
mod agents;
mod authzen;
mod bad_input;
mod certification;
mod client;
mod corpus;
mod credentials;
#[cfg(target_os = "linux")]
mod crowds;
mod delegations;
mod durability;
mod faults;
mod gateway;
mod handoffs;
mod help;
mod init;
mod limits;
mod nodes;
mod offline;
mod openapi;
#[cfg(target_os = "linux")]
mod outages;
mod profiles;
mod proxy;
mod races;
mod saves;
mod secrets;
mod serve;
mod shop;
mod support;
mod telemetry;
mod terminal;
mod walkthrough;
