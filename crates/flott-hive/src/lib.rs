//! The Hive catalog for flott's SQL jobs.
