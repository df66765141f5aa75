"""Getting a request in and a reply out."""
