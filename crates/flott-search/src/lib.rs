//! Elasticsearch and OpenSearch sinks for flott's SQL jobs.
