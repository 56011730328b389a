//! What every store must pass. Only `fixture` knows which store it is, and this folder is mounted once
//! for each.

use super::fixture;

mod access;
mod access_requests;
mod apply;
mod approvals;
mod ask;
mod audit;
mod audit_queries;
mod ceilings;
mod clocks;
mod control;
mod counts;
mod cycle;
mod delegation;
mod directory;
mod export;
mod faults;
mod faulty;
mod grant_trees;
mod handoffs;
mod jit;
mod jit_tokens;
mod listing;
mod oauth;
mod on_behalf;
mod organizations;
mod outbox;
mod policies;
mod push;
mod quotas;
mod races;
mod replay;
mod requests;
mod retention;
mod rolling;
mod sessions;
mod shop;
mod tampering;
mod tokens;
mod tools;
mod world;
