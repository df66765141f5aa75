"""One reader for the files that hold corpora and examples."""
