//! Tests of the routes, on DataStream jobs. Every server sees every test's job, so each job has its own name.

mod metrics;
mod rest;
mod safety;
mod support;
mod vertices;
