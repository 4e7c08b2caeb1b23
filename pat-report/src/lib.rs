//! Loads experiments, analyses them and renders the tables.
